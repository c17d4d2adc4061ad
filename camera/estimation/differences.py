"""What is left between two neighbouring frames once their motion is followed.

The scene cancels however fine its texture, so this bounds the noise from above.
"""

import numpy as np

from shutterline.camera.arrays import Array, Floats, mirrored
from shutterline.camera.estimation.noise import Blocks
from shutterline.camera.estimation.whiteness import SIDE

CORE = 4 * SIDE
"""Pixels to a side of the tiles in which the motion is taken to be even."""
MARGIN = 8
"""Around each, since a shift by a part of a pixel rings at the edges."""
MAX_PIXELS = 65_536
"""Enough for a standard deviation within 1%, at a cost that large frames do not raise."""
BETTER = 0.85
"""A shifted tile must fit this much better than the unshifted one. In noise alone none does."""


def cut(planes: list[Array], corners: Array, shape: Array) -> Array:
    """(tiles, colours, h, w) with margins, from (tiles, 2) rows and columns."""
    reach = CORE + 2 * MARGIN
    rows, columns = (
        mirrored(side, reach)[start[:, None] + reach + np.arange(-MARGIN, length + MARGIN)]
        for side, start, length in zip(planes[0].shape, corners.T, shape, strict=True)
    )
    return np.stack([plane[rows[:, :, None], columns[:, None]] for plane in planes], 1)


def spectrum(tiles: Floats) -> Array:
    return np.fft.rfft2(tiles - tiles.mean((2, 3), keepdims=True))


def whole_shifts(cross: Array, size: Array) -> Array:
    """(tiles, 2): the peak of each tile's correlation, from its cross spectrum."""
    score = np.fft.irfft2(cross, size.tolist()).reshape(len(cross), -1)
    peaks = np.stack(np.divmod(score.argmax(1), size[1]), 1)
    shifts: Array = (peaks + size // 2) % size - size // 2
    return shifts


def finely_aligned(first: Array, second: Floats) -> Floats:
    """`second` tiles, moved by up to a pixel onto those whose spectrum is `first`.

    A turn of the phases leaves the noise as white and as strong as it was.
    """
    height, width = second.shape[2:]
    axes = np.meshgrid(np.fft.fftfreq(height), np.fft.rfftfreq(width), indexing="ij")
    frequencies = (2 * np.pi * np.stack(axes)).astype(np.float32)
    moved = np.fft.rfft2(second)
    cross = (first.conj() * moved).sum(1)[:, None]
    # Squared, so that the scene's strong frequencies outvote the noise's many weak ones.
    weight = np.abs(cross) ** 2 * frequencies
    shifts = (weight * np.angle(cross)).sum((2, 3)) / ((weight * frequencies).sum((2, 3)) + 1e-9)
    turn = np.tensordot(shifts.clip(-1, 1), frequencies, 1)[:, None]
    aligned: Floats = np.fft.irfft2(moved * (np.cos(turn) - 1j * np.sin(turn)), (height, width))
    return aligned


def difference_blocks(
    first: list[Floats], second: list[Floats], lost: list[Array]
) -> tuple[Blocks, float]:
    """From two frames' colour planes, without the pixels that are `lost` in either.

    The differences are scaled to have one frame's noise. Also gives the share of the frame that
    was seen to move.
    """
    sides = np.array(first[0].shape)
    shape = np.minimum(sides // SIDE * SIDE, CORE)
    corners = np.indices((sides // shape).tolist()).reshape(2, -1).T * shape
    count = min(len(corners), MAX_PIXELS // (len(first) * shape.prod()))
    corners = corners[np.random.default_rng(0).permutation(len(corners))[:count]]

    before = cut(first, corners, shape)
    still = cut(second, corners, shape)
    own = spectrum(before)
    moved = corners + whole_shifts((own.conj() * spectrum(still)).sum(1), shape + 2 * MARGIN)
    followed = finely_aligned(own, cut(second, moved, shape))
    unusable = cut(lost, corners, shape) | cut(lost, moved, shape)

    core = np.s_[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    before = before[core]
    still = still[core]
    followed = followed[core]
    moves = (before - followed).var((1, 2, 3)) < BETTER * (before - still).var((1, 2, 3))
    after = np.where(moves[:, None, None, None], followed, still)
    blocks = Blocks.of((before - after) / 2**0.5, (before + after) / 2, unusable[core])
    return blocks, float(moves.mean())
