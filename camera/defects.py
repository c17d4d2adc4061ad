"""Defective pixels: those that stand out in every sample, with no glow around them.

A lens spreads even a point of light onto the pixels beside it. A point that moves, or glows, or
is too faint for its glow to be ruled out, is the scene's.
"""

from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseModel
from shutterline.camera.signal import around

MIN_SAMPLES = 3
STANDS_OUT = 5
"""Standard deviations of one frame's noise, beyond every neighbour of its colour."""
GLOW = 0.04
"""The least share of a point's peak that a lens puts on each pixel beside it."""
PLAIN_GLOW = 0.25
"""A share that makes a point the scene's, however busy its surroundings."""
MAX_SHARE = 0.002
"""Of a frame's pixels. More lone points than this are a target, since no such sensor is sold."""
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
SIDES = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)


class LonePixels(NamedTuple):
    """As flat positions."""

    suspect: Array
    """They stay put, and show no glow."""
    defective: Array
    """Those of them that are strong enough for a glow to have shown."""


class PixelHistory:
    """Each pixel's lowest, highest and mean signal over the samples."""

    def __init__(self, signal: Floats) -> None:
        self.lowest, self.highest, self.total = signal.copy(), signal.copy(), signal.copy()
        self.count = 1

    def add(self, signal: Floats) -> None:
        np.minimum(self.lowest, signal, out=self.lowest)
        np.maximum(self.highest, signal, out=self.highest)
        self.total += signal
        self.count += 1

    def lone_pixels(self, noise: NoiseModel, blank: Array | None) -> LonePixels:
        """The hot and the dead."""
        mean = self.total / np.float32(self.count)
        step = mean[:, 2:] - mean[:, :-2]
        steep = np.abs(step) > STANDS_OUT * noise.deviation_dn(0)
        # A first look along the rows leaves few places to examine.
        turning = np.ones(mean.shape, bool)
        turning[:, 2:] &= steep
        turning[:, :-2] &= steep
        turning[:, 2:-2] &= (step[:, 2:] > 0) != (step[:, :-2] > 0)
        if blank is not None:
            turning &= ~blank
        rows, columns = np.divmod(np.flatnonzero(turning), mean.shape[1])
        found = [
            self.examine(mean, weakest, sign, rows, columns, noise)
            for sign, weakest in ((1, self.lowest), (-1, self.highest))
        ]
        suspect, defective = (np.sort(np.concatenate(part)) for part in zip(*found, strict=True))
        if len(suspect) > max(MAX_SHARE * mean.size, 8):
            return LonePixels(suspect[:0], suspect[:0])
        return LonePixels(suspect, defective if self.count >= MIN_SAMPLES else suspect[:0])

    def examine(
        self,
        mean: Floats,
        weakest: Floats,
        sign: int,
        rows: Array,
        columns: Array,
        noise: NoiseModel,
    ) -> LonePixels:
        """Of the given places: hot ones with a `sign` of 1, and dead ones with -1."""
        same_colour = around(mean, rows, columns, 2)[RING]
        sigma = noise.deviation_dn(same_colour.max(0))
        peak = sign * mean[rows, columns] - (sign * same_colour).max(0)
        out = peak > STANDS_OUT * sigma
        rows, columns, peak, sigma = rows[out], columns[out], peak[out], sigma[out]

        def ring(image: Floats, distance: int, shape: Array) -> Floats:
            values: Floats = sign * around(image, rows, columns, distance)[shape]
            return values

        stays = sign * weakest[rows, columns] - ring(weakest, 2, RING).mean(0) > peak / 2
        # The sides against the next pixels of their colours. Laser light shows in one colour only.
        touching, further = (
            ring(mean, distance, SIDES).mean(0) - np.median(ring(mean, distance + 2, SIDES), 0)
            for distance in (1, 2)
        )
        glow = np.maximum(touching, further)
        glow_noise = np.maximum(sigma / self.count**0.5, ring(mean, 4, RING).std(0)) / 2**0.5
        suspect = stays & (glow < np.minimum(3 * glow_noise, PLAIN_GLOW * peak))
        ruled_out = np.maximum(abs(touching), abs(further)) + glow_noise < GLOW * peak
        places = rows * mean.shape[1] + columns
        return LonePixels(places[suspect], places[suspect & ruled_out])
