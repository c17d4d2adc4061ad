"""Many sensors saturate a little below full scale, as do 12 bits that are stored in 16."""

import numpy as np

from shutterline.camera.arrays import Array

NEAR_FULL_SCALE = 0.9
"""Sensors saturate a little under full scale. A level top lower than this is scene."""
MIN_PILE = 8
"""Pixels."""


def saturation_level(readings: Array, full_scale_dn: float) -> int | None:
    """The top reading, if it is short of full scale and many more pixels have it than the next."""
    top = int(readings.max())
    if not NEAR_FULL_SCALE * full_scale_dn < top < full_scale_dn:
        return None
    at_top = readings == top
    below = readings[~at_top]
    if not below.size:
        return None
    pile = np.count_nonzero(at_top)
    return top if pile >= MIN_PILE + 2 * np.count_nonzero(below == below.max()) else None
