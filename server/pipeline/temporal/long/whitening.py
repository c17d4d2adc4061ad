"""Moving a mosaic smooths its finest noise, and a denoiser then takes the rest for texture."""

import cv2
import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Floats
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.temporal.grids import CELL, boxed, means

BAND = np.array([[-1, 3, -3, 0, 3, -3, 1]], np.float32) / np.float32(38**0.5)
"""What is lost along one axis. It keeps white noise's variance, and is blind to the pattern."""
CELLS = 9
"""To a side of the squares in which that band is measured."""
REFILL = 0.4
"""Of what is missing: the band's share of the spectrum."""


def whitened(mosaic: Floats, variance: Floats, rng: Generator) -> Floats:
    """With new noise in that band, where it has less than each cell's `variance`."""
    for kernel in (BAND, BAND.T):
        band = cv2.filter2D(mosaic, -1, kernel)
        missing = (variance - boxed(means(band * band, CELL), CELLS)).clip(0)
        noise = cv2.filter2D(rng.standard_normal(mosaic.shape, np.float32), -1, kernel)
        mosaic = mosaic + noise * resized(np.sqrt(REFILL * missing), *mosaic.shape)
    return mosaic
