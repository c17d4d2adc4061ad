"""Light that comes and goes in one place, too faintly for any one frame to prove it."""

from collections.abc import Sequence

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.stream.settings import LONG_BLOCK
from shutterline.server.pipeline.motion import blurred
from shutterline.server.pipeline.temporal.areas import areas_of, scaled
from shutterline.server.pipeline.temporal.grids import CELL, dilated, means, spread

SPOT_PX = 1
"""The radius of the Gaussian that errors are seen through."""
SPOT_NOISE = 0.0796
"""Of white noise's variance, what that leaves."""
MOST_NOISE = 12
"""Times that: the most that one frame counts for. A lone flash is no unrest."""
LIMIT = 3.6
"""Times that, over a whole block. Noise seldom passes it."""
AREA_CELLS = 1000
"""One more area costs about as much as so many more cells."""


def keep_unrest(pictures: Sequence[Floats], signals: Sequence[Floats], variance: Floats) -> None:
    """Lean a block's clean `pictures` towards their frames, where they keep missing something."""
    noise = spread(SPOT_NOISE * variance, signals[0].shape)
    most = MOST_NOISE * noise
    total = noise * (LONG_BLOCK - len(pictures))
    for clean, signal in zip(pictures, signals, strict=True):
        spots = blurred(signal - clean, SPOT_PX)
        spots *= spots
        total += np.minimum(spots, most, out=spots)
    excess = blurred(total / noise, SPOT_PX) / LONG_BLOCK
    shown = dilated(excess > LIMIT, 5)
    for cells in areas_of(means(shown.astype(np.float32), CELL) > 0, AREA_CELLS):
        pixels = scaled(cells, CELL)
        share = shown[pixels] * (1 - excess[pixels].clip(1) ** -2)
        for clean, signal in zip(pictures, signals, strict=True):
            for _ in range(2):  # the second gets back most of what the Gaussian softened
                clean[pixels] += share * blurred(signal[pixels] - clean[pixels], SPOT_PX)
