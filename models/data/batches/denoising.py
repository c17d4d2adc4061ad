"""Noisy and clean pairs, made as the denoising paper makes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.clipping import clipping
from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.description import NoiseFigures
from shutterline.camera.mosaic import mosaic
from shutterline.models.data.batches.stacking import stacked
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.lab_scenes import random_lab_scene, softened, wires
from shutterline.models.data.simulation.scenes import random_scene, spots
from shutterline.models.data.simulation.sensor import Sensor, random_sensor
from shutterline.models.data.sources.darks import Darks
from shutterline.models.data.sources.photos import Photos, unbalance
from shutterline.server.pipeline.temporal.fixed_pattern import pattern_left
from shutterline.server.pipeline.temporal.grids import CELL, by_colour
from shutterline.server.pipeline.temporal.short.align import warp

MAX_RATIO = 200
"""Twice the deepest underexposure that we score, so that it is not at the edge of training."""
AVERAGED = 0.15
"""The share of batches that are means of a few frames, as in a short window."""
LAB_SCENES = 0.62
"""The share of crops that show what labs film. The rest are photos."""
LASERS = np.array([[1, 0.15, 0.04], [0.08, 1, 0.2], [0.04, 0.3, 1]])
"""How red, green and blue filters typically respond to a red, a green and a blue laser."""
NOISE_ERROR = np.array([0.05, 0.15, 0.1, 0.1])
"""How far off, as a share, estimates of read noise, system gain and streaks may be."""


def sample(scene: Floats, rng: Generator, *, mono: bool) -> Floats:
    """(H, W, 3) linear sRGB as the (H, W) light on a random mono or RGGB sensor."""
    if mono:
        grey: Floats = scene @ rng.dirichlet([3, 5, 2]).astype(np.float32)
        return grey
    return mosaic(unbalance(scene, rng))


def tinted(grey: Floats, rng: Generator) -> Floats:
    """(H, W) light as an RGGB sensor sees it: white, or that of a laser."""
    if rng.random() < 0.5:
        response = np.array([rng.uniform(0.35, 1), 1, rng.uniform(0.35, 1)])
    else:
        response = rng.choice(LASERS, p=[0.35, 0.5, 0.15]) ** rng.uniform(0.6, 1.5, 3)
    return mosaic(grey[..., None] * response.astype(np.float32))


def averaged(
    frames: Floats, clean: Floats, fixed: float, period: int, rng: Generator
) -> tuple[Floats, float]:
    """The mean of (N, H, W) `frames` and its share of noise, had they needed aligning first.

    Aligning smooths the noise, and a network that had not seen this would take it for texture.
    """
    total = frames[0] - clean
    moved = np.empty_like(clean)
    count = len(frames)
    turns = np.array([(at + 1) // 2 * (-1) ** at for at in range(1, count)])[:, None]
    pace_px = rng.normal(0, log_uniform(rng, 0.1, 4), 2) * (rng.random() < 0.7)
    moves = turns * pace_px + rng.normal(0, log_uniform(rng, 0.03, 0.4), (count - 1, 2))
    for frame, move in zip(frames[1:], moves, strict=True):
        offsets = np.full((*(side // CELL for side in clean.shape), 2), move / CELL, np.float32)
        warp(by_colour(frame - clean, period), offsets, slice(0, len(clean)), moved)
        total += moved
    return clean + total / count, (1 + (count - 1) * fixed * pattern_left(moves).mean()) / count


class Capture(NamedTuple):
    """How one crop is taken."""

    sensor: Sensor
    ratio: float
    """How many times shorter than the reference the exposure is."""
    bias_dn: Callable[[], Floats] | None
    """Draws a real dark patch, to stand in for the read noise."""
    noise: Array
    """(4,) what the pipeline believes of the sensor, as in `NoiseFigures`."""


@dataclass(frozen=True)
class AnySensor:
    """A new sensor for every crop, at any exposure. Some get real dark frames as their noise."""

    darks: Darks | None

    def __call__(self, rng: Generator, height: int, width: int) -> Capture:
        sensor = random_sensor(rng)
        darks = self.darks if rng.random() < 0.1 else None
        noise = np.array(
            [np.hypot(sensor.read_dn, 12**-0.5), sensor.shot_dn, sensor.row_dn, sensor.column_dn]
        )
        return Capture(
            sensor,
            MAX_RATIO ** rng.random() ** 0.8,
            (lambda: darks.patch(rng, height, width) * sensor.read_dn) if darks else None,
            noise * np.exp(rng.normal(0, NOISE_ERROR)),
        )


@dataclass(frozen=True)
class Pairs:
    photos: Photos
    capture: Callable[[Generator, int, int], Capture]
    mono: bool

    def light(self, rng: Generator, height: int, width: int, capture: Capture) -> Floats:
        """(H, W) in DN."""
        sensor = capture.sensor
        noise_dn = max(sensor.read_dn, 0.3)

        def coloured(grey: Floats) -> Floats:
            return grey if self.mono else tinted(grey, rng)

        if rng.random() < LAB_SCENES:
            # Most are as faint as the noise, where there is most to learn. The rest are well lit.
            contrast = log_uniform(rng, 0.4, 3) if rng.random() < 0.75 else log_uniform(rng, 3, 100)
            scene = random_lab_scene(rng, height, width)
            if rng.random() < 0.15:  # on a bright field, whose shot noise drowns the read noise
                field_dn = noise_dn**2 / sensor.shot_dn * log_uniform(rng, 1, 30)
                field_dn = min(field_dn, sensor.span_dn / 3)
                noise_dn = (noise_dn**2 + sensor.shot_dn * field_dn) ** 0.5
                scene += field_dn / (contrast * noise_dn)
            scene = coloured(scene)
            return scene * np.float32(min(contrast * noise_dn, sensor.span_dn / 2 / scene.mean()))
        photo = random_scene(self.photos, rng, height, width)
        if rng.random() < 0.25:  # lenses that are wide open, and microscopes, are soft
            photo = softened(photo, log_uniform(rng, 0.6, 3))
        if rng.random() < 0.15:  # stray light
            photo += photo.mean() * np.float32(log_uniform(rng, 0.2, 3))
        white_dn = sensor.span_dn / capture.ratio * log_uniform(rng, 0.7, 1.6)
        light_dn = sample(photo, rng, mono=self.mono) * np.float32(white_dn)
        if rng.random() < 0.1:
            count = int(rng.integers(1, 60))
            radius_px = log_uniform(rng, 0.25, 0.8)
            sparks = coloured(spots(rng, height, width, count, radius_px))
            light_dn += sparks * np.float32(noise_dn * log_uniform(rng, 25, 400))
        if rng.random() < 0.12:
            lines = coloured(wires(rng, height, width))
            light_dn += lines * np.float32(noise_dn * log_uniform(rng, 1.5, 12))
        return light_dn

    def draw(
        self, rng: Generator, height: int, width: int, frames: int, fixed: float
    ) -> tuple[Array, ...]:
        """Some frames' signal, then one crop's clipping, noise model and clean light.

        The frames have a `fixed` share of their read noise's variance in common.
        """
        capture = self.capture(rng, height, width)
        sensor = capture.sensor
        noise = capture.noise.astype(np.float32)
        light_dn = self.light(rng, height, width, capture)
        bias_dn = capture.bias_dn or partial(sensor.read_noise, rng, light_dn.shape)
        pattern = fixed**0.5 * bias_dn() if fixed else 0
        biases = (pattern + (1 - fixed) ** 0.5 * bias_dn() for _ in range(frames))
        readings = np.stack([sensor.expose(light_dn, rng, bias) for bias in biases])
        # A black level that is slightly off must come through, or dark areas would be biased.
        black_error_dn = rng.normal(0, 0.3 * sensor.read_dn) * (
            sensor.black_dn > 3 * sensor.read_dn
        )
        signal = readings - np.float32(sensor.black_dn - black_error_dn)
        signal, _ = without_streaks(
            signal, NoiseFigures.of(noise), sensor.span_dn, 1 if self.mono else 2
        )
        return (
            signal,
            clipping(readings[:1], sensor.white_dn),
            noise,
            np.minimum(light_dn, sensor.span_dn) + np.float32(black_error_dn),
        )

    def batch(self, rng: Generator, count: int, height: int, width: int) -> tuple[Array, ...]:
        """The denoiser's four inputs, and its target."""
        frames = int(rng.choice([2, 4, 7, 7])) if rng.random() < AVERAGED else 1
        period = 1 if self.mono else 2
        fixed = rng.uniform(-0.6, 0.8, count).clip(0)
        if frames == 1:  # one frame cannot tell a fixed pattern from noise
            fixed[:] = 0
        crops = [self.draw(rng, height, width, frames, share) for share in fixed.tolist()]
        signal, clipped, noise, clean = stacked(crops)
        share = np.ones((count, 1, 1, 1), np.float32)
        for at in range(count) if frames > 1 else ():
            # Shot noise is never fixed.
            figures = NoiseFigures.of(noise[at])
            shot = figures.shot_dn * max(clean[at].mean(), 0)
            dark = figures.read_dn**2 / (figures.read_dn**2 + shot)
            signal[at, 0], share[at] = averaged(
                signal[at], clean[at], fixed[at] * dark, period, rng
            )
        return signal[:, :1], clipped, noise, share, clean[:, None]
