"""What labs film, drawn at random. Each scene is (H, W) light, at any scale and never negative."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.scenes import spots_at
from shutterline.server.pipeline.motion import resized

FINE = 2
"""Sharp shapes are drawn this many times larger, so that their edges fall between pixels."""
MAX_PARTICLES = 2500
"""Bounds the time to draw a scene."""


def softened(light: Array, radius_px: float) -> Floats:
    soft: Array = cv2.GaussianBlur(light.astype(np.float32), (0, 0), radius_px)
    return soft


def through_lens(fine: Array, rng: Generator) -> Floats:
    """A scene that was drawn `FINE` times larger, as the pixels collect it."""
    height, width = (side // FINE for side in fine.shape)
    return resized(softened(fine, FINE * log_uniform(rng, 0.25, 2)), height, width)


def clouds(rng: Generator, height: int, width: int, size_px: float) -> Floats:
    """Smooth, about 0, with a standard deviation near 1."""
    knots = rng.standard_normal((2 + int(height / size_px), 2 + int(width / size_px)), np.float32)
    smooth: Array = cv2.resize(knots, (width, height), interpolation=cv2.INTER_CUBIC)
    return smooth


def particles(rng: Generator, height: int, width: int) -> Floats:
    """From a few sparks to the dense seeding of particle image velocimetry."""
    if rng.random() < 0.6:  # seeding is small and dense, and the hardest to tell from noise
        radius_px = log_uniform(rng, 0.4, 1.1)
        cover = log_uniform(rng, 0.004, 0.06)
    else:
        radius_px = log_uniform(rng, 0.45, 3.5)
        cover = log_uniform(rng, 2e-4, 0.15)
    count = min(1 + int(height * width * cover / max(radius_px, 0.7) ** 2), MAX_PARTICLES)
    sizes = rng.lognormal(0, rng.uniform(0, 0.3), count)
    peaks = rng.lognormal(0, rng.uniform(0.1, 0.9), count) * sizes
    if rng.random() < 0.5:  # a light sheet is dim at its edges
        peaks *= np.exp(-(rng.uniform(0, 2, count) ** 2))
    centres = rng.uniform(0, (height, width), (count, 2))
    light = spots_at(height, width, centres, peaks, radius_px * sizes)
    if rng.random() < 0.15:  # they moved during the exposure
        path = np.zeros((15, 15), np.float32)
        down, across = rng.integers(-4, 5, 2).tolist()
        cv2.line(path, (7 - across, 7 - down), (7 + across, 7 + down), 1)
        light = np.asarray(cv2.filter2D(light, -1, path), np.float32).clip(0)
    if rng.random() < 0.3:  # the brightest saturate
        light = np.minimum(light, light.max() * np.float32(rng.uniform(0.25, 0.9)))
    if rng.random() < 0.4:  # those out of focus are a haze
        haze = clouds(rng, height, width, log_uniform(rng, 3, 40))
        light += np.exp(haze / 2) * light.std() * np.float32(log_uniform(rng, 0.1, 1))
    return light


def laser_speckle(rng: Generator, height: int, width: int) -> Floats:
    grain_px = log_uniform(rng, 1, 8)
    down, across = (np.fft.fftfreq(FINE * side) for side in (height, width))
    pupil = np.hypot(down[:, None], across) < 1 / (2 * FINE * grain_px)
    waves = np.zeros(pupil.shape, np.complex64)
    waves[pupil] = np.exp(2j * np.pi * rng.random(pupil.sum()))
    return resized(np.abs(np.fft.ifft2(waves)).astype(np.float32) ** 2, height, width)


def painted_speckle(rng: Generator, height: int, width: int) -> Floats:
    """As sprayed on parts for digital image correlation."""
    grain_px = log_uniform(rng, 1.5, 10)
    paint = clouds(rng, FINE * height, FINE * width, FINE * grain_px)
    paint += rng.uniform(0, 0.7) * clouds(rng, FINE * height, FINE * width, FINE * grain_px * 0.55)
    edge = log_uniform(rng, 0.1, 3)
    return through_lens(1 + np.tanh((paint - rng.uniform(-0.8, 0.8)) / edge), rng)


def drops(rng: Generator, height: int, width: int) -> Floats:
    """Bubbles, drops and colloids: a rim around a core, some of them out of focus."""
    radius_px = log_uniform(rng, 1.5, 20)
    rim_share = rng.uniform(0.15, 0.7)
    spread = rng.uniform(0, 0.6)
    rim, core = rng.uniform(0, 1, 2)
    background = rng.choice([0, 0.5, 1])
    count = 1 + int(min(height * width / radius_px**2 * log_uniform(rng, 0.005, 0.15), 150))
    light = np.zeros((height, width), np.float32)
    for _ in range(rng.integers(1, 3)):
        layer = np.full((FINE * height, FINE * width), background, np.float32)
        centres = rng.integers(0, layer.shape[::-1], (count, 2)).tolist()
        radii = FINE * radius_px * rng.lognormal(0, spread, count)
        for centre, radius, shade in zip(centres, radii, rng.uniform(0.5, 1, count), strict=True):
            for share, level in ((1, rim), (1 - rim_share, core)):
                value = float(background + shade * (level - background))
                cv2.circle(layer, centre, round(share * radius), value, cv2.FILLED)
        light += through_lens(layer, rng)
    return light


def filaments(rng: Generator, height: int, width: int) -> Floats:
    """Fibres, cracks and tubules."""
    fine = np.zeros((FINE * height, FINE * width), np.float32)
    bend = log_uniform(rng, 0.01, 0.3)
    thickness = int(log_uniform(rng, 1, 6))
    for _ in range(int(log_uniform(rng, 2, 60))):
        headings = rng.uniform(0, 2 * np.pi) + rng.normal(0, bend, rng.integers(5, 50)).cumsum()
        steps = 6 * np.stack([np.cos(headings), np.sin(headings)], 1)
        points = rng.uniform(0, fine.shape[::-1]) + steps.cumsum(0)
        cv2.polylines(fine, [points.astype(np.int32)], False, rng.uniform(0.2, 1), thickness)
    light = through_lens(fine, rng)
    return light + np.float32(rng.uniform(0, 4)) * softened(light, log_uniform(rng, 3, 10))


def wires(rng: Generator, height: int, width: int) -> Floats:
    """Straight lines across the frame. Most are level or upright, just as streaks are."""
    rows, columns = np.ogrid[:height, :width]
    light = np.zeros((height, width), np.float32)
    for _ in range(rng.integers(1, 5)):
        angle = rng.integers(2) * np.pi / 2 + rng.choice([0, 0, 0.02, 1]) * rng.normal()
        top, left = rng.integers(0, (height, width))
        distance = (rows - top) * np.cos(angle) + (columns - left) * np.sin(angle)
        distance /= log_uniform(rng, 0.25, 1.5)
        light += rng.uniform(0.5, 1) * np.exp(-np.minimum(distance**2 / 2, 30))
    return light


def spectrum(rng: Generator, height: int, width: int) -> Floats:
    """Lines of any strength side by side, upright or level."""
    upright = rng.random() < 0.7
    length = width if upright else height
    present = rng.random(length) < log_uniform(rng, 0.03, 0.5)
    lines = softened((present * rng.random(length))[None], log_uniform(rng, 0.3, 2))
    return np.broadcast_to(lines if upright else lines.T, (height, width)).copy()


def grid(rng: Generator, height: int, width: int) -> Floats:
    """Fringes, rulings and meshes, down to a polariser's pattern of 2×2 pixels."""
    rows, columns = np.ogrid[:height, :width]
    if rng.random() < 0.25:
        cells: Floats = rng.random((2, 2), np.float32)[rows % 2, columns % 2]
        return cells
    period_px = rng.integers(2, 9) if rng.random() < 0.3 else log_uniform(rng, 2.2, 24)
    angle = rng.integers(2) * np.pi / 2 + rng.choice([0, 1]) * rng.normal()
    warp = clouds(rng, height, width, 64) * rng.choice([0, 2])
    first, second = (
        np.cos(2 * np.pi * (rows * np.cos(turn) + columns * np.sin(turn) + warp) / period_px + lag)
        for turn, lag in zip((angle, angle + np.pi / 2), rng.uniform(0, 7, 2), strict=True)
    )
    waves = (first, first * second, (first + second) / 2)[rng.integers(3)]
    light: Floats = (1 + np.tanh(waves * log_uniform(rng, 0.3, 4))).astype(np.float32)
    return light


SHARES: dict[Callable[[Generator, int, int], Floats], float] = {
    particles: 0.44,
    laser_speckle: 0.05,
    painted_speckle: 0.12,
    drops: 0.12,
    filaments: 0.10,
    wires: 0.08,
    spectrum: 0.03,
    grid: 0.06,
}


def random_lab_scene(rng: Generator, height: int, width: int) -> Floats:
    """Its standard deviation is about 1, or its peak 10 where it is sparse."""
    draw = list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))]
    light = draw(rng, height, width)
    if rng.random() < 0.12:  # lit from behind
        light = light.max() - light
    light /= max(light.std(), np.ptp(light) / 10, 1e-3 * light.max(), 1e-20)
    light += log_uniform(rng, 0.02, 6)
    if rng.random() < 0.5:  # unevenly lit
        light *= np.exp(clouds(rng, height, width, 100) * np.float32(rng.uniform(0, 0.3)))
    return light
