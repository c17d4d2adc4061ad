"""Real dark frames, as the signal-independent noise of training pairs (Zhang et al., 2021)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Floats
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.sample_frames import spread
from shutterline.camera.files.clip import Clip

MAX_PIXELS = 200_000_000
"""Bounds the memory that a long dark clip takes."""


def chosen_frames(clip: Clip) -> list[int]:
    """Positions from throughout the clip: as many as fit in memory."""
    layout = clip.camera.layout
    return sorted(
        spread(
            range(len(clip)), min(len(clip), max(MAX_PIXELS // (layout.width * layout.height), 4))
        )
    )


@dataclass(frozen=True)
class Darks:
    frames: Floats
    """(N, H, W) about zero, starting on a red pixel."""

    @classmethod
    def of_unit_noise(cls, clip: Clip) -> Self:
        frames = np.stack([clip.pixels(at) for at in chosen_frames(clip)]).astype(np.float32)
        frames -= frames.mean(dtype=float)
        return cls(frames / frames.std())

    def patch(self, rng: Generator, height: int, width: int) -> Floats:
        """Cut whole, in Bayer phase and never transposed, so that its structure stays true."""
        frame = self.frames[rng.integers(len(self.frames))]
        if frame.shape[0] < height or frame.shape[1] < width:
            raise InputError(
                f"The darks must be at least {width}×{height}, the size of a training crop."
            )
        top, left = (
            2 * rng.integers((have - need) // 2 + 1)
            for have, need in zip(frame.shape, (height, width), strict=True)
        )
        patch: Floats = frame[top : top + height, left : left + width]
        return patch
