"""Turns one stream's windows into results. Serving and scoring both run this."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import InputError, ServerError, ShutterlineError
from shutterline.camera.frames import Frame, Result, Stamp
from shutterline.camera.plausibility import check_range
from shutterline.camera.ramp import readout_ratio, row_exposures, start_times
from shutterline.camera.settings import Settings
from shutterline.camera.survey import Survey
from shutterline.server.pipeline.buffer import Job, WindowBuffer
from shutterline.server.pipeline.cores import each
from shutterline.server.pipeline.denoise import denoise
from shutterline.server.pipeline.develop import develop
from shutterline.server.pipeline.rsgr.candidates import Candidates
from shutterline.server.pipeline.rsgr.restore import finish, physics
from shutterline.server.pipeline.rsgr.shot import Framing, Shot
from shutterline.server.pipeline.runtime import Model
from shutterline.server.pipeline.selection import Selection

log = logging.getLogger(__name__)
Timer = Callable[[str], AbstractContextManager[object]]
"""Times the stage that it is given the name of."""


def check_frame(frame: Frame, settings: Settings) -> None:
    """Refuse a bad frame before it can join a window and spoil its neighbours."""
    stamp, layout = frame.stamp, settings.camera.layout
    if stamp.shutter_s is not None and not 1e-9 <= stamp.shutter_s <= 1e4:
        raise InputError(f"The shutter must be 1e-9 to 1e4 s, not {stamp.shutter_s}.")
    if stamp.readout_ratio is not None and not 0 <= stamp.readout_ratio <= 1e5:
        raise InputError(f"The readout ratio must be 0 to 1e5, not {stamp.readout_ratio}.")
    if stamp.time_s is not None and not math.isfinite(stamp.time_s):
        raise InputError(f"The time must be finite, not {stamp.time_s}.")
    settings.gain_of(stamp)
    if settings.task == "restore":
        readout_ratio(settings, stamp)
    layout.check_size(len(frame.data))
    if layout.packing in ("u16le", "u16be"):  # no other packing has room for a value too large
        check_range(layout.unpack(frame.data), layout)


class Clean(NamedTuple):
    readings: Array
    light: Floats
    result: Result
    """Still without its pixels."""


class Processor:
    def __init__(
        self, settings: Settings, selection: Selection, timer: Timer = nullcontext
    ) -> None:
        self.settings, self.selection, self.timer = settings, selection, timer
        self.overlap: dict[int, tuple[Shot, Result]] = {}
        """The frames that the next window shares with the last, by index."""

    def run(self, job: Job) -> list[Result]:
        """One result for each wanted frame, whatever goes wrong."""
        try:
            return self.restore(job) if self.settings.task == "restore" else self.denoise(job)
        except ShutterlineError as error:
            fault = type(error)(str(error))  # without the traceback, which holds the frames
        except Exception:
            log.exception("Frames failed.")
            fault = ServerError("The server failed on this frame; its log has the cause.")
        return [Result(job.frames[at].stamp, error=fault) for at in job.wanted]

    def clean(self, frame: Frame) -> Clean:
        """A frame's linear light, denoised if it is raw."""
        camera = self.settings.camera
        readings = camera.layout.unpack(frame.data)
        clipped_share = np.count_nonzero(readings >= math.ceil(camera.white_dn)) / readings.size
        if camera.pattern == "rgb":
            return Clean(
                readings,
                self.settings.light(readings),
                Result(frame.stamp, clipped_share=clipped_share),
            )
        model, notes = self.selection.for_shutter("denoise", self.settings.shutter_of(frame.stamp))
        with self.timer("denoise"):
            light = denoise(readings, self.settings, model)
        return Clean(
            readings,
            light,
            Result(
                frame.stamp, models=(model.name,), clipped_share=clipped_share, notes=tuple(notes)
            ),
        )

    def denoise(self, job: Job) -> list[Result]:
        cleaned = (self.clean(job.frames[at]) for at in job.wanted)
        return [self.finish(light, result) for _, light, result in cleaned]

    def shot(self, frame: Frame) -> tuple[Shot, Result]:
        readings, light, result = self.clean(frame)
        return Framing(self.settings).shot(
            readings, light, row_exposures(self.settings, frame.stamp)
        ), result

    def physics(self, job: Job) -> tuple[list[Candidates], list[Result], list[str]]:
        """The candidates and unfinished result of each frame in the block, and notes on all."""
        stamps = [frame.stamp for frame in job.frames]
        shots = each(
            lambda frame: self.overlap.get(frame.stamp.index) or self.shot(frame), job.frames
        )
        self.overlap = {result.stamp.index: (shot, result) for shot, result in shots[-2:]}
        with self.timer("physics"):
            window, notes = physics(
                [shot for shot, _ in shots], start_times(self.settings, stamps), job.block
            )
        return window, [shots[at][1] for at in job.block], notes

    def restore(self, job: Job) -> list[Result]:
        window, results, timing_notes = self.physics(job)
        model, notes = self.selection.for_ratio(readout_ratio(self.settings, results[0].stamp))
        with self.timer("restore"):
            restored = finish(window, model)

        def complete(at: int) -> Result:
            result = results[at - job.block.start]
            light = Framing(self.settings).join(restored[at - job.block.start])
            said = (*result.notes, *timing_notes, *notes)
            return self.finish(
                light, replace(result, models=(*result.models, model.name), notes=said)
            )

        return each(complete, job.wanted)

    def finish(self, light: Floats, result: Result) -> Result:
        settings, isp = self.settings, None
        if "isp" in self.selection.by_task:
            isp = self.selection.for_shutter("isp", settings.shutter_of(result.stamp))[0]
            result = replace(result, models=(*result.models, isp.name))
        gain = settings.gain_of(result.stamp)
        with self.timer("develop"):
            return replace(result, pixels=develop(light, gain, settings, isp), gain=gain)


def plan(clip: Sequence[Array], settings: Settings) -> tuple[Settings, list[Job]]:
    """The resolved settings and the windows of a short clip's readings."""
    frames = [
        Frame(Stamp(index), settings.camera.layout.pack(readings))
        for index, readings in enumerate(clip)
    ]
    survey, buffer = Survey(settings), WindowBuffer(settings.window)
    for frame in frames[:: 1 + len(frames) // 16]:
        survey.add(frame)
    return survey.resolve(), [
        job for frame in frames for job in buffer.push(frame)
    ] + buffer.flush()


def process(clip: Sequence[Array], settings: Settings, models: list[Model]) -> Array:
    """A short clip's readings, through the whole pipeline, with no server."""
    settings, jobs = plan(clip, settings)
    processor = Processor(settings, Selection(models, settings))
    return np.stack([result.unwrap() for job in jobs for result in processor.run(job)])
