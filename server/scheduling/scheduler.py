"""A worker for each device runs every stream's jobs. The stream with the least time goes next."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import Context, copy_context
from typing import Any, TypeVar

from shutterline.server.metrics import BUSY_SECONDS
from shutterline.server.pipeline.registry.devices import WORKER

T = TypeVar("T")


class Lane:
    """One stream's jobs, which run in order and one at a time."""

    def __init__(self) -> None:
        self.jobs: deque[tuple[Future[Any], Context, Callable[[], Any]]] = deque()
        self.used_s = 0.0


class Scheduler:
    def __init__(self, workers: int = 1) -> None:
        self.waiting: list[Lane] = []
        self.changed = threading.Condition()
        self.clock_s = 0.0
        """The time that the last lane to run had used. Idling earns no credit beyond this."""
        self.stopped = False
        self.workers = [
            threading.Thread(target=self.work, args=[number], name="worker", daemon=True)
            for number in range(workers)
        ]
        for worker in self.workers:
            worker.start()

    def submit(self, lane: Lane, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self.changed:
            if not lane.jobs:
                lane.used_s = max(lane.used_s, self.clock_s)
                self.waiting.append(lane)
                self.changed.notify()
            lane.jobs.append((future, copy_context(), job))
        return future

    def stop(self) -> None:
        """Wait for the jobs that are running, and start no other."""
        with self.changed:
            self.stopped = True
            self.changed.notify_all()
        for worker in self.workers:
            worker.join()

    def work(self, number: int) -> None:
        while self.take_turn(number):
            pass

    def take_turn(self, number: int) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.stopped)
            if self.stopped:
                return False
            lane = min(self.waiting, key=lambda lane: lane.used_s)
            self.waiting.remove(lane)
            self.clock_s = lane.used_s
            # It stays in its lane while it runs, so that no other worker is offered the lane.
            future, context, job = lane.jobs[0]
        started_s = time.perf_counter()
        if future.set_running_or_notify_cancel():
            context.run(WORKER.set, number)
            try:
                future.set_result(context.run(job))
            except Exception as error:
                future.set_exception(error)
        BUSY_SECONDS.inc(took_s := time.perf_counter() - started_s)
        with self.changed:
            lane.used_s += took_s
            lane.jobs.popleft()
            if lane.jobs:
                self.waiting.append(lane)
        return True
