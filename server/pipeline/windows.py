"""Groups a stream's frames into windows. It never holds more than one window's span."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from shutterline.camera.stream.frames import Frame, Stamp, Window

T = TypeVar("T")
SAME_EXPOSURE = 0.01
"""Recorded exposures jitter by a clock tick; within this share they count as unchanged."""


class Job(NamedTuple):
    """Consecutive frames: a block, with its neighbours on either side."""

    frames: list[Frame]
    block: range

    @property
    def wanted(self) -> list[int]:
        """The positions of the frames that get a result."""
        return [at for at in self.block if not self.frames[at].context]


def follows(stamp: Stamp, last: Stamp) -> bool:
    """Whether two frames belong to one run, and so may be blended."""
    exposures = ((stamp.shutter_s, last.shutter_s), (stamp.readout_ratio, last.readout_ratio))
    return stamp.index == last.index + 1 and all(
        a == b or (a is not None and b is not None and math.isclose(a, b, rel_tol=SAME_EXPOSURE))
        for a, b in exposures
    )


class WindowBuffer:
    """Blocks follow the index, so a clip gives the same windows wherever a stream starts."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.frames: list[Frame] = []
        self.start = 0
        """Frames before this position are done, and kept only as context."""

    def push(self, frame: Frame) -> list[Job]:
        """The windows that this frame completes."""
        jobs = (
            self.flush() if self.frames and not follows(frame.stamp, self.frames[-1].stamp) else []
        )
        self.frames.append(frame)
        return jobs + self.take(self.window.after, whole=True)

    def flush(self) -> list[Job]:
        """The windows of every frame that is still waiting."""
        jobs = self.take(0, whole=False)
        self.frames = []
        self.start = 0
        return jobs

    def take(self, lookahead: int, *, whole: bool) -> list[Job]:
        block, before, after = self.window
        jobs = []
        while self.start < len(self.frames):
            end = self.start + block - self.frames[self.start].stamp.index % block
            if whole and end + lookahead > len(self.frames):
                break
            end = min(end, len(self.frames))
            if (job := Job(self.frames[: end + after], range(self.start, end))).wanted:
                jobs.append(job)
            self.start = min(end, before)
            self.frames = self.frames[end - self.start :]
        return jobs


class Shared(dict[int, T]):
    """Work on single frames, by index, which the next windows will need again."""

    def renew(self, frames: list[Frame], work: Callable[[list[Frame]], list[T]]) -> list[T]:
        """The work on these frames. The rest is forgotten."""
        self.keep(frames)
        missing = {frame.stamp.index: frame for frame in frames if frame.stamp.index not in self}
        self.update(zip(missing, work(list(missing.values())), strict=True))
        return [self[frame.stamp.index] for frame in frames]

    def keep(self, frames: list[Frame]) -> None:
        for index in self.keys() - {frame.stamp.index for frame in frames}:
            del self[index]
