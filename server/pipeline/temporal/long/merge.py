"""Aligned pictures as one with less noise. Each counts where it agrees with a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.temporal.grids import CELL, cell_variance, means, spread
from shutterline.server.pipeline.temporal.long.agreement import agreement
from shutterline.server.pipeline.temporal.long.picture import UNSEEN, Picture

STRICTNESS = 1.8
"""To leave out a picture that did agree costs little, and to take one that did not, much."""


class Part(NamedTuple):
    picture: Picture
    agreed: Floats
    """For each cell, from 0 to 1."""

    @property
    def weights(self) -> Floats:
        return self.agreed * self.picture.count


def compared(reference: Picture, other: Picture, variance: Floats, streaks: np.float32) -> Part:
    """Of two in the same light. The variances are those of their difference."""
    difference = other.signal - reference.signal
    if other.count.min() < 0.5:  # what it has no view of says nothing
        difference *= resized((other.count > 0.5).astype(np.float32), *difference.shape)
    return Part(other, agreement(difference, variance, streaks, STRICTNESS))


def whole(picture: Picture) -> Part:
    return Part(picture, np.ones_like(picture.count))


def merged(parts: Sequence[Part]) -> Picture:
    total = np.add.reduce([part.weights for part in parts])
    squares = np.add.reduce([part.weights * part.agreed for part in parts])
    first = parts[0].picture
    mean = np.zeros(first.signal.shape, np.float32)
    for part in parts:
        share = resized(part.weights / total, *first.signal.shape)
        cv2.accumulateProduct(part.picture.signal, share, mean)
    return Picture(mean, total**2 / squares, first.period)


def typical(pictures: Sequence[Picture], usable: Array) -> Picture:
    """Each cell from the picture whose level is the median of those that are `usable` there."""
    levels = np.stack([means(picture.signal, CELL) for picture in pictures])
    order = np.argsort(np.where(usable, levels, np.inf), 0)
    (chosen,) = np.take_along_axis(order, usable.sum(0, keepdims=True) // 2, 0)
    signal = np.zeros(pictures[0].signal.shape, np.float32)
    count = np.zeros(chosen.shape, np.float32)
    for number, picture in enumerate(pictures):
        marks = (chosen == number).astype(np.float32)
        cv2.accumulateProduct(picture.signal, spread(marks, signal.shape), signal)
        count += picture.count * marks
    return Picture(signal, count, pictures[0].period)


def consensus(
    pictures: Sequence[Picture], usable: Array, streaks: np.float32, noise: NoiseFigures
) -> tuple[Picture, list[Part]]:
    """What most of the aligned pictures show, and how far each agrees with that.

    So a flash or a passing speck is left out, whichever of them has it.
    """
    levels = pictures[len(pictures) // 2].levels
    pictures = each(lambda picture: picture.relit(levels, noise.read_dn), pictures)
    reference = typical(pictures, usable)
    variance = cell_variance(reference.signal, noise)

    def part(other: Picture) -> Part:
        shares = 1 / reference.count + 1 / other.count.clip(1)
        return compared(reference, other, variance * shares, streaks)

    parts = each(part, pictures)
    used = [Part(one.picture, one.agreed * marks) for one, marks in zip(parts, usable, strict=True)]
    # The reference fills in where nothing agrees, and counts for nothing elsewhere.
    filler = Picture(reference.signal, np.full_like(variance, UNSEEN), reference.period)
    return merged([whole(filler), *used]), parts
