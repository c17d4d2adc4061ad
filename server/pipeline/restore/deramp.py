"""One frame with its exposure ramp divided out, as colour planes that scan downwards."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.mosaic import period, planes
from shutterline.camera.stream.settings import ResolvedSettings, Tier
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.registry.manifest import SizeRules
from shutterline.server.pipeline.tiling import Tiling

COARSE = 4
"""Sensor pixels to a pixel of the maps of motion, noise and clipping."""
ZOOMS = {"quality": 1, "fast": 2}
"""The fast tier undoes the smear at half the size, and only moves the finer detail into place."""
DENOISED_NOISE = 0.3
"""About how much of the noise the denoiser leaves."""


def rules_for(tier: Tier) -> SizeRules:
    """The network attends along whole rows and columns, so a frame is one strip."""
    return SizeRules(alignment=16 * ZOOMS[tier], halo=0, strip_pixels=26_000_000)


@dataclass(frozen=True)
class Shot:
    planes: Floats
    """(C, H, W) linear light, in DN at the shutter's exposure."""
    exposures: Floats
    """(H,) in units of the shutter."""
    noise: Floats
    """Coarse map of the standard deviation of `planes`."""
    clipped: Floats
    """Coarse map of the share of saturated pixels."""
    denoised: bool
    full: Floats | None = None
    """The planes at their own size, if `planes` are smaller."""

    @cached_property
    def luma(self) -> Floats:
        return luma(self.planes)

    @cached_property
    def coarse(self) -> Floats:
        return resized(self.luma, *self.noise.shape)


def luma(colours: Floats) -> Floats:
    """(C, H, W) to (H, W)."""
    mean: Floats = (
        colours[0] if len(colours) == 1 else colours.sum(0) * np.float32(1 / len(colours))
    )
    return mean


def mend_first_rows(colours: Floats) -> None:
    """The row that is read as the reset ends often holds far too much light; replace it."""
    first, second, third = colours[:, :3].mean((0, 2))
    if first > 1.5 * second > 0 and first - second > 4 * abs(second - third):
        colours[:, 0] = colours[:, 1]


class Framing:
    """Between frames as sent and shots."""

    def __init__(self, settings: ResolvedSettings) -> None:
        self.camera = settings.camera
        self.pattern = self.camera.pattern
        self.step = period(self.pattern)
        self.tiling = Tiling(self.camera.layout.shape, self.pattern, rules_for(settings.tier))
        self.zoom = ZOOMS[settings.tier]
        self.scan = slice(None, None, -1 if self.camera.scan == "up" else 1)

    def split(self, frame: Array) -> Array:
        """(H, W[, 3]) to (C, h, w)."""
        if self.step == 1:
            return self.tiling.pad(np.atleast_3d(frame).transpose(2, 0, 1))[:, self.scan]
        return np.stack(planes(self.tiling.pad(frame), "RGGB"))[:, self.scan]

    def join(self, colours: Floats) -> Floats:
        """The inverse of `split`."""
        keep = self.tiling.unpadded
        colours = colours[:, self.scan]
        if self.step == 1:
            merged: Array = cv2.merge(list(colours))
            return merged[keep]
        frame = np.empty(2 * np.array(colours.shape[1:]), np.float32)
        for view, plane in zip(planes(frame, "RGGB"), colours, strict=True):
            view[...] = plane
        return frame[keep]

    def reduced(self, colours: Floats) -> Floats:
        """(C, H, W) at the size that the tier works at."""
        size = [side // self.zoom for side in colours.shape[1:]]
        return np.stack([resized(plane, *size) for plane in colours]) if self.zoom > 1 else colours

    def shot(self, readings: Array, light: Floats, exposures: Floats) -> Shot:
        """From a frame's readings, its linear `light` in DN, and its (H,) row exposures."""
        camera = self.camera
        raw = self.pattern != "rgb"
        padded = np.pad(exposures, (self.tiling.top, self.tiling.bottom), "reflect")
        rows = padded.reshape(-1, self.step)[self.scan]
        divisors = rows.T.repeat(self.step, axis=0)[..., None]
        colours = np.divide(self.split(light), divisors, order="C")
        if exposures.max() > 2 * exposures.min() and not camera.first_row:
            mend_first_rows(colours)
        full = colours
        colours = self.reduced(colours)
        size = [side * self.step // COARSE for side in colours.shape[1:]]
        saturated = np.zeros(size, np.float32)
        if (marks := readings >= camera.saturated_dn).any():
            saturated = resized(luma(self.split(marks).astype(np.float32, order="C")), *size)
        exposures = rows.reshape(colours.shape[1], -1).mean(1)
        coarse_exposures = exposures.reshape(size[0], -1).mean(1, keepdims=True)
        level = (resized(luma(colours), *size) * coarse_exposures).clip(0)
        noise = self.noise_of(level) * (DENOISED_NOISE if raw else 1 / self.zoom) / coarse_exposures
        return Shot(colours, exposures, noise, saturated, raw, full if self.zoom > 1 else None)

    def noise_of(self, light: Floats) -> Floats:
        """The standard deviation of readings of this linear light."""
        camera = self.camera
        figures = camera.noise.figures
        # The noise model describes the values as sent, which may be gamma-encoded.
        gamma = camera.picture_gamma or 1
        code = (light / camera.span_dn) ** (1 / gamma) + 1 / camera.span_dn
        slope = gamma * code ** (gamma - 1)
        noise: Floats = slope * np.sqrt(
            figures.read_dn**2 + figures.shot_dn * code * camera.span_dn
        )
        return noise
