"""Motion between two frames, from nothing up to more than half a frame's width.

Optical flow loses large pans, and correlation sees only shifts. So correlation finds the few
shifts that are present, flow refines the main one, and each pixel takes whichever fits it best.
Needs OpenCV, which comes with the server.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats

SEARCH_SIDE = 80
"""Every shift is tried, so the search runs on pictures shrunk to about this size."""
MIN_OVERLAP = 0.3
"""Small overlaps match by chance."""
MIN_SIGNIFICANCE = 9.0
"""Of a correlation peak, in about the standard deviations of unrelated frames."""
PEAKS = 3
"""The best match of shrunk pictures can be false, so a few are tried."""
MIN_FLOW_SIDE = 32


@lru_cache(maxsize=8)
def grid(height: int, width: int) -> Floats:
    """(H, W, 2): each pixel's own x and y."""
    return np.stack(
        np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)), -1
    )


def sample(image: Array, positions: Array) -> Floats:
    """`image` at (H, W, 2) x and y positions, its edges continuing outwards."""
    sampled: Array = cv2.remap(
        image, positions, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    return sampled


def resized(image: Array, height: int, width: int) -> Floats:
    method = cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
    result: Array = cv2.resize(image, (width, height), interpolation=method)
    return result


def blurred(image: Array, sigma: float) -> Floats:
    side = 2 * round(2 * sigma) + 1
    result: Array = cv2.GaussianBlur(image, (side, side), sigma)
    return result


@dataclass(frozen=True)
class Flow:
    offsets: Floats
    """(H, W, 2): where each pixel is in the other frame, less where it is in this one."""
    mismatch: Floats
    """(H, W): how badly it matches there."""
    typical: float
    """The median mismatch."""

    def reversed(self) -> "Flow":
        offsets = reverse(self.offsets)
        return Flow(
            offsets, sample(self.mismatch, grid(*offsets.shape[:2]) + offsets), self.typical
        )


def texture(grey: Floats) -> Floats:
    """Detail at an even contrast, so that one strong edge cannot outvote the rest."""
    detail = grey - blurred(grey, 2.5)
    energy = blurred(detail**2, 4)
    even: Floats = detail / np.sqrt(energy + 0.3 * energy.mean() + 1e-10)
    return even


def likely_shifts(first: Floats, second: Floats) -> list[Floats]:
    """The (2,) shifts from `first` to `second`, best first; none if they look unrelated."""
    zoom = max(1, (first.size**0.5) / SEARCH_SIDE)
    height, width = (max(4, round(side / zoom)) for side in first.shape)
    padded = cv2.getOptimalDFTSize(2 * height), cv2.getOptimalDFTSize(2 * width)
    a, b = (np.fft.rfft2(texture(resized(grey, height, width)), padded) for grey in (first, second))
    dy, dx = (np.fft.fftshift(np.fft.fftfreq(side, 1 / side)) for side in padded)
    overlap = np.outer((height - abs(dy)).clip(0), (width - abs(dx)).clip(0))
    score = np.fft.fftshift(np.fft.irfft2(a.conj() * b, padded)) / np.sqrt(overlap + 1)
    score = np.where(overlap > MIN_OVERLAP * height * width, score, 0).astype(np.float32)
    # A ridge comes from a long edge, and says nothing about motion along it.
    score -= blurred(score, 2)
    threshold = max(min(MIN_SIGNIFICANCE, 0.1 * (height * width) ** 0.5) / 2, 0.25 * score.max())
    rows, columns = np.nonzero(
        (score == cv2.dilate(score, np.ones((5, 5), np.uint8))) & (score > threshold)
    )
    best = np.argsort(-score[rows, columns])[:PEAKS]
    scale = np.array([first.shape[1] / width, first.shape[0] / height])
    return [(scale * (dx[columns[at]], dy[rows[at]])).round().astype(np.float32) for at in best]


def reverse(offsets: Floats, rounds: int = 1) -> Floats:
    """(H, W, 2) offsets from one frame to another, as those that lead back.

    Offsets that differ much from place to place need more `rounds`.
    """
    back = -offsets
    for _ in range(rounds):
        back = -sample(offsets, grid(*offsets.shape[:2]) + back)
    return back


def in_view(positions: Floats) -> Array:
    height, width = positions.shape[:2]
    return cv2.inRange(positions, (0, 0), (width - 1, height - 1)) > 0


def refined(first: Floats, second: Floats, shift: Floats) -> Floats:
    """Dense offsets near `shift`, by dense inverse search (Kroeger et al., 2016)."""
    height, width = first.shape
    positions = grid(height, width) + shift
    moved = np.where(in_view(positions), sample(second, positions), first)
    margins = ((0, max(MIN_FLOW_SIDE - height, 0)), (0, max(MIN_FLOW_SIDE - width, 0)))
    pair = (
        np.pad(cv2.convertScaleAbs(grey, alpha=220), margins, "edge") for grey in (first, moved)
    )
    search = cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    offsets: Floats = search.calc(*pair, None)[:height, :width] + shift  # type: ignore[call-overload]
    return offsets


def rigid(first: Floats, offsets: Floats, shift: Floats) -> Floats:
    """The affine motion that most of the textured pixels share."""
    step = max(1, round(first.size**0.5 / 32))
    positions = grid(*first.shape)
    strength = blurred(np.abs(first - blurred(first, 1)), 2) * in_view(positions + shift)
    terms = np.dstack([positions / max(first.shape) - 0.5, np.ones_like(first)])
    known = terms[::step, ::step].reshape(-1, 3)
    found = (offsets - shift)[::step, ::step].reshape(-1, 2)
    trust = np.minimum(strength[::step, ::step].ravel() / (strength.mean() + 1e-9), 2)
    fit = np.zeros((3, 2), np.float32)
    for tolerance in (4, 2, 1, 0.5, 0.25):
        weight = trust / (1 + ((known @ fit - found) ** 2).sum(1) / tolerance**2) ** 2
        weighted = known.T * weight
        fit = np.linalg.solve(
            weighted @ known + 0.02 * np.eye(3, dtype=np.float32), weighted @ found
        )
    motion: Floats = terms @ fit + shift
    return motion


def flow(first: Floats, second: Floats) -> Flow | None:
    """Between (H, W) grey frames in about 0..1. None if they have nothing in common."""
    if not (shifts := likely_shifts(first, second)):
        return None
    positions = grid(*first.shape)

    def mismatch(offsets: Floats) -> Floats:
        target = positions + offsets
        return np.where(in_view(target), blurred(np.abs(sample(second, target) - first), 2), np.nan)

    dense = refined(first, second, shifts[0])
    best = rigid(first, dense, shifts[0])
    error = mismatch(best)
    if np.isnan(error).all():
        return None
    typical = float(np.median(np.nan_to_num(error[::4, ::4], nan=float(np.nanmean(error))))) + 1e-3
    error = np.nan_to_num(error, nan=1.5 * typical)
    # A second search pays only where some part of the frame moves on its own.
    unexplained = len(shifts) > 1 and (error > 4 * typical).mean() > 0.02
    others = [refined(first, second, shifts[1])] if unexplained else []
    # The shared motion is far less noisy, so anything else has to fit clearly better.
    for offsets in [dense, *others, *shifts[1 + len(others) :], np.zeros(2, np.float32)]:
        rival = 1.3 * mismatch(offsets) + 0.5 * typical
        best = np.where((rival < error)[..., None], offsets, best)
        error = np.fmin(error, rival)
    return Flow(best, error, typical)
