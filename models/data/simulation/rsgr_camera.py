"""RSGR clips with their global-shutter twins."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import Camera
from shutterline.camera.mosaic import Pattern, mosaic
from shutterline.camera.stream.frames import Stamp
from shutterline.camera.stream.readout import row_exposures
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.moving_scenes import MovingScene
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.models.data.sources.photos import random_camera_from_srgb
from shutterline.server.pipeline.motion import blurred

SHUTTER_S = 1e-3
GAMMA = 2.2


@dataclass(frozen=True)
class ClipPair:
    settings: Settings
    readings: list[Array]
    truth: list[Floats]
    """Linear light in DN above black, at the shutter's exposure."""


@dataclass(frozen=True)
class Rig:
    """A camera with a global reset."""

    sensor: Sensor
    pattern: Pattern
    ratio: float
    duty: float
    """The share of the frame interval that the last row is exposed for."""
    level: float
    """The share of full scale that a white scene reaches in the last row; above 1 it clips."""
    scan: str = "down"
    jpeg_quality: int | None = None
    """For RGB frames that were compressed."""
    contrast: float = 1
    """For RGB frames: the power of the light that is left after undoing the usual gamma."""

    def settings(self, height: int, width: int) -> Settings:
        encoded = self.pattern == "rgb"
        camera = Camera.model_validate(
            {
                "width": width,
                "height": height,
                "pattern": self.pattern,
                "scan": self.scan,
                "bits": 8 if encoded else self.sensor.bits,
                "black_level": 0 if encoded else self.sensor.black_dn,
                "shutter": SHUTTER_S,
                "readout_ratio": self.ratio,
                "fps": self.duty / (SHUTTER_S * (1 + self.ratio)),
            }
        )
        return Settings(camera=camera, task="restore", output="linear" if encoded else "raw")

    def film(self, scene: MovingScene, frames: int, rng: Generator) -> ClipPair:
        settings = self.settings(scene.height, scene.width)
        exposures = row_exposures(settings, Stamp(0))
        shutter = self.duty / (1 + self.ratio)
        colours = random_camera_from_srgb(rng).T / np.array([1.7, 1, 1.6], np.float32)
        softness = rng.uniform(0.3, 0.9)

        def sensed(light: Floats) -> Floats:
            light = light * np.float32(self.level * self.sensor.span_dn / (1 + self.ratio))
            if self.pattern == "rgb":
                return light
            return (
                light.mean(2) if self.pattern == "mono" else mosaic(light @ colours, self.pattern)
            )

        readings = []
        truth = []
        for frame in range(frames):
            light = sensed(scene.collect(frame, shutter * exposures))
            light = (light.T * exposures).T
            readings.append(
                self.picture(light, softness, rng)
                if self.pattern == "rgb"
                else self.sensor.expose(light, rng).astype(np.uint16)
            )
            twin = sensed(scene.collect(frame, np.full_like(exposures, shutter))).clip(
                max=self.sensor.span_dn
            )
            twin = (self.toned((twin.T * exposures).T).T / exposures).T
            truth.append(twin * np.float32(settings.camera.span_dn / self.sensor.span_dn))
        return ClipPair(settings, readings, truth)

    def toned(self, light: Floats) -> Floats:
        if self.contrast == 1 or self.pattern != "rgb":
            return light
        span_dn = np.float32(self.sensor.span_dn)
        toned: Floats = span_dn * (light.clip(0) / span_dn) ** np.float32(self.contrast)
        return toned

    def picture(self, light: Floats, softness: float, rng: Generator) -> Array:
        """As a camera's own processing leaves it: the noise smoothed, then gamma and 8 bits."""
        sigma = np.sqrt(self.sensor.read_dn**2 + self.sensor.shot_dn * light)
        noise = blurred(rng.standard_normal(light.shape, np.float32), softness)
        linear = self.toned(light + sigma * (noise + noise[..., 1:2]) / 2) / self.sensor.span_dn
        codes: Array = (255 * linear.clip(0, 1) ** (1 / GAMMA)).round().astype(np.uint8)
        if self.jpeg_quality:
            packed = cv2.imencode(
                ".jpg", codes[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality]
            )[1]
            return np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR_RGB))
        return codes


def random_rig(rng: Generator, ratio_range: tuple[float, float]) -> Rig:
    read_dn = log_uniform(rng, 0.4, 10)
    streak_dn = read_dn * rng.uniform(0, 0.4) * rng.integers(2)
    sensor = Sensor(12, 200, read_dn / log_uniform(rng, 2, 40), read_dn, streak_dn, streak_dn / 2)
    if rng.random() < 0.1:
        sensor = replace(sensor, read_dn=0.01, shot_dn=1e-3, row_dn=0, column_dn=0)
    low, high = ratio_range
    return Rig(
        sensor,
        pattern=("rgb", "mono", "RGGB")[rng.choice(3, p=[0.45, 0.25, 0.3])],
        ratio=max(log_uniform(rng, 0.9 + low, 1 + high) - 1, 0),
        duty=log_uniform(rng, 0.1, 1),
        level=log_uniform(rng, 0.4, 2),
        scan=("down", "up")[rng.integers(2)],
        jpeg_quality=int(rng.integers(80, 100)) if rng.random() < 0.4 else None,
        contrast=log_uniform(rng, 0.75, 1.33),
    )
