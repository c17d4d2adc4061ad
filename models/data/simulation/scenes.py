"""Clean scenes in colour: photos and even fields, some with points of light."""

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.sources.photos import Photos, linearise


def spots_at(
    height: int, width: int, centres: Array, peaks: Array, radius_px: Array | float
) -> Floats:
    """(height, width) Gaussian spots at (N, 2) rows and columns, with one radius or N."""
    radii = np.reshape(radius_px, (-1, 1)).astype(np.float32)

    def profiles(length: int, places: Array) -> Floats:
        distance = np.subtract(np.arange(length), places[:, None], dtype=np.float32) / radii
        # The cap keeps far tails out of the denormal range, where arithmetic crawls.
        profile: Floats = np.exp(-np.minimum(0.5 * distance**2, 30))
        return profile

    light: Floats = (profiles(height, centres[:, 0]).T * peaks.astype(np.float32)) @ profiles(
        width, centres[:, 1]
    )
    return light


def spots(rng: Generator, height: int, width: int, count: int, radius_px: float) -> Floats:
    """With peaks of up to 1, anywhere."""
    peaks = rng.uniform(0.2, 1, count)
    return spots_at(height, width, rng.uniform(0, (height, width), (count, 2)), peaks, radius_px)


def flat_field(rng: Generator, height: int, width: int) -> Floats:
    """(height, width, 3): black, or an even or gently shaded light."""
    level = 0.0 if rng.random() < 0.35 else log_uniform(rng, 0.01, 1)
    tilt = rng.normal(0, 0.1, 2) * rng.integers(2)
    shade = 1 + tilt[0] * np.linspace(-1, 1, height)[:, None] + tilt[1] * np.linspace(-1, 1, width)
    field: Floats = (level * shade[..., None] * rng.uniform(0.6, 1, 3)).astype(np.float32)
    return field


def random_scene(photos: Photos, rng: Generator, height: int, width: int) -> Floats:
    """(height, width, 3) linear sRGB, where 1 is white at the reference exposure."""
    if flat := rng.random() < 0.08:
        scene = flat_field(rng, height, width)
    else:
        scene = linearise(photos.crop(rng, height, width), rng)
    if rng.random() < (0.5 if flat else 0.06):
        # From a few sparks to the dense seeding of particle and speckle images.
        count = 1 + int(height * width * log_uniform(rng, 1e-4, 0.05 if flat else 0.004))
        light = spots(rng, height, width, count, log_uniform(rng, 0.55, 2.5))
        tint = rng.uniform(0.4, 1, 3).astype(np.float32)
        scene = scene + light[..., None] * (tint * log_uniform(rng, 0.3, 6))
    return scene
