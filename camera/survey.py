"""Resolves whatever the settings leave automatic, once, from sample frames."""

import math

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import NoiseModel
from shutterline.camera.errors import InputError
from shutterline.camera.exposure import Light, automatic_balance, automatic_gain
from shutterline.camera.frames import Frame, Stamp
from shutterline.camera.mosaic import period, planes
from shutterline.camera.noise import fit_noise, measure_blocks
from shutterline.camera.plausibility import check_description
from shutterline.camera.ramp import row_exposures
from shutterline.camera.settings import Settings
from shutterline.camera.streaks import streak_strength

MAX_SAMPLES = 32
GREY = 0.08
"""Of white. A picture whose darkest part is lifted above this has lost its blacks."""


class Survey:
    """Keeps a few measurements of each sample, never the sample itself."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stamps: list[Stamp] = []
        self.lights: list[Light] = []
        self.floor_dn = math.inf
        self.exposure = math.inf
        """In units of the shutter: the shortest that a ramp's light was measured at."""
        self.blocks: list[Floats] = []
        self.streaks: list[tuple[float, float]] = []

    def add(self, frame: Frame) -> None:
        if len(self.stamps) == MAX_SAMPLES:
            raise InputError(f"A stream takes at most {MAX_SAMPLES} sample frames.")
        camera = self.settings.camera
        pattern = camera.pattern or "mono"
        check_description(frame.data, camera.layout)
        signal = self.settings.signal(camera.layout.unpack(frame.data))
        colours = planes(signal, pattern)
        self.stamps.append(frame.stamp)
        light = Light.measure(colours)
        self.floor_dn = min(self.floor_dn, light.floor_dn)
        if self.settings.task == "restore" and self.settings.needs_gain and pattern != "rgb":
            light = self.without_ramp(signal, frame.stamp)
        self.lights.append(light)
        if self.settings.needs_noise:
            self.blocks += [measure_blocks(plane, camera.span_dn) for plane in colours]
            grey = signal if signal.ndim == 2 else colours[1]
            self.streaks.append(
                (streak_strength(grey, period(pattern)), streak_strength(grey.T, period(pattern)))
            )

    def without_ramp(self, signal: Floats, stamp: Stamp) -> Light:
        """The earliest rows are mostly noise, so none is made brighter than it was read."""
        exposures = row_exposures(self.settings, stamp)[:, None]
        common = max(float(exposures.min()), float(exposures.max()) / 8)
        self.exposure = min(self.exposure, common)
        return Light.measure(
            planes(signal * (common / exposures).clip(max=1), self.settings.camera.pattern or "")
        )

    def noise(self) -> NoiseModel:
        camera = self.settings.camera
        if camera.noise and not self.settings.needs_noise:
            return camera.noise
        black_dn = float(np.mean(camera.black_level_dn or 0))
        read_dn, shot_dn = fit_noise(np.concatenate(self.blocks), black_dn)
        if camera.noise:
            return camera.noise.updated(shot_dn=shot_dn)
        row_dn, column_dn = np.minimum(np.median(self.streaks, axis=0), 2 * read_dn)
        return NoiseModel(read_dn=read_dn, shot_dn=shot_dn, row_dn=row_dn, column_dn=column_dn)

    def resolve(self) -> Settings:
        settings, noise = self.settings, self.noise()
        camera = settings.camera.updated(noise=noise)
        if settings.needs_balance:
            camera = camera.updated(
                white_balance=automatic_balance(self.lights, noise, camera.span_dn)
            )
        if settings.needs_gain:
            gain = 1.0
            if settings.output == "rgb" and camera.pattern != "rgb":
                balance = np.array(camera.white_balance if settings.colour else 1)
                gain = automatic_gain(self.lights, noise, camera.span_dn, balance)
                gain *= self.exposure if settings.task == "restore" else 1
            settings = settings.updated(gain=gain)
        if camera.black_level_dn is None:
            self.check_floor(max(map(settings.gain_of, self.stamps)))
            camera = camera.updated(black_level_dn=0)
        return settings.updated(camera=camera)

    def check_floor(self, gain: float) -> None:
        camera, floor = self.settings.camera, self.floor_dn
        if camera.pattern != "rgb" and gain > 2 and floor * gain > GREY * camera.span_dn:
            raise InputError(
                f"The black level is unknown and the frames never go below {floor:.0f} DN, which a "
                f"gain of {gain:.3g} would lift to grey; give --black-level (0 if that is right)."
            )
