"""Automatic gain and white balance, from measurements of sample frames."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import Camera, NoiseModel

MAX_AUTOMATIC_GAIN = 256
"""Keeps a frame with no light from being raised until its noise looks like a scene."""
PEAK_TARGET = 0.95
"""Of full scale, leaving room for peaks a little above those of the samples."""
DAYLIGHT = np.array([1.7, 1.0, 1.6])
"""A typical sensor's white balance, for scenes that hold no evidence of their light."""
BALANCE_RANGE = (0.85, 3.2)
"""Red and blue gains that real light needs, from tungsten to shade."""
GREY_SPREAD = 0.15
"""How far, as a share, the colour of a grey surface may lie from the light's."""
BLOCK = 8
"""Means of 8×8 pixels have an eighth of the noise, which then does not set the gain."""
NOISE_PEAK = 5
"""Standard deviations."""


def colours_of(planes: list[Array]) -> list[Array]:
    """One or three of them: a mosaic's second green is left out."""
    return planes[:2] + planes[3:] if len(planes) == 4 else planes


def block_means(planes: list[Floats], blank: list[Array] | None) -> Floats:
    """(blocks, colours) of one frame's light, in which noise has mostly averaged out."""
    rows, columns = (side // BLOCK for side in planes[0].shape)

    def means(plane: Array) -> Floats:
        bands = plane[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, -1)
        sums: Floats = bands.sum(1, np.float32).reshape(-1, BLOCK).sum(1)
        return sums / BLOCK**2

    blocks = np.stack([means(plane) for plane in colours_of(planes)], 1)
    blocks = blocks[sum(map(means, blank)) == 0] if blank else blocks
    return blocks[:: 1 + len(blocks) // 65_536]


def block_noise_dn(noise: NoiseModel) -> float:
    figures = noise.figures
    streaks = figures.row_dn**2 + figures.column_dn**2
    return float(np.sqrt(figures.read_dn**2 / BLOCK**2 + streaks / BLOCK))


def automatic_balance(blocks: Floats, noise: NoiseModel, span_dn: float) -> Array:
    """(3,) gains that make the scene's greys grey, unless no real light would need them."""
    lit = blocks[(blocks.mean(1) > 4 * block_noise_dn(noise)) & (blocks.max(1) < 0.9 * span_dn)]
    if not len(lit):
        return DAYLIGHT
    # Start from the scene's mean colour, then settle on the greys that lie nearest to it.
    lit = np.maximum(lit, 1e-3)
    weights = np.ones(len(lit))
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


def automatic_gain(
    blocks: Floats, highest: list[Floats], camera: Camera, noise: NoiseModel
) -> float:
    """Brings the brightest thing in any sample just under white. With no light at all it is 1.

    `highest` has each pixel's highest signal, as colour planes.
    """
    to_picture = np.eye(1)
    if camera.white_balance and len(highest) > 1:
        to_picture = np.reshape(camera.colour_matrix or np.eye(3), (3, 3)) * camera.white_balance
    areas = blocks.max(0, initial=0)
    lit = blocks[blocks.max(1) > 5 * block_noise_dn(noise)]
    peak_dn = float((lit @ to_picture.T).max(initial=0))

    if len(highest) == 4:
        highest = [highest[0], np.maximum(*highest[1:3]), highest[3]]
    # Noise lifts some pixel this far above the brightest area, and is then smoothed away.
    noise_peaks = areas + NOISE_PEAK * noise.deviation_dn(areas)
    points = np.any([plane > limit for plane, limit in zip(highest, noise_peaks, strict=True)], 0)
    colours = np.stack([plane[points] for plane in highest], 1)
    peak_dn = max(peak_dn, float((colours @ to_picture.T).max(initial=0)))
    if not peak_dn:
        return 1.0
    return float(np.clip(PEAK_TARGET * camera.span_dn / peak_dn, 1, MAX_AUTOMATIC_GAIN))
