"""Replaces hot and dead pixels from their neighbours."""

import numpy as np

from shutterline.camera.arrays import Array, Floats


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
