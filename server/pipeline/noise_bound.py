"""The rule that holds whatever the models do: remove only what the noise can explain."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseModel

MAX_DEVIATIONS = 5
"""How far a pixel may move. Gaussian noise goes further in one pixel of two million."""
CACHED_PIXELS = 50_000
"""At a time."""


class Measured(NamedTuple):
    """Frames as the sensor gave them, with only their defects mended."""

    signal: Floats
    """(N, H, W) DN above black."""
    untouchable: Array | None
    """Marks the saturated and the blank pixels, if there are any. They have no noise to remove."""

    def part(self, index: slice | tuple[slice, slice]) -> Self:
        marks = self.untouchable
        return type(self)(self.signal[index], None if marks is None else marks[index])


def within_reach(clean: Floats, read: Floats, noise: NoiseModel) -> Array:
    """A reading that fell short understates its shot noise, so the brighter of the two sets it."""
    allowed = np.abs(clean - read) <= MAX_DEVIATIONS * noise.deviation_dn(np.maximum(clean, read))
    reach = MAX_DEVIATIONS * noise.deviation_dn(read)
    return np.where(allowed, clean, clean.clip(read - reach, read + reach))


def hold_within_noise(clean: Floats, measured: Measured, noise: NoiseModel) -> None:
    """Bring (N, H, W) `clean` back to within reach of what was measured, in place."""
    in_the_dark = MAX_DEVIATIONS * noise.deviation_dn(0)
    step = max(CACHED_PIXELS // clean.shape[2], 1)
    for result, signal in zip(clean, measured.signal, strict=True):
        for start in range(0, len(signal), step):
            band = result[start : start + step]
            read = signal[start : start + step]
            if cv2.norm(band, read, cv2.NORM_INF) > in_the_dark:
                beyond = np.flatnonzero(cv2.absdiff(band, read) > in_the_dark)
                far = np.divmod(beyond, band.shape[1])
                band[far] = within_reach(band[far], read[far], noise)
    if measured.untouchable is not None:
        np.copyto(clean, measured.signal, where=measured.untouchable)
