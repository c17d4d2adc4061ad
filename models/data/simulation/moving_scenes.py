"""Scenes that move, and what a camera's rows collect from them over time.

Time is in frame intervals. Everything is linear light.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.scenes import spots
from shutterline.models.data.sources.photos import Photos, linearise
from shutterline.models.data.sources.video import Videos
from shutterline.server.pipeline.motion import blurred, grid, resized, sample

MAX_SUBFRAMES = 48
"""Bounds the time to render a long smear."""


@dataclass(frozen=True)
class Course:
    """Where a layer is over time: drifting, wavering, turning and growing. Points are complex."""

    centre: complex
    speed: complex
    waver: complex = 0
    phase: float = 0
    spin: complex = 0
    """Growth and turn, as the logarithm of a frame's change."""

    def back(self, points: Array, time: float) -> Array:
        """The frame's complex `points`, as offsets from the middle of the layer."""
        position = self.centre + self.speed * time + self.waver * math.sin(0.9 * time + self.phase)
        return (points - np.complex64(position)) * np.complex64(np.exp(-self.spin * time))


@dataclass(frozen=True)
class Layer:
    pictures: list[Floats]
    """(H, W, 4) premultiplied RGBA: one, or one for each frame of real video."""
    course: Course
    opaque: bool = False

    def moves(self, frame: int) -> Floats | None:
        """The real video's own flow to its next frame."""
        if len(self.pictures) == 1:
            return None
        pair = (
            cv2.convertScaleAbs(np.sqrt(picture[..., 1]), alpha=255)
            for picture in self.pictures[frame : frame + 2]
        )
        return cv2.DISOpticalFlow.create(cv2.DISOpticalFlow_PRESET_FAST).calc(*pair, None)  # type: ignore[call-overload,no-any-return]

    def track(self, points: Array, frame: int, durations: Floats) -> tuple[Floats, Floats, Floats]:
        """Its picture, where each pixel starts in it, and how far it gets in its row's time."""
        picture = self.pictures[frame % len(self.pictures)]
        start = self.course.back(points, frame)
        pace = (self.course.back(points, frame + 0.05) - start) / np.float32(0.05)
        start = start + np.complex64(complex(*picture.shape[1::-1]) / 2)
        origin, travel = (x.view(np.float32).reshape(*points.shape, 2) for x in (start, pace))
        if (own := self.moves(frame)) is not None:
            travel = travel - sample(own, origin)
        return picture, origin, travel * durations[:, None, None]


@dataclass(frozen=True)
class MovingScene:
    layers: list[Layer]
    """The background, then objects."""
    height: int
    width: int

    def collect(self, frame: int, durations: Floats) -> Floats:
        """(H, W, 3) mean light from the start of `frame`, for each row's own (H,) duration."""
        points = grid(self.height, self.width).view(np.complex64)[..., 0]
        tracks = [layer.track(points, frame, durations) for layer in self.layers]
        longest = max(float(np.abs(travel[::8, ::8]).max()) for _, _, travel in tracks)
        count = min(math.ceil(longest / 1.2 + 0.01), MAX_SUBFRAMES)
        windows = [
            self.window(layer, *track) for layer, track in zip(self.layers, tracks, strict=True)
        ]
        total = np.zeros((self.height, self.width, 4), np.float32)
        for moment in (np.arange(count, dtype=np.float32) + 0.5) / count:
            for layer, (picture, origin, travel), window in zip(
                self.layers, tracks, windows, strict=True
            ):
                if window is None:
                    continue
                border = cv2.BORDER_REFLECT if layer.opaque else cv2.BORDER_CONSTANT
                method = cv2.INTER_CUBIC if count < 3 else cv2.INTER_LINEAR
                seen = cv2.remap(
                    picture,
                    origin[window] + moment * travel[window],
                    None,
                    method,
                    borderMode=border,
                )
                if layer.opaque:
                    subframe = seen
                else:
                    subframe[window] = seen + subframe[window] * cv2.merge([1 - seen[..., 3]] * 4)
            total += subframe
        return (total[..., :3] / count).clip(0)

    @staticmethod
    def window(
        layer: Layer, picture: Floats, origin: Floats, travel: Floats
    ) -> tuple[slice, slice] | None:
        """The part of the frame that the layer can touch."""
        if layer.opaque:
            return slice(None), slice(None)
        middle = origin + travel / 2 - len(picture) / 2
        reach = np.abs(travel) / 2 + len(picture) / 2
        inside = np.abs(middle) < reach
        left, top, width, height = cv2.boundingRect(
            (inside[..., 0] & inside[..., 1]).astype(np.uint8)
        )
        return (slice(top, top + height), slice(left, left + width)) if width else None


