"""Resolves whatever the settings leave automatic, once, from sample frames."""

import math
from collections.abc import Iterable

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.clipping import is_signed
from shutterline.camera.correction.hot_pixels import mend
from shutterline.camera.correction.masks import blank_pixels
from shutterline.camera.description import Camera, NoiseModel
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.black_level import check_black_level
from shutterline.camera.estimation.defects import LonePixels, PixelHistory
from shutterline.camera.estimation.description_check import check_description, check_greens
from shutterline.camera.estimation.gain_balance import (
    automatic_balance,
    automatic_gain,
    block_means,
)
from shutterline.camera.estimation.noise_survey import UNCLIPPED_DN, Finding, NoiseSurvey
from shutterline.camera.estimation.white_level import saturation_level
from shutterline.camera.mosaic import BAYER, period, planes
from shutterline.camera.stream.frames import Frame, Stamp
from shutterline.camera.stream.readout import row_exposures
from shutterline.camera.stream.settings import MAX_DEFECTS, Defects, ResolvedSettings, Settings

MAX_SAMPLES = 32
"""Twice what our client sends, so that a stream cannot make the survey run for ever."""


class Survey:
    """Keeps measurements of the samples, in the memory of a few frames however many there are."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pattern = settings.camera.pattern
        self.stamps: list[Stamp] = []
        self.blocks: list[Floats] = []
        self.noise_survey = NoiseSurvey(settings.camera)
        self.history: PixelHistory | None = None
        self.blank: Array | None = None
        """Marks what was blank in every sample of the history."""
        self.white_given = settings.camera.white_level_dn is not None
        self.top_dn = 0
        self.floor_dn = math.inf
        """The level of the darkest part of any sample."""
        self.exposures: Array | float = math.inf
        """In units of the shutter: the shortest that each row of a ramp was measured at."""

    def add(self, frame: Frame) -> None:
        if len(self.stamps) == MAX_SAMPLES:
            raise InputError(f"A stream takes at most {MAX_SAMPLES} sample frames.")
        layout = self.settings.camera.layout
        raw = self.pattern != "rgb"
        check_description(frame.data, layout, self.settings.camera.black_dn)
        self.stamps.append(frame.stamp)
        readings = layout.unpack(frame.data)
        if raw:
            self.find_white_level(readings)
        settings = self.settings
        camera = self.settings.camera
        signal = settings.signal(readings)
        if self.pattern in BAYER:
            check_greens(signal, self.pattern)
        marks = blank_pixels(readings[None], camera.saturated_dn) if raw else None
        blank = None if marks is None else marks[0]
        if settings.needs_noise:
            saturated = readings >= camera.saturated_dn
            lost = saturated if blank is None else saturated | blank
            if is_signed(readings).any():
                self.noise_survey.black_dn = UNCLIPPED_DN
            self.noise_survey.add(frame.stamp.index, signal, lost)
        if not raw:
            self.blocks.append(block_means(planes(signal, "rgb"), None))
        elif blank is None or not blank.all():
            self.add_light(signal, blank, frame.stamp)

    def find_white_level(self, readings: Array) -> None:
        """Unless it was given. A higher reading overturns what an earlier sample showed."""
        if self.white_given or (top_dn := int(readings.max())) < self.top_dn:
            return
        camera = self.settings.camera
        found = saturation_level(readings, (1 << camera.layout.bits) - 1)
        if found or top_dn > self.top_dn:
            self.settings = self.settings.updated(camera=camera.updated(white_level_dn=found))
        self.top_dn = top_dn

    def add_light(self, signal: Floats, blank: Array | None, stamp: Stamp) -> None:
        if self.history:
            self.history.add(signal)
            self.blank = None if blank is None or self.blank is None else blank & self.blank
        else:
            self.history = PixelHistory(signal)
            self.blank = blank
        marks = None if blank is None else planes(blank, self.pattern)
        blocks = block_means(planes(signal, self.pattern), marks)
        if len(blocks):
            self.floor_dn = min(self.floor_dn, float(np.quantile(blocks, 0.005)))
        if self.settings.task == "restore" and self.settings.needs_gain:
            exposures = row_exposures(self.settings, stamp)[:, None]
            self.exposures = np.minimum(self.exposures, exposures)
            blocks = block_means(planes(signal * evening(exposures), self.pattern), marks)
        self.blocks.append(blocks)

    def noise(self) -> Finding:
        known = self.settings.camera.noise
        if known and not self.settings.needs_noise:
            return Finding(known, self.settings.noise_in_doubt)
        found = self.noise_survey.finding()
        return found._replace(noise=known.updated(shot_dn=found.noise.shot_dn)) if known else found

    def lone_pixels(self, noise: NoiseModel) -> LonePixels:
        """A calibration knows the sensor better than samples can."""
        settings = self.settings
        if settings.dark_map or settings.defects or not self.history:
            return LonePixels(settings.defective, settings.defective)
        return self.history.lone_pixels(
            noise, self.blank, period(self.pattern), settings.camera.span_dn
        )

    def gain(self, blocks: Floats, suspect: Array, camera: Camera, noise: NoiseModel) -> float:
        if self.settings.output != "rgb" or not self.history:
            return 1.0
        highest = self.history.highest
        exposure = 1.0
        mend(highest, suspect, period(self.pattern))
        # These are lost at any gain. A subject that saturates is still protected by its rim.
        highest[highest >= camera.span_dn] = 0
        if self.blank is not None:
            highest[self.blank] = 0
        if isinstance(self.exposures, np.ndarray):
            highest = highest * evening(self.exposures)
            exposure = common_exposure(self.exposures)
        return exposure * automatic_gain(blocks, planes(highest, self.pattern), camera, noise)

    def resolve(self) -> ResolvedSettings:
        settings = self.settings
        noise, in_doubt = self.noise()
        camera = settings.camera.updated(noise=noise)
        lone = self.lone_pixels(noise)
        blocks = np.concatenate(self.blocks) if self.blocks else np.empty((0, 3), np.float32)
        if settings.needs_balance:
            camera = camera.updated(white_balance=automatic_balance(blocks, noise, camera.span_dn))
        if settings.needs_gain:
            settings = settings.updated(gain=self.gain(blocks, lone.suspect, camera, noise))
        if self.history and len(blocks):
            gain = max(map(settings.gain_of, self.stamps))
            check_black_level(self.settings, self.floor_dn, blocks, gain, noise)
        settings = settings.updated(
            camera=camera.updated(black_level_dn=camera.black_level_dn or 0),
            # A longer list than that is a dark map's, which is sent again with these settings.
            defects=Defects(pixels=lone.defective[:MAX_DEFECTS].tolist()),
            noise_in_doubt=in_doubt,
            check_black_level=False,
        )
        return ResolvedSettings.of(settings)


def resolve(settings: Settings, samples: Iterable[Frame]) -> ResolvedSettings:
    survey = Survey(settings)
    for sample in samples:
        survey.add(sample)
    return survey.resolve()


def common_exposure(exposures: Array) -> float:
    """What a ramp's light is measured at. Its earliest rows are mostly noise."""
    return max(float(exposures.min()), float(exposures.max()) / 8)


def evening(exposures: Array) -> Array:
    """Factors that take the ramp out, but make no row brighter than it was read."""
    factors: Array = (common_exposure(exposures) / exposures).clip(max=1)
    return factors
