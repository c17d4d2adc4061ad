"""The steps from frames to results, which every mode's stage puts together in its own way."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.stream.frames import Frame, Result, Stamp
from shutterline.camera.stream.settings import ResolvedSettings
from shutterline.server.pipeline.denoise import Noisy, denoise, prepare, tiling_for
from shutterline.server.pipeline.develop import burnt_share, develop
from shutterline.server.pipeline.parallel import each, free_cores
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.registry.selection import Selection
from shutterline.server.pipeline.tiling import Tiling
from shutterline.server.pipeline.windows import Job

T = TypeVar("T")
Timer = Callable[[str], AbstractContextManager[object]]
"""Times the step that it is given the name of."""
STACK_PIXELS = 200_000
"""Small frames go through every step together, up to this many pixels."""
NOISE_IN_DOUBT = (
    "The frames could not tell noise from scene, so less was removed; give a camera file from "
    "`client calibrate --darks ... --flats ...`, or with a single frame also its neighbours."
)


class Steps:
    """Each step takes a stack of frames that share their models."""

    def __init__(
        self, settings: ResolvedSettings, selection: Selection, timer: Timer = nullcontext
    ) -> None:
        self.settings = settings
        self.selection = selection
        self.timer = timer

    def model(self, task: str, stamp: Stamp) -> tuple[Model, list[str]]:
        return self.selection.for_shutter(task, self.settings.shutter_of(stamp))

    def tiling(self, stamp: Stamp) -> Tiling:
        return tiling_for(self.settings, self.model("denoise", stamp)[0])

    def read(self, frames: list[Frame]) -> tuple[Array, list[Result]]:
        """The readings, and results that still lack their pixels."""
        layout = self.settings.camera.layout
        saturated_dn = self.settings.camera.saturated_dn
        readings = [layout.unpack(frame.data) for frame in frames]
        results = [
            Result(
                frame.stamp, clipped_share=np.count_nonzero(pixels >= saturated_dn) / pixels.size
            )
            for frame, pixels in zip(frames, readings, strict=True)
        ]
        return np.stack(readings) if len(frames) > 1 else readings[0][None], results

    def prepare(self, readings: Array, stamp: Stamp) -> Noisy:
        with self.timer("prepare"):
            return prepare(readings, self.settings, self.tiling(stamp))

    def denoise(self, noisy: Noisy, results: list[Result]) -> tuple[Floats, list[Result]]:
        choices = [self.model("denoise", result.stamp) for result in results]
        tiling = self.tiling(results[0].stamp)
        with self.timer("denoise"):
            light = denoise(noisy, self.settings.camera.noise, tiling, choices[0][0])
        return light, [
            served(result, *choice) for result, choice in zip(results, choices, strict=True)
        ]

    def finish(self, light: Floats, results: list[Result]) -> list[Result]:
        isp = self.model("isp", results[0].stamp)[0] if "isp" in self.selection.by_task else None
        gains = [self.settings.gain_of(result.stamp) for result in results]
        with self.timer("develop"):
            pictures = develop(light, gains, self.settings, isp)
        in_doubt = self.settings.noise_in_doubt
        return [
            replace(
                result,
                pixels=pixels,
                gain=gain,
                clipped_share=max(result.clipped_share, burnt_share(pixels, self.settings)),
                notes=(*result.notes, NOISE_IN_DOUBT) if in_doubt else result.notes,
                models=(*result.models, isp.name) if isp else result.models,
            )
            for result, pixels, gain in zip(results, pictures, gains, strict=True)
        ]

    def stacks(self, frames: list[Frame]) -> list[list[Frame]]:
        most = max(STACK_PIXELS // self.settings.camera.layout.pixels, 1)
        # A stack for each core, unless that makes them so small that overhead takes over.
        for_each_core = math.ceil(len(frames) / free_cores())
        size = min(most, max(for_each_core, most // 4))

        def models(frame: Frame) -> list[Model]:
            return [self.model(task, frame.stamp)[0] for task in self.selection.by_task]

        alike = [list(group) for _, group in groupby(frames, models)]
        return [group[at : at + size] for group in alike for at in range(0, len(group), size)]

    def stacked(self, work: Callable[[list[Frame]], list[T]], frames: list[Frame]) -> list[T]:
        """One answer for each frame, from `work` on stacks of them."""
        return [answer for answers in each(work, self.stacks(frames)) for answer in answers]


class DenoiseStage:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps

    def complete(self, frames: list[Frame]) -> list[Result]:
        readings, results = self.steps.read(frames)
        noisy = self.steps.prepare(readings, frames[0].stamp)
        light, results = self.steps.denoise(noisy, results)
        return self.steps.finish(light, results)

    def run(self, jobs: list[Job]) -> list[Result]:
        frames = [job.frames[at] for job in jobs for at in job.wanted]
        return self.steps.stacked(self.complete, frames)


def served(result: Result, model: Model, notes: list[str]) -> Result:
    return replace(result, models=(*result.models, model.name), notes=(*result.notes, *notes))
