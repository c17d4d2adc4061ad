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
NEARBY = 9
MAX_ENERGY = 4
"""Times the variance that streaks have at a scale."""
DISTRUST = (1, 1.25, 1.5, 3, 6, 12)
"""How much scene detail counts against a segment at each scale, finest first. Coarse detail is
shared by neighbouring segments, so it does not average out as noise does."""


@lru_cache(maxsize=256)
def mirrored(length: int, margin: int) -> Array:
    return np.pad(np.arange(length), margin, "reflect")


def neighbours(x: Floats, distance: int) -> Floats:
    """The sum of the values `distance` before and after, along axis 0, mirrored at the ends."""
    padded = x.take(mirrored(len(x), distance), axis=0, mode="clip")
    return padded[: -2 * distance] + padded[2 * distance :]


def local_energy(x: Floats, distance: int) -> Floats:
    """The sum of `NEARBY` squares around each value."""
    energy = x * x
    for reach in (distance, 2 * distance):
        energy += neighbours(energy, reach)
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
    means, length = segment_means(frames)
    # With lines first, every pass below runs along memory.
    smooth = np.ascontiguousarray(means.swapaxes(0, 1))
    streak_dn, pixel_dn = streak_dn[:, 0], pixel_dn[:, 0]
    # Saturated segments look perfectly quiet, but know nothing of the streak.
    usable = (smooth < np.reshape(ceiling_dn, (-1, 1)) - 3 * pixel_dn).astype(np.float32)
    white = pixel_dn.repeat(smooth.shape[2], 1) ** 2 / length
    offsets = np.zeros((*smooth.shape[:2], 1), np.float32)
    for scale, distrust in enumerate(DISTRUST[period - 1 :]):
        distance = period << scale
        band = smooth / 2 - neighbours(smooth, distance) / 4
        smooth -= band
        share = 0.375 if scale == 0 else 0.22 / 2**scale  # of white noise that is in this band
        floor, prior = share * white, share * streak_dn**2 + 1e-12
        estimate = np.zeros_like(offsets)
        for _ in range(2):
            # The noise's own variance, plus whatever the scene adds to it, distrusted.
            doubt = local_energy(band - estimate, distance)
            doubt *= distrust / NEARBY
            doubt += (1 - distrust) * floor
            weight = np.divide(usable, np.maximum(doubt, floor, out=doubt), out=doubt)
            votes, total = np.einsum("hnk,hnk->hn", weight, band), np.einsum("hnk->hn", weight)
            estimate = votes[..., None] / (total[..., None] + 1 / prior)
        # Lines that agree on far more than any streak could be are the scene's own.
        energy = local_energy(estimate, distance) / NEARBY
        offsets += estimate * np.minimum(MAX_ENERGY * prior / (energy + 1e-12), 1) ** 2
    return offsets.swapaxes(0, 1)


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
