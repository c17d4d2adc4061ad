"""Turns one stream's windows into results. Serving and scoring both run this."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import MAX_RATIO, MAX_S, MIN_S
from shutterline.camera.errors import InputError, ShutterlineError
from shutterline.camera.frames import Frame, Result, Stamp
from shutterline.camera.plausibility import check_data
from shutterline.camera.ramp import check_exposure
from shutterline.camera.sampling import MOST_SAMPLES, with_neighbours
from shutterline.camera.settings import Settings
from shutterline.camera.survey import Survey
from shutterline.server.pipeline.buffer import Job, WindowBuffer
from shutterline.server.pipeline.faults import unexpected
from shutterline.server.pipeline.rsgr.restoring import Restoring
from shutterline.server.pipeline.runtime import Model
from shutterline.server.pipeline.selection import Selection
from shutterline.server.pipeline.steps import Denoising, Timer
from shutterline.server.pipeline.temporal.fusing import Fusing

MODES = {"denoise": Denoising, "temporal": Fusing, "restore": Restoring}


def check_frame(frame: Frame, settings: Settings) -> None:
    """Refuse a bad frame before it can join a window and spoil its neighbours."""
    stamp, layout = frame.stamp, settings.camera.layout
    if stamp.shutter_s is not None and not MIN_S <= stamp.shutter_s <= MAX_S:
        raise InputError(f"The shutter must be {MIN_S:g} to {MAX_S:g} s, not {stamp.shutter_s}.")
    if stamp.readout_ratio is not None and not 0 <= stamp.readout_ratio <= MAX_RATIO:
        raise InputError(
            f"The readout ratio must be 0 to {MAX_RATIO:g}, not {stamp.readout_ratio}."
        )
    if stamp.time_s is not None and not math.isfinite(stamp.time_s):
        raise InputError(f"The time must be finite, not {stamp.time_s}.")
    check_exposure(settings, stamp)
    check_data(frame.data, layout)


class Processor:
    def __init__(
        self, settings: Settings, selection: Selection, timer: Timer = nullcontext
    ) -> None:
        self.steps = MODES[settings.mode](settings, selection, timer)

    def run(self, jobs: list[Job]) -> list[Result]:
        """One result for each wanted frame of consecutive windows, whatever goes wrong."""
        try:
            return self.steps.run(jobs)
        except ShutterlineError as error:
            fault = type(error)(str(error))  # without the traceback, which holds the frames
        except Exception as error:
            fault = unexpected(error, "this frame")
        if len(jobs) > 1:  # only the window at fault fails
            return [result for job in jobs for result in self.run([job])]
        return [Result(jobs[0].frames[at].stamp, error=fault) for at in jobs[0].wanted]


def plan(clip: Sequence[Array], settings: Settings) -> tuple[Settings, list[Job]]:
    """The resolved settings and the windows of a short clip's readings."""
    layout = settings.camera.layout
    frames = [Frame(Stamp(index), layout.pack(readings)) for index, readings in enumerate(clip)]
    survey, buffer = Survey(settings), WindowBuffer(settings.window)
    for at in sorted(with_neighbours(range(len(frames)), MOST_SAMPLES)):
        survey.add(frames[at])
    jobs = [job for frame in frames for job in buffer.push(frame)]
    return survey.resolve(), jobs + buffer.flush()


def process(clip: Sequence[Array], settings: Settings, models: list[Model]) -> Array:
    """A short clip's readings, through the whole pipeline, with no server."""
    settings, jobs = plan(clip, settings)
    results = Processor(settings, Selection(models, settings)).run(jobs)
    return np.stack([result.unwrap() for result in results])
