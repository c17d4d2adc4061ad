"""One worker runs every stream's jobs. The stream that has had the least time goes next."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Lane:
    """One stream's jobs, which run in order."""

    def __init__(self) -> None:
        self.jobs: deque[tuple[Future[Any], Callable[[], Any]]] = deque()
        self.used_s = 0.0


class Scheduler:
    def __init__(self) -> None:
        self.waiting: list[Lane] = []
        self.changed = threading.Condition()
        self.clock_s = 0.0
        """The time that the last lane to run had used. Idling earns no credit beyond this."""
        self.stopped = False
        self.worker = threading.Thread(target=self.work, name="worker", daemon=True)
        self.worker.start()

    def submit(self, lane: Lane, job: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self.changed:
            if not lane.jobs:
                lane.used_s = max(lane.used_s, self.clock_s)
                self.waiting.append(lane)
            lane.jobs.append((future, job))
            self.changed.notify()
        return future

    def stop(self) -> None:
        """Wait for the job that is running, and start no other."""
        with self.changed:
            self.stopped = True
            self.changed.notify()
        self.worker.join()

    def work(self) -> None:
        while self.take_turn():
            pass

    def take_turn(self) -> bool:
        with self.changed:
            self.changed.wait_for(lambda: self.waiting or self.stopped)
            if self.stopped:
                return False
            lane = min(self.waiting, key=lambda lane: lane.used_s)
            self.clock_s = lane.used_s
            future, job = lane.jobs.popleft()
            if not lane.jobs:
                self.waiting.remove(lane)
        if future.set_running_or_notify_cancel():
            started = time.perf_counter()
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            lane.used_s += time.perf_counter() - started
        return True
