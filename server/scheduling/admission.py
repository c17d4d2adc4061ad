"""Admits or refuses a stream before any of its frames takes memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from shutterline.camera.errors import CapacityError
from shutterline.camera.estimation.automatic import MAX_SAMPLES
from shutterline.camera.estimation.noise import MAX_PIXELS
from shutterline.camera.stream.settings import Settings
from shutterline.server.metrics import BUDGET_BYTES, MEMORY_BYTES, STREAMS, STREAMS_LIMIT
from shutterline.server.pipeline.modes import Memory, mode_of
from shutterline.server.pipeline.parallel import CORES
from shutterline.server.pipeline.steps import STACK_PIXELS
from shutterline.server.scheduling.batch import batch_limit

BATCHES_IN_FLIGHT = 2
"""One is computed while the one before it is sent."""
# Bytes for each pixel, rounded up from measured peaks. A test holds them against a real server.
DARK_MAP_PIXEL = 4
"""Bytes: a float32."""
PREPARING_PIXEL = 25
"""Readings, two signals, clipping marks, and the clean frame in strips and whole."""
DENOISER_PIXEL = 200
"""The network's features, for the strips that are running."""
MAX_STRIP_PIXELS = 3_000_000
SURVEY_PIXEL = 25
"""Each pixel's lowest, highest and total, and the last two samples."""
SAMPLED_PIXEL = 5
"""What the survey keeps of each sample, up to `MAX_PIXELS` of it."""


def memory_of(settings: Settings) -> Memory:
    """An upper estimate."""
    layout = settings.camera.layout
    window = settings.window
    pixels = layout.pixels
    batch = batch_limit(settings)
    own = mode_of(settings).memory(settings, batch)

    results = BATCHES_IN_FLIGHT * batch * window.block
    # Those of the windows in flight, of the next one, and the pieces of one that is arriving.
    frames = results + window.span + 2 * window.block + 3
    held = frames * layout.frame_bytes + results * settings.result_bytes + DARK_MAP_PIXEL * pixels
    sampled = MAX_SAMPLES * SAMPLED_PIXEL * min(pixels, MAX_PIXELS)
    surveying = SURVEY_PIXEL * pixels + 2 * layout.frame_bytes + sampled

    strip = min(max(pixels, STACK_PIXELS), MAX_STRIP_PIXELS)
    running = min(batch * pixels, CORES * strip)
    working = PREPARING_PIXEL * batch * pixels + DENOISER_PIXEL * running
    return Memory(max(held + own.held_bytes, surveying), working + own.working_bytes)


class Admission:
    def __init__(self, budget_bytes: int, max_streams: int, workers: int) -> None:
        self.budget_bytes = budget_bytes
        self.max_streams = max_streams
        self.workers = workers
        self.needs: list[Memory] = []
        STREAMS.set_function(lambda: len(self.needs))
        MEMORY_BYTES.set_function(lambda: self.total_bytes(self.needs.copy()))
        STREAMS_LIMIT.set(max_streams)
        BUDGET_BYTES.set(budget_bytes)

    def total_bytes(self, needs: list[Memory]) -> int:
        working = sorted(need.working_bytes for need in needs)[-self.workers :]
        return sum(need.held_bytes for need in needs) + sum(working)

    @contextmanager
    def reserve(self, settings: Settings) -> Iterator[None]:
        need = memory_of(settings)
        if len(self.needs) >= self.max_streams:
            raise CapacityError(
                f"The server already has its limit of {self.max_streams} streams; try again later."
            )
        if self.total_bytes([*self.needs, need]) > self.budget_bytes:
            raise CapacityError(
                f"This stream needs {self.total_bytes([need]) / 1e6:,.0f} MB, and the server has "
                f"{self.total_bytes(self.needs) / 1e6:,.0f} "
                f"of its {self.budget_bytes / 1e6:,.0f} MB in use; try later, or raise its "
                f"--memory-mb{', or give a shorter --window' if settings.long_window else ''}."
            )
        self.needs.append(need)
        try:
            yield
        finally:
            self.needs.remove(need)
