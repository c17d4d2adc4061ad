"""Spreads frames and strips over the cores.

One thread for each is half as fast again as letting onnxruntime spread each small operator.
numpy, OpenCV and onnxruntime all release the GIL.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import Any, TypeVar

import cv2

T = TypeVar("T")
CORES = min(cv2.getNumberOfCPUs(), 16)
"""OpenCV's count respects affinity and containers' limits."""
HELPERS = ThreadPoolExecutor(max(CORES - 1, 1), "core")
SIBLINGS = ContextVar("SIBLINGS", default=1)
"""How many calls share the cores with this one, itself included."""
cv2.setNumThreads(1)


def free_cores() -> int:
    return max(CORES // SIBLINGS.get(), 1)


@contextmanager
def one_core() -> Iterator[None]:
    """Meanwhile, `each` gets no help."""
    token = SIBLINGS.set(CORES)
    try:
        yield
    finally:
        SIBLINGS.reset(token)


def each(job: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """Like `map`, in parallel. The caller works too, so calls can nest."""
    calls = deque(enumerate(zip(*arguments, strict=False)))
    count = len(calls)
    lock = threading.Lock()
    if count < 2 or free_cores() < 2:
        return [job(*call) for _, call in calls]
    results: dict[int, T] = {}

    def work() -> None:
        SIBLINGS.set(SIBLINGS.get() * count)
        while True:
            with lock:
                if not calls:
                    return
                at, call = calls.popleft()
            results[at] = job(*call)

    helpers = [
        HELPERS.submit(copy_context().run, work) for _ in range(min(count, free_cores()) - 1)
    ]
    try:
        copy_context().run(work)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[at] for at in range(count)]
