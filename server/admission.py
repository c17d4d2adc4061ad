"""Admits or refuses a stream before any of its frames takes memory."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shutterline.camera.errors import CapacityError
from shutterline.camera.mosaic import period
from shutterline.camera.settings import Settings
from shutterline.server.metrics import MEMORY_BYTES, STREAMS
from shutterline.server.pipeline.cores import CORES

WINDOWS_IN_FLIGHT = 2
"""One is computed while the one before it is sent."""


class Need(NamedTuple):
    held_bytes: int
    """For as long as the stream is open."""
    working_bytes: int
    """Only during its turn, so streams share this."""

    @classmethod
    def of(cls, settings: Settings) -> "Need":
        """An upper estimate. The bytes a pixel are rounded up from measured peaks."""
        layout, window = settings.camera.layout, settings.window
        pixels, samples = layout.width * layout.height, math.prod(layout.shape)
        result_bytes = math.prod(settings.result_shape) * settings.result_type.itemsize
        frames = (WINDOWS_IN_FLIGHT + 1) * window.span + 3  # and the pieces of one that is arriving
        held = (
            frames * layout.frame_bytes
            + WINDOWS_IN_FLIGHT * window.block * result_bytes
            + 4 * pixels
        )
        working = 20 * pixels + 200 * min(pixels, CORES * 3_000_000)
        if settings.task == "restore":
            held += 20 * samples
            working += (
                420 * samples + 1300 * pixels // period(settings.camera.pattern or "mono") ** 2
            )
        return cls(held, working)


def total_bytes(needs: list[Need]) -> int:
    return sum(need.held_bytes for need in needs) + max(
        (need.working_bytes for need in needs), default=0
    )


class Admission:
    def __init__(self, budget_bytes: int, max_streams: int) -> None:
        self.budget_bytes, self.max_streams = budget_bytes, max_streams
        self.needs: list[Need] = []
        STREAMS.set_function(lambda: len(self.needs))
        MEMORY_BYTES.set_function(lambda: total_bytes(self.needs.copy()))

    @contextmanager
    def reserve(self, settings: Settings) -> Iterator[None]:
        need = Need.of(settings)
        if len(self.needs) >= self.max_streams:
            raise CapacityError(
                f"The server already has its limit of {self.max_streams} streams; try again later."
            )
        if total_bytes([*self.needs, need]) > self.budget_bytes:
            raise CapacityError(
                f"This stream needs {sum(need) / 1e6:,.0f} MB, and the server has "
                f"{total_bytes(self.needs) / 1e6:,.0f} "
                f"of its {self.budget_bytes / 1e6:,.0f} MB in use; try later, or raise its "
                "--memory-mb."
            )
        self.needs.append(need)
        try:
            yield
        finally:
            self.needs.remove(need)
