"""A block's frames as its keyframes predict them, corrected and judged by the frames themselves."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.temporal.areas import areas_of, scaled
from shutterline.server.pipeline.temporal.grids import CELL, PATCH, cell_variance, means
from shutterline.server.pipeline.temporal.long.agreement import agreement
from shutterline.server.pipeline.temporal.long.edges import Edges
from shutterline.server.pipeline.temporal.long.exposures import Exposure, signals_of
from shutterline.server.pipeline.temporal.long.picture import UNSEEN, Picture
from shutterline.server.pipeline.temporal.long.prediction import Candidate, predicted
from shutterline.server.pipeline.temporal.long.unrest import keep_unrest
from shutterline.server.pipeline.temporal.residual import Changes, follow_frames
from shutterline.server.pipeline.temporal.tracking import moves

EDGE_PATCHES = 1000
"""Edges are judged over a wide square, so one area is better than two that save less."""


class Draft(NamedTuple):
    picture: Picture
    signal: Floats
    """The frame, without its streaks."""
    variance: Floats
    trust: Floats
    """For each cell, from 0 to 1."""
    edges: list[Edges]


def judged(
    frame: Picture, signal: Floats, picture: Picture, ways: list[Candidate], noise: NoiseFigures
) -> Draft:
    variance = cell_variance(picture.signal, noise)
    resampled = np.any([moves(way.offsets) for way in ways], 0)
    edges = [
        Edges.of(picture, scaled(area, PATCH // CELL)) for area in areas_of(resampled, EDGE_PATCHES)
    ]
    tolerance = variance / frame.count
    for part in edges:
        part.allow_for(tolerance)
    trust = agreement(signal - picture.signal, tolerance, noise.row_dn**2)
    # One frame of another time is no better than the frame itself.
    trust *= (picture.count - 1).clip(0, 1)
    # The frame's own total light, so that the faintest flicker comes through.
    weights = means(trust * frame.count, CELL) ** 8 + 1e-9
    picture.signal[...] += np.average(frame.levels - picture.levels, weights=weights)
    return Draft(picture, signal, variance, trust, edges)


def drafts_of(
    exposures: Sequence[Exposure],
    candidates: Sequence[list[Candidate]],
    changes: Sequence[Changes],
    variance: Floats,
    noise: NoiseFigures,
) -> list[Draft]:
    """`variance` is that of one frame's pixels, for each cell of the block."""
    frames = [exposure.picture for exposure in exposures]
    predict = partial(predicted, variance=variance, read_dn=noise.read_dn)
    pictures = each(predict, frames, candidates)
    cleans = [picture.signal for picture in pictures]
    counts = np.minimum([frame.count for frame in frames], [one.count for one in pictures])
    variances = variance / counts.clip(UNSEEN, 1) ** 2
    filmed = [frame.signal for frame in frames]
    follow_frames(cleans, filmed, variances, changes, noise, frames[0].period)

    signals = signals_of(exposures, cleans, noise)
    drafts = each(partial(judged, noise=noise), frames, signals, pictures, candidates)
    keep_unrest(cleans, signals, variances.max(0))
    return drafts
