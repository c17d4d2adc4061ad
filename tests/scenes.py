"""Synthetic scenes and exposures."""

import cv2
import numpy as np

from shutterline.camera.description import Camera
from shutterline.camera.mosaic import BAYER, mosaic
from shutterline.models.data.simulation.sensor import Sensor

SENSOR = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=8, row_dn=2.5, column_dn=1.5)


def scene(height, width, seed=0):
    """(H, W, 3) linear light in 0..1: overlapping discs, slightly soft."""
    rng = np.random.default_rng(seed)
    picture = np.full((height, width, 3), 0.3, np.float32)
    for radius in sorted(rng.geometric(0.08, 8 + height * width // 500) + 2, reverse=True):
        centre = int(rng.integers(width)), int(rng.integers(height))
        cv2.circle(
            picture,
            centre,
            int(radius),
            (rng.uniform(0.05, 0.9) * rng.uniform(0.6, 1, 3)).tolist(),
            -1,
        )
    return cv2.GaussianBlur(picture, (0, 0), 0.9)


def sensed(light, pattern):
    return (
        mosaic(light, pattern)
        if pattern in BAYER
        else light.mean(-1)
        if pattern == "mono"
        else light
    )


def expose(light_dn, seed=0, sensor=SENSOR):
    """(H, W) or (N, H, W) light, as uint16 readings."""
    rng = np.random.default_rng(seed)
    frames = [sensor.expose(frame, rng) for frame in light_dn.reshape(-1, *light_dn.shape[-2:])]
    return np.reshape(frames, light_dn.shape).astype(np.uint16)


def camera(pattern="RGGB", **facts):
    return Camera(**{"bits": 12, "pattern": pattern, "black_level_dn": 200, **facts})


def panning(count, height, width, pixels_per_frame=3):
    """(N, H, W) noisy mono readings of a scene that slides sideways."""
    wide = sensed(scene(height, width + 64), "mono") * 1500
    return expose(
        np.stack([np.roll(wide, n * pixels_per_frame, 1)[:, :width] for n in range(count)])
    )


def psnr(found, truth):
    return -10 * np.log10(np.mean((np.asarray(found, float) - truth) ** 2) + 1e-20)
