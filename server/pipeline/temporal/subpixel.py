"""Motion to a small part of a pixel, by one step of Lucas and Kanade's, shrunk against the noise.

Users measure displacements, so a neighbour must lie where the frame's own scene does, as closely
as the noise lets anyone tell.
"""

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import blurred, grid, in_view, resized, sample

BLOCK = 8
"""Pixels a side that share one shift: enough to average noise, few enough to follow a swirl."""
CORRELATED = 2.5
"""About how many of a smoothed frame's pixels share one value of the noise."""
WINDOW = 0.8
"""Blocks: the radius over which motion is taken to be even."""
PRIOR_PX = 0.25
"""Pixels: how far off the motion of the whole frame may be."""
MAX_NOISE_PULL = 12
"""Chi-squared, of the whole frame's two directions. Noise alone passes it once in 400."""
MAX_NOISE_SURPLUS = 15
"""Of the local pulls, over the root of the number of blocks: about 3 deviations."""


def gradient(frame: Array) -> tuple[Array, Array]:
    """Along x and along y."""
    return cv2.Sobel(frame, -1, 1, 0, scale=1 / 8), cv2.Sobel(frame, -1, 0, 1, scale=1 / 8)


def evidence(first: Floats, second: Floats, offsets: Floats) -> tuple[Floats, Floats, Floats]:
    """For each block: (2,) pull towards a better fit, its (2, 2) stiffness, and its variance."""
    height, width = first.shape
    moved = sample(
        second, grid(height, width) + resized(offsets, height, width) * (height / len(offsets))
    )
    error = first - moved
    mean = cv2.addWeighted(first, 0.5, moved, 0.5, 0)
    mx, my = gradient(mean)
    ex, ey = gradient(error)

    def sums(a: Array, b: Array) -> Floats:
        return resized(a * b, height // BLOCK or 1, width // BLOCK or 1) * BLOCK**2

    xx = sums(mx, mx)
    yy = sums(my, my)
    xy = sums(mx, my)
    misfit = sums(error, error) / BLOCK**2
    # The slopes of the difference show how much of the mean's slopes is only noise.
    noise = (sums(ex, ex) + sums(ey, ey)) / 8
    variance = CORRELATED * misfit * (xx + yy) / 2 + 1e-12
    # A block that fits far worse than the rest holds something else, and gets little say.
    seen = resized(in_view(grid(*offsets.shape[:2]) + offsets).astype(np.float32), *xx.shape) > 0.7
    weight = seen / (1 + (misfit / (4 * np.median(misfit) + 1e-12)) ** 2)
    pull = np.dstack([sums(mx, error), sums(my, error)])
    stiffness = np.dstack([xx - noise, xy, xy, yy - noise])
    return (
        pull * weight[..., None],
        (stiffness * weight[..., None]).reshape(*xx.shape, 2, 2),
        variance * weight**2,
    )


def shrunk(pull: Array, stiffness: Array, noise: Array) -> Array:
    """The least-squares change, given the pull's `noise` as a matrix, in units of the prior."""
    square = stiffness @ stiffness + noise
    # Bare edges and noise-free frames leave some directions open.
    square += (1e-6 * np.trace(square, axis1=-2, axis2=-1)[..., None, None] + 1e-30) * np.eye(
        pull.shape[-1]
    )
    change: Array = (stiffness @ np.linalg.solve(square, pull[..., None])).clip(-2, 2)
    return change[..., 0]


def pooled(pull: Array, variance: Array) -> tuple[Array, Array]:
    """Each block's pull and its variance, over the window around it."""
    return (
        blurred(pull, WINDOW).reshape(pull.shape),
        blurred(variance, WINDOW) / (4 * np.pi * WINDOW**2) + 1e-12,
    )


def surplus(pull: Array, variance: Array) -> float:
    """How far the blocks' chi-squared exceeds what noise gives."""
    return float(((pull**2).sum(2) / variance - 2).sum())


def is_at_rest(first: Floats, second: Floats, at_rest: Floats) -> bool:
    """Whether noise explains every sign of a small motion away from the offsets `at_rest`."""
    pull, _, variance = (x.astype(float) for x in evidence(first, second, at_rest))
    whole = (pull.sum((0, 1)) ** 2).sum() / (variance.sum() + 1e-12)
    local = surplus(*pooled(pull, variance)) / variance.size**0.5
    return bool(whole < MAX_NOISE_PULL and local < MAX_NOISE_SURPLUS)


def to_subpixel(first: Floats, second: Floats, offsets: Floats) -> Floats:
    """(h, w, 2) `offsets` between smoothed frames of that size or larger: affine, then local."""
    pull, stiffness, variance = (x.astype(float) for x in evidence(first, second, offsets))
    size = variance.shape
    terms = np.dstack([(grid(*size) + 0.5) / size[::-1] - 0.5, np.ones(size)]).reshape(-1, 3)
    pairs = (terms[:, :, None] * terms[:, None]).reshape(-1, 9)
    affine = shrunk(
        (pull.reshape(-1, 2).T @ terms).ravel(),
        (stiffness.reshape(-1, 4).T @ pairs).reshape(2, 2, 3, 3).swapaxes(1, 2).reshape(6, 6),
        np.kron(np.eye(2), (variance.ravel() @ pairs).reshape(3, 3)) / PRIOR_PX**2,
    )
    change = (terms @ affine.reshape(2, 3).T).reshape(pull.shape)
    pull, variance = pooled(pull - (stiffness * change[..., None, :]).sum(3), variance)
    stiffness = blurred(stiffness.reshape(*size, 4), WINDOW).reshape(*size, 2, 2)
    # Local motion is believed only as far as the pulls exceed what noise would give.
    excess = surplus(pull, variance) / ((stiffness**2).sum((2, 3)) / variance + 1e-9).sum()
    if excess > 0:
        change += shrunk(
            pull, stiffness, (variance / min(excess, PRIOR_PX**2))[..., None, None] * np.eye(2)
        )
    return offsets + resized(change.astype(np.float32), *offsets.shape[:2]) * (
        len(offsets) / len(first)
    )
