"""A camera's noise, from what sample frames show in space and in time.

What they cannot tell from the scene is not counted, and so stays in the result.
"""

from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import ROUNDING_DN, DescribedCamera, NoiseModel
from shutterline.camera.estimation.differences import difference_blocks
from shutterline.camera.estimation.noise import (
    ROUNDING_VARIANCE,
    Blocks,
    Variance,
    estimate_noise,
    fit_noise,
)
from shutterline.camera.estimation.streak_strength import LineMeans
from shutterline.camera.mosaic import period, planes

ENOUGH_BLOCKS = 3000
"""Of differences. They measure the variance to under 1%."""
FIXED_LINES = np.array([0.3, 1.2])
"""Rows and columns that stay put count as the sensor's up to this many times the read noise.
Columns have amplifiers of their own."""
MIN_DYNAMIC_RANGE = 40
"""Full scale over read noise. No working sensor has less, so more "noise" is scene."""
MIN_FULL_SCALE_ELECTRONS = 150
"""With the above, the noisiest sensor that is believed without a calibration."""
UNCLIPPED_DN = 1e6
"""From black down to the lowest reading, for frames that can be negative."""
ALL_CHANGES = 0.7
"""Of the finest detail's variance. If more changes between frames, none is known to be still."""
UNLIT = 0.1
"""Of the brightest frame's light. A frame with less was taken before the lamp came on."""
SETTLED = 0.5
"""The least share of the variance that may be noise, that must be shown to be."""


class Sample(NamedTuple):
    number: int
    signal: Floats
    lost: Array
    """Marks the blank and the saturated pixels."""
    lines: list[LineMeans]
    """Of its rows and of its columns."""


class Finding(NamedTuple):
    noise: NoiseModel
    in_doubt: bool
    """The frames may hold far more noise than they could be shown to."""


def allowed_pattern(
    shown: Array, most: Array, changing: Array, darkest_dn: float, moving: float
) -> float:
    """How much variance that stays put may count as the sensor's fixed pattern.

    The first three are variances at a dark and at a bright level. `moving` is a share of the frame.
    """
    if shown[0] < most[0] * 0.99:  # it is not white, so it is the scene
        return 0.0
    if (fixed := float(shown[0] - changing[0])) > darkest_dn**2:  # there is too little light for it
        return max(fixed, float(changing[0]))
    # Were this much the scene's after all, the result would still be no worse than the input.
    # Where the scene moves, the differences already hold the pattern, and the rest is the scene's.
    return float(changing[0]) * max(1 - 2 * moving, 0)


