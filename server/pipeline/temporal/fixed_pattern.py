"""The part of the noise that is the same in every frame, and averages out only under motion."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseFigures
from shutterline.camera.estimation.noise import measure_bands, tiles_of

BLOCKS = 2048
"""Enough to measure the variance to about 1%."""
QUIET_SHARE = 0.3
"""Of the blocks: those with the least texture."""
UNCERTAINTY = 0.01
"""Of a camera's noise variance. So much may be fixed even if the changing part explains it all."""
PATTERN_REACH_PX = 6
"""Over moves of less than this, a fixed pattern smears into blotches rather than averaging out."""


def pattern_left(moves_px: Array) -> Array:
    """How much of a fixed pattern outlasts averaging over each of these (..., 2) moves."""
    left: Array = np.exp(-(moves_px[..., 0] ** 2 + moves_px[..., 1] ** 2) / PATTERN_REACH_PX**2)
    return left


def fixed_share(first: Floats, second: Floats, frames: int, noise: NoiseFigures) -> float:
    """Of one frame's noise variance, from one colour of two means of so many `frames` each.

    It is what the two have in common where they show no texture.
    """
    tiles = [tiles_of(plane, BLOCKS) for plane in (first, second)]
    level, texture, together = measure_bands((tiles[0] + tiles[1]) / 2).T
    _, _, apart = measure_bands((tiles[0] - tiles[1]) / 2).T
    variance = noise.read_dn**2 + noise.shot_dn * level.clip(0)
    texture = texture / variance
    noisy = (np.ptp(tiles[0], axis=1) > 0) & (np.ptp(tiles[1], axis=1) > 0)  # masks are not
    if not noisy.any():
        return 0.0
    quiet = noisy & (texture <= np.quantile(texture[noisy], QUIET_SHARE))
    shared = np.mean((together - apart)[quiet] / variance[quiet])
    changing = 2 * frames * np.mean(apart[quiet] / variance[quiet])
    # Fine texture is shared too, but the camera's noise has no room for it.
    return float(np.clip(shared, 0, min(max(1 - changing, 0) + UNCERTAINTY, 1)))
