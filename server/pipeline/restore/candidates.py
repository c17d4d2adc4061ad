"""Several estimates of the sharp frame, for the network to choose between.

A row smeared by L is a box blur, so its slope is the sharp picture ahead less the sharp picture
behind, ÷ L. Starting one or two smears away and stepping back along those slopes gives estimates
whose errors are independent. Their fixed average is a deconvolution. Weighing them place by
place, as the network does, avoids the ringing that deconvolution brings.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.server.pipeline.motion import Flow, blurred, grid, resized, sample
from shutterline.server.pipeline.restore.deramp import Shot, luma

CANDIDATES = ("unmoved", "ahead", "behind", "far ahead", "far behind", "previous", "next", "smooth")
DECONVOLUTION = np.array([0, 0.2, 0.2, 0.08, 0.08, 0, 0, 0], np.float32)
"""The weights of the physics alone."""
FAINT_DETAIL = 0.01
"""The noise, relative to the brightness, at which half of the finest detail is kept."""
DEEPEST = 0.3
"""The least share of the light around it that sharpening leaves a pixel of a finished picture."""
CRISPER = np.array([-0.15, 1.3, -0.15], np.float32)
"""Makes up for the blur of reducing and enlarging."""
UNLINKED = 1e4
"""An offset that leads out of any frame."""
TO_PREVIOUS, TO_NEXT = slice(-4, -2), slice(-2, None)
"""Where those offsets lie among the stacked `Maps`."""


class Maps(NamedTuple):
    """What the network is told about each coarse place, scaled to about -1..1, in its order."""

    brightness: Floats
    exposure: Floats
    noise: Floats
    smear: Floats
    """x and y."""
    slope_share: Floats
    clipped: Floats
    denoised: Floats
    to_previous: Floats
    """x and y offsets in pixels, unscaled, as is the next."""
    to_next: Floats

    def stacked(self) -> Floats:
        """(12, h, w)."""
        return np.dstack(self).transpose(2, 0, 1)


@dataclass(frozen=True)
class Detail:
    """What a reduced shot lacks."""

    planes: Floats
    shift: Floats
    """Coarse map of where each pixel's light was recorded, in pixels of `planes`."""
    keep: Floats | None
    """Coarse map of how much of it is the scene's and not noise; None if it all is."""

    def under(self, blend: Floats) -> Floats:
        """The planes moved into place, with the reduced `blend` for all but the finest detail."""
        size = self.planes.shape[1:]
        here = grid(*size) + resized(self.shift, *size)
        result = np.empty_like(self.planes)
        keep = 1 if self.keep is None else resized(self.keep, *size)
        for plane, coarse, out in zip(self.planes, blend, result, strict=True):
            np.multiply(sample(plane, here), keep, out=out)
            change = cv2.sepFilter2D(coarse - resized(out, *coarse.shape), -1, CRISPER, CRISPER)
            out += resized(change, *size)
        return result


@dataclass(frozen=True)
class Candidates:
    base: Floats
    """(C, H, W): each row moved back by half its smear."""
    changes: Floats
    """(8, C, H, W): each candidate, less the base."""
    unit: Floats
    """(H, W): the change in light that looks alike everywhere."""
    maps: Floats
    """The stacked `Maps`."""
    detail: Detail | None = None

    def features(self, out: Floats) -> None:
        """Write the (8, H, W) brightness of the changes, in visual units."""
        for change, feature in zip(self.changes, out, strict=True):
            np.divide(luma(change), self.unit, out=feature)

    def blend(self, choice: Floats) -> Floats:
        """(C, H, W) from the network's (12, H/2, W/2) weights and 2×2 residuals."""
        residual = np.empty_like(self.unit)
        for (y, x), part in zip(np.ndindex(2, 2), choice[len(CANDIDATES) :], strict=True):
            residual[y::2, x::2] = part
        result: Floats = self.base + residual * self.unit
        for change, coarse_weight in zip(self.changes, choice, strict=False):
            weight = resized(coarse_weight, *self.unit.shape)
            for plane, total in zip(change, result, strict=True):
                cv2.accumulateProduct(plane, weight, total)
        return result

    def restored(self, choice: Floats) -> Floats:
        """The blend, at the frame's own size."""
        blend = self.blend(choice)
        if len(blend) == 3:
            blend = without_speckle(blend, self.base)
        return self.detail.under(blend) if self.detail else blend


