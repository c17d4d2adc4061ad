"""Where a frame shows more than its prediction, the frame wins. Only there does the network run."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import blurred, resized
from shutterline.server.pipeline.temporal.areas import pieces_of, scaled
from shutterline.server.pipeline.temporal.grids import CELL, by_colour, interleave, means
from shutterline.server.pipeline.temporal.long.denoiser import Denoiser
from shutterline.server.pipeline.temporal.long.picture import Picture

WELL_KNOWN = 8
"""Frames. The detail of fewer is not relied on, and that of twice as many fully."""
DETAIL_PX = 4
FAINT_DETAIL = 1 / 200
"""Of a pixel's variance. Detail that is weaker than this cannot be checked, and does no harm."""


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
    for piece in pieces_of(trust < 1, denoiser.alignment):
        pixels = scaled(piece.source, CELL)
        detail = shown_detail(picture.within(piece.source), signal[pixels], variance[piece.source])
        own = detail + denoiser.of_frame(signal[pixels] - detail, clipped[pixels])
        part = picture.within(piece.cells).signal
        doubt = resized(1 - trust[piece.cells], *part.shape)
        part += (own[scaled(piece.keep, CELL)] - part) * doubt
