"""How much of what was measured as noise is shown to be noise.

A sensor's noise is equally strong in every direction that a patch of pixels can vary in. Light
that came through a lens is not: neighbours agree, and so do colours. So noise is a plateau under
the patches' principal components, and where even the weakest still fall, the scene reaches them.
"""

from functools import cache

import numpy as np

from shutterline.camera.arrays import Array, Floats

SIDE = 8
BUSY = 1.5
"""Times the supposed variance. Noise alone passes this in one patch of a hundred."""
SLACK = 0.85
"""Real noise is not perfectly white, and leaving out busy patches trims its tails."""
LOW_TAIL = 1.9
"""Standard deviations below its mean that one pixel in 200 must reach. Gaussian noise reaches 2.6
and a few photons 2.2, but no pattern of light goes below black."""
SKEW_SLACK, SKEW_OF_TEXTURE = 0.25, 0.6
"""Skewness beyond the shot noise's: what real sensors may have, and how much more is all scene."""
QUANTILES = (0.05, 0.5, 0.95)
"""The middle and two tails, which give a skew that outliers cannot move."""
PRIOR_PATCHES = 8
"""How many patches the soft scene counts for: enough to order components that few cannot."""
FLOOR_PATCHES = 256
"""With fewer, an eighth of the components cannot be measured to a few percent."""
SPIKE = 8
"""Times the median of the finest detail. That is 5.4 standard deviations of noise."""
FLOOR_STEEPNESS = 4
"""As `steepness` in `noise_share`. It is higher, since a narrow plateau is weaker evidence."""


@cache
def streak_free() -> Floats:
    """(64, 48): a basis of the patches that have no streaks and no even colour."""
    rows, columns = np.divmod(np.arange(SIDE * SIDE), SIDE)
    lines = [axis == line for axis in (rows, columns) for line in range(SIDE)]
    others = np.array([*lines[1:], rows % 2 == columns % 2], np.float32)
    basis: Floats = np.linalg.svd(others)[2][len(others) :].T
    return basis


@cache
def smoothness() -> Array:
    """The covariance of a soft scene. It orders the components where patches are few."""
    rows, columns = np.divmod(np.arange(SIDE * SIDE), SIDE)
    distance = np.hypot(rows - rows[:, None], columns - columns[:, None])
    covariance: Array = streak_free().T @ np.exp(-distance / 2) @ streak_free()
    return covariance


def component_variances(patches: Floats, quiet: Array) -> Array:
    """Of the `quiet` ones, weakest first.

    Each half is measured along the components of the other, so chance adds no fall. Busy patches
    help to find those, with no more weight than the rest.
    """
    even = patches / np.sqrt((patches**2).mean(1, keepdims=True) + 1e-6)
    total = np.zeros(patches.shape[1])
    for half in (0, 1):
        taught = even[1 - half :: 2]
        tested = patches[half::2][quiet[half::2]]
        components = np.linalg.eigh(taught.T @ taught + PRIOR_PATCHES * smoothness())[1]
        total += ((tested @ components) ** 2).sum(0)
    return total / np.count_nonzero(quiet)


def reaches_down(patches: Floats) -> bool:
    """Whether each colour goes as far below its mean as noise would."""
    colours = patches.reshape(-1, 2, SIDE // 2, 2).swapaxes(1, 2).reshape(-1, 4)
    return len(patches) < 32 or bool(np.quantile(colours, 0.005, axis=0).max() < -LOW_TAIL)


def symmetric_share(residuals: Floats, shot_skew: float) -> float:
    """0 to 1. Speckle is as white as noise, but leans to the bright side far more than photons do.

    It is measured by quantiles, which a few hot pixels do not move.
    """
    low, middle, high = np.quantile(residuals.ravel()[:: 1 + residuals.size // 50_000], QUANTILES)
    skew = 3.65 * (high + low - 2 * middle) / (high - low + 1e-6)  # by Cornish and Fisher's series
    sampling_error = 8 / residuals.size**0.5
    return float(
        np.clip(1 - (skew - shot_skew - SKEW_SLACK - sampling_error) / SKEW_OF_TEXTURE, 0, 1)
    )


def has_spike(patches: Floats) -> Array:
    """One hot pixel is as white as noise, and would raise the plateau of a thousand patches."""
    squares = patches.reshape(-1, SIDE, SIDE)
    finest = np.abs(np.diff(np.diff(squares, 2, axis=1), 2, axis=2))
    marks: Array = finest.max((1, 2)) > SPIKE * np.median(finest)
    return marks


def noise_share(patches: Floats, quarter: int, steepness: float, shot_skew: float | None) -> float:
    """0 to 1, of (N, 64) patches about their mean, in units of their supposed noise.

    The plateau should reach from the weakest quarter of the components to the given one, from 0.
    Where it falls instead, the scene is taken to go on below by `steepness` times that fall.
    `shot_skew` is the most that the light's own noise could have. It is None where the noise's
    tails are clipped at zero or hidden by rounding.
    """
    varying = patches @ streak_free()
    energy = (varying**2).mean(1)
    quietest = energy <= np.quantile(energy, min(1, 0.02 + 128 / len(energy)))
    quiet = (energy <= BUSY) | (quietest & ~has_spike(patches))
    if not quiet.any():
        return 0.0
    quarters = component_variances(varying, quiet).reshape(4, -1)
    weakest = quarters[0].mean()
    stronger = np.median(quarters[quarter])
    sampling_error = 2 * (2 / quarters.shape[1] / np.count_nonzero(quiet)) ** 0.5
    fall = max(stronger - weakest * (1 + sampling_error), 0)
    share = float(np.clip((weakest * (1 + sampling_error) - steepness * fall) / SLACK, 0, 1))
    if shot_skew is None:
        return share
    return share * reaches_down(patches[quiet]) * symmetric_share(patches[quiet], shot_skew)


def floor_share(patches: Floats, shot_skew: float) -> float:
    """As `noise_share`, for a scene that fills the frame but stops short of the finest detail.

    The plateau is then narrow, so it is measured in busy patches too and must be quite flat.
    """
    patches = patches[~has_spike(patches)]
    varying = patches @ streak_free()
    if len(varying) < FLOOR_PATCHES or not reaches_down(patches):
        return 0.0
    eighths = component_variances(varying, np.ones(len(varying), bool)).reshape(8, -1).mean(1)
    fall = max(eighths[1] - eighths[0], 0)
    share = float(np.clip(eighths[0] - FLOOR_STEEPNESS * fall, 0, 1))
    # Where little stands above the plateau, any skew is the plateau's own.
    white = eighths[-1] < 4 * eighths[0]
    return share * symmetric_share(patches, shot_skew) if white else share
