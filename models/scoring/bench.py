"""A simulated camera, and what each method makes of its frames.

Mosaics are binned 2×2 before anything is measured in them.
"""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import Camera
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.simulation.scenes import spots_at
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.server.pipeline.motion import blurred
from shutterline.server.pipeline.processor import process
from shutterline.server.pipeline.registry.model import Model

SENSOR = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=8, row_dn=2.5)
SIDE = 192
BLURS_PX = (0.5, 0.7, 1, 1.5)
Table = dict[str, dict[str, float]]
"""By measure, then by method."""


class Bench:
    """Films light, and gives each method's view of it. Lengths are in binned pixels."""

    def __init__(self, model: Model, fusers: list[Model]) -> None:
        self.models = [model, *fusers]
        self.rng = np.random.default_rng(0)
        self.zoom = 1 if model.manifest.sensor == "mono" else 2
        side = SIDE * self.zoom
        pattern = "mono" if self.zoom == 1 else "RGGB"
        facts = {
            "width": side,
            "height": side,
            "bits": 12,
            "pattern": pattern,
            "black_level": SENSOR.black_dn,
        }
        self.settings = Settings(
            camera=Camera.model_validate(facts), output="raw", model=model.name
        )

    def spots(self, centres: Array, peaks_dn: Array | float, radius_px: float) -> Floats:
        side = SIDE * self.zoom
        places = (centres + 0.5) * self.zoom - 0.5
        return spots_at(
            side, side, places, np.broadcast_to(peaks_dn, len(centres)), radius_px * self.zoom
        )

    def binned(self, frames: Array) -> Array:
        means: Array = frames.reshape(-1, SIDE, self.zoom, SIDE, self.zoom).mean((2, 4))
        return means

    def views(self, light_dn: Array) -> dict[str, Array]:
        readings = [SENSOR.expose(frame, self.rng) for frame in light_dn]
        plain = self.binned(np.subtract(readings, SENSOR.black_dn))
        short = self.settings.updated(temporal=True)
        ours = {"single": self.settings, "short_window": short, "long_window": short.for_clip()}
        return {
            "none": plain,
            **{
                f"gaussian_{sigma:g}": np.stack([blurred(frame, sigma) for frame in plain])
                for sigma in BLURS_PX
            },
            **{
                name: self.binned(process(readings, settings, self.models))
                for name, settings in ours.items()
            },
        }
