"""The steps of denoising over a short window. What windows share is worked out once."""

from functools import partial
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.mosaic import period
from shutterline.camera.stream.frames import Frame, Result
from shutterline.server.pipeline.denoise import Noisy
from shutterline.server.pipeline.noise_bound import Measured, hold_within_noise
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.steps import Steps, served
from shutterline.server.pipeline.temporal.grids import CELL, by_colour, cell_variance, interleave
from shutterline.server.pipeline.temporal.residual import CALM_PX, Changes, follow_frames
from shutterline.server.pipeline.temporal.short.align import step_between
from shutterline.server.pipeline.temporal.short.merge import Neighbour, Source, fuse, neighbours_of
from shutterline.server.pipeline.temporal.tracking import Thumbnails
from shutterline.server.pipeline.windows import Job, Shared


class Ready(NamedTuple):
    source: Source
    clipped: Array
    measured: Measured
    thumbnails: Thumbnails
    result: Result

    def noisy(self) -> Noisy:
        """As it was prepared. A window keeps each signal in one form only, to save memory."""
        source = self.source
        signal = interleave(source.colours, np.empty(self.clipped.shape[2:], np.float32))
        return Noisy(
            signal=signal[None, None],
            clipped=self.clipped,
            share=np.ones((1, 1, 1, 1), np.float32),
            streaks=source.streaks[None],
            blank=None if source.blank is None else source.blank[None],
            measured=self.measured,
        )


class ShortStage:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.frames = Shared[Ready]()
        self.motions = Shared[tuple[Floats, Floats]]()
        """From each frame to the next."""

    def ready(self, frames: list[Frame]) -> list[Ready]:
        readings, results = self.steps.read(frames)
        noisy = self.steps.prepare(readings, frames[0].stamp)
        step = period(self.steps.settings.camera.pattern)
        noise = self.steps.settings.camera.noise.figures

        def blank(at: int) -> Array | None:
            return noisy.blank[at] if noisy.blank is not None and noisy.blank[at].any() else None

        return [
            Ready(
                Source(by_colour(signal, step), noisy.streaks[at], blank(at)),
                noisy.clipped[at, None],
                noisy.measured.part(slice(at, at + 1)),
                Thumbnails.of(signal, cell_variance(signal, noise)),
                results[at],
            )
            for at, signal in enumerate(noisy.signal[:, 0])
        ]

    def motion(self, frame: Frame) -> tuple[Floats, Floats]:
        index = frame.stamp.index
        with self.steps.timer("motion"):
            return step_between(self.frames[index].thumbnails, self.frames[index + 1].thumbnails)

    def complete(self, job: Job) -> Result:
        indices = [frame.stamp.index for frame in job.frames]
        at = job.block.start
        own = self.frames[indices[at]]
        model, _ = self.steps.model("fuse", own.result.stamp)
        with self.steps.timer("fuse"):
            frames = [self.frames[index].source for index in indices]
            neighbours = neighbours_of(at, frames, [self.motions[index] for index in indices[:-1]])
            noisy = fuse(own.noisy(), neighbours, self.steps.settings, model)
        light, results = self.steps.denoise(noisy, [served(own.result, model, [])])
        if neighbours:
            with self.steps.timer("fuse"):
                light = self.followed(light[0], [self.frames[i] for i in indices], at, neighbours)
        return self.steps.finish(light, results)[0]

    def followed(
        self, light: Floats, window: list[Ready], at: int, neighbours: list[Neighbour]
    ) -> Floats:
        """(1, H, W): one frame's clean `light`, with the vibration that the window shows."""
        camera = self.steps.settings.camera
        step = period(camera.pattern)
        tiling = self.steps.tiling(window[at].result.stamp)
        clean = np.ascontiguousarray(tiling.pad(light))
        signals = [tiling.pad(frame.measured.signal[0]) for frame in window]
        noise = camera.noise.figures
        variance = cell_variance(clean, noise)
        farthest = np.maximum.reduce([np.abs(other.offsets) for other in neighbours])
        calm = CELL * np.maximum(farthest[..., 0], farthest[..., 1]) < CALM_PX
        changes = Changes.of(signals, variance, calm, noise, step)
        follow_frames([clean], [signals[at]], variance[None], [changes], noise, step)
        light = clean[None, *tiling.unpadded]
        hold_within_noise(light, window[at].measured, camera.noise)
        return light

    def run(self, jobs: list[Job]) -> list[Result]:
        self.frames.renew(
            [frame for job in jobs for frame in job.frames], partial(self.steps.stacked, self.ready)
        )
        self.motions.renew(
            [frame for job in jobs for frame in job.frames[:-1]], partial(each, self.motion)
        )
        return each(self.complete, jobs)
