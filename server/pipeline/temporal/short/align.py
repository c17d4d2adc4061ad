"""Brings neighbouring frames to where the scene is in this one."""

from itertools import accumulate

import cv2

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import grid, resized
from shutterline.server.pipeline.temporal.grids import CELL, PATCH, interleave
from shutterline.server.pipeline.temporal.tracking import Thumbnails, Tracker, backwards, followed


def step_between(first: Thumbnails, second: Thumbnails) -> tuple[Floats, Floats]:
    """The offsets from one frame to the next, and back."""
    (step,) = Tracker([first, second]).steps()
    return step, backwards(step)


def chained(steps: list[Floats]) -> list[Floats]:
    """(h, w, 2) offsets in cells, to each frame that these steps lead to in turn."""
    zoom = PATCH // CELL
    return [
        resized(zoom * total, zoom * len(total), zoom * total.shape[1])
        for total in accumulate(steps, followed)
    ]


def cells(rows: slice) -> slice:
    return slice(rows.start // CELL, rows.stop // CELL)


def seen_by(offsets: Floats, rows: slice) -> Array:
    """Whether the neighbour has a view of the cells in these rows, give or take half of one."""
    height, width = offsets.shape[:2]
    return (
        cv2.inRange(
            grid(height, width)[rows] + offsets[rows], (-0.5, -0.5), (width - 0.5, height - 0.5)
        )
        > 0
    )


def warp(colours: Floats, offsets: Floats, rows: slice, out: Floats) -> None:
    """Those `rows` of a neighbour that is held `by_colour`, aligned, into `out`."""
    height, width = colours.shape[:2]
    period = out.shape[1] // width
    positions = resized(offsets[cells(rows)] * (CELL / period), len(out) // period, width)
    positions += grid(height, width)[rows.start // period : rows.stop // period]
    moved = cv2.remap(colours, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    interleave(moved, out)
