"""The steps of temporal denoising. What overlapping windows share is worked out once."""

from functools import cached_property
from typing import NamedTuple

from shutterline.camera.arrays import Floats
from shutterline.camera.frames import Frame, Result
from shutterline.server.pipeline.buffer import Job, Shared
from shutterline.server.pipeline.cores import each
from shutterline.server.pipeline.denoise import Noisy
from shutterline.server.pipeline.steps import Denoising, served
from shutterline.server.pipeline.temporal.align import Thumbnails, step_between
from shutterline.server.pipeline.temporal.fuse import fuse, neighbours_of


class Ready(NamedTuple):
    noisy: Noisy
    thumbnails: Thumbnails
    result: Result


class Fusing(Denoising):
    @cached_property
    def frames(self) -> Shared[Ready]:
        return Shared()

    @cached_property
    def motions(self) -> Shared[tuple[Floats, Floats]]:
        """From each frame to the next."""
        return Shared()

    def ready(self, frame: Frame) -> Ready:
        readings, (result,) = self.read([frame])
        noisy = self.prepare(readings, frame.stamp)
        return Ready(noisy, Thumbnails.of(noisy.signal[0, 0]), result)

    def motion(self, frame: Frame) -> tuple[Floats, Floats]:
        index = frame.stamp.index
        with self.timer("motion"):
            return step_between(self.frames[index].thumbnails, self.frames[index + 1].thumbnails)

    def complete(self, job: Job) -> Result:
        indices, at = [frame.stamp.index for frame in job.frames], job.block.start
        noisy, _, result = self.frames[indices[at]]
        model, _ = self.model("fuse", result.stamp)
        with self.timer("fuse"):
            window = [self.frames[index].noisy for index in indices]
            frames = [(frame.signal[0, 0], frame.streaks[0]) for frame in window]
            neighbours = neighbours_of(at, frames, [self.motions[index] for index in indices[:-1]])
            noisy = fuse(noisy, neighbours, self.settings, model)
        return self.finish(*self.denoise(noisy, [served(result, model, [])]))[0]

    def run(self, jobs: list[Job]) -> list[Result]:
        self.frames.renew([frame for job in jobs for frame in job.frames], self.ready)
        self.motions.renew([frame for job in jobs for frame in job.frames[:-1]], self.motion)
        return each(self.complete, jobs)
