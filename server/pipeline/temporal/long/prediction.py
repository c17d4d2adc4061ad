"""What the keyframes on either side say that a frame shows."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.server.pipeline.motion import blurred, resized
from shutterline.server.pipeline.temporal.grids import means
from shutterline.server.pipeline.temporal.long.background import MIN_FRAMES
from shutterline.server.pipeline.temporal.long.keyframes import Keyframe
from shutterline.server.pipeline.temporal.long.picture import Picture
from shutterline.server.pipeline.temporal.tracking import moved

FIT_PX = 1.8
"""The radius over which two pictures' fits to a frame are compared."""
FIT_PIXELS = 4 * np.pi * FIT_PX**2
# Logarithms of odds.
KEYFRAME_FIT = 0.1
BACKGROUND_FIT = 0.4
"""For each unit of chi-squared. Keyframes differ mostly by their noise, which should not decide."""
COVERED = 0
BARE = 3
"""For the background, where the keyframe shows something in front of it, and where it does not."""
CERTAIN = 60


class Candidate(NamedTuple):
    keyframe: Keyframe
    offsets: Floats
    """From the frame to it."""
    nearness: float
    """In time, from 0 to 1."""


def blend(
    first: Picture, second: Picture, odds: Floats, fit: float, signal: Floats, variance: Floats
) -> None:
    """Move the first towards the second, by its logarithmic `odds` and how it fits the `signal`."""
    change = second.signal - first.signal
    middle = cv2.addWeighted(first.signal, 0.5, second.signal, 0.5, 0)
    middle -= signal
    middle *= change
    worse = blurred(means(middle, 2), FIT_PX / 2)  # half the difference of their squared errors
    worse *= resized(2 * FIT_PIXELS * fit / variance, *worse.shape)
    share = 0.5 + 0.5 * np.tanh((resized(odds, *worse.shape) - worse.clip(-9, 9)) / 2)
    change *= resized(share, *signal.shape)
    first.signal[...] += change
    first.count[...] += means(share, 2) * (second.count - first.count)


def predicted(
    frame: Picture, candidates: Sequence[Candidate], variance: Floats, read_dn: np.float32
) -> Picture:
    """A blend that follows time, so that no step shows where one keyframe takes over."""
    own, *others = candidates
    first = own.keyframe.clean.warped(own.offsets).relit(frame.levels, read_dn)
    picture = Picture(first.signal, first.count.copy(), frame.period)
    for keyframe, offsets, nearness in others:
        other = keyframe.clean.warped(offsets).relit(frame.levels, read_dn)
        odds = np.log(other.count / picture.count) / 2 + np.float32(np.log(nearness / own.nearness))
        odds += CERTAIN * (np.sign(other.count - 0.5) - np.sign(picture.count - 0.5))
        blend(picture, other, odds, KEYFRAME_FIT, frame.signal, variance)
    for cells, background, bare in own.keyframe.backgrounds:
        part = frame.within(cells)
        everywhere = np.zeros_like(variance)
        everywhere[cells] = bare
        odds = COVERED + (BARE - COVERED) * moved(everywhere, own.offsets)[cells]
        odds[background.count <= picture.count[cells].clip(MIN_FRAMES)] = -CERTAIN
        lit = background.relit(part.levels, read_dn)
        blend(picture.within(cells), lit, odds, BACKGROUND_FIT, part.signal, variance[cells])
    return picture
