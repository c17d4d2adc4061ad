"""Masks, caption bars and lost frames: pixels that were not filmed, and so have no noise."""

from functools import partial

import numpy as np

from shutterline.camera.arrays import Array

PROBE = 4
"""Pixels between those that are looked at first, so that ordinary frames cost little."""
SQUARE = PROBE * PROBE
"""Pixels to a side of the smallest mask. Even half a DN of noise never leaves so many equal."""
BAR_BACKGROUND = 0.65
"""The least share of a caption bar that is not text."""


def even_squares(readings: Array, side: int) -> Array:
    """Marks the top left corner of each square of equal readings. `side` is a power of two."""
    corner = readings[..., :-1, :-1]
    even: Array = corner == readings[..., 1:, :-1]
    even &= corner == readings[..., :-1, 1:]
    even &= corner == readings[..., 1:, 1:]
    for reach in growth(side):
        even = even[..., :-reach, :] & even[..., reach:, :]
        even = even[..., :-reach] & even[..., reach:]
    return even


def growth(side: int) -> list[int]:
    """The steps by which a square of 2 pixels grows to `side`, each overlapping the last."""
    return [1] + [1 << power for power in range(1, side.bit_length() - 2)] + [side // 2 - 1]


def masks(readings: Array) -> Array:
    """Marks every pixel that lies in a square of equal readings."""
    marks = np.pad(even_squares(readings, SQUARE), (0, SQUARE - 1))
    for reach in (1, *growth(SQUARE)):
        marks[reach:] |= marks[:-reach]
        marks[:, reach:] |= marks[:, :-reach]
    return marks


def looks_masked(readings: Array, saturated_dn: float) -> Array:
    """For each of (N, H, W) frames. Saturated areas are even too, but need no search."""
    probes = readings[:, ::PROBE, ::PROBE].copy()
    even = even_squares(probes, PROBE)
    even &= probes[:, : even.shape[1], : even.shape[2]] < saturated_dn
    return np.asarray(even.any((1, 2)))


def even_rows(readings: Array) -> Array:
    """(N, H) marks, of (N, H, W) frames."""
    first = readings[..., 0]
    even: Array = first == readings[..., -1]
    even &= first == readings[..., readings.shape[2] // 2]
    even[even] = (readings[even] == first[even, None]).all(1)
    return even


def add_captions(even: Array, readings: Array) -> None:
    """To the marks of one frame's even rows, add the rows of text in a bar at either edge."""
    quarter = len(even) // 4
    # With even rows in the middle too, this is a dark scene that was clipped at zero.
    if not even[quarter:-quarter].any():
        for inwards in (np.s_[:quarter], np.s_[: -quarter - 1 : -1]):
            if even[inwards].any():
                last = np.flatnonzero(even[inwards])[-1]
                bar = readings[inwards][: last + 1]
                even[inwards][:last] |= (bar == bar[-1, 0]).mean() > BAR_BACKGROUND


def blank_pixels(readings: Array, saturated_dn: float) -> Array | None:
    """Marks them in (N, H, W) `readings`, or gives None if there are none."""
    rows, columns = even_rows(readings), even_rows(readings.swapaxes(1, 2))
    masked = looks_masked(readings, saturated_dn)
    if not (affected := masked | rows.any(1) | columns.any(1)).any():
        return None
    blank = np.zeros(readings.shape, bool)
    for at in np.flatnonzero(affected):
        add_captions(rows[at], readings[at])
        add_captions(columns[at], readings[at].T)
        blank[at] = rows[at, :, None] | columns[at]
        if masked[at]:
            blank[at] |= masks(readings[at])
    return blank


def fill_blank(blank: Array, *images: Array) -> None:
    """Mirror (H, W) `images` a little way into their `blank` pixels, in place.

    A denoiser then sees no step there, and so cannot smear it.
    """
    empty = blank.copy()
    for quarters in range(4):
        turn = partial(np.rot90, k=quarters)
        marks = turn(empty)
        edges, columns = np.nonzero(marks[1:] & ~marks[:-1])
        for depth in range(1, SQUARE + 1):
            # The last filmed row is the mirror, so a mosaic's colours stay in their places.
            inside = (edges - depth >= 0) & (edges + depth < len(marks))
            edges = edges[inside]
            columns = columns[inside]
            usable = marks[edges + depth, columns] & ~marks[edges - depth, columns]
            edges = edges[usable]
            columns = columns[usable]
            for image in map(turn, images):
                image[edges + depth, columns] = image[edges - depth, columns]
            marks[edges + depth, columns] = False