def without_speckle(blend: Floats, base: Floats) -> Floats:
    """Keeps the blend's fine changes in brightness, but only its broad changes in colour.

    Finished pictures carry colour coarsely, and sharpening it would bring out speckle. Their gamma
    would also turn a small undershoot into a black spot.
    """
    size = base.shape[1:]

    def broad(colours: Floats) -> Floats:
        return np.stack(
            [blurred(resized(plane, size[0] // 4, size[1] // 4), 0.6) for plane in colours]
        )

    change = blend - base
    light = broad(base).clip(0) + np.float32(0.01)
    broad_change = broad(change)
    hues = light / luma(light)
    brightening = luma(change)
    tints = broad_change - hues * luma(broad_change)
    floors = light + broad_change
    for out, plain, hue, tint, floor in zip(blend, base, hues, tints, floors, strict=True):
        np.add(plain, resized(tint, *size), out=out)
        cv2.accumulateProduct(brightening, resized(hue, *size), out)
        np.maximum(out, DEEPEST * np.minimum(plain, resized(floor, *size)), out=out)
    return blend


def centred(shot: Shot, speeds: Floats) -> tuple[Floats, Floats, Floats]:
    """Coarse maps of where each pixel's light was recorded, its smear, and that row's exposure."""
    positions = grid(*shot.noise.shape)
    zoom = len(shot.exposures) / len(speeds)
    exposures = resized(shot.exposures[:, None], len(speeds), 1).repeat(speeds.shape[1], 1)
    shift = np.zeros_like(speeds)
    for _ in range(3):
        recorded = positions + shift / zoom
        speed = sample(speeds, recorded)
        exposure = sample(exposures, recorded)
        shift = speed * ((exposure - 1) / 2)[..., None]
    return shift, speed * exposure[..., None], exposure


def candidates(
    shot: Shot,
    speeds: Floats,
    stretch: float,
    neighbours: list[tuple[Shot, Flow] | None],
    white: float,
) -> Candidates:
    """The blur is `stretch` times as long as `speeds` imply.

    `neighbours` are the previous and the next frame, and `white` is the window's bright level.
    """
    size = shot.planes.shape[1:]
    coarse_size = shot.noise.shape
    zoom = size[0] / coarse_size[0]
    positions = grid(*size)
    shift, smear, exposure = centred(shot, speeds)
    smear *= stretch
    recorded = grid(*coarse_size) + shift / zoom
    brightness = np.sqrt(sample(shot.coarse, recorded).clip(0) / white + 0.004)
    noise = shot.noise / (white * brightness)
    # Slopes are taken over a share of the smear: never under the shutter's own blur or a pixel,
    # and wider where noise or an error in the motion would swamp them.
    length = np.hypot(smear[..., 0], smear[..., 1])
    share = np.maximum(1 / exposure, 1.2 / (length + 1e-6))
    share = np.maximum(share, 0.1 + 4 * noise).clip(max=1)

    here = positions + resized(shift, *size)
    step = resized(smear, *size)
    slope_step = resized(smear * share[..., None] / 2, *size)
    gain = resized(1 / share, *size)
    slope_ends = [here + slope_step, here - slope_step]
    half_steps = [positions + step / 2, positions - step / 2]
    steps = [positions + step, positions - step]
    flows = [sample(link[1].offsets, recorded) * zoom if link else None for link in neighbours]
    others = [here + resized(offsets, *size) if offsets is not None else None for offsets in flows]

    base = np.empty_like(shot.planes)
    changes = np.zeros((len(CANDIDATES), *base.shape), np.float32)
    for colour, plane in enumerate(shot.planes):
        middle = base[colour] = sample(plane, here)
        slope = (sample(plane, slope_ends[0]) - sample(plane, slope_ends[1])) * gain
        change = dict(zip(CANDIDATES, changes[:, colour], strict=True))
        np.subtract(plane, middle, out=change["unmoved"])
        for side, (way, neighbour) in enumerate([("ahead", "previous"), ("behind", "next")]):
            near = change[way]
            far = change[f"far {way}"]
            aligned = change[neighbour]
            step_back = np.subtract if way == "ahead" else np.add
            step_back(sample(middle, steps[side]), sample(slope, half_steps[side]), out=near)
            near -= middle
            np.add(near, sample(near, steps[side]), out=far)
            if (link := neighbours[side]) and (other := others[side]) is not None:
                # Where the neighbour has no view, the candidate stays the base.
                aligned[...] = middle
                source = link[0].planes[colour]
                cv2.remap(source, other, None, cv2.INTER_LINEAR, aligned, cv2.BORDER_TRANSPARENT)
                aligned -= middle
        np.subtract(blurred(middle, 1.2), middle, out=change["smooth"])

    to_previous, to_next = (np.full_like(smear, UNLINKED) if way is None else way for way in flows)
    maps = Maps(
        brightness=2 * brightness - 1,
        exposure=np.log(exposure) / 2 - 1,
        noise=np.log(noise + 1e-3) / 2 + 2.5,
        smear=np.arcsinh(smear / 2) / 2,
        slope_share=share,
        clipped=sample(shot.clipped, recorded),
        denoised=np.full_like(share, shot.denoised),
        to_previous=to_previous,
        to_next=to_next,
    )
    detail = None
    if shot.full is not None:
        keep = None if shot.denoised else 1 / (1 + (noise / FAINT_DETAIL) ** 2)
        detail = Detail(shot.full, shift * (shot.full.shape[1] / size[0]), keep)
    unit = resized(brightness * (white / 10), *size)
    return Candidates(base, changes, unit, maps.stacked(), detail)
