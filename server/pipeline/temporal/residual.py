"""Gives clean pictures the displacement and the brightness that their own frames have.

Averaging pulls whatever it has not followed towards its mean place and its mean light. That shows
in the residual, the frame less its clean picture, and is put back here to first order.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.temporal.fitting import (
    Evidence,
    fit_in_time,
    inverse,
    product,
    steady,
)
from shutterline.server.pipeline.temporal.grids import (
    CELL,
    PATCH,
    boxed,
    means,
    spread,
    weighted_sum,
)
from shutterline.server.pipeline.temporal.light import colour_levels, light_ratios, times
from shutterline.server.pipeline.temporal.mode_shapes import TILE, Samples, along_modes

DERIVATIVE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12
WIDE = 4
"""Modes of a large frame are also looked for on a grid that is so many times coarser."""
LASTING_CAUTION = 0.4
"""A shift that lasts for several frames is likelier than one that does not."""
OWN_SHIFT = 0.9
"""Of a whole frame's. With all of it, a still scene would jitter as much as the input does."""
FAINT_STREAKS = 0.03
"""Of the noise along a whole line. Less than this cannot pass for a mode."""
CALM_PX = 1
"""Frames that differ by less than this differ in proportion to the slopes."""


def smooth_slopes(signal: Floats, period: int) -> Floats:
    """(2, H, W) along x and y. Sobel's filter is blind to a mosaic's pattern, and to much noise."""
    slopes = np.empty((2, *signal.shape), np.float32)
    levels = colour_levels(signal) if period == 2 else None
    grey = signal if levels is None else times(signal, 1 / levels)
    for out, axis in zip(slopes, ((1, 0), (0, 1)), strict=True):
        cv2.Sobel(grey, -1, *axis, out, scale=1 / 8)
    if levels is not None:
        slopes.reshape(-1, *levels.shape)[...] *= levels
    return slopes


def clean_slopes(signal: Floats, period: int) -> Floats:
    if period == 2:
        return smooth_slopes(signal, period)
    slopes = np.empty((2, *signal.shape), np.float32)
    for out, kernel in zip(slopes, (DERIVATIVE, DERIVATIVE.T), strict=True):
        cv2.filter2D(signal, -1, kernel, out)
    return slopes


def pulls_of(slopes: Floats, errors: Floats) -> Floats:
    """(2, h, w), for cells. One axis at a time stays in the cache."""
    return np.stack([means(slope * errors, CELL) for slope in slopes])


def light_evidence(errors: Floats, weights: Floats) -> Evidence:
    """From (M, h, w) means of cells."""
    return Evidence.of(np.ones_like(errors[: len(weights), None]), errors, CELL**2 * weights, 1)


def scales_of(evidence: Evidence) -> list[Samples]:
    large = max(evidence.pull.shape[2:]) > WIDE * TILE
    return [Samples.of(evidence.pooled(WIDE**scale)) for scale in range(1 + large)]


def whiten(errors: Floats, weights: Floats, noise: NoiseFigures) -> None:
    """Shrink the streaks of (H, W) `errors` to white noise, in place. Clear stripes still show.

    `weights` are 1 over a pixel's variance, for each cell.
    """
    for lines, say, streak_dn in (
        (errors, weights, noise.row_dn),
        (errors.T, weights.T, noise.column_dn),
    ):
        precision = CELL * say.sum(1)[:, None, None] + 1e-12
        excess = 1 - 1 / np.sqrt(1 + streak_dn**2 * precision)
        if excess.max() > FAINT_STREAKS:
            bands = lines.reshape(len(say), CELL, -1)
            offsets = excess / precision * (bands @ say.repeat(CELL, 1)[..., None])
            lines -= offsets.reshape(-1, 1)


