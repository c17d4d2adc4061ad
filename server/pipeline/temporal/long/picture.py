"""A frame, or a mean of frames, that can be moved by parts of a pixel and stay sharp."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import grid, resized, sample
from shutterline.server.pipeline.temporal.areas import Area, areas_of, scaled
from shutterline.server.pipeline.temporal.grids import CELL, PATCH, boxed, dilated, means
from shutterline.server.pipeline.temporal.light import colour_levels, light_ratios, times
from shutterline.server.pipeline.temporal.tracking import moves, positions, seen

AREA_PATCHES = 300
"""Warping one more area costs about as much as so many more patches."""
NOISY_EVENNESS = 0.5
"""The power of its colour levels that a noisy mosaic is divided by. All of it would keep most
detail, but spread the noise of faint colours to the others."""
MARGIN_PX = 12
"""Around the places that are sampled: the reach of the filters that split a mosaic."""
OVERSHOOT_PX = 0.045
"""OpenCV's cubic moves soft detail too far from the nearest pixel, by up to about so much."""
UNSEEN = 1e-3
"""The count of frames where there is no view: next to none, but it can be divided by."""
OTHER_COLOUR = np.array([[1, -2, 2, -2, 1]], np.float32) / 4
"""Along a line of two colours: a pixel less the other colour there, after Hamilton and Adams."""
ALONG = np.array([[1, -2, 2, -2, 1]], np.float32) / 8
"""Smooths that difference, whose sign alternates."""
STEP = np.array([[-1, 0, 1]], np.float32)


class Green(NamedTuple):
    """A mosaic as one sharp picture and smooth differences from it.

    Each colour alone is sampled too coarsely to be moved by an odd pixel.
    """

    green: Floats
    differences: Floats
    """(H/2, W/2, 2): of red and of blue."""
    levels: Floats
    """The `colour_levels` that were divided out."""

    @classmethod
    def of(cls, mosaic: Floats, evenness: float) -> Self:
        levels = colour_levels(mosaic) ** evenness
        green = times(mosaic, 1 / levels)
        estimates, roughness = [], []
        for turn in (np.asarray, np.transpose):
            difference = cv2.filter2D(green, -1, turn(OTHER_COLOUR))
            steps = cv2.filter2D(difference, -1, turn(STEP))
            estimates.append(cv2.filter2D(difference, -1, turn(ALONG)))
            roughness.append(boxed(means(np.abs(steps, out=steps), 2), 3) ** 2 + 1e-4)
        # Each direction counts for as much as the other is rough.
        across = roughness[1] / (roughness[0] + roughness[1])
        planes = []
        for place in (np.s_[0::2, 0::2], np.s_[1::2, 1::2]):
            plane = estimates[1][place] + across * (estimates[0][place] - estimates[1][place])
            green[place] -= plane
            planes.append(plane)
        return cls(green, cv2.merge(planes), levels)

    def at(self, places: Floats) -> Floats:
        """The mosaic at (H, W, 2) positions."""
        mosaic = sharply(self.green, places)
        halved = resized(places, len(places) // 2, places.shape[1] // 2) / 2 - 0.25
        differences = sample(self.differences, halved)
        mosaic[0::2, 0::2] += differences[..., 0]
        mosaic[1::2, 1::2] += differences[..., 1]
        return times(mosaic, np.tile(self.levels[:, :2], (1, places.shape[1] // 2)))


def sharply(image: Floats, places: Floats) -> Floats:
    sampled: Array = cv2.remap(
        image, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return sampled


@dataclass(frozen=True)
class Picture:
    signal: Floats
    """(H, W) DN above black, padded to whole tiles of the denoiser."""
    count: Floats
    """For each cell: the mean of how many frames has as much noise."""
    period: int
    clean: bool = False

    @cached_property
    def green(self) -> Green:
        return self.green_of(self.signal)

    def green_of(self, mosaic: Floats) -> Green:
        return Green.of(mosaic, 1 if self.clean else NOISY_EVENNESS)

    def within(self, cells: Area) -> Self:
        return type(self)(self.signal[scaled(cells, CELL)], self.count[cells], self.period)

    def part(self, offsets: Floats, area: Area) -> Floats:
        """One area of patches, warped."""
        height, width = (PATCH * side for side in offsets[area].shape[:2])
        corner = np.array([area[1].start, area[0].start], np.float32)
        shifts = (offsets[area] + corner) * PATCH
        shifts -= OVERSHOOT_PX * np.sin(2 * np.pi * shifts)
        source: Floats | Green = self.signal
        if self.period == 2 and 4 * height * width > self.signal.size:
            source = self.green
        elif self.period == 2:  # a small part is not worth splitting all of the mosaic
            last = np.array(self.signal.shape[::-1]) - 2
            low = (shifts.min((0, 1)) - MARGIN_PX).clip(0, last) // 2 * 2
            high = (shifts.max((0, 1)) + np.array([width, height]) + MARGIN_PX).clip(
                low
            ) // 2 * 2 + 2
            (left, top), (right, bottom) = low.astype(int), high.astype(int)
            source = self.green_of(self.signal[top:bottom, left:right].copy())
            shifts -= low.astype(np.float32)
        places = resized(shifts, height, width) + grid(*self.signal.shape)[:height, :width]
        return source.at(places) if isinstance(source, Green) else sharply(source, places)

    def warped(self, offsets: Floats) -> Self:
        """As the picture that the offsets start from would show it."""
        if not offsets.any():
            return self
        signal = self.signal.copy()
        wanted = moves(offsets) & seen(grid(*offsets.shape[:2]) + offsets)
        for area in areas_of(dilated(wanted, 3), AREA_PATCHES, margin=2):
            signal[scaled(area, PATCH)] = self.part(offsets, area)
        cells = positions(offsets, *self.count.shape)
        count = np.where(seen(cells), sample(self.count, cells), np.float32(UNSEEN))
        return type(self)(signal, count, self.period)

    def relit(self, reference: Floats, read_dn: np.float32) -> Self:
        """A copy, in the light of a picture whose `levels` are the `reference`."""
        in_view = means(self.count, CELL) > 0.5
        own, wanted = (levels[in_view][None] for levels in (self.levels, reference))
        ratio = light_ratios(wanted, own, float(read_dn) / CELL**2) if in_view.any() else 1
        return type(self)(self.signal * ratio, self.count, self.period)

    @cached_property
    def levels(self) -> Floats:
        """Of squares of 4×4 cells."""
        return means(self.signal, CELL**2)
