"""Spreads frames and strips over the cores.

One thread for each is half as fast again as letting onnxruntime spread each small operator.
numpy, OpenCV and onnxruntime all release the GIL.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import cv2

T = TypeVar("T")
CORES = min(cv2.getNumberOfCPUs(), 8)
"""OpenCV's count respects affinity and containers' limits."""
POOL = ThreadPoolExecutor(CORES, "core")
cv2.setNumThreads(1)


def free_cores() -> int:
    """Work that is already spread is not spread again."""
    return 1 if threading.current_thread().name.startswith("core") else CORES


def each(job: Callable[..., T], *arguments: Iterable[Any]) -> list[T]:
    """Like `map`, in parallel."""
    calls = list(zip(*arguments, strict=False))
    spread = POOL.map if len(calls) > 1 and free_cores() > 1 else map
    return list(spread(lambda call: job(*call), calls))
