"""Noisy and clean pairs, made as the denoising paper makes them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.mosaic import mosaic
from shutterline.camera.signal import clipping, remove_streaks
from shutterline.models.data.batch import stacked
from shutterline.models.data.chance import log_uniform
from shutterline.models.data.darks import Darks
from shutterline.models.data.photos import Photos, unbalance
from shutterline.models.data.scenes import random_scene
from shutterline.models.data.sensor import Sensor, random_sensor

MAX_RATIO = 200
NOISE_DOUBT = np.array([0.05, 0.15, 0.2, 0.2])
"""How far off, as a share, estimates of read noise, system gain and streaks may be."""


def sample(scene: Floats, rng: Generator, *, mono: bool) -> Floats:
    """(H, W, 3) linear sRGB as the (H, W) light on a random mono or RGGB sensor."""
    if mono:
        grey: Floats = scene @ rng.dirichlet([3, 5, 2]).astype(np.float32)
        return grey
    return mosaic(unbalance(scene, rng))


class Capture(NamedTuple):
    """How one crop is taken."""

    sensor: Sensor
    ratio: float
    """How many times shorter than the reference the exposure is."""
    bias_dn: Floats | None
    noise: Array
    """(4,) what the pipeline believes of the sensor, as in `NoiseModel.as_array`."""


@dataclass(frozen=True)
class AnySensor:
    """A new sensor for every crop, at any exposure. Some get real dark frames as their noise."""

    darks: Darks | None

    def __call__(self, rng: Generator, height: int, width: int) -> Capture:
        sensor, bias_dn = random_sensor(rng), None
        if self.darks and rng.random() < 0.1:
            bias_dn = self.darks.patch(rng, height, width) * sensor.read_dn
        noise = np.array(
            [np.hypot(sensor.read_dn, 12**-0.5), sensor.shot_dn, sensor.row_dn, sensor.column_dn]
        )
        return Capture(
            sensor,
            MAX_RATIO ** rng.random() ** 0.8,
            bias_dn,
            noise * np.exp(rng.normal(0, NOISE_DOUBT)),
        )


@dataclass(frozen=True)
class Pairs:
    photos: Photos
    capture: Callable[[Generator, int, int], Capture]
    mono: bool

    def draw(self, rng: Generator, height: int, width: int) -> tuple[Array, ...]:
        """One crop's signal, clipping marks, noise model, saturation level and clean light."""
        sensor, ratio, bias_dn, noise = self.capture(rng, height, width)
        scene = sample(random_scene(self.photos, rng, height, width), rng, mono=self.mono)
        light_dn = scene * np.float32(sensor.span_dn / ratio * log_uniform(rng, 0.7, 1.6))
        readings = sensor.expose(light_dn, rng, bias_dn)
        if rng.random() < 0.004:  # a camera sends zeros for a frame that it lost
            readings, light_dn = 0 * readings, 0 * light_dn - np.float32(sensor.black_dn)
        # A black level that is slightly off must come through, or dark areas would be biased.
        black_error_dn = rng.normal(0, 0.3 * sensor.read_dn) * (
            sensor.black_dn > 3 * sensor.read_dn
        )
        return (
            readings - np.float32(sensor.black_dn - black_error_dn),
            clipping(readings, sensor.white_dn),
            noise.astype(np.float32),
            np.full((1, 1), sensor.span_dn, np.float32),
            np.minimum(light_dn, sensor.span_dn) + np.float32(black_error_dn),
        )

    def batch(self, rng: Generator, count: int, height: int, width: int) -> tuple[Array, ...]:
        """The denoiser's three inputs, and its target."""
        crops = [self.draw(rng, height, width) for _ in range(count)]
        signal, clipped, noise, ceiling_dn, clean = stacked(crops)
        remove_streaks(signal, noise, ceiling_dn, period=1 if self.mono else 2)
        return signal[:, None], clipped[:, None], noise[:, :2], clean[:, None]
