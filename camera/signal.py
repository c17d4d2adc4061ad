"""From readings to the signal that a network denoises. Training and serving both come this way."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.streaks import mirrored, row_offsets


def clipping(readings: Array, white_dn: Array | float) -> Array:
    """int8, shaped as `readings`: -1 where they are zero, 1 where saturated, 0 elsewhere."""
    marks: Array = (readings >= white_dn).view(np.int8) - (readings <= 0).view(np.int8)
    return marks


def remove_streaks(signal: Floats, noise: Floats, ceiling_dn: Array | float, period: int) -> None:
    """Subtract row and column streaks from (N, H, W) `signal`, in place.

    `noise` is (N, 4) or (1, 4), in the order of `NoiseModel.as_array`.
    """
    read_dn, _, row_dn, column_dn = noise.T[..., None, None]
    for lines, streak_dn in ((signal, row_dn), (signal.swapaxes(1, 2), column_dn)):
        if streak_dn.any():
            lines -= row_offsets(lines, streak_dn, read_dn, ceiling_dn, period)


def mend_defects(signal: Floats, period: int) -> None:
    """Replace each non-finite pixel of (H, W) `signal` by its good neighbours' mean, in place."""
    rows, columns = np.divmod(np.flatnonzero(~np.isfinite(signal)), signal.shape[1])
    down, across = (mirrored(side, period) for side in signal.shape)
    steps = (0, period, 2 * period)
    around = np.array([signal[down[rows + y], across[columns + x]] for y in steps for x in steps])
    good = np.isfinite(around)
    signal[rows, columns] = np.where(good, around, 0).sum(0) / np.maximum(good.sum(0), 1)
