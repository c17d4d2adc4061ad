"""From readings to the signal that a network denoises. Training and serving both come this way."""

from functools import lru_cache

import numpy as np

from shutterline.camera.arrays import Array, Floats


def is_signed(readings: Array) -> Array:
    """Whether each (..., H, W) frame goes below zero, which then is a reading like any other."""
    if readings.dtype.kind == "u":
        return np.array(False)
    return np.asarray(readings.min((-2, -1), keepdims=True) < 0)


def clipping(readings: Array, white_dn: Array | float) -> Array:
    """int8, shaped as `readings`: -1 where they stop at zero, 1 where saturated, 0 elsewhere."""
    at_zero = readings <= 0
    if (signed := is_signed(readings)).any():
        at_zero &= ~signed
    marks: Array = (readings >= white_dn).view(np.int8) - at_zero.view(np.int8)
    return marks


@lru_cache(maxsize=256)
def mirrored(length: int, margin: int) -> Array:
    return np.pad(np.arange(length), margin, "reflect")


def around(signal: Floats, rows: Array, columns: Array, distance: int) -> Floats:
    """(3, 3, points): each point of (H, W) `signal` and its neighbours.

    For one beyond an edge, the opposite neighbour stands in.
    """
    steps = distance * np.array([[-1], [0], [1]])

    def beside(places: Array, length: int) -> Array:
        inside = (places + steps >= 0) & (places + steps < length)
        neighbours: Array = np.where(inside, places + steps, places - steps)
        return neighbours

    height, width = signal.shape
    values: Floats = signal[beside(rows, height)[:, None], beside(columns, width)]
    return values


def mend(signal: Floats, places: Array, period: int) -> None:
    """Replace these flat positions of (H, W) `signal` by their good neighbours' mean, in place."""
    rows, columns = np.divmod(places, signal.shape[1])
    signal[rows, columns] = np.nan
    values = around(signal, rows, columns, period)
    good = np.isfinite(values)
    signal[rows, columns] = np.where(good, values, 0).sum((0, 1)) / np.maximum(good.sum((0, 1)), 1)
