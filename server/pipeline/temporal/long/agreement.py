"""Whether two pictures show the same, place by place, as far as their noise lets anyone tell."""

import cv2
import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.server.pipeline.temporal.grids import CELL, boxed, dilated, means

SPOT = 0.375
"""Along one axis, the share of white noise's variance that a 3×3 Gaussian leaves."""
STREAKS_LEFT = 0.1
BANDS_LEFT = 1 / 64
"""Of the streaks' variance, what their removal leaves: in single rows, and in broad bands."""
# Multiples of their variance that noise passes in a few cells of a million.
PEAK = 26
"""Of one spot."""
GRAIN = 1.7
"""Of the pixels of 3×3 cells."""
NEAR_TEXTURE = 2.5
WIDE_TEXTURE = 1.55
"""Of the spots of 3×3 and of 7×7 cells."""
GLOW = 23
"""Of the mean of one square of cells."""
BLOTCHES = 2.9
"""Of the means of 2×2 cells, over 7×7 cells."""
RAMP = 0.35
"""Agreement fades out over so much more than a limit."""


def agreement(
    difference: Floats, variance: Floats, streaks: np.float32, strictness: float = 1
) -> Floats:
    """For each cell, from 0 to 1. It overwrites the (H, W) `difference`.

    `variance` is a pixel's, for each cell. `streaks` is what a row's was before their removal.
    """
    level = means(difference, CELL)
    spots: Floats = cv2.GaussianBlur(difference, (3, 3), 0)
    spots *= spots
    difference *= difference
    spot_variance = SPOT**2 * variance + SPOT * STREAKS_LEFT * streaks
    texture = means(spots, CELL) / spot_variance
    grain = means(difference, CELL) / variance
    rows = spots.reshape(len(level), CELL, -1).max(1)
    peaks = np.maximum.reduce([rows[:, column::CELL] for column in range(CELL)])

    def glow(side: int) -> Floats:
        pixels = CELL * side
        lines = streaks * (STREAKS_LEFT / pixels + BANDS_LEFT)
        excess: Floats = boxed(level, side) ** 2 / (variance / pixels**2 + lines)
        return excess

    def passed(*excesses: Floats) -> Floats:
        worst = dilated(np.maximum.reduce(excesses), 3)
        faded: Floats = (1 - (strictness * worst - 1) / RAMP).clip(0, 1)
        return faded

    near = passed(
        peaks / (PEAK * spot_variance),
        (boxed(grain, 3) - 1) / (GRAIN - 1),
        (boxed(texture, 3) - 1) / (NEAR_TEXTURE - 1),
        glow(3) / GLOW,
    )
    # What is left out already must not count against all that lies around it.
    level *= near
    wide = passed(
        (boxed(glow(2), 7) - 1) / (BLOTCHES - 1),
        boxed((texture - 1) * near, 7) / (WIDE_TEXTURE - 1),
        glow(5) / GLOW,
        glow(11) / GLOW,
    )
    return np.minimum(near, wide)
