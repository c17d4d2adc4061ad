"""The noise of a camera, estimated from ordinary frames.

Noise is measured in the high frequencies of 8×8 blocks whose low frequencies show no texture
(after Ponomarenko et al., 2007). The two are independent, so choosing blocks adds no bias.
"""

import math

import numpy as np

from shutterline.camera.arrays import Array, Floats

SIDE = 8
U, V = np.indices((SIDE, SIDE))
DCT = np.cos(np.pi * U * (V + 0.5) / SIDE) * np.where(U == 0, 1 / SIDE, 2 / SIDE) ** 0.5
# Streaks live in the first row and column of coefficients, so neither band has those.
LOW, HIGH = (U * V > 0) & (U + V <= 7), (U * V > 0) & (U + V > 7)
BANDS = np.stack([LOW.ravel() / LOW.sum(), HIGH.ravel() / HIGH.sum()], 1).astype(np.float32)
TRANSFORM = np.kron(DCT, DCT).T.astype(np.float32)
MAX_BLOCKS = 8192
ROUNDING_VARIANCE = 1 / 12

# A unit Gaussian of mean TRUE_MEAN, once clipped at zero, has this mean and variance.
TRUE_MEAN = np.linspace(-1, 4, 51)
_ABOVE = np.array([(1 + math.erf(mean / 2**0.5)) / 2 for mean in TRUE_MEAN])
_DENSITY = np.exp(-(TRUE_MEAN**2) / 2) / (2 * np.pi) ** 0.5
CLIPPED_MEAN = TRUE_MEAN * _ABOVE + _DENSITY
CLIPPED_VARIANCE = (TRUE_MEAN**2 + 1) * _ABOVE + TRUE_MEAN * _DENSITY - CLIPPED_MEAN**2


def tiles_of(plane: Floats, limit: int) -> Floats:
    """(blocks, 64): about `limit` at most, in rows from throughout an (H, W) plane."""
    rows, columns = plane.shape[0] // SIDE, plane.shape[1] // SIDE
    tiles = plane[: rows * SIDE, : columns * SIDE].reshape(rows, SIDE, columns, SIDE)
    return tiles[:: -(-rows * columns // limit)].swapaxes(1, 2).reshape(-1, SIDE * SIDE)


def measure_bands(blocks: Floats) -> Floats:
    """(blocks, 3): the level, low-band and high-band variance of each."""
    level = blocks.mean(1, keepdims=True)
    return np.hstack([level, ((blocks - level) @ TRANSFORM) ** 2 @ BANDS])


def measure_blocks(plane: Floats, ceiling_dn: float) -> Floats:
    """The bands of an (H, W) plane's blocks. Saturated and blanked ones have lost their noise."""
    blocks = tiles_of(plane, MAX_BLOCKS)
    peak = blocks.max(1)
    return measure_bands(blocks[(peak < ceiling_dn) & (peak > blocks.min(1))])


def fit_line(level: Array, variance: Array, weight: Array) -> tuple[float, float]:
    """The variance in the dark and its slope. A slope that the data cannot show counts as 0."""
    centre, mean = np.average(level, weights=weight), np.average(variance, weights=weight)
    spread = np.sum(weight * (level - centre) ** 2) + 1e-12
    slope = np.sum(weight * (level - centre) * variance) / spread
    if slope < 3 * (2 / HIGH.sum() / spread) ** 0.5:
        slope = 0
    slope = min(slope, 0.98 * mean / max(centre, 1e-6))
    return max(float(mean - slope * centre), ROUNDING_VARIANCE), float(slope)


def fit_noise(blocks: Floats, black_dn: float) -> tuple[float, float]:
    """The read noise in DN and the system gain, from rows of `measure_blocks`."""
    if not len(blocks):
        return ROUNDING_VARIANCE**0.5, 0.0
    seen, low, high = blocks.astype(np.float64).T
    dark, slope = max(float(np.median(high)), ROUNDING_VARIANCE), 0.0
    level = seen
    for _ in range(12):
        expected = dark + slope * level.clip(0)
        # Near zero the sensor clips its own noise, which raises the mean and lowers the variance.
        sigma = expected**0.5
        height = (seen + black_dn) / sigma
        level = seen + sigma * np.interp(height, CLIPPED_MEAN, TRUE_MEAN - CLIPPED_MEAN)
        kept = np.interp(height, CLIPPED_MEAN, CLIPPED_VARIANCE)
        texture = low / (kept * expected)
        quiet = texture <= max(1.0, np.quantile(texture, min(1, 0.02 + 4 / len(texture))))
        dark, slope = fit_line(level[quiet].clip(0), (high / kept)[quiet], expected[quiet] ** -2)
    return dark**0.5, slope
