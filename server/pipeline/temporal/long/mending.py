"""Where a frame shows more than its prediction, the frame wins. Only there does the network run."""

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import blurred, resized
from shutterline.server.pipeline.temporal.grids import (
    CELL,
    areas_around,
    boxed,
    by_colour,
    interleave,
    means,
    scaled,
)
from shutterline.server.pipeline.temporal.long.agreement import agreement
from shutterline.server.pipeline.temporal.long.denoiser import Denoiser
from shutterline.server.pipeline.temporal.long.picture import Picture
from shutterline.server.pipeline.temporal.residual import smooth_slopes

WELL_KNOWN = 8
"""Frames. The detail of fewer is not relied on, and that of twice as many fully."""
DETAIL_PX = 4
FAINT_DETAIL = 1 / 200
"""Of a pixel's variance. Detail that is weaker than this cannot be checked, and does no harm."""
EDGE_CELLS = 11
"""To a side of the squares in which errors are held against the slope."""
EDGE_DEVIATIONS = 3
NOISE_MARGIN = 1.05
"""The noise's variance is known to about so much."""


def trust_in(picture: Picture, signal: Floats, variance: Floats, row_dn: np.float32) -> Floats:
    """For each cell, from 0 to 1, given the frame's `signal` without its streaks."""
    # One frame of another time is no better than the frame itself.
    trust = agreement(signal - picture.signal, variance, row_dn**2)
    trust *= (picture.count - 1).clip(0, 1)
    return trust


def shown_detail(picture: Picture, signal: Floats, variance: Floats) -> Floats:
    """The fine detail of a picture, as far as the `signal` has it too."""
    colours = by_colour(np.ascontiguousarray(picture.signal), picture.period)
    smooth = interleave(blurred(colours, DETAIL_PX / picture.period), np.empty_like(signal))
    detail = picture.signal - smooth
    common, whole = (
        blurred(means(detail * other, CELL), 1.5) + FAINT_DETAIL * variance
        for other in (signal - smooth, detail)
    )
    known = (picture.count / WELL_KNOWN - 1).clip(0, 1)
    detail *= resized(known * (common / whole).clip(0, 1) ** 2, *detail.shape)
    return detail


def mend(
    picture: Picture,
    signal: Floats,
    clipped: Array,
    trust: Floats,
    variance: Floats,
    denoiser: Denoiser,
) -> None:
    """Where the picture is not trusted, put the denoised frame in its place.

    The network is spared the detail that is known, such as the background behind a spray.
    """
    for cells in areas_around(trust < 1, denoiser.alignment):
        pixels = scaled(cells, CELL)
        part = picture.within(cells)
        detail = shown_detail(part, signal[pixels], variance[cells])
        own = detail + denoiser.of_frame(signal[pixels] - detail, clipped[pixels])
        part.signal[...] += (own - part.signal) * resized(1 - trust[cells], *own.shape)


def keep_edges(picture: Picture, signal: Floats, variance: Floats, trust: Floats) -> None:
    """Resampling errs most at sharp, bright detail. Where the frame shows that, lean towards it.

    The error's variance is fitted, around each cell, as a multiple of the squared slope.
    """
    slopes = smooth_slopes(np.ascontiguousarray(picture.signal), picture.period)
    steepness = cv2.GaussianBlur(np.einsum("chw,chw->hw", slopes, slopes), (3, 3), 0)
    errors = signal - picture.signal

    def around(values: Floats, power: int) -> Floats:
        return boxed(means(values, CELL) * trust / variance**power, EDGE_CELLS)

    excess = around(steepness * errors * errors, 2) - NOISE_MARGIN * around(steepness, 1)
    squares = around(steepness * steepness, 2).clip(1e-9)
    shown = excess > EDGE_DEVIATIONS * np.sqrt(2 * squares) / (CELL * EDGE_CELLS)
    if shown.any():
        multiples = boxed(shown * excess / squares, 3).clip(0)
        steepness *= resized(multiples * trust / variance, *errors.shape)
        picture.signal[...] += errors * steepness / (1 + steepness)
