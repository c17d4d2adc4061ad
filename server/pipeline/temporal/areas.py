"""The rectangles to work on, where only some of a frame needs work."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from shutterline.camera.arrays import Array
from shutterline.server.pipeline.temporal.grids import CELL, means

NETWORK_PIXELS = 12_000
"""One more run of a network costs about as much as so many more pixels."""
Area = tuple[slice, slice]


def area_of(marks: Array) -> Area:
    """The smallest that holds all the marks."""
    left, top, width, height = cv2.boundingRect(marks.astype(np.uint8))
    return slice(top, top + height), slice(left, left + width)


def scaled(area: Area, factor: int) -> Area:
    rows, columns = (slice(part.start * factor, part.stop * factor) for part in area)
    return rows, columns


def moved_by(area: Area, top: int, left: int) -> Area:
    rows, columns = area
    return slice(rows.start + top, rows.stop + top), slice(
        columns.start + left, columns.stop + left
    )


def areas_of(marks: Array, overhead: int, margin: int = 0) -> list[Area]:
    """Areas that hold all the marks for little work, and do not overlap.

    Each costs its squares, a `margin` around them, and as much as `overhead` more.
    """

    def cost(areas: list[Area]) -> int:
        return sum(math.prod(np.add(marks[area].shape, 2 * margin)) + overhead for area in areas)

    def cover(area: Area) -> list[Area]:
        if not (count := np.count_nonzero(marks[area])):
            return []
        rows, columns = whole = moved_by(area_of(marks[area]), area[0].start, area[1].start)
        if marks[whole].size <= count + overhead:
            return [whole]
        if np.argmax(marks[whole].shape) == 0:
            parts = [part for half in halves(rows) for part in cover((half, columns))]
        else:
            parts = [part for half in halves(columns) for part in cover((rows, half))]
        return min([whole], parts, key=cost)

    return cover(area_of(marks))


def halves(span: slice) -> tuple[slice, slice]:
    middle = (span.start + span.stop) // 2
    return slice(span.start, middle), slice(middle, span.stop)


class Piece(NamedTuple):
    """Cells for a network to work on, aligned to its tiles."""

    cells: Area
    source: Area
    """With a tile of margin."""

    @property
    def keep(self) -> Area:
        """The cells, within the source."""
        return moved_by(self.cells, -self.source[0].start, -self.source[1].start)


def pieces_of(marks: Array, alignment: int) -> list[Piece]:
    """They hold the marked cells."""
    side = alignment // CELL
    tiles = means(marks.astype(np.float32), side) > 0
    pieces = []
    for area in areas_of(tiles, NETWORK_PIXELS // alignment**2, margin=1):
        rows, columns = (slice(max(part.start - 1, 0), part.stop + 1) for part in area)
        pieces.append(Piece(scaled(area, side), scaled((rows, columns), side)))
    return pieces
