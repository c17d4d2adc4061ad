"""Simulated sensors."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.models.data.simulation.distributions import log_uniform


def streaks(rng: Generator, count: int) -> Array:
    """None is strong enough to pass for a wire, or a network would learn to doubt real wires."""
    return rng.standard_normal(count).clip(-3, 3)


@dataclass(frozen=True)
class Sensor:
    """reading = clip(round(black + shot_dn × Poisson(light ÷ shot_dn) + bias)), all in DN.

    The bias is read noise, and row and column streaks. Within one frame a fixed pixel pattern
    cannot be told from read noise, so `read_dn` holds both. There are no hot pixels: a network
    that learns to remove those removes tracers too.
    """

    bits: int
    black_dn: float
    shot_dn: float
    read_dn: float
    row_dn: float = 0.0
    column_dn: float = 0.0
    tail_share: float = 0.0
    """The share of pixels with three times the read noise, which makes its tails heavy."""
    read_spread: float = 0.0
    """How much the logarithm of the read noise differs between pixels, as it does in sCMOS."""
    response_spread: float = 0.0
    """How much the pixels' sensitivities differ."""

    @property
    def white_dn(self) -> int:
        return (1 << self.bits) - 1

    @property
    def span_dn(self) -> float:
        return self.white_dn - self.black_dn

    def read_noise(self, rng: Generator, shape: tuple[int, ...]) -> Floats:
        noise = rng.standard_normal(shape, np.float32)
        noise.flat[rng.integers(noise.size, size=rng.poisson(self.tail_share * noise.size))] *= 3
        noise *= self.read_dn / (1 + 8 * self.tail_share) ** 0.5
        if self.read_spread:
            spread = rng.standard_normal(shape, np.float32) - self.read_spread
            noise *= np.exp(self.read_spread * spread)
        return noise

    def expose(self, light_dn: Floats, rng: Generator, bias_dn: Floats | None = None) -> Floats:
        """Read (H, W) `light_dn`. A real `bias_dn` patch stands in for the read noise."""
        height, width = light_dn.shape
        response = 1 + self.response_spread * rng.standard_normal(light_dn.shape, np.float32)
        electrons = np.asarray(rng.poisson(light_dn * response / self.shot_dn))
        reading: Floats = (electrons * self.shot_dn).astype(np.float32)
        reading += self.read_noise(rng, light_dn.shape) if bias_dn is None else bias_dn
        reading += self.black_dn + self.row_dn * streaks(rng, height)[:, None]
        reading += self.column_dn * streaks(rng, width)
        return reading.round().clip(0, self.white_dn)


def random_sensor(rng: Generator) -> Sensor:
    """From a quiet scientific camera to a noisy high-speed one, 8 to 16 bits."""
    bits = int(rng.choice([8, 10, 12, 14, 16], p=[0.08, 0.12, 0.6, 0.1, 0.1]))
    if rng.random() < 0.025:  # test patterns have no noise but their rounding
        return Sensor(bits, rng.uniform(0, 0.06) * 2**bits, 1e-3, 0.01)
    read_dn = max(0.35, log_uniform(rng, 1.5, 30) * 2.0 ** (bits - 12))
    # Some cameras subtract black themselves, and so clip half of the noise at zero.
    headroom = rng.choice([0, rng.uniform(0, 2), rng.uniform(5, 20)], p=[0.1, 0.06, 0.84])
    streaked = rng.random() < 0.45
    return Sensor(
        bits=bits,
        black_dn=float(headroom * read_dn),
        shot_dn=read_dn / log_uniform(rng, 0.8, 100),
        read_dn=read_dn,
        row_dn=read_dn * rng.uniform(0, 0.8) * streaked * (rng.random() < 0.85),
        column_dn=read_dn * rng.uniform(0, 0.7) * streaked * (rng.random() < 0.85),
        tail_share=log_uniform(rng, 0.001, 0.05) * (rng.random() < 0.25),
        read_spread=rng.uniform(0.1, 0.45) * (rng.random() < 0.4),
        response_spread=rng.uniform(0, 0.008),
    )
