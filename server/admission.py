"""Admits or refuses a stream before any of its frames takes memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shutterline.camera.errors import CapacityError
from shutterline.camera.mosaic import period
from shutterline.camera.noise import MAX_PIXELS
from shutterline.camera.settings import Settings
from shutterline.camera.survey import MAX_SAMPLES
from shutterline.server.batch import batch_limit
from shutterline.server.metrics import BUDGET_BYTES, MEMORY_BYTES, STREAMS, STREAMS_LIMIT
from shutterline.server.pipeline.cores import CORES
from shutterline.server.pipeline.rsgr.shot import ZOOMS
from shutterline.server.pipeline.steps import STACK_PIXELS

BATCHES_IN_FLIGHT = 2
"""One is computed while the one before it is sent."""


class Need(NamedTuple):
    held_bytes: int
    """For as long as the stream is open."""
    working_bytes: int
    """Only during its turn, so each worker needs this once."""

    @classmethod
    def of(cls, settings: Settings) -> "Need":
        """An upper estimate. The bytes a pixel are rounded up from measured peaks."""
        layout, window = settings.camera.layout, settings.window
        pixels, samples = layout.width * layout.height, math.prod(layout.shape)
        batch = batch_limit(settings)
        blocks = BATCHES_IN_FLIGHT * batch * window.block
        frames = blocks + 2 * window.span + 3  # and the pieces of one that is arriving
        held = frames * layout.frame_bytes + blocks * settings.result_bytes + 4 * pixels
        running = min(batch * pixels, CORES * min(max(pixels, STACK_PIXELS), 3_000_000))
        surveying = 25 * pixels + 2 * layout.frame_bytes + MAX_SAMPLES * 5 * min(pixels, MAX_PIXELS)
        working = 25 * batch * pixels + 200 * running
        if settings.temporal:
            held += 13 * (window.span + batch) * pixels
            working += 24 * batch * pixels
        if settings.task == "restore":
            held += 20 * samples
            plane = pixels // period(settings.camera.pattern or "mono") ** 2
            working += (420 * samples + 1300 * plane) // ZOOMS[settings.tier]
        return cls(max(held, surveying), working)


class Admission:
    def __init__(self, budget_bytes: int, max_streams: int, workers: int) -> None:
        self.budget_bytes, self.max_streams, self.workers = budget_bytes, max_streams, workers
        self.needs: list[Need] = []
        STREAMS.set_function(lambda: len(self.needs))
        MEMORY_BYTES.set_function(lambda: self.total_bytes(self.needs.copy()))
        STREAMS_LIMIT.set(max_streams)
        BUDGET_BYTES.set(budget_bytes)

    def total_bytes(self, needs: list[Need]) -> int:
        working = sorted(need.working_bytes for need in needs)[-self.workers :]
        return sum(need.held_bytes for need in needs) + sum(working)

    @contextmanager
    def reserve(self, settings: Settings) -> Iterator[None]:
        need = Need.of(settings)
        if len(self.needs) >= self.max_streams:
            raise CapacityError(
                f"The server already has its limit of {self.max_streams} streams; try again later."
            )
        if self.total_bytes([*self.needs, need]) > self.budget_bytes:
            raise CapacityError(
                f"This stream needs {sum(need) / 1e6:,.0f} MB, and the server has "
                f"{self.total_bytes(self.needs) / 1e6:,.0f} "
                f"of its {self.budget_bytes / 1e6:,.0f} MB in use; try later, or raise its "
                "--memory-mb."
            )
        self.needs.append(need)
        try:
            yield
        finally:
            self.needs.remove(need)
