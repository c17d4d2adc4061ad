"""Where a sensor's readings stop: at zero, and at saturation."""

import numpy as np

from shutterline.camera.arrays import Array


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
