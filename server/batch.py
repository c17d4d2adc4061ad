"""Windows that share one turn. A batch never waits: it grows only while the worker is busy."""

import threading
import time
from dataclasses import replace

from shutterline.camera.frames import Result
from shutterline.camera.settings import Settings
from shutterline.server.pipeline.buffer import Job
from shutterline.server.pipeline.cores import CORES
from shutterline.server.pipeline.processor import Processor
from shutterline.server.pipeline.steps import STACK_PIXELS

MAX_WINDOWS = 64


def batch_limit(settings: Settings) -> int:
    """Enough small frames to fill the cores. Two large ones overlap each other's serial steps."""
    if settings.task == "restore":
        return 1
    layout = settings.camera.layout
    return min(
        max(CORES * STACK_PIXELS // (layout.width * layout.height), min(CORES, 2)), MAX_WINDOWS
    )


class Batch:
    def __init__(self, first: Job, limit: int, *, cut_short: bool) -> None:
        self.jobs, self.limit, self.cut_short = [first], limit, cut_short
        self.started_s = self.done_s = 0.0
        self.lock = threading.Lock()

    def add(self, job: Job) -> bool:
        """Whether there was still room and time."""
        with self.lock:
            if fits := not self.started_s and len(self.jobs) < self.limit:
                self.jobs.append(job)
        return fits

    @property
    def waiting(self) -> int:
        return 0 if self.started_s else sum(len(job.wanted) for job in self.jobs)

    def run(self, processor: Processor) -> list[Result]:
        with self.lock:
            self.started_s = time.perf_counter()
        results = processor.run(self.jobs)
        # Only their number still matters, and they hold the frames.
        self.jobs = [Job([], range(0))] * len(self.jobs)
        self.done_s = time.perf_counter()
        return (
            [replace(result, cut_short=True) for result in results] if self.cut_short else results
        )
