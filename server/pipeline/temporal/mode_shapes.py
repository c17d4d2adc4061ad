"""Vibration and flicker that no one frame shows, but the frames of a window do together.

In each tile, the principal components in time that stand above the noise give the shapes of
its modes. A frame is then given its own amplitude of each shape, by least squares and in full.
So nothing is filtered in time, and every frequency comes through alike.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.stream.settings import SHORT_WINDOW
from shutterline.server.pipeline.temporal.fitting import (
    SLACK,
    Evidence,
    by_chance,
    filled,
    fit,
    inverse,
    product,
    tents,
)

TILE = 16
"""Squares of the evidence's grid, to a side."""
POOL = 4
"""Modes are looked for in squares that are so many times larger."""
MARGIN = 2
"""Of those, around a tile, so that it finds a part that mostly lies next door."""
MODES = 4
"""In one tile, at most."""
EDGE = 0.3
"""How far past the largest singular value of noise (Marchenko and Pastur) a mode's must lie."""
LENIENCY = 7
"""Less this over the number of frames. Few show less, and their result has more noise anyway."""
ONE_FRAME = 0.7
"""Of a course's energy. More in one frame is a flash, which a mode would only partly keep."""
BRIEF = 5
"""A course with more kurtosis is brief. Noise has 3, and a steady vibration less."""
STRONG_CAUTION = 0.8
SHAPE_CAUTION = 0.25
"""A mode is known to be there, so its shape needs little proof."""


