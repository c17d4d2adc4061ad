"""The noise of a camera, estimated from ordinary frames.

Noise is measured in the high frequencies of 8×8 blocks whose low frequencies show no texture
(after Ponomarenko et al., 2007). The two are independent, so choosing blocks adds no bias.
A scene can be fine enough to reach those frequencies everywhere, so this is only an upper bound
until `whiteness` has shown it to be noise.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import ROUNDING_DN
from shutterline.camera.estimation.whiteness import (
    BUSY,
    SIDE,
    floor_share,
    noise_share,
    symmetric_share,
)

U, V = np.indices((SIDE, SIDE))
DCT = np.cos(np.pi * U * (V + 0.5) / SIDE) * np.where(U == 0, 1 / SIDE, 2 / SIDE) ** 0.5
# Streaks live in the first row and column of coefficients, so neither band has those.
LOW, HIGH = (U * V > 0) & (U + V <= 7), (U * V > 0) & (U + V > 7)
BANDS = np.stack([LOW.ravel() / LOW.sum(), HIGH.ravel() / HIGH.sum()], 1).astype(np.float32)
TRANSFORM = np.kron(DCT, DCT).T.astype(np.float32)
MAX_PIXELS = 262_144
"""Of each sample."""
MAX_BLOCKS = 32_768
"""Of all samples together."""
REFUTING = 0.3
"""Of the supposed variance. Noise alone gives so little in one block of 2,000."""
ROUNDING_VARIANCE = ROUNDING_DN**2
EVEN = 3
"""A frame whose variance differs by less than this factor has one floor of noise throughout."""
DARK_STEEPNESS, LIT_STEEPNESS = 1.5, 3.5
"""Texture grows with the light just as shot noise does, so lit blocks must be flatter. These are
the least that leave nothing of simulated laser speckle of one pixel."""

# A unit Gaussian of mean TRUE_MEAN, once clipped at zero, has this mean and variance.
TRUE_MEAN = np.linspace(-1, 4, 51)
_ABOVE = np.array([(1 + math.erf(mean / 2**0.5)) / 2 for mean in TRUE_MEAN])
_DENSITY = np.exp(-(TRUE_MEAN**2) / 2) / (2 * np.pi) ** 0.5
CLIPPED_MEAN = TRUE_MEAN * _ABOVE + _DENSITY
CLIPPED_VARIANCE = (TRUE_MEAN**2 + 1) * _ABOVE + TRUE_MEAN * _DENSITY - CLIPPED_MEAN**2


def tiles_of(plane: Array, limit: int) -> Array:
    """(blocks, 64): about `limit` at most, in rows from throughout an (H, W) plane."""
    rows, columns = plane.shape[0] // SIDE, plane.shape[1] // SIDE
    tiles = plane[: rows * SIDE, : columns * SIDE].reshape(rows, SIDE, columns, SIDE)
    return tiles[:: math.ceil(rows * columns / limit)].swapaxes(1, 2).reshape(-1, SIDE * SIDE)


class Blocks(NamedTuple):
    """Pixels to measure noise in. The colours of a block come from the same place."""

    values: Floats
    """(blocks, colours, 64)."""
    levels: Floats
    """(blocks, colours): their light, in DN above black."""

    @classmethod
    def of(cls, values: Floats, light: Floats, lost: Array) -> Self:
        """From (tiles, colours, h, w) arrays. Blocks with `lost` pixels have lost their noise."""

        def split(tiles: Array) -> Array:
            count, colours, height, width = tiles.shape
            cut = tiles.reshape(count, colours, height // SIDE, SIDE, width // SIDE, SIDE)
            return cut.transpose(0, 2, 4, 1, 3, 5).reshape(-1, colours, SIDE * SIDE)

        values = split(values)
        # A frame that is sent twice has differences with no noise either.
        usable = ~split(lost).any((1, 2)) & values.any((1, 2))
        return cls(values[usable], split(light).mean(2)[usable])

    @classmethod
    def of_frame(cls, planes: list[Floats], lost: list[Array]) -> Self:
        limit = MAX_PIXELS // (len(planes) * SIDE * SIDE)
        values, marks = (
            np.stack([tiles_of(plane, limit).reshape(-1, SIDE, SIDE) for plane in frame], 1)
            for frame in (planes, lost)
        )
        return cls.of(values, values, marks)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        step = 1 + sum(part.levels.size for part in parts) // MAX_BLOCKS
        values = np.concatenate([part.values[::step] for part in parts])
        return cls(values, np.concatenate([part.levels[::step] for part in parts]))


class Variance(NamedTuple):
    """In DN², as a line over the light in DN."""

    dark: float
    slope: float

    def at(self, level: Array | float) -> Array:
        variance: Array = self.dark + self.slope * np.maximum(level, 0)
        return variance


class Estimate(NamedTuple):
    most: Variance
    shown: Variance
    """The part of it that behaves as noise does."""
    symmetric: float
    """The share of it that is no more skewed than noise can be."""


def measure_bands(blocks: Floats) -> Floats:
    """(blocks, 3): the level, low-band and high-band variance of each."""
    level = blocks.mean(1, keepdims=True)
    return np.hstack([level, ((blocks - level) @ TRANSFORM) ** 2 @ BANDS])


def fit_line(level: Array, variance: Array, weight: Array) -> Variance:
    """A slope that the data cannot show counts as 0."""
    centre = np.average(level, weights=weight)
    mean = np.average(variance, weights=weight)
    spread = np.sum(weight * (level - centre) ** 2) + 1e-12
    slope = np.sum(weight * (level - centre) * variance) / spread
    if slope < 3 * (2 / HIGH.sum() / spread) ** 0.5:
        slope = 0
    slope = min(slope, 0.98 * mean / max(centre, 1e-6))
    return Variance(max(float(mean - slope * centre), ROUNDING_VARIANCE), float(slope))


def unclipped_level(seen: Array, deviation: Array, black_dn: float) -> Array:
    """Near zero the sensor clips its own noise, which raises the mean that is `seen`."""
    height = (seen + black_dn) / deviation
    level: Array = seen + deviation * np.interp(height, CLIPPED_MEAN, TRUE_MEAN - CLIPPED_MEAN)
    return level


def unclipped(seen: Array, variance: Array, black_dn: float) -> tuple[Array, Array]:
    """The true level, and the share of its variance that the clipping leaves."""
    sigma = variance**0.5
    kept = np.interp((seen + black_dn) / sigma, CLIPPED_MEAN, CLIPPED_VARIANCE)
    return unclipped_level(seen, sigma, black_dn), kept


def fit_noise(blocks: Blocks, black_dn: float, start: Variance | None = None) -> Variance:
    _, low, high = measure_bands(blocks.values.reshape(-1, SIDE * SIDE)).astype(np.float64).T
    level = seen = blocks.levels.ravel().astype(np.float64)
    variance = start or Variance(max(float(np.median(high)), ROUNDING_VARIANCE), 0.0)
    for _ in range(12):
        expected = variance.at(level)
        level, kept = unclipped(seen, expected, black_dn)
        texture = low / (kept * expected)
        quiet = texture <= max(1.0, np.quantile(texture, min(1, 0.02 + 4 / len(texture))))
        # Texture only adds, so even a busy block can show that its level has less noise.
        quiet |= high < REFUTING * kept * expected
        variance = fit_line(level[quiet].clip(0), (high / kept)[quiet], expected[quiet] ** -2)
    return variance


def as_mosaic(colours: Floats) -> Floats:
    """(blocks, 1 or 4, 64) as (patches, 64) of neighbouring pixels, to compare the colours."""
    if colours.shape[1] == 1:
        return colours[:, 0]
    half = SIDE // 2
    quarters = colours.reshape(-1, 2, 2, 2, half, 2, half)
    return quarters.transpose(0, 3, 5, 4, 1, 6, 2).reshape(-1, SIDE * SIDE)


def estimate_noise(
    blocks: Blocks, black_dn: float, *, differences: bool, start: Variance | None = None
) -> Estimate | None:
    """Of raw frames, or of `differences` between them, in which no scene at all should be left.

    Dark and lit blocks are judged apart, since often only the lit ones have texture.
    """
    if blocks.levels.size < 2:
        return None
    most = fit_noise(blocks, black_dn, start)
    level, kept = unclipped(blocks.levels, most.at(blocks.levels), black_dn)
    sigma = np.sqrt(kept * most.at(level), dtype=np.float32)
    residuals = (blocks.values - blocks.values.mean(2, keepdims=True)) / sigma[..., None]
    reaches_zero = (blocks.values.min((1, 2)) + black_dn < 1).mean() > 0.05

    shot_skew = sigma / np.maximum(level, sigma / 10)

    def share(chosen: Array, steepness: float) -> float:
        chosen = chosen if np.count_nonzero(chosen) >= 16 else np.ones_like(chosen)
        has_tails = np.median(sigma[chosen]) > 1 and not reaches_zero
        skew = float(np.median(shot_skew[chosen])) if has_tails else None
        return noise_share(as_mosaic(residuals[chosen]), 3 if differences else 2, steepness, skew)

    lit = most.at(level.max(1)) > 2 * most.dark
    shown = Variance(
        most.dark * share(~lit, DARK_STEEPNESS), most.slope * share(lit, LIT_STEEPNESS)
    )
    darkest, typical, brightest = np.quantile(level, [0.05, 0.5, 0.95])
    even = most.at(brightest) < EVEN * most.at(darkest)
    # Differences have no skew, by which speckle that boils could be told from a plateau.
    if even and not differences and shown.at(typical) < most.at(typical):
        plateau = floor_share(as_mosaic(residuals), float(np.median(shot_skew)))
        if (floor := float(plateau * most.at(typical))) > shown.at(typical):
            shown = Variance(floor, 0)
    quiet = (residuals**2).mean(2) <= BUSY
    if reaches_zero or not quiet.any():
        return Estimate(most, shown, 1)
    return Estimate(most, shown, symmetric_share(residuals[quiet], np.median(shot_skew[quiet])))
