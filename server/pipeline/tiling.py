"""Fits any frame to a network: RGGB phase, aligned sides, and full-width strips."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.mosaic import red_position
from shutterline.server.pipeline.parallel import free_cores
from shutterline.server.pipeline.registry.manifest import SizeRules

MIN_STRIP_PIXELS = 30_000
"""Below this, handing a strip to another core costs about what it saves."""


class Strip(NamedTuple):
    """Rows of the padded frame to run, the part of the output to keep, and where that goes."""

    source: slice
    keep: tuple[slice, slice]
    target: slice


class Tiling:
    """Frames are padded by mirroring, which keeps every pixel's colour in its place."""

    def __init__(self, shape: tuple[int, ...], pattern: str, rules: SizeRules) -> None:
        height, width = shape[:2]
        self.height = height
        self.width = width
        self.rules = rules
        self.top, self.left = red_position(pattern)
        self.bottom = -(self.top + height) % rules.alignment
        self.right = -(self.left + width) % rules.alignment

    def pad(self, frames: Array) -> Array:
        """(..., H, W), padded to RGGB phase and to the alignment."""
        margins = [(self.top, self.bottom), (self.left, self.right)]
        if not any(map(any, margins)):
            return frames
        return np.pad(frames, [(0, 0)] * (frames.ndim - 2) + margins, "reflect")

    @property
    def unpadded(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def __iter__(self) -> Iterator[Strip]:
        rules = self.rules
        height, width = self.top + self.height + self.bottom, self.left + self.width + self.right
        count = math.ceil(height / max(rules.strip_pixels // width, 4 * rules.halo, 1))
        # An equal share for each core, unless halos or overhead would then be most of the work.
        worthwhile = min(height // max(2 * rules.halo, 1), height * width // MIN_STRIP_PIXELS)
        cores = free_cores()
        count = max(count, min(math.ceil(count / cores) * cores, worthwhile))
        rows = math.ceil(height / (count * rules.alignment)) * rules.alignment
        columns = self.unpadded[1]
        for start in range(0, height, rows):
            first = max(start - rules.halo, 0)
            low, high = max(start, self.top), min(start + rows, self.top + self.height)
            yield Strip(
                source=slice(first, start + rows + rules.halo),
                keep=(slice(low - first, high - first), columns),
                target=slice(low - self.top, high - self.top),
            )