class Changes(NamedTuple):
    """How some pictures of a window differ in each place, on each grid."""

    shifts: list[Samples]
    light: list[Samples]

    @classmethod
    def of(
        cls,
        signals: Sequence[Floats],
        variance: Floats,
        calm: Array,
        noise: NoiseFigures,
        period: int,
        frames: int = 1,
    ) -> Self:
        """Of signals that are each a mean of so many `frames`.

        The `variance` of one frame's pixels is given for cells, and `calm` marks those to use.
        """
        levels = np.stack([means(signal, CELL) for signal in signals])
        noise_dn = float(variance.min()) ** 0.5 / CELL**2
        ratios = light_ratios(means(levels, CELL), means(levels.mean(0), CELL), noise_dn).ravel()
        mean = weighted_sum(signals, 1 / (len(signals) * ratios))
        slopes = smooth_slopes(mean, period)
        weights = calm / variance

        def pulls(signal: Floats, ratio: float) -> tuple[Floats, Floats]:
            errors = cv2.scaleAdd(mean, -ratio, signal)
            whiten(errors, weights, noise)
            return pulls_of(slopes, errors), means(errors, CELL)

        shifts, glows = map(np.stack, zip(*each(pulls, signals, ratios.tolist()), strict=True))
        usable = calm * np.float32(frames**0.5)  # which gives them the noise of one frame
        stiffness = Evidence.of(slopes[None], mean[None], 1 / variance[None], CELL).stiffness
        return cls(
            scales_of(Evidence(CELL**2 * usable / variance * shifts, stiffness)),
            scales_of(light_evidence(usable * glows, 1 / variance[None])),
        )


def with_modes(window: Sequence[list[Samples]], evidence: Evidence, fields: Floats) -> Floats:
    """The `fields`, plus what they leave of the window's modes."""
    height, width = fields.shape[2:]
    for scale, samples in enumerate(zip(*window, strict=True)):
        side = WIDE**scale
        found = along_modes(samples, evidence.less(fields).pooled(side))
        if found.any():
            fields = fields + found.repeat(side, 2).repeat(side, 3)[..., :height, :width]
    return fields


def clear_shifts(evidence: Evidence) -> Floats:
    """(M, 2, h, w) pixels: what these few frames show, together or alone."""
    count, _, height, width = evidence.pull.shape
    courses = [np.ones(count), steady(count)] if count > 1 else [np.ones(1)]
    fields = fit_in_time(evidence.pooled(PATCH // CELL), courses, LASTING_CAUTION)
    return np.array([[resized(part, height, width) for part in field] for field in fields])


def whole_shifts(evidence: Evidence) -> Floats:
    """(M, 2, 1, 1). They cost next to no noise, so they need no proof."""
    pull, stiffness = (x.sum((-2, -1), keepdims=True) for x in evidence)
    return product(inverse(stiffness), pull)


def follow_frames(
    pictures: Sequence[Floats],
    signals: Sequence[Floats],
    variances: Floats,
    window: Sequence[Changes],
    noise: NoiseFigures,
    period: int,
) -> None:
    """Correct the clean `pictures` of consecutive frames, in place. Variances are for cells."""

    slopes = each(lambda picture: clean_slopes(picture, period), pictures)

    def shift_evidence(at: int) -> tuple[Evidence, Evidence]:
        """As the frame has it, and without its streaks."""
        errors = signals[at] - pictures[at]
        # Where the picture is plainly wrong, it gets less say.
        weights = 1 / np.maximum(variances[at], 0.7 * boxed(means(errors * errors, CELL), 3))
        evidence = Evidence.of(slopes[at][None], errors[None], weights[None], CELL)
        whiten(errors, weights, noise)
        pull = CELL**2 * weights * pulls_of(slopes[at], errors)
        return evidence, evidence._replace(pull=pull[None])

    def shift(at: int, field: Floats) -> Floats:
        for slope, part in zip(slopes[at], field, strict=True):
            cv2.accumulateProduct(slope, spread(part, slope.shape), pictures[at])
        return means(signals[at] - pictures[at], CELL)

    frames = range(len(pictures))
    raw, white = map(Evidence.joined, zip(*each(shift_evidence, frames), strict=True))
    shifts = clear_shifts(white)
    shifts += OWN_SHIFT * whole_shifts(raw.less(shifts))
    shifts = with_modes([changes.shifts for changes in window], raw, shifts)
    light = light_evidence(np.stack(each(shift, frames, shifts)), 1 / variances)
    glows = with_modes([changes.light for changes in window], light, np.zeros_like(light.pull))
    for picture, (glow,) in zip(pictures, glows, strict=True):
        if glow.any():
            picture += spread(glow, picture.shape)
