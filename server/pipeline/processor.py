"""Turns one stream's windows into results. Serving and scoring both run this."""

import math
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import MAX_RATIO, MAX_S, MIN_S
from shutterline.camera.errors import InputError, ShutterlineError
from shutterline.camera.estimation.automatic import resolve
from shutterline.camera.estimation.description_check import check_data
from shutterline.camera.estimation.sample_frames import samples_of
from shutterline.camera.files.clip import Clip
from shutterline.camera.stream.frames import Frame, Result
from shutterline.camera.stream.readout import check_exposure
from shutterline.camera.stream.settings import ResolvedSettings, Settings
from shutterline.server.pipeline.faults import unexpected
from shutterline.server.pipeline.modes import mode_of, select_models
from shutterline.server.pipeline.parallel import one_core
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.registry.selection import Selection
from shutterline.server.pipeline.steps import Steps, Timer
from shutterline.server.pipeline.windows import Job, WindowBuffer

THREADED_PIXELS = 50_000
"""Temporal steps on smaller frames are so short that threads only fight over the GIL."""


def check_frame(frame: Frame, settings: Settings) -> None:
    """Refuse a bad frame before it can join a window and spoil its neighbours."""
    stamp = frame.stamp
    layout = settings.camera.layout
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
        self, settings: ResolvedSettings, selection: Selection, timer: Timer = nullcontext
    ) -> None:
        self.stage = mode_of(settings).stage(Steps(settings, selection, timer))
        small = settings.temporal and settings.camera.layout.pixels < THREADED_PIXELS
        self.cores = one_core if small else nullcontext

    def run(self, jobs: list[Job]) -> list[Result]:
        """One result for each wanted frame of consecutive windows, whatever goes wrong."""
        try:
            with self.cores():
                return self.stage.run(jobs)
        except ShutterlineError as error:
            fault = type(error)(str(error))  # without the traceback, which holds the frames
        except Exception as error:
            fault = unexpected(error, "this frame")
        if len(jobs) > 1:  # only the window at fault fails
            return [result for job in jobs for result in self.run([job])]
        return [Result(jobs[0].frames[at].stamp, error=fault) for at in jobs[0].wanted]


def plan(frames: Sequence[Array], settings: Settings) -> tuple[ResolvedSettings, list[Job]]:
    """The resolved settings and the windows of a short clip, as a server would have them."""
    camera = settings.camera
    clip = Clip(camera, len(frames), lambda at: camera.layout.pack(frames[at]))
    resolved = resolve(settings, samples_of(clip, range(len(clip)), settings))
    buffer = WindowBuffer(settings.window)
    jobs = [job for at in range(len(clip)) for job in buffer.push(clip.read(at))]
    return resolved, jobs + buffer.flush()


def process(frames: Sequence[Array], settings: Settings, models: list[Model]) -> Array:
    """A short clip's readings, through the whole pipeline, with no server."""
    resolved, jobs = plan(frames, settings)
    results = Processor(resolved, select_models(models, resolved)).run(jobs)
    return np.stack([result.unwrap() for result in results])
