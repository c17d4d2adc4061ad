"""Windows that share one turn. A batch never waits: it grows only while the worker is busy."""

import threading
import time
from dataclasses import replace

from shutterline.camera.stream.frames import Result
from shutterline.camera.stream.settings import Settings
from shutterline.server.pipeline.modes import mode_of
from shutterline.server.pipeline.parallel import CORES
from shutterline.server.pipeline.processor import Processor
from shutterline.server.pipeline.windows import Job

MAX_WINDOWS = 128
"""However small the frames, a turn ends soon enough for other streams to get theirs."""
CORE_PIXELS = 1_000_000
"""Each core's share of a batch: enough that little is lost waiting for the slowest."""
MAX_BLOCK_PIXELS = 20_000_000
"""Two blocks of a long window that are larger than this take too much memory at once."""


def batch_limit(settings: Settings) -> int:
    """Enough small frames to fill the cores. Two large ones overlap each other's serial steps."""
    if not mode_of(settings).batched:
        return 1
    pixels = settings.camera.layout.pixels * settings.window.block
    windows = CORES * (CORE_PIXELS // pixels)
    overlapping = min(CORES, 2) if not settings.long_window or pixels <= MAX_BLOCK_PIXELS else 1
    return min(max(windows, overlapping), MAX_WINDOWS)


class Batch:
    def __init__(self, first: Job, limit: int, *, cut_short: bool) -> None:
        self.jobs = [first]
        self.windows = 1
        self.limit = limit
        self.cut_short = cut_short
        self.started_s = self.done_s = 0.0
        self.lock = threading.Lock()

    def add(self, job: Job) -> bool:
        """Whether there was still room and time."""
        with self.lock:
            if fits := not self.started_s and self.windows < self.limit:
                self.jobs.append(job)
                self.windows += 1
        return fits

    @property
    def waiting(self) -> int:
        return 0 if self.started_s else sum(len(job.wanted) for job in self.jobs)

    def run(self, processor: Processor) -> list[Result]:
        with self.lock:
            self.started_s = time.perf_counter()
        results = processor.run(self.jobs)
        self.jobs = []  # they hold the frames
        self.done_s = time.perf_counter()
        return (
            [replace(result, cut_short=True) for result in results] if self.cut_short else results
        )
