"""Training crops for the restorer. They come through the serving physics, errors and all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array
from shutterline.models.data.batches.stacking import stacked
from shutterline.models.data.simulation.rsgr_camera import ClipPair
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.processor import plan
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.registry.selection import Selection
from shutterline.server.pipeline.restore.candidates import (
    CANDIDATES,
    TO_NEXT,
    TO_PREVIOUS,
    UNLINKED,
)
from shutterline.server.pipeline.restore.deramp import Framing
from shutterline.server.pipeline.restore.stage import RestoreStage
from shutterline.server.pipeline.steps import Steps

FRAMES = 3
MAP_CELL = 4
POOL = 96
"""Clips in use at a time. Making one costs more than a step, so each is used often."""
STEPS_PER_CLIP = 8
"""A clip costs more than a step does, so steps draw from a pool that is slowly renewed."""


@dataclass(frozen=True)
class Prepared:
    """A clip as the network sees it. Light is in visual units."""

    features: Array
    maps: Array
    light: Array
    """(T, 10, C, H, W): the candidates' changes, the base, then the truth."""


def prepare(clip: ClipPair, denoisers: list[Model]) -> Prepared:
    settings, jobs = plan(clip.readings, clip.settings)
    steps = Steps(settings, Selection(denoisers, settings, ["denoise"]))
    window, _, _ = RestoreStage(steps).physics(jobs[0])
    features = np.empty((len(window), len(CANDIDATES), *window[0].unit.shape), np.float32)
    light = []
    for frame, truth, out in zip(window, clip.truth, features, strict=False):
        frame.features(out)
        light.append(
            np.concatenate([frame.changes, [frame.base, Framing(settings).split(truth)]])
            / frame.unit
        )
    size = [side // MAP_CELL for side in features.shape[-2:]]
    maps = np.array([[resized(plane, *size) for plane in frame.maps] for frame in window])
    return Prepared(features, maps, np.stack(light))


def crop(clip: Prepared, rng: Generator, height: int, width: int) -> tuple[Array, ...]:
    """A few consecutive frames, each cut where the scene has moved to."""
    size = np.array([width, height])
    room = np.array(clip.features.shape[:1:-1]) - size
    start = rng.integers(len(clip.maps) - FRAMES + 1)
    # Reaching past the edges makes them as common as the middle.
    corner = rng.integers(-size // 4, room + size // 4 + 1)
    colour = rng.integers(clip.light.shape[2])
    corners = []
    parts = []
    for at in range(start, start + FRAMES):
        left, top = corner = corner.clip(0, room) // MAP_CELL * MAP_CELL
        cut = np.s_[..., top : top + height, left : left + width]
        maps = clip.maps[
            at,
            :,
            top // MAP_CELL : (top + height) // MAP_CELL,
            left // MAP_CELL : (left + width) // MAP_CELL,
        ]
        parts.append((clip.features[at][cut], maps, clip.light[at][cut][:, colour]))
        corners.append(corner)
        onwards = maps[TO_NEXT].mean((1, 2))
        corner = corner + (onwards * (onwards < UNLINKED / 2)).astype(int)
    features, maps, light = stacked(parts)
    moves = np.diff(corners, axis=0)[..., None, None]
    maps[:-1, TO_NEXT] -= moves
    maps[1:, TO_PREVIOUS] += moves
    return features, maps, light


class Windows:
    """The pool at any step follows from the seed, so a resumed run sees the same clips."""

    def __init__(
        self, draw: Callable[[Generator], ClipPair], denoisers: list[Model], seed: int
    ) -> None:
        self.draw = draw
        self.denoisers = denoisers
        self.seed = seed
        self.pool: dict[int, Prepared] = {}

    def clip(self, number: int) -> Prepared:
        if number not in self.pool:
            self.pool[number] = prepare(
                self.draw(np.random.default_rng([self.seed, number, 1])), self.denoisers
            )
        return self.pool[number]

    def batch(
        self, rng: Generator, step: int, count: int, height: int, width: int
    ) -> tuple[Array, ...]:
        # The pool fills quickly at first, then keeps its size.
        newest = count + min(step // 2, POOL) + step // STEPS_PER_CLIP
        oldest = max(newest - POOL, 0)
        self.pool = {number: clip for number, clip in self.pool.items() if number >= oldest}
        crops = [
            crop(self.clip(int(number)), rng, height, width)
            for number in rng.integers(oldest, newest, count)
        ]
        return stacked(crops)
