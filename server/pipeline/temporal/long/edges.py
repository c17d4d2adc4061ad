"""Resampling errs most at sharp, bright detail. A frame is the better guide there."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.temporal.areas import Area, scaled
from shutterline.server.pipeline.temporal.grids import CELL, boxed, means
from shutterline.server.pipeline.temporal.long.picture import Picture
from shutterline.server.pipeline.temporal.residual import smooth_slopes

RESAMPLING_PX = 0.3
"""Its error may be as large as that of such a shift."""
MOST = 0.6
"""Times the noise's variance. With more error than this, the frame alone is better."""
CELLS = 11
"""To a side of the squares in which errors are held against the slope."""
DEVIATIONS = 3
NOISE_MARGIN = 1.05
"""The noise's variance is known to about so much."""


class Edges(NamedTuple):
    """In an area of a picture that was resampled."""

    cells: Area
    steepness: Floats
    """For each of its pixels: the squared slope."""

    @classmethod
    def of(cls, picture: Picture, cells: Area) -> Self:
        slopes = smooth_slopes(np.ascontiguousarray(picture.within(cells).signal), picture.period)
        return cls(cells, cv2.GaussianBlur(np.einsum("chw,chw->hw", slopes, slopes), (3, 3), 0))

    def allow_for(self, variance: Floats) -> None:
        """Add their likely error to each cell's."""
        noise = variance[self.cells]
        noise += np.minimum(RESAMPLING_PX**2 * means(self.steepness, CELL), MOST * noise)

    def keep(self, clean: Floats, signal: Floats, variance: Floats, trust: Floats) -> None:
        """Lean `clean` towards the frame's `signal`, as far as that shows an error.

        The error's variance is fitted, around each cell, as a multiple of the steepness.
        """
        cells, steepness = self
        pixels = scaled(cells, CELL)
        errors = signal[pixels] - clean[pixels]

        def around(values: Floats, power: int) -> Floats:
            return boxed(means(values, CELL) * trust[cells] / variance[cells] ** power, CELLS)

        excess = around(steepness * errors * errors, 2) - NOISE_MARGIN * around(steepness, 1)
        squares = around(steepness * steepness, 2).clip(1e-9)
        shown = excess > DEVIATIONS * np.sqrt(2 * squares) / (CELL * CELLS)
        if shown.any():
            multiples = boxed(shown * excess / squares, 3).clip(0)
            odds = steepness * resized(multiples * trust[cells] / variance[cells], *errors.shape)
            clean[pixels] += errors * odds / (1 + odds)