def heading(rng: Generator) -> complex:
    """A unit direction. Cameras and conveyors mostly move along rows."""
    angle = (
        rng.normal(0, 0.1) + np.pi * rng.integers(2)
        if rng.random() < 0.4
        else rng.uniform(0, 2 * np.pi)
    )
    return complex(np.exp(1j * angle))


def random_course(
    rng: Generator, centre: complex, speed: complex, side: int, frames: int
) -> Course:
    """Passes `centre` half way through the clip."""
    waver = abs(speed) * rng.uniform(0, 0.2) * heading(rng) * (rng.random() < 0.6)
    spin = (
        min(abs(speed) / side, 0.08)
        * complex(rng.normal(0, 0.08), rng.normal(0, 0.4))
        * (rng.random() < 0.5)
    )
    return Course(centre - speed * frames / 2, speed, waver, rng.uniform(0, 2 * np.pi), spin)


def with_alpha(light: Floats, alpha: Array) -> Floats:
    return np.asarray(np.dstack([light, np.ones(light.shape[:2])]) * alpha[..., None], np.float32)


def random_object(photos: Photos, rng: Generator, side: int) -> Floats:
    """A textured or plain blob or box."""
    light = linearise(photos.crop(rng, side, side), rng)
    if rng.random() < 0.25:
        light = np.full_like(light, log_uniform(rng, 0.02, 1)) * rng.uniform(0.5, 1, 3).astype(
            np.float32
        )
    x, y = (2.2 * grid(side, side) / side - 1.1).transpose(2, 0, 1)
    y = y * log_uniform(rng, 1, 2)
    outline = np.maximum(abs(x), abs(y)) if rng.random() < 0.4 else np.hypot(x, y)
    bumps = resized(rng.uniform(0, 0.4 * rng.integers(2), (5, 5)).astype(np.float32), side, side)
    return with_alpha(light, blurred((outline + bumps < 1).astype(np.float32), 0.6))


def random_background(
    photos: Photos, videos: Videos | None, rng: Generator, height: int, width: int, frames: int
) -> list[Floats]:
    if videos and rng.random() < 0.12:
        codes = videos.run(rng, frames + 1)
        pictures = list(((codes + rng.random(codes.shape[1:], np.float32)) / 256) ** 2.2)
    else:
        pictures = [linearise(photos.crop(rng, height, width), rng)]
        if rng.random() < 0.06:
            pictures = [
                0.1 * pictures[0]
                + spots(rng, height, width, height * width // 400, log_uniform(rng, 0.7, 2.5))[
                    ..., None
                ]
            ]
    return [with_alpha(picture, np.ones(picture.shape[:2])) for picture in pictures]


def random_moving_scene(
    photos: Photos,
    videos: Videos | None,
    rng: Generator,
    shape: tuple[int, int],
    frames: int,
    pace_px: float,
) -> MovingScene:
    """The camera, up to three objects, or both move by about `pace_px` a frame."""
    height, width = shape
    pan = pace_px * heading(rng) * (rng.random() < 0.7)
    # The background is mirrored where the pan runs off it, so a fast pan gets a larger one.
    margin = min(int(abs(pan) * frames / 2), width // 2)
    pictures = random_background(photos, videos, rng, height + margin, width + margin, frames)
    course = random_course(rng, complex(width, height) / 2, pan, width, frames)
    layers = [Layer(pictures, course, opaque=True)]
    for _ in range(rng.choice(4, p=[0.4, 0.3, 0.2, 0.1] if pan else [0.15, 0.4, 0.3, 0.15])):
        side = max(8, int(width * rng.uniform(0.15, 0.6)))
        speed = pan * rng.integers(2) + min(pace_px * rng.uniform(0.3, 1), width / 6) * heading(rng)
        centre = complex(width * rng.uniform(0.1, 0.9), height * rng.uniform(0.1, 0.9))
        layers.append(
            Layer(
                [random_object(photos, rng, side)],
                random_course(rng, centre, speed, 2 * side, frames),
            )
        )
    return MovingScene(layers, height, width)
