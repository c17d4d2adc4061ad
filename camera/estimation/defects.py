"""Defective pixels: those that stand out in every sample, with no glow around them.

A lens spreads even a point of light onto the pixels beside it. A point that moves, or glows, or
is too faint for its glow to be ruled out, is the scene's.
"""

from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.hot_pixels import around
from shutterline.camera.description import NoiseModel

MIN_SAMPLES = 3
"""In fewer frames, a particle can stay on one pixel by chance."""
MANY_SAMPLES = 8
"""Too many for passing particles to light one pixel in all of them."""
STANDS_OUT = 5
"""Standard deviations of one frame's noise, beyond every neighbour of its colour."""
GLOW = 0.04
"""The least share of a point's peak that a lens puts on each pixel beside it."""
LASER_GLOW = 0.006
"""The same on a mosaic, where the pixels beside it may be nearly blind to its colour."""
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


class Points(NamedTuple):
    """That stay put, and show no glow."""

    places: Array
    most_glow: Array
    """The share of its peak that could have gone unseen beside each."""


def in_all_colours(places: Array, width: int) -> bool:
    """Defects fall on red, green and blue alike. A laser's points show in one of them."""
    rows, columns = np.divmod(places, width)
    counts = np.bincount(2 * (rows % 2) + columns % 2, minlength=4)
    return bool(counts.min() > 0 and counts.max() <= 4 * counts.min())


class PixelHistory:
    """Each pixel's lowest, highest and mean signal over the samples."""

    def __init__(self, signal: Floats) -> None:
        self.lowest = signal.copy()
        self.highest = signal.copy()
        self.total = signal.copy()
        self.count = 1

    def add(self, signal: Floats) -> None:
        np.minimum(self.lowest, signal, out=self.lowest)
        np.maximum(self.highest, signal, out=self.highest)
        self.total += signal
        self.count += 1

    def lone_pixels(
        self, noise: NoiseModel, blank: Array | None, period: int, span_dn: float
    ) -> LonePixels:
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
        # Saturation hides the shadow that a speck casts on the pixels beside it.
        visible = (around(self.lowest, rows, columns, 1)[SIDES] < span_dn - 1).all(0)
        rows = rows[visible]
        columns = columns[visible]
        found = [
            self.examine(mean, weakest, sign, rows, columns, noise)
            for sign, weakest in ((1, self.lowest), (-1, self.highest))
        ]
        suspect, most_glow = (np.concatenate(part) for part in zip(*found, strict=True))
        defective = suspect[most_glow < GLOW]
        if period > 1 and not in_all_colours(defective, mean.shape[1]):
            defective = suspect[most_glow < LASER_GLOW]
        most = max(MAX_SHARE * mean.size, 8)
        if len(defective) > most or self.count < MIN_SAMPLES:
            defective = defective[:0]
        return LonePixels(suspect if len(suspect) <= most else defective, np.sort(defective))

    def examine(
        self,
        mean: Floats,
        weakest: Floats,
        sign: int,
        rows: Array,
        columns: Array,
        noise: NoiseModel,
    ) -> Points:
        """Of the given places: hot ones with a `sign` of 1, and dead ones with -1."""
        same_colour = around(mean, rows, columns, 2)[RING]
        sigma = noise.deviation_dn(same_colour.max(0))
        peak = sign * mean[rows, columns] - (sign * same_colour).max(0)
        out = peak > STANDS_OUT * sigma
        rows = rows[out]
        columns = columns[out]
        peak = peak[out]
        sigma = sigma[out]

        def ring(image: Floats, distance: int, shape: Array) -> Floats:
            values: Floats = sign * around(image, rows, columns, distance)[shape]
            return values

        stays = sign * weakest[rows, columns] - ring(weakest, 2, RING).mean(0) > peak / 2

        def glows(image: Floats) -> Array:
            """Its sides against the next pixels of their colours. Lasers show in one colour."""
            return np.array(
                [
                    ring(image, near, SIDES).mean(0) - np.median(ring(image, near + 2, SIDES), 0)
                    for near in (1, 2)
                ]
            )

        def unseen(image: Floats) -> Array:
            noise_dn = np.maximum(sigma / self.count**0.5, ring(image, 4, RING).std(0))
            glow_dn: Array = noise_dn / 2**0.5
            return glow_dn

        glow_dn = glows(mean)
        unseen_dn = unseen(mean)
        suspect = stays & (glow_dn.max(0) < np.minimum(3 * unseen_dn, PLAIN_GLOW * peak))
        most_dn = abs(glow_dn).max(0) + unseen_dn
        # Where particles pass, each pixel's weakest reading is far plainer than its mean.
        if self.count >= MANY_SAMPLES:
            most_dn = np.minimum(most_dn, abs(glows(weakest)).max(0) + unseen(weakest))
        places = rows * mean.shape[1] + columns
        return Points(places[suspect], (most_dn / peak)[suspect])
