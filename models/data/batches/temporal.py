"""High-speed clips for the fuser: still scenes, motion, occlusion, flicker and one-frame events."""

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.clipping import clipping
from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.description import NoiseFigures
from shutterline.camera.stream.settings import WINDOWS
from shutterline.models.data.batches.denoising import AnySensor, sample
from shutterline.models.data.batches.stacking import stacked
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.moving_scenes import random_moving_scene
from shutterline.models.data.simulation.scenes import spots
from shutterline.models.data.sources.photos import Photos
from shutterline.server.pipeline.temporal.grids import by_colour, cell_variance
from shutterline.server.pipeline.temporal.short.align import step_between
from shutterline.server.pipeline.temporal.short.merge import Source, neighbours_of, stack
from shutterline.server.pipeline.temporal.tracking import Thumbnails

FRAMES = WINDOWS["temporal"].span


def event(rng: Generator, height: int, width: int) -> Floats:
    """(H, W) light that lasts one frame: a few sparks, or a flash."""
    radius_px = log_uniform(rng, 0.6, 2) if rng.random() < 0.6 else log_uniform(rng, 2, 30)
    return spots(rng, height, width, 1 + int(12 / radius_px), radius_px) * np.float32(
        log_uniform(rng, 0.3, 6) / radius_px**0.5
    )


def random_light(photos: Photos, rng: Generator, height: int, width: int, *, mono: bool) -> Floats:
    """(FRAMES, H, W), where 1 is white."""
    pace_px = 0 if rng.random() < 0.25 else log_uniform(rng, 0.1, 24)
    scene = random_moving_scene(photos, None, rng, (height, width), FRAMES, pace_px)
    instant = np.zeros(height, np.float32)
    # As one tall picture, so that every frame gets the same colour filters.
    tall = np.concatenate([scene.collect(frame, instant) for frame in range(FRAMES)])
    light = sample(tall, rng, mono=mono).reshape(FRAMES, height, width)
    if rng.random() < 0.2:
        lit = spots(rng, height, width, 1, width / 3) if rng.random() < 0.5 else 1
        light *= np.exp(lit * rng.normal(0, log_uniform(rng, 0.02, 0.4), (FRAMES, 1, 1)))
    if rng.random() < 0.4:
        for frame in light:
            frame += event(rng, height, width) * (rng.random() < 0.4)
    return light


def burst(photos: Photos, rng: Generator, count: int, height: int, width: int) -> tuple[Array, ...]:
    """`count` frames of one clip: the fuser's inputs, clipping marks, clean light, and if mono.

    Neighbours are aligned as in serving, errors and all.
    """
    mono = bool(rng.integers(2))
    period = 1 if mono else 2
    sensor, ratio, _, noise = AnySensor(None)(rng, height, width)
    light_dn = random_light(photos, rng, height, width, mono=mono) * np.float32(
        sensor.span_dn / ratio
    )
    readings = np.stack([sensor.expose(frame, rng) for frame in light_dn])
    signals = readings - np.float32(sensor.black_dn)
    noise = noise.astype(np.float32)
    figures = NoiseFigures.of(noise)
    signals, streaks = without_streaks(signals, figures, sensor.span_dn, period)
    frames = [
        Source(by_colour(signal, period), rows, None)
        for signal, rows in zip(signals, streaks, strict=True)
    ]
    small = [Thumbnails.of(signal, cell_variance(signal, figures)) for signal in signals]
    steps = list(map(step_between, small, small[1:]))

    def example(at: int) -> tuple[Array, ...]:
        near = slice(max(at - FRAMES // 2, 0), at + FRAMES // 2 + 1)
        neighbours = neighbours_of(at - near.start, frames[near], steps[near.start : near.stop - 1])
        return (
            signals[at, None],
            *stack(neighbours, slice(0, height), (height, width)),
            noise,
            clipping(readings[at, None], sensor.white_dn),
            np.minimum(light_dn[at, None], sensor.span_dn),
            np.array(mono),
        )

    return stacked(
        example(FRAMES // 2 + (at + 1) // 2 * (-1) ** at) for at in range(min(count, FRAMES))
    )
