"""Real video, as backgrounds with motion of their own."""

from functools import cache
from pathlib import Path

import av
import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError

HEIGHT = 360
MAX_FRAMES = 240


@cache
def open_video(path: Path) -> Array:
    """(N, H, W, 3) uint8, scaled down, which also hides the codec's blocks."""
    with av.open(str(path)) as video:
        frames = zip(range(MAX_FRAMES), video.decode(video=0), strict=False)
        return np.stack(
            [
                frame.to_ndarray(
                    width=frame.width * HEIGHT // frame.height, height=HEIGHT, format="rgb24"
                )
                for _, frame in frames
            ]
        )


class Videos:
    """Every MP4 and MKV under a folder."""

    def __init__(self, folder: Path) -> None:
        self.paths = sorted(
            path for path in folder.rglob("*") if path.suffix.lower() in (".mp4", ".mkv")
        )
        if not self.paths:
            raise InputError(f"Found no MP4 or MKV video under {folder}.")

    def run(self, rng: Generator, count: int) -> Array:
        """`count` consecutive frames."""
        frames = open_video(self.paths[rng.integers(len(self.paths))])
        start = rng.integers(max(len(frames) - count, 1))
        return frames.take(range(start, start + count), axis=0, mode="clip")