def mostly_lit(frames: list[Blocks]) -> Blocks:
    """Fewer dark frames than lit ones. With more, the fit would take shot noise for texture."""
    levels = [max(float(np.mean(frame.levels)), 0) for frame in frames]
    least_dn = max(levels) * UNLIT - 1
    lit = [frame for frame, level in zip(frames, levels, strict=True) if level >= least_dn]
    dark = [frame for frame, level in zip(frames, levels, strict=True) if level < least_dn]
    return Blocks.joined(lit + dark[: len(lit) // 2])


class NoiseSurvey:
    def __init__(self, camera: DescribedCamera) -> None:
        self.camera = camera
        self.pattern = camera.pattern
        self.black_dn = float(np.mean(camera.black_level_dn or 0))
        """How far black lies above the reading at which the sensor clips its noise."""
        self.last: Sample | None = None
        self.blocks: list[Blocks] = []
        self.differences: list[Blocks] = []
        self.lit_dn = 1.0
        """The mean of the brightest frame among those."""
        self.moving: list[float] = []
        self.streaks: list[list[float]] = []
        self.changing_streaks: list[list[float]] = []

    def add(self, index: int, signal: Floats, lost: Array) -> None:
        colours = planes(signal, self.pattern)
        step = period(self.pattern)
        self.blocks.append(Blocks.of_frame(colours, planes(lost, self.pattern)))
        if self.pattern == "rgb":
            return
        lines = [LineMeans.of(signal, lost, step), LineMeans.of(signal.T, lost.T, step)]
        self.streaks.append([means.streak_dn() for means in lines])
        last = self.last
        self.last = Sample(index, signal, lost, lines)
        enough = sum(part.levels.size for part in self.differences) > ENOUGH_BLOCKS
        # Dark frames say nothing of shot noise, and a lamp may come on late.
        level_dn = float(signal[::8].mean())
        if last and abs(index - last.number) <= 1 and (not enough or level_dn > 2 * self.lit_dn):
            either = planes(lost | last.lost, self.pattern)
            changes, moving = difference_blocks(planes(last.signal, self.pattern), colours, either)
            if len(changes.levels):
                self.differences.append(changes)
                self.lit_dn = max(self.lit_dn, level_dn)
                self.moving.append(moving)
                pairs = zip(lines, last.lines, strict=True)
                self.changing_streaks.append([now.less(then).streak_dn() for now, then in pairs])

    def pixel_variance(self, blocks: Blocks) -> tuple[Variance, bool]:
        """Decided at a dark and at a bright level. Also whether it is in doubt."""
        in_space = estimate_noise(blocks, self.black_dn, differences=False)
        if not in_space:
            return Variance(0, 0), True
        in_time = self.differences and estimate_noise(
            mostly_lit(self.differences), self.black_dn, differences=True
        )
        if in_time and in_time.most.slope and not in_space.most.slope:
            # Beside smooth dark blocks, the fit took all that the lit ones have for texture.
            again = estimate_noise(blocks, self.black_dn, differences=False, start=in_time.most)
            in_space = again or in_space
        low, high = np.quantile(blocks.levels, [0.05, 0.995]).clip(0).tolist()
        levels = np.array([low, high + 1])
        span_dn = self.camera.span_dn
        believable = Variance(
            (span_dn / MIN_DYNAMIC_RANGE) ** 2, span_dn / MIN_FULL_SCALE_ELECTRONS
        ).at(levels)

        def believed(variance: Variance) -> Array:
            return np.where(variance.at(levels) > believable, 0, variance.at(levels))

        most = in_space.most.at(levels)
        shown = believed(in_space.shown)
        if in_time:
            changing = in_time.most.at(levels)
            fixed = allowed_pattern(shown, most, changing, low, float(np.mean(self.moving)))
            shown = np.minimum(shown, changing + fixed)
            # Speckle that boils changes wholly from frame to frame, and only its skew shows it.
            possible = np.where(changing > ALL_CHANGES * most, in_space.symmetric * most, most)
            shown = np.maximum(shown, np.minimum(believed(in_time.shown), possible))
            most = np.minimum(most, changing + fixed)
        slope = np.clip(np.diff(shown)[0] / np.diff(levels)[0], 0, shown[1] / levels[1])
        variance = Variance(float(np.min(shown - slope * levels)), float(slope))
        return variance, bool((shown + ROUNDING_VARIANCE < SETTLED * most).any())

    def streak_dn(self, read_dn: float) -> Array:
        """(2,) of rows and columns. Lines stronger than the sensor is shown to have are scene."""
        seen = np.median(self.streaks, 0)
        if not self.changing_streaks:
            return np.where(seen < FIXED_LINES.max() * read_dn, seen, 0)
        changing = np.median(self.changing_streaks, 0)
        # Both figures have an error of up to a fifth.
        allowed = np.hypot(1.5 * changing, FIXED_LINES * read_dn)
        return np.where(seen < allowed, seen, changing)

    def finding(self) -> Finding:
        least = NoiseModel(read_dn=ROUNDING_DN, shot_dn=0)
        if not any(len(part.levels) for part in self.blocks):
            return Finding(least, in_doubt=self.pattern != "rgb")
        blocks = Blocks.joined(self.blocks)
        if self.pattern == "rgb":  # its noise is never white, and is not removed either
            variance = fit_noise(blocks, self.black_dn)
            return Finding(least.updated(read_dn=variance.dark**0.5, shot_dn=variance.slope), False)
        variance, in_doubt = self.pixel_variance(blocks)
        read_dn = max(variance.dark, ROUNDING_VARIANCE) ** 0.5
        row_dn, column_dn = self.streak_dn(read_dn)
        if in_doubt:  # a scene that hides the noise can pass for streaks too
            row_dn, column_dn = np.minimum([row_dn, column_dn], FIXED_LINES.max() * read_dn)
        noise = NoiseModel(
            read_dn=read_dn, shot_dn=variance.slope, row_dn=row_dn, column_dn=column_dn
        )
        return Finding(noise, in_doubt)
