"""A block's frames as they were filmed, and without their streaks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.steps import STACK_PIXELS
from shutterline.server.pipeline.temporal.long.picture import Picture


class Exposure(NamedTuple):
    """A frame, with its streaks still in it."""

    picture: Picture
    untouchable: Array | None
    """(H, W): marks the saturated and the blank pixels, if there are any."""


def signals_of(
    frames: Sequence[Exposure], scenes: Sequence[Floats], noise: NoiseFigures
) -> list[Floats]:
    """Each less the streaks that it has and its scene lacks. So the scenes' own lines stay."""
    first = frames[0].picture
    size = max(STACK_PIXELS // first.signal.size, 1)

    def stack(start: int) -> Floats:
        pairs = list(zip(frames, scenes, strict=True))[start : start + size]
        differences = np.empty((len(pairs), *first.signal.shape), np.float32)
        blank = np.zeros(differences.shape, bool)
        for at, (frame, scene) in enumerate(pairs):
            np.subtract(frame.picture.signal, scene, out=differences[at])
            if frame.untouchable is not None:
                blank[at] = frame.untouchable
        marks = blank if blank.any() else None
        signals, _ = without_streaks(differences, noise, np.inf, first.period, marks)
        for signal, (_, scene) in zip(signals, pairs, strict=True):
            signal += scene
        return signals

    return [signal for signals in each(stack, range(0, len(frames), size)) for signal in signals]
