"""What dark frames say: the dark map, defective pixels, and each part of the noise."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import DescribedCamera, NoiseModel
from shutterline.camera.errors import InputError
from shutterline.camera.mosaic import period

MIN_FRAMES = 8
"""The mean of fewer keeps over a third of the read noise, which would pass for a pattern."""
MAX_ZERO_SHARE = 0.01
"""More readings at zero mean that the noise is cut off, and would be measured too low."""
OUTLIER = 6
"""Standard deviations."""
SHADING = 3
"""How many times the noise a dark frame's level may vary by, before light is suspected."""


class Moments:
    """The running mean and variance of each element of an array."""

    def __init__(self, first: Array) -> None:
        # Sums about the first value keep their precision.
        self.origin = first.astype(np.float32)
        self.count = 1
        self.total = np.zeros(first.shape)
        self.squares = np.zeros(first.shape)

    def add(self, values: Array) -> None:
        change = values.astype(np.float32) - self.origin
        self.total += change
        self.squares += change * change
        self.count += 1

    @property
    def mean(self) -> Array:
        return self.origin + self.total / self.count

    @property
    def variance(self) -> Array:
        return (self.squares - self.total**2 / self.count) / (self.count - 1)


@dataclass(frozen=True)
class DarkMeasurement:
    frames: int
    dark_map: Floats
    """(H, W) mean readings, with NaN for defective pixels."""
    black_dn: tuple[float, ...]
    noise: NoiseModel
    temporal_dn: float
    """Pixel, row and column noise together."""
    row_profile: Array
    column_profile: Array
    fixed: dict[str, float]
    """The standard deviations of the dark map's parts."""


def spread_of(values: Array) -> float:
    """A standard deviation that outliers do not move."""
    return float(np.diff(np.quantile(values, [0.1587, 0.8413]))[0] / 2)


def root(variance: float) -> float:
    return float(max(variance, 0) ** 0.5)


def check_darkness(
    pattern_dn: Array, levels: Array, noise_dn: float, *, keep_shading: bool
) -> None:
    """`pattern_dn` is the dark map about its black level; `levels` has each frame's mean."""
    allowed_dn = SHADING * max(noise_dn, 0.7)
    if np.ptp(levels) > allowed_dn:
        raise InputError(
            f"The darks' mean changes by {np.ptp(levels):.1f} DN, most at frame "
            f"{np.abs(levels - np.median(levels)).argmax()}: "
            "a light leak, or a camera still warming up; cap the lens and record them again."
        )
    rows, columns = (
        np.array_split(np.arange(side), np.clip(side // 24, 1, 8)) for side in pattern_dn.shape
    )
    shading = np.ptp(
        [np.median(pattern_dn[np.ix_(down, across)]) for down in rows for across in columns]
    )
    if shading > allowed_dn and not keep_shading:
        raise InputError(
            f"Part of the darks is {shading:.1f} DN brighter than the rest, which looks like a "
            "light leak; "
            "cap the lens and record them again, or give --keep-shading if the sensor itself "
            "does that."
        )


def measure_darks(
    frames: Iterable[Array], count: int, camera: DescribedCamera, *, keep_shading: bool = False
) -> DarkMeasurement:
    if count < MIN_FRAMES:
        raise InputError(
            f"Too few dark frames: there are {count}, and at least {MIN_FRAMES} are needed; 64 "
            "are good."
        )
    moments: list[Moments] = []
    levels = []
    for frame in frames:
        if (
            zeros := np.count_nonzero(frame == 0) / frame.size
        ) > MAX_ZERO_SHARE and frame.min() == 0:
            raise InputError(
                f"The darks are clipped: {zeros:.0%} of their pixels read 0; raise the camera's "
                "black offset and record them again."
            )
        rows, columns = frame.mean(1), frame.mean(0)
        levels.append(rows.mean())
        parts = (frame, rows - rows.mean(), columns - rows.mean())
        for running, part in zip(moments, parts, strict=False):
            running.add(part)
        moments = moments or list(map(Moments, parts))
    mean = moments[0].mean
    variance = moments[0].variance
    height, width = mean.shape
    step = period(camera.pattern)
    if not (typical := float(np.median(variance))) and not variance.any():
        raise InputError("The darks are all the same frame, so they hold no noise to measure.")

    cell = np.array([np.median(mean[y::step, x::step]) for y, x in np.ndindex(step, step)]).reshape(
        step, step
    )
    pattern = mean - cell[np.ix_(np.arange(height) % step, np.arange(width) % step)]
    check_darkness(
        pattern, np.array(levels), root(typical - np.var(levels, ddof=1)), keep_shading=keep_shading
    )
    by_column = pattern - np.median(pattern, 0)
    pixels = by_column - np.median(by_column, 1, keepdims=True)
    hot = np.abs(pixels) > OUTLIER * max(spread_of(pixels), typical**0.5, 0.5)
    erratic = variance > OUTLIER**2 * max(typical, 0.25)
    stuck = (variance == 0) & (typical > 4)
    good = ~(hot | erratic | stuck)

    total = float(variance[good].mean())
    row_variance, column_variance = (float(running.variance.mean()) for running in moments[1:])
    # The mean of a row still holds a share of its pixels' own noise, and so does a column's.
    own = (total - row_variance - column_variance - np.var(levels, ddof=1)) / (
        1 - 1 / width - 1 / height
    )
    noise = NoiseModel(
        read_dn=root(own),
        row_dn=root(row_variance - own / width),
        column_dn=root(column_variance - own / height),
    )
    pattern = np.where(good, pattern, pattern - pixels)
    row_profile, column_profile = pattern.mean(1), pattern.mean(0)
    # Likewise the map holds 1 ÷ count of the noise that changes.
    rest = float(np.var(pattern - row_profile[:, None] - column_profile))
    fixed = {
        "fixed_pixel_dn": root(rest - own / count),
        "fixed_row_dn": root(row_profile.var() - rest / width - noise.row_dn**2 / count),
        "fixed_column_dn": root(column_profile.var() - rest / height - noise.column_dn**2 / count),
    }
    black = [level + pattern[y::step, x::step].mean() for (y, x), level in np.ndenumerate(cell)]
    if camera.black_level_dn and np.mean(black) - max(camera.black_level_dn) > SHADING * max(
        total**0.5, 0.7
    ):
        raise InputError(
            f"The darks lie at {np.mean(black):.1f} DN, above the black level of "
            f"{max(camera.black_level_dn):g}: "
            "a light leak, or else leave the black level out to have it measured."
        )
    dark_map = np.where(good, mean, np.nan).astype(np.float32)
    return DarkMeasurement(
        count,
        dark_map,
        tuple(map(float, black)),
        noise,
        total**0.5,
        row_profile,
        column_profile,
        fixed,
    )
