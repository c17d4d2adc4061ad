"""Row and column streaks: an offset that a whole line of pixels shares.

A network sees a small neighbourhood, but the evidence for a streak lies along its whole line.
Each line is cut into segments. At every scale the segments vote for the line's offset, and those
where the scene is quiet count most. The vote is shrunk to what the sensor's streaks can explain,
so real edges stay. A line that stands out by more than any streak could is the scene's own: like
a mask, it takes no part, and is left as it is.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.signal import mirrored

SEGMENTS = 32
NEARBY = 9
MAX_ENERGY = 4
"""Times the variance that streaks have at a scale."""
DISTRUST = (1, 1.25, 1.5, 3, 6, 12)
"""How much scene detail counts against a segment at each scale, finest first. Coarse detail is
shared by neighbouring segments, so it does not average out as noise does."""

WIRE = 4.2
"""Standard deviations of the streaks, past which a line is the scene's. One in 7,000 gets there
by chance, since the median that it is held against has some noise too."""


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


def wires(profile: Floats, limit_dn: Array, period: int) -> Array:
    """Which lines of an (H, N) profile lie further than this from the median of those nearby."""
    reach = NEARBY // 2 * period
    padded = profile[mirrored(len(profile), reach)]
    nearby = sliding_window_view(padded, 2 * reach + 1, axis=0)[..., ::period]
    outlying: Array = np.abs(profile - np.sort(nearby)[..., NEARBY // 2]) > limit_dn
    return outlying


def bridged(means: Floats, known: Array, period: int) -> Floats:
    """(H, N, K) `means`, with each that is not `known` taken from the last line where it is."""
    for colour in range(period):
        own, valid = means[colour::period], known[colour::period]
        lines = np.where(valid, np.arange(len(own))[:, None, None], valid.argmax(0))
        own[...] = np.take_along_axis(own, np.maximum.accumulate(lines), 0)
    return means


def row_offsets(
    frames: Floats,
    streak_dn: Array,
    pixel_dn: Array,
    ceiling_dn: Array | float,
    period: int,
    blank: Array | None,
) -> Floats:
    """(N, H, 1) offsets of (N, H, W) frames, whose colours repeat every `period` pixels.

    The noise of rows and of pixels, and the saturation level, are each (N, 1, 1).
    """
    means, length = segment_means(frames)
    # With lines first, every pass below runs along memory.
    smooth = np.ascontiguousarray(means.swapaxes(0, 1))
    streak_dn, pixel_dn = streak_dn[:, 0], pixel_dn[:, 0]
    # Saturated segments look perfectly quiet, but know nothing of the streak.
    usable = smooth < np.reshape(ceiling_dn, (-1, 1)) - 3 * pixel_dn
    if blank is not None:
        filmed = segment_means(blank.astype(np.float32))[0].swapaxes(0, 1) == 0
        smooth = bridged(smooth, filmed, period)
        usable &= filmed
    line_dn = np.sqrt(streak_dn**2 + pixel_dn**2 / frames.shape[2])[:, 0]
    scene = wires(smooth.mean(2), WIRE * line_dn, period)[..., None]
    if scene.any():
        smooth = bridged(smooth, ~scene, period)
        usable &= ~scene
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
        offsets += estimate * np.minimum(MAX_ENERGY * prior / (energy + 1e-12), 1) ** 4
    return offsets.swapaxes(0, 1)


def remove_streaks(
    signal: Floats,
    noise: Floats,
    ceiling_dn: Array | float,
    period: int,
    blank: Array | None = None,
) -> Floats:
    """Subtract row and column streaks from (N, H, W) `signal`, in place. Returns the (N, H) rows'.

    `noise` is (N, 4) or (1, 4), in the order of `NoiseModel.as_array`. `blank` marks the pixels
    that the sensor did not film.
    """
    read_dn, _, row_dn, column_dn = noise.T[..., None, None]

    def remove(lines: Floats, streak_dn: Floats, blank: Array | None) -> Floats:
        if not streak_dn.any():
            return np.zeros(lines.shape[:2], np.float32)
        offsets = row_offsets(lines, streak_dn, read_dn, ceiling_dn, period, blank)
        offsets = np.ascontiguousarray(offsets)
        np.subtract(lines, offsets, out=lines, where=True if blank is None else ~blank)
        return offsets[..., 0]

    rows = remove(signal, row_dn, blank)
    remove(signal.swapaxes(1, 2), column_dn, None if blank is None else blank.swapaxes(1, 2))
    return rows
