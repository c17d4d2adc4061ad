"""How fast each part of a frame moved while it was exposed.

Flow gives the motion from frame to frame. The smear itself says how much of that fell inside
the exposure: a box blur leaves a negative echo of every edge, exactly one smear away.
"""

from dataclasses import dataclass

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import Flow, blurred, grid, sample
from shutterline.server.pipeline.restore.deramp import Shot

PROBES = 1500
"""The strongest edges alone are tested, so that large frames cost no more."""
MIN_ECHO_PX = 5
"""Nearer than this, every sharp edge has an echo of its own."""
CORRECTIONS = np.geomspace(1 / 1.6, 1.6, 33, dtype=np.float32)
"""Readout times are often rough, so the smear may differ this much from what they imply."""
DUTIES = np.geomspace(0.02, 1.4, 137, dtype=np.float32)
"""Shares of the frame interval that the last row may be exposed for. Short flow gives over 1."""
SURE = 5.0
"""An echo this many standard errors strong is believed."""


@dataclass(frozen=True)
class Link:
    """The flow to a neighbour, and the time to it in units of the shutter: negative if earlier."""

    flow: Flow
    interval: float


def velocity(shot: Shot, links: list[Link]) -> Floats:
    """Coarse (h, w, 2) map, in plane pixels per shutter time."""
    total = np.zeros((*shot.noise.shape, 2), np.float32)
    weights = np.full_like(shot.noise, 1e-12)
    zoom = len(shot.exposures) / len(shot.noise)
    slope = float(np.median(np.diff(shot.exposures)))
    typical = min((link.flow.typical for link in links), default=1)
    for link in links:
        offsets = zoom * link.flow.offsets
        # What moves along the scan is seen later in its new row, by half the added exposure.
        elapsed = link.interval * np.maximum(1 + slope * offsets[..., 1] / (2 * link.interval), 0.5)
        weight = 1 / (link.flow.mismatch / typical + 2) ** 3
        total += offsets * (weight / elapsed)[..., None]
        weights += weight
    return blurred(total / weights[..., None], 0.7)


def echoes(shot: Shot, speeds: Floats, scales: Floats) -> Array:
    """(2, scales): the evidence for an echo at each multiple of the smear, and its variance."""
    light = blurred(np.sqrt(shot.luma.clip(0)), 1)
    height, width = light.shape
    step = max(1, round((light.size / (6 * PROBES)) ** 0.5))
    points = grid(height, width)[::step, ::step].reshape(1, -1, 2)[:, :30_000]
    smears = sample(speeds, points * np.float32(len(speeds) / height))
    smears *= shot.exposures[points[..., 1:].astype(int)]
    lengths = np.hypot(smears[..., 0], smears[..., 1])
    along = smears * (1.5 / (lengths + 1e-9))[..., None]

    def curvature(at: Floats, along: Floats) -> Floats:
        sides: Floats = sample(light, at + along) + sample(light, at - along)
        sides -= 2 * sample(light, at)
        return sides

    here = curvature(points, along) * (lengths * scales.max() > MIN_ECHO_PX)
    strong = np.argsort(-np.abs(here * lengths)[0])[:PROBES]
    points, smears, along, here, lengths = (
        x[:, strong] for x in (points, smears, along, here, lengths)
    )
    targets = points + scales[:, None, None] * smears
    inside = (
        (targets[..., 0] > 2)
        & (targets[..., 0] < width - 3)
        & (targets[..., 1] > 2)
        & (targets[..., 1] < height - 3)
    )
    products = (
        -here * curvature(targets, along) * (inside & (scales[:, None] * lengths > MIN_ECHO_PX))
    )
    votes = np.sign(products) * np.sqrt(np.abs(products))
    return np.stack([votes.sum(1), (votes**2).sum(1)])


def best_scale(evidence: Array, scales: Floats) -> float | None:
    """The scale with a clear echo, if there is one."""
    strength = evidence[0] / np.sqrt(evidence[1] + 1e-20)
    # Plain texture correlates a little at every distance; an echo stands above that.
    peak = int(strength.argmax())
    clear = strength[peak] - max(np.median(strength), 0) > SURE and 0 < peak < len(scales) - 1
    return float(scales[peak]) if clear else None
