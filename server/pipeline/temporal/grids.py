"""Frames on coarser grids: weights and tests are given for cells, and motion for patches."""

from collections.abc import Sequence

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseFigures

CELL = 4
PATCH = 8
"""Pixels to a side."""


def means(images: Floats, side: int) -> Floats:
    """Over the squares of (..., H, W) `images`. `side` is a power of two that divides H and W."""
    *stack, height, width = images.shape
    tall = images.reshape(-1, width)
    for _ in range(side.bit_length() - 1):  # OpenCV halves twice as quickly as it quarters
        tall = cv2.resize(tall, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return tall.reshape(*stack, height // side, width // side)


def spread(cells: Floats, shape: tuple[int, ...]) -> Floats:
    """Each value, for all the pixels of its square."""
    rows: Array = cv2.resize(cells, (shape[1], len(cells)), interpolation=cv2.INTER_NEAREST)
    return rows.repeat(shape[0] // len(cells), 0)


def boxed(image: Floats, side: int) -> Floats:
    """The mean of the square around each value."""
    result: Array = cv2.blur(image, (side, side))
    return result


def dilated(image: Array, side: int) -> Array:
    """The highest in the square around each value."""
    if image.dtype == bool:
        return dilated(image.view(np.uint8), side).view(bool)
    result: Array = cv2.dilate(image, np.ones((side, side), np.uint8))
    return result


def cell_variance(signal: Floats, noise: NoiseFigures) -> Floats:
    """For each cell of (H, W) `signal`: the variance of one pixel in one frame."""
    variance: Floats = noise.read_dn**2 + noise.shot_dn * boxed(means(signal, CELL), 3).clip(0)
    return variance


def weighted_sum(images: Sequence[Floats], weights: Array) -> Floats:
    total = np.zeros(images[0].shape, np.float32)
    for image, weight in zip(images, weights.tolist(), strict=True):
        cv2.scaleAdd(image, weight, total, total)
    return total


def mean_of(images: Sequence[Floats]) -> Floats:
    return weighted_sum(images, np.full(len(images), 1 / len(images)))


def by_colour(signal: Floats, period: int) -> Floats:
    """(H, W) as (h, w, C), a channel for each colour: OpenCV samples four as quickly as one."""
    runs = signal.view(f"f{4 * period}")  # the pixels of one period along a row, as one value
    merged: Array = cv2.merge([runs[row::period] for row in range(period)])
    return merged.view(np.float32).reshape(*merged.shape[:2], -1)


def interleave(colours: Floats, out: Floats) -> Floats:
    """The inverse of `by_colour`, into (H, W) `out`."""
    height, width = colours.shape[:2]
    run = f"f{4 * len(out) // height}"
    runs = colours.view(run).reshape(height, width, -1)
    out.view(run).reshape(height, -1, width)[...] = runs.swapaxes(1, 2)
    return out
