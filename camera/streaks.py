"""Row and column streaks: an offset that a whole line of pixels shares.

A network sees a small neighbourhood, but the evidence for a streak lies along its whole line.
Each line is cut into segments. At every scale the segments vote for the line's offset, and those
where the scene is quiet count most. The vote is shrunk to what the sensor's streaks can explain,
so real edges stay.
"""

from functools import lru_cache

import numpy as np

from shutterline.camera.arrays import Array, Floats

SEGMENTS = 32
MAX_ENERGY = 4
"""Times the variance that streaks have at a scale."""
DISTRUST = (1, 1.25, 1.5, 3, 6, 12)
"""How much scene detail counts against a segment at each scale, finest first. Coarse detail is
shared by neighbouring segments, so it does not average out as noise does."""


@lru_cache(maxsize=256)
def mirrored(length: int, margin: int) -> Array:
    return np.pad(np.arange(length), margin, "reflect")


def neighbours(x: Floats, distance: int) -> Floats:
    """The sum of the values `distance` before and after, along axis 1, mirrored at the ends."""
    padded = x.take(mirrored(x.shape[1], distance), axis=1)
    return padded[:, : -2 * distance] + padded[:, 2 * distance :]


def local_energy(x: Floats, distance: int) -> Floats:
    energy = x * x
    for reach in (distance, 2 * distance):
        energy = (energy + neighbours(energy, reach)) / 3
    return energy


def segment_means(frames: Floats) -> tuple[Floats, int]:
    """(N, H, W) to (N, H, segments), and the pixels in a segment: even, to span both colours."""
    count, height, width = frames.shape
    length = max(8, width // SEGMENTS // 2 * 2)
    segments = frames[..., : width // length * length].reshape(count, height, -1, length)
    return np.einsum("nhks->nhk", segments) / np.float32(length), length


def row_offsets(
    frames: Floats, streak_dn: Array, pixel_dn: Array, ceiling_dn: Array | float, period: int
) -> Floats:
    """(N, H, 1) offsets of (N, H, W) frames, whose colours repeat every `period` pixels.

    The noise of rows and of pixels, and the saturation level, are each (N, 1, 1).
    """
    smooth, length = segment_means(frames)
    # Saturated segments look perfectly quiet, but know nothing of the streak.
    usable = smooth < ceiling_dn - 3 * pixel_dn
    offsets = np.zeros((*frames.shape[:2], 1), np.float32)
    for scale, distrust in enumerate(DISTRUST[period - 1 :]):
        distance = period << scale
        band = smooth / 2 - neighbours(smooth, distance) / 4
        smooth = smooth - band
        share = 0.375 if scale == 0 else 0.22 / 2**scale  # of white noise that is in this band
        floor = share * pixel_dn**2 / length
        prior = share * streak_dn**2 + 1e-12
        estimate = np.zeros_like(offsets)
        for _ in range(3):
            variance = local_energy(band - estimate, distance)
            weight = usable / (floor + distrust * np.maximum(variance - floor, 0))
            estimate = (weight * band).sum(2, keepdims=True) / (
                weight.sum(2, keepdims=True) + 1 / prior
            )
        # Lines that agree on far more than any streak could be are the scene's own.
        plausible = np.minimum(MAX_ENERGY * prior / (local_energy(estimate, distance) + 1e-12), 1)
        offsets += estimate * plausible**2
    return offsets


def streak_strength(frame: Floats, period: int) -> float:
    """The standard deviation of the row offsets of an (H, W) frame, in DN.

    Streaks are what the frame's two halves share, in most segments and at most frequencies.
    So neither a horizon nor a ruled target is taken for them.
    """
    means = segment_means(frame[None])[0][0]
    steps = means[period:] - means[:-period]
    left, right = (np.median(half, axis=1) for half in np.array_split(steps, 2, axis=1))
    response = 4 * np.sin(np.pi * period * np.fft.rfftfreq(len(steps))) ** 2

    def power(series: Floats) -> float:
        limit = 5 * np.median(np.abs(series))
        spectrum = np.abs(np.fft.rfft(series.clip(-limit, limit), norm="ortho")) ** 2
        return float(np.median(spectrum[response > 1] / response[response > 1]) / np.log(2))

    return float(max(power(left + right) - power(left - right), 0) ** 0.5 / 2)
