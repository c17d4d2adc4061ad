"""Colour matrices, named by target and source space."""

import numpy as np

from shutterline.camera.arrays import Array

XYZ_FROM_SRGB = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


def balance_and_matrix(srgb_from_camera: Array) -> tuple[Array, Array]:
    """Split a (3, 3) matrix into white-balance gains, and a matrix that keeps grey grey."""
    neutral = np.linalg.solve(srgb_from_camera, np.ones(3))
    return neutral[1] / neutral, srgb_from_camera * neutral
