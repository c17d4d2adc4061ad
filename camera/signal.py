"""From readings to the signal that a network denoises. Training and serving both come this way."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.streaks import mirrored, row_offsets


def clipping(readings: Array, white_dn: Array | float) -> Array:
    """int8, shaped as `readings`: -1 where they are zero, 1 where saturated, 0 elsewhere."""
    marks: Array = (readings >= white_dn).view(np.int8) - (readings <= 0).view(np.int8)
    return marks


def remove_streaks(signal: Floats, noise: Floats, ceiling_dn: Array | float, period: int) -> Floats:
    """Subtract row and column streaks from (N, H, W) `signal`, in place. Returns the (N, H) rows'.

    `noise` is (N, 4) or (1, 4), in the order of `NoiseModel.as_array`.
    """
    read_dn, _, row_dn, column_dn = noise.T[..., None, None]

    def remove(lines: Floats, streak_dn: Floats) -> Floats:
        if not streak_dn.any():
            return np.zeros(lines.shape[:2], np.float32)
        offsets = np.ascontiguousarray(row_offsets(lines, streak_dn, read_dn, ceiling_dn, period))
        lines -= offsets
        return offsets[..., 0]

    rows = remove(signal, row_dn)
    remove(signal.swapaxes(1, 2), column_dn)
    return rows


def around(signal: Floats, rows: Array, columns: Array, distance: int) -> Floats:
    """(3, 3, points): each point of (H, W) `signal` and its neighbours, mirrored at the edges."""
    down, across = (mirrored(side, distance) for side in signal.shape)
    steps = distance * np.arange(3)[:, None]
    values: Floats = signal[down[rows + steps][:, None], across[columns + steps]]
    return values


def mend_defects(signal: Floats, period: int) -> None:
    """Replace each non-finite pixel of (H, W) `signal` by its good neighbours' mean, in place."""
    rows, columns = np.divmod(np.flatnonzero(~np.isfinite(signal)), signal.shape[1])
    values = around(signal, rows, columns, period)
    good = np.isfinite(values)
    signal[rows, columns] = np.where(good, values, 0).sum((0, 1)) / np.maximum(good.sum((0, 1)), 1)
