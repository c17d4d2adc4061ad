"""Row and column streaks: an offset that a whole line of pixels shares.

A network sees a small neighbourhood, but the evidence for a streak lies along its whole line.
Each line is cut into segments. At every scale the segments vote for the line's offset, and those
where the scene is quiet count most. The vote is shrunk to what the sensor's streaks can explain,
so real edges stay. A line that stands out by more than any streak could is the scene's own: like
a mask, it takes no part, and is left as it is.
"""

import numpy as np

from shutterline.camera.arrays import Array, Floats, mirrored
from shutterline.camera.description import NoiseFigures

SEGMENTS = 32
"""To a line: enough that some lie where the scene is quiet."""
NEARBY = 9
"""Lines: enough for a median, and few enough to follow the scene."""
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


def wires(profile: Floats, limit_dn: np.float32, period: int) -> Array:
    """Which lines of an (H, N) profile lie further than this from the median of those nearby."""
    reach = NEARBY // 2 * period
    padded = profile[mirrored(len(profile), reach)]
    nearby = np.stack([padded[at * period :][: len(profile)] for at in range(NEARBY)])
    # It is where most of them lie that far to one side, which takes no sorting.
    below = (nearby < profile - limit_dn).sum(0, np.uint8)
    above = (nearby > profile + limit_dn).sum(0, np.uint8)
    outlying: Array = np.maximum(below, above) > NEARBY // 2
    return outlying


def bridged(means: Floats, known: Array, period: int) -> Floats:
    """(H, N, K) `means`, with each that is not `known` taken from the last line where it is."""
    for colour in range(period):
        own = means[colour::period]
        valid = known[colour::period]
        lines = np.where(valid, np.arange(len(own))[:, None, None], valid.argmax(0))
        own[...] = np.take_along_axis(own, np.maximum.accumulate(lines), 0)
    return means


def voted_offsets(means: Floats, usable: Array, streak: np.float32, period: int) -> Floats:
    """(H, N, 1), from (H, N, K) `means`, which it overwrites. All are in units of their noise."""
    offsets = np.zeros((*means.shape[:2], 1), np.float32)
    present = usable.astype(np.float32)
    for scale, distrust in enumerate(DISTRUST[period - 1 :]):
        distance = period << scale
        band = means / 2 - neighbours(means, distance) / 4
        means -= band
        share = 0.375 if scale == 0 else 0.22 / 2**scale  # of white noise that is in this band
        prior = share * streak**2 + 1e-12
        estimate = np.zeros_like(offsets)
        for _ in range(2):
            # The noise's own variance, plus whatever the scene adds to it, distrusted.
            variance = local_energy(band - estimate, distance)
            variance *= distrust / NEARBY
            variance += (1 - distrust) * share
            weight = np.divide(present, variance.clip(share, np.inf, out=variance), out=variance)
            votes = np.einsum("hnk,hnk->hn", weight, band)
            total = np.einsum("hnk->hn", weight)
            estimate = votes[..., None] / (total[..., None] + 1 / prior)
        # Lines that agree on far more than any streak could be are the scene's own.
        energy = local_energy(estimate, distance) / NEARBY
        offsets += estimate * np.minimum(MAX_ENERGY * prior / (energy + 1e-12), 1) ** 4
    return offsets


def row_offsets(
    frames: Floats,
    streak_dn: np.float32,
    pixel_dn: np.float32,
    ceiling_dn: float,
    period: int,
    blank: Array | None,
) -> Floats:
    """(N, H, 1) offsets of (N, H, W) frames, whose colours repeat every `period` pixels.

    `streak_dn` and `pixel_dn` are the noise of rows and of pixels.
    """
    means, length = segment_means(frames)
    # With lines first, every pass below runs along memory.
    smooth = np.ascontiguousarray(means.swapaxes(0, 1))
    # Saturated segments look perfectly quiet, but know nothing of the streak.
    usable = smooth < ceiling_dn - 3 * pixel_dn
    if blank is not None:
        unmasked = segment_means(blank.astype(np.float32))[0].swapaxes(0, 1) == 0
        smooth = bridged(smooth, unmasked, period)
        usable &= unmasked
    line_dn = np.sqrt(streak_dn**2 + pixel_dn**2 / frames.shape[2])
    scene = wires(np.einsum("hnk->hn", smooth) / smooth.shape[2], WIRE * line_dn, period)[..., None]
    if scene.any():
        smooth = bridged(smooth, ~scene, period)
        usable &= ~scene
    unit_dn = pixel_dn / np.float32(length**0.5)
    smooth /= unit_dn
    return (unit_dn * voted_offsets(smooth, usable, streak_dn / unit_dn, period)).swapaxes(0, 1)


def without_streaks(
    signal: Floats,
    noise: NoiseFigures,
    ceiling_dn: float,
    period: int,
    blank: Array | None = None,
) -> tuple[Floats, Floats]:
    """A copy of (N, H, W) `signal` less its row and column streaks, and the (N, H) rows' offsets.

    `blank` marks the pixels that the sensor did not film.
    """

    def offsets(lines: Floats, streak_dn: np.float32, blank: Array | None) -> Floats:
        if not streak_dn:
            return np.zeros((*lines.shape[:2], 1), np.float32)
        return np.ascontiguousarray(
            row_offsets(lines, streak_dn, noise.read_dn, ceiling_dn, period, blank)
        )

    rows = offsets(signal, noise.row_dn, blank)
    clean = signal - rows
    if noise.column_dn:
        turned = None if blank is None else blank.swapaxes(1, 2)
        clean -= offsets(clean.swapaxes(1, 2), noise.column_dn, turned).swapaxes(1, 2)
    if blank is not None:
        np.copyto(clean, signal, where=blank)
    return clean, rows[..., 0]
