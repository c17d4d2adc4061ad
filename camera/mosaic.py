"""Colour filter patterns."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from shutterline.camera.arrays import Array

Pattern = Literal["RGGB", "GRBG", "GBRG", "BGGR", "mono", "rgb"]
"""`rgb` is a finished, gamma-encoded picture with three channels."""

BAYER: tuple[Pattern, ...] = ("RGGB", "GRBG", "GBRG", "BGGR")


def red_position(pattern: str) -> tuple[int, int]:
    """The row and column of the first red pixel; (0, 0) where there is no mosaic."""
    return divmod(pattern.index("R"), 2) if pattern in BAYER else (0, 0)


def mosaic(rgb: Array, pattern: str = "RGGB") -> Array:
    """(..., H, W, 3) to the (..., H, W) samples of a Bayer sensor."""
    rows, columns = np.ogrid[: rgb.shape[-3], : rgb.shape[-2]]
    top, left = red_position(pattern)
    samples: Array = rgb[..., rows, columns, (rows + top) % 2 + (columns + left) % 2]
    return samples


def planes(frame: Array, pattern: str) -> list[Array]:
    """Views of an (H, W[, 3]) frame's colours, equal in size: R, G, G, B; R, G, B; or itself."""
    if pattern not in BAYER:
        return list(np.atleast_3d(frame).transpose(2, 0, 1))
    top, left = red_position(pattern)
    even = frame[: frame.shape[0] // 2 * 2, : frame.shape[1] // 2 * 2]
    return [even[y ^ top :: 2, x ^ left :: 2] for y, x in np.ndindex(2, 2)]


def tiled(levels: Sequence[float], shape: tuple[int, ...]) -> Array:
    """One level, or four in the order of a pattern's letters, for each pixel of a frame."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    cell: Array = np.resize(levels, (2, 2))[rows % 2, columns % 2]
    return cell


def period(pattern: str) -> int:
    """After how many pixels the colours repeat."""
    return 2 if pattern in BAYER else 1


def shifted(pattern: Pattern, rows: int, columns: int) -> Pattern:
    """The pattern of a frame that starts this many rows and columns further in."""
    if pattern not in BAYER:
        return pattern
    top, left = red_position(pattern)
    return BAYER[(top + rows) % 2 * 2 + (left + columns) % 2]


def interpolate(samples: Array, pattern: str) -> Array:
    """(H, W) Bayer samples to (H, W, 3), bilinearly: the plain picture, to compare with."""
    colours = mosaic(np.broadcast_to(np.arange(3, dtype=np.uint8), (*samples.shape, 3)), pattern)
    present = colours[..., None] == np.arange(3)

    def spread(x: Array) -> Array:
        x = np.pad(x.astype(np.float32), ((1, 1), (1, 1), (0, 0)), "reflect")
        x = x[:-2] + 2 * x[1:-1] + x[2:]
        total: Array = x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]
        return total

    return np.where(
        present, samples[..., None], spread(samples[..., None] * present) / spread(present)
    )
