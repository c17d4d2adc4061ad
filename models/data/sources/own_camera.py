"""One calibrated camera, as a source of training noise and of held-out test frames."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.files.opening import open_clip
from shutterline.camera.mosaic import red_position
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.batches.denoising import Capture
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.models.data.sources.darks import Darks, chosen_frames

HELD_OUT = 5
"""One dark frame in this many is never trained on."""


class OwnCamera:
    def __init__(self, darks: Path, camera_file: Path) -> None:
        clip = open_clip(darks, camera_file=camera_file, mixed=True)
        self.camera = camera = clip.camera
        if not (camera.noise and camera.noise.shot_dn and camera.dark_map):
            raise InputError(
                f"{camera_file} is not a full calibration; make it with `client calibrate --darks "
                "... --flats ...`."
            )
        camera.require("name", "pattern", "reference_shutter_s")
        if len(clip) < HELD_OUT:
            raise InputError(
                f"Too few dark frames: there are {len(clip)}, and at least {HELD_OUT} are needed."
            )
        settings = Settings.for_camera(camera)
        top, left = red_position(settings.camera.pattern)
        bias = np.stack(
            [settings.signal(clip.pixels(at))[top:, left:] for at in chosen_frames(clip)]
        )
        self.held_out = Darks(bias[::HELD_OUT].copy())
        self.darks = Darks(np.delete(bias, np.s_[::HELD_OUT], 0))
        self.noise: Array = np.array(camera.noise.figures)
        self.mono = camera.pattern == "mono"
        self.sensor = Sensor(
            camera.layout.bits,
            camera.white_dn - camera.span_dn,
            camera.noise.shot_dn,
            camera.noise.read_dn,
        )

    def ratio_at(self, shutter_s: float) -> float:
        return (self.camera.reference_shutter_s or shutter_s) / shutter_s

    def capture(self, rng: Generator, height: int, width: int, shutter_s: float) -> Capture:
        bias_dn = partial(self.darks.patch, rng, height, width)
        return Capture(self.sensor, self.ratio_at(shutter_s), bias_dn, self.noise)