def tiled(fields: Array) -> Array:
    """(..., h, w) as (tiles, ..., TILE, TILE)."""
    *stack, height, width = (fields := filled(fields, TILE)).shape
    split = fields.reshape(*stack, height // TILE, TILE, width // TILE, TILE)
    return np.moveaxis(split, (-4, -2), (0, 1)).reshape(-1, *stack, TILE, TILE)


def untiled(tiles: Floats, height: int, width: int) -> Floats:
    stack = tiles.shape[1:-2]
    rows = -(-height // TILE)
    split = np.moveaxis(tiles.reshape(rows, -1, *tiles.shape[1:]), (0, 1), (-4, -2))
    return split.reshape(*stack, rows * TILE, -1)[..., :height, :width]


def whitened(evidence: Evidence) -> Floats:
    """The pulls, as independent values with a variance of 1 under noise."""
    pull, stiffness = evidence
    first = stiffness[:, 0, 0] + SLACK
    parts = [pull[:, 0] / np.sqrt(first)]
    if pull.shape[1] == 2:
        cross, second = stiffness[:, 0, 1], stiffness[:, 1, 1]
        rest = second - cross**2 / first + SLACK + 1e-3 * (first + second)
        parts.append((pull[:, 1] - cross / first * pull[:, 0]) / np.sqrt(rest))
    return np.stack(parts, 1)


class Samples(NamedTuple):
    """How N pictures differ from their mean."""

    pulls: Array
    """(tiles, N, C, TILE, TILE), as float16: a window holds those of all its frames."""
    stiffness: Floats
    """(tiles, C, C, TILE, TILE)."""
    coarse: Floats
    """(N, C, h, w): pooled and whitened."""

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        most = float(np.finfo(np.float16).max)
        return cls(
            tiled(evidence.pull.clip(-most, most).astype(np.float16)),
            tiled(evidence.stiffness[0]),
            whitened(evidence.pooled(POOL)),
        )


@lru_cache(maxsize=64)
def first_guess(count: int) -> Floats:
    return np.random.default_rng(0).standard_normal((count, min(MODES, count)), np.float32)


def courses_of(window: Sequence[Samples]) -> Floats:
    """(tiles, N, MODES): each mode's course in time, of unit length, or zeros for none."""
    step = TILE // POOL
    coarse = filled(np.concatenate([part.coarse for part in window]), step)
    coarse = np.pad(coarse, [(0, 0), (0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)])
    around = sliding_window_view(coarse, (step + 2 * MARGIN,) * 2, (2, 3))[:, :, ::step, ::step]
    samples = np.moveaxis(around, (2, 3), (0, 1)).reshape(len(window[0].pulls), len(coarse), -1)
    energy = np.einsum("tnp,tnp->tp", samples, samples)
    scale = 1 / (energy.sum(1)[:, None, None] + 1)
    # Subspace iteration finds the first few components in a tenth of the time of all.
    courses = first_guess(len(coarse))
    for _ in range(4):
        for _ in range(2):
            courses = scale * (samples @ (samples.mT @ courses))
        courses = np.linalg.qr(courses).Q
    shapes = samples.mT @ courses
    strengths, turn = np.linalg.eigh(shapes.mT @ shapes)
    noise = np.sqrt(np.count_nonzero(energy, 1)) + np.sqrt(len(coarse) - len(window))
    least = (noise + EDGE - LENIENCY / len(coarse)).clip(1)
    courses = courses @ turn
    # A short window has no mending, so a part is better than nothing there.
    repeated = ((courses**2).max(1) < ONE_FRAME) | (len(coarse) <= SHORT_WINDOW)
    significant: Floats = courses * (repeated & (strengths > least[:, None] ** 2))[:, None]
    return significant


def shapes_of(evidence: Evidence) -> Floats:
    """As the evidence has them where it is strong, so that a small part keeps its edges."""
    raw = product(inverse(evidence.stiffness), evidence.pull)
    near = tents(TILE - 1, 1).near
    explained = near @ (raw * evidence.pull).sum(1) @ near
    strong = explained > by_chance(9 * raw.shape[1], STRONG_CAUTION)
    weak = ~strong[:, None]
    rest = Evidence(evidence.pull * weak, evidence.stiffness * weak[:, None])
    return np.where(weak, fit(rest, SHAPE_CAUTION), raw)


def with_even(shapes: Floats) -> Floats:
    """(tiles, MODES, C, TILE, TILE), and one more for each of C that is the same all over.

    Those found have some of the frames' own noise, and alone would overstate a tile's mean.
    """
    tiles, _, parts, *_ = shapes.shape
    even = np.eye(parts, dtype=np.float32)[..., None, None]
    return np.concatenate([shapes, np.tile(even, (tiles, 1, 1, TILE, TILE))], 1)


def stirring(courses: Floats, amplitudes: Floats, overlaps: Floats) -> Array:
    """Marks the tiles with a mode that lasts, or with more in these frames than noise.

    A thing that passes a tile once should not cost the window's other frames any noise there.
    """
    kurtosis = (courses**4).sum(1) * courses.shape[1]
    lasting = ((kurtosis > 0) & (kurtosis < BRIEF)).any(1)
    explained = (amplitudes * (overlaps @ amplitudes)).sum((1, 2))
    freedoms = amplitudes.shape[2] * (overlaps.diagonal(0, 1, 2) > 2 * SLACK).sum(1)
    marks: Array = lasting | (explained > by_chance(freedoms, SHAPE_CAUTION))
    return marks


def along_modes(window: Sequence[Samples], residual: Evidence) -> Floats:
    """(M, C, h, w): what M frames' `residual` has of the modes that the window shows."""
    courses = courses_of(window)
    used = np.asarray(courses.any(1))
    if not len(active := np.flatnonzero(used.any(1))):
        return np.zeros_like(residual.pull)
    used = used[active]
    pulls = np.concatenate([part.pulls[active] for part in window], 1, dtype=np.float32)
    stiffness = np.add.reduce([part.stiffness[active] for part in window]) / len(window)
    summed = courses[active].mT @ pulls.reshape(*pulls.shape[:2], -1)
    shapes = np.zeros((*used.shape, *pulls.shape[2:]), np.float32)
    shapes[used] = shapes_of(
        Evidence(summed.reshape(shapes.shape)[used], stiffness[np.nonzero(used)[0]])
    )

    shapes = with_even(shapes)
    flat = shapes.reshape(*shapes.shape[:2], -1)
    pull = tiled(residual.pull)
    own_stiffness = tiled(residual.stiffness.mean(0))[active, None]
    overlaps = product(own_stiffness, shapes).reshape(flat.shape) @ flat.mT
    overlaps += np.eye(flat.shape[1], dtype=np.float32) * (SLACK + 1e-3 * overlaps)
    amplitudes = np.linalg.solve(
        overlaps, flat @ pull[active].reshape(len(active), -1, flat.shape[2]).mT
    )
    amplitudes *= stirring(courses[active], amplitudes, overlaps)[:, None, None]
    fields = np.zeros_like(pull)
    fields[active] = (amplitudes.mT @ flat).reshape(-1, *pull.shape[1:])
    return untiled(fields, *residual.pull.shape[2:])
