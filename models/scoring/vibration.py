"""How much of a vibration each method keeps, by its frequency and by the size of the part."""

from itertools import product

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.models.scoring.bench import SENSOR, SIDE, Bench, Table

FRAMES = 96
PERIODS = (2.2, 5, 16, 48)
"""In frames. Each quarter of the frame has a part that vibrates at one of them."""
PARTS_PX = (16, 32, 96)
AMPLITUDES_PX = (0.03, 0.1, 0.3)
CONTRAST = 3
"""The pattern's standard deviation, in units of the read noise."""
GRAIN_PX = 1.5
STRIPE_PITCH_PX = 12


def pattern_of(bench: Bench, kind: str) -> tuple[Array, Array]:
    """Its light, and how that changes for each pixel that it moves sideways."""
    side = SIDE * bench.zoom
    down, across = np.meshgrid(*[np.fft.fftfreq(side, 1 / bench.zoom)] * 2, indexing="ij")
    if kind == "stripes":
        wave = np.sin(2 * np.pi * np.arange(side) / (STRIPE_PITCH_PX * bench.zoom))
        spectrum = np.fft.fft2(np.tile(wave, (side, 1)))
    else:
        spectrum = np.fft.fft2(bench.rng.standard_normal((side, side)))
        spectrum *= np.exp(-2 * (np.pi * GRAIN_PX) ** 2 * (down**2 + across**2))
    contrast_dn = CONTRAST * SENSOR.read_dn
    spectrum *= contrast_dn / np.fft.ifft2(spectrum).real.std()
    light, slope = (np.fft.ifft2(spectrum * factor).real for factor in (1, -2j * np.pi * across))
    return 5 * contrast_dn + light, slope


def parts_of(side_px: int, zoom: int) -> Array:
    """(4, H, W) marks: a square in the middle of each quarter."""
    along = abs(np.arange(SIDE * zoom) + 0.5 - np.array([[0.25], [0.75]]) * SIDE * zoom)
    inside = along < side_px * zoom / 2
    return np.array([np.outer(down, across) for down, across in product(inside, inside)])


def displacements(frames: Array, slopes: Array) -> Array:
    """(FRAMES, 4) pixels from their mean, by least squares as in DIC, from each part's slopes."""
    mean = frames.mean(0)
    # A filter that softens the pattern softens its changes alike.
    seen = np.gradient(mean, axis=1)
    found: Array = np.tensordot(frames - mean, slopes, ((1, 2), (1, 2)))
    found /= -np.tensordot(seen, slopes, ((0, 1), (1, 2)))
    return found


def vibration(bench: Bench, kind: str, side_px: int, amplitude_px: float) -> Table:
    """Both figures are shares of what the unfiltered frames give."""
    light, slope = pattern_of(bench, kind)
    slopes = parts_of(side_px, bench.zoom) * slope
    courses = np.sin(2 * np.pi * np.arange(FRAMES)[:, None] / PERIODS + 1)
    views = bench.views((light + amplitude_px * np.tensordot(courses, slopes, 1)).clip(0))
    measures = [*(f"kept_every_{period:g}_frames" for period in PERIODS), "scatter"]
    table: Table = {}
    for method, frames in views.items():
        found = displacements(frames, bench.binned(slopes))
        amplitudes = (found * courses).sum(0) / (courses**2).sum(0)
        scatter = (found - amplitudes * courses).std()
        for measure, value in zip(measures, (*amplitudes, scatter), strict=True):
            name = f"vibration_{kind}_part_{side_px}_px_by_{amplitude_px}_px_{measure}"
            table.setdefault(name, {})[method] = float(value)
    return {
        name: {method: value / row["none"] for method, value in row.items()}
        for name, row in table.items()
    }


def vibrations(bench: Bench) -> Table:
    table = vibration(bench, "stripes", PARTS_PX[1], 0.1)
    for side_px, amplitude_px in product(PARTS_PX, AMPLITUDES_PX):
        table |= vibration(bench, "speckle", side_px, amplitude_px)
    return table
