"""Automatic gain and white balance, from measurements of sample frames."""

from dataclasses import dataclass

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseModel

MAX_AUTOMATIC_GAIN = 256
PEAK_TARGET = 0.95
DAYLIGHT = np.array([1.7, 1.0, 1.6])
"""A typical sensor's white balance, for scenes that hold no evidence of their light."""
BALANCE_RANGE = (0.85, 3.2)
"""Red and blue gains that real light needs, from tungsten to shade."""
GREY_SPREAD = 0.15
"""How far, as a share, the colour of a grey surface may lie from the light's."""
BLOCK = 8


@dataclass(frozen=True)
class Light:
    """One frame's light, in DN above black, for one or three colours."""

    blocks: Floats
    """(blocks, colours) means, in which noise has mostly averaged out."""
    peak: Floats
    """(colours,) level that one pixel in 2,000 passes, so that particles count too."""

    @property
    def floor_dn(self) -> float:
        """The level of the frame's darkest part."""
        return float(np.quantile(self.blocks, 0.005))

    @classmethod
    def measure(cls, planes: list[Floats]) -> "Light":
        colours = planes[:2] + planes[3:] if len(planes) == 4 else planes
        rows, columns = (side // BLOCK for side in planes[0].shape)
        shape = (rows, BLOCK, columns, BLOCK)
        blocks = [
            plane[: rows * BLOCK, : columns * BLOCK].reshape(shape).mean((1, 3)).ravel()
            for plane in colours
        ]
        rank = -2 - planes[0].size // 2000  # never the brightest: it may be a hot pixel
        peak = [np.partition(plane, rank, axis=None)[rank] for plane in colours]
        return cls(np.stack(blocks, 1)[:: 1 + rows * columns // 65_536], np.array(peak))


def block_noise_dn(noise: NoiseModel) -> float:
    read_dn, _, row_dn, column_dn = noise.as_array()[0]
    return float(np.sqrt(read_dn**2 / BLOCK**2 + (row_dn**2 + column_dn**2) / BLOCK))


def automatic_balance(lights: list[Light], noise: NoiseModel, span_dn: float) -> Array:
    """(3,) gains that make the scene's greys grey, unless no real light would need them."""
    blocks = np.concatenate([light.blocks for light in lights])
    lit = blocks[(blocks.mean(1) > 4 * block_noise_dn(noise)) & (blocks.max(1) < 0.9 * span_dn)]
    if not len(lit):
        return DAYLIGHT
    # Start from the scene's mean colour, then settle on the greys that lie nearest to it.
    lit, weights = np.maximum(lit, 1e-3), np.ones(len(lit))
    chroma = np.log(lit / lit[:, 1:2])
    for _ in range(12):
        mean = weights @ lit
        gains = mean[1] / mean
        weights = np.exp(-((chroma + np.log(gains)) ** 2).sum(1) / (2 * GREY_SPREAD**2)) + 1e-3
    # Beyond that range the colour is the scene's own, a flame or a laser, and must stay.
    excess = np.abs(np.log(gains / gains.clip(*BALANCE_RANGE))).sum()
    trust = max(0, 1 - excess / 0.2)
    balance: Array = gains.clip(*BALANCE_RANGE) ** trust * DAYLIGHT ** (1 - trust)
    return balance


def automatic_gain(lights: list[Light], noise: NoiseModel, span_dn: float, balance: Array) -> float:
    """Brings the brightest sample just under white. Frames with no light in them get 1."""
    peak_dn = 0.0
    for light in lights:
        areas = np.quantile(light.blocks, 0.995, axis=0, method="lower")
        particles = light.peak - 4 * BLOCK * block_noise_dn(noise)
        brightest = np.maximum(areas, particles)
        if brightest.max() > 5 * block_noise_dn(noise):
            peak_dn = max(peak_dn, float((brightest * balance).max()))
    return (
        float(np.clip(PEAK_TARGET * span_dn / peak_dn, 1, MAX_AUTOMATIC_GAIN)) if peak_dn else 1.0
    )
