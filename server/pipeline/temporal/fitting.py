"""Least-squares fields, such as displacement, with only as much detail as the noise lets show.

A field is built from coarse to fine, out of overlapping tents. At each size a tent is used only
if it and its neighbours explain more than chance would. So the field is exactly 0 where nothing
is shown, smooth where little is, and detailed where much is.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.temporal.grids import means

LONG_STRIDE = 2.5
"""Tents overlap, so one step leaves some of what they can explain. A second step that is so much
longer gets most of it, and more noise."""
SLACK = 0.01
"""Stiffness that is added everywhere, so that a bare edge or a blank area has a solution."""
COFACTOR_SIGNS = np.array([[1, -1], [-1, 1]], np.float32)[..., None, None]


class Evidence(NamedTuple):
    """The normal equations of M fields with C parts, 1 or 2, in units of the noise."""

    pull: Floats
    """(M, C, h, w). Under noise alone, its covariance is the stiffness."""
    stiffness: Floats
    """(M or 1, C, C, h, w)."""

    @classmethod
    def of(cls, basis: Floats, errors: Floats, weights: Floats, side: int) -> Self:
        """For explaining (M, H, W) `errors` by an (M or 1, C, H, W) `basis`, square by square.

        The (M or 1, h, w) `weights` are 1 over a pixel's variance.
        """
        parts = range(basis.shape[1])
        weights = side**2 * weights[:, None]
        pull = np.stack([means(errors * basis[:, part], side) for part in parts], 1)
        products = {
            (a, b): means(basis[:, a] * basis[:, b], side) for a in parts for b in parts if a <= b
        }
        rows = [np.stack([products[min(a, b), max(a, b)] for b in parts], 1) for a in parts]
        return cls(pull * weights, np.stack(rows, 1) * weights[:, None])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def pooled(self, side: int) -> Self:
        """Over squares of its grid, which is first filled up to whole ones."""
        return type(self)(*(means(filled(x, side), side) * side**2 for x in self))

    def less(self, fields: Floats) -> Self:
        """What is left once these are applied."""
        return self._replace(pull=self.pull - product(self.stiffness, fields))


def filled(fields: Array, side: int) -> Array:
    """(..., h, w), with zeros up to multiples of `side`."""
    *stack, height, width = fields.shape
    if height % side == width % side == 0:
        return fields
    result = np.zeros((*stack, height + -height % side, width + -width % side), fields.dtype)
    result[..., :height, :width] = fields
    return result


def product(matrices: Floats, vectors: Floats) -> Floats:
    result: Floats = np.einsum("...abhw,...bhw->...ahw", matrices, vectors)
    return result


def inverse(stiffness: Floats) -> Floats:
    if stiffness.shape[-3] == 1:
        return 1 / (stiffness + SLACK)
    first, second = stiffness[..., 0, 0, :, :], stiffness[..., 1, 1, :, :]
    slack = SLACK + 1e-3 * (first + second)
    result = stiffness[..., ::-1, ::-1, :, :] * COFACTOR_SIGNS
    result[..., 0, 0, :, :] += slack
    result[..., 1, 1, :, :] += slack
    determinant = (first + slack) * (second + slack) - stiffness[..., 0, 1, :, :] ** 2
    result /= determinant[..., None, None, :, :]
    return result


class Tents(NamedTuple):
    """Along one axis."""

    weights: Floats
    """(tents, length). They add up to 1 everywhere."""
    squares: Floats
    near: Floats
    """(tents, tents): marks each one and the next on either side."""


@lru_cache(maxsize=512)
def tents(length: int, spacing: int) -> Tents:
    gaps = 0 if spacing >= 2 * length else math.ceil(length / spacing)
    tips = np.arange(gaps + 1)[:, None]
    weights = (1 - abs((np.arange(length) + 0.5) / length * gaps - tips)).clip(0)
    return Tents(*(x.astype(np.float32) for x in (weights, weights**2, abs(tips - tips.T) <= 1)))


def by_chance(freedoms: Array | int, caution: float) -> Array:
    """A chi-squared that noise passes a few times in a million, at a `caution` of 1."""
    limit: Array = freedoms + caution * (4 * np.sqrt(2 * freedoms) + 10)
    return limit


def fit(evidence: Evidence, caution: float = 1, stride: float = 1) -> Floats:
    """(M, C, h, w) fields."""
    pull, stiffness = evidence
    _, parts, height, width = pull.shape
    fields = np.zeros_like(pull)
    for power in range((max(height, width) - 1).bit_length() + 1, 0, -1):
        down, across = tents(height, 2**power), tents(width, 2**power)
        pooled = down.weights @ pull @ across.weights.T
        variance = down.squares @ stiffness @ across.squares.T
        explained = down.near @ (pooled * product(inverse(variance), pooled)).sum(1) @ across.near
        freedoms = parts * np.outer(down.near.sum(1), across.near.sum(1))
        if not (shown := explained > by_chance(freedoms, caution)).any():
            continue
        solver = inverse(down.weights @ stiffness @ across.weights.T)
        believed = (shown * (1 - freedoms / np.maximum(explained, freedoms)))[:, None]
        for length in (1, stride):
            fields += (
                down.weights.T @ (length * believed * product(solver, pooled)) @ across.weights
            )
            pull = evidence.less(fields).pull
            pooled = down.weights @ pull @ across.weights.T
    return fields


def fit_in_time(evidence: Evidence, courses: Sequence[Array], caution: float) -> Floats:
    """First what all M fields show together, along each of the (M,) `courses`; then each alone."""
    fields = np.zeros_like(evidence.pull)
    stiffness = evidence.stiffness
    for course in courses:
        course = course.astype(np.float32)
        squares = course**2 if len(stiffness) > 1 else (course**2).sum(keepdims=True)
        pull = np.einsum("m,m...->...", course, evidence.less(fields).pull)
        together = Evidence(pull[None], np.einsum("m,m...->...", squares, stiffness)[None])
        fields += course[:, None, None, None] * fit(together, caution, LONG_STRIDE)
    return fields + fit(evidence.less(fields)) if len(fields) > 1 else fields


def steady(count: int) -> Array:
    """The course of a steady motion, of unit length."""
    times = np.arange(count, dtype=np.float32) - (count - 1) / 2
    course: Array = times / max(np.linalg.norm(times), np.float32(0.5))
    return course
