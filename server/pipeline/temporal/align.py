"""Brings neighbouring frames to where the scene is in this one."""

from typing import NamedTuple

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import Flow, blurred, flow, grid, resized, reverse, sample
from shutterline.server.pipeline.temporal.subpixel import is_at_rest, to_subpixel

CELL = 4
"""Pixels to a side of the cells that motion and weights are given for."""
WHOLE_FIT, LOCAL_FIT = 0.85, 0.6
"""A motion is shown if it leaves less than this of the mismatch at rest, overall or locally."""


class Thumbnails(NamedTuple):
    """A frame at two sizes, smoothed, so that motion follows the scene and not the noise."""

    half: Floats
    cells: Floats

    @classmethod
    def of(cls, signal: Floats) -> "Thumbnails":
        half = cv2.pyrDown(signal)  # its filter also cancels a mosaic's pattern
        return cls(
            blurred(half, 0.6),
            blurred(resized(half, *(side // CELL for side in signal.shape)), 0.7),
        )


def step_between(first: Thumbnails, second: Thumbnails) -> tuple[Floats, Floats]:
    """(h, w, 2) offsets in cells, from one frame to the next and back."""
    low, high = np.quantile(first.cells[::4, ::4], [0.01, 0.99]).tolist()
    before, after = (
        np.sqrt(((frame.cells - low) / (high - low + 1e-3) + 0.1).clip(0))
        for frame in (first, second)
    )
    at_rest = np.zeros((*before.shape, 2), np.float32)
    unmoved = blurred(np.abs(after - before), 2)
    found = flow(before, after) or Flow(at_rest, unmoved, 0)
    # In noise some motion always fits a little better, and following it would blur still wires.
    if found.mismatch.mean() >= WHOLE_FIT * unmoved.mean() and is_at_rest(
        first.half, second.half, at_rest
    ):
        offsets = found.offsets * (found.mismatch < LOCAL_FIT * unmoved)[..., None]
    else:
        offsets = to_subpixel(first.cells, second.cells, found.offsets)
        offsets = to_subpixel(first.half, second.half, offsets)
    return offsets, reverse(offsets)


def chained(steps: list[Floats]) -> list[Floats]:
    """The offsets to each frame that these steps lead to, in turn."""
    totals = steps[:1]
    for step in steps[1:]:
        totals.append(totals[-1] + sample(step, grid(*step.shape[:2]) + totals[-1]))
    return totals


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


def warp(colours: Floats, offsets: Floats, rows: slice, out: Floats) -> None:
    """Those `rows` of a neighbour that is held `by_colour`, aligned, into `out`."""
    height, width = colours.shape[:2]
    period = out.shape[1] // width
    positions = resized(offsets[cells(rows)] * (CELL / period), len(out) // period, width)
    positions += grid(height, width)[rows.start // period : rows.stop // period]
    moved = cv2.remap(colours, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    interleave(moved, out)
