"""Masks, caption bars and lost frames: pixels that were not filmed, and so have no noise."""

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
    corner = readings[:-1, :-1]
    even: Array = corner == readings[1:, :-1]
    even &= corner == readings[:-1, 1:]
    even &= corner == readings[1:, 1:]
    for reach in growth(side):
        even = even[:-reach] & even[reach:]
        even = even[:, :-reach] & even[:, reach:]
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


def bars(readings: Array) -> Array:
    """Marks the rows of equal readings, and the text between them in a bar at either edge."""
    probes = readings[:, :: max(readings.shape[1] // SQUARE, 1)]
    even: Array = (probes == readings[:, :1]).all(1)
    if not even.any():
        return even
    even[even] = (readings[even] == readings[even, :1]).all(1)
    quarter = len(even) // 4
    # With even rows in the middle too, this is a dark scene that was clipped at zero.
    if not even[quarter:-quarter].any():
        for inwards in (np.s_[:quarter], np.s_[: -quarter - 1 : -1]):
            if even[inwards].any():
                last = np.flatnonzero(even[inwards])[-1]
                bar = readings[inwards][: last + 1]
                even[inwards][:last] |= (bar == bar[-1, 0]).mean() > BAR_BACKGROUND
    return even


def blank_pixels(readings: Array, saturated_dn: float) -> Array | None:
    """Marks them in (H, W) `readings`, or gives None if there are none."""
    rows, columns = bars(readings), bars(readings.T)
    probes = readings[::PROBE, ::PROBE].copy()
    even = even_squares(probes, PROBE)
    # Saturated areas are even too, but they are common, and are known without this search.
    masked = (even & (probes[: len(even), : even.shape[1]] < saturated_dn)).any()
    if not (masked or rows.any() or columns.any()):
        return None
    blank: Array = rows[:, None] | columns
    return blank | masks(readings) if masked else blank


def fill_blank(blank: Array, *images: Array) -> None:
    """Mirror (H, W) `images` a little way into their `blank` pixels, in place.

    A denoiser then sees no step there, and so cannot smear it.
    """
    empty = blank.copy()
    for turn in (np.asarray, np.flipud, np.transpose, np.rot90):
        marks = turn(empty)
        edges, columns = np.nonzero(marks[1:] & ~marks[:-1])
        for depth in range(1, SQUARE + 1):
            # The last filmed row is the mirror, so a mosaic's colours stay in their places.
            inside = (edges - depth >= 0) & (edges + depth < len(marks))
            edges, columns = edges[inside], columns[inside]
            usable = marks[edges + depth, columns] & ~marks[edges - depth, columns]
            edges, columns = edges[usable], columns[usable]
            for image in map(turn, images):
                image[edges + depth, columns] = image[edges - depth, columns]
            marks[edges + depth, columns] = False
