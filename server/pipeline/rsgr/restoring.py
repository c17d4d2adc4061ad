"""The steps of restoring."""

from functools import cached_property, partial

from shutterline.camera.frames import Frame, Result
from shutterline.camera.ramp import readout_ratio, row_exposures, start_times
from shutterline.server.pipeline.buffer import Job, Shared
from shutterline.server.pipeline.cores import each
from shutterline.server.pipeline.rsgr.candidates import Candidates
from shutterline.server.pipeline.rsgr.restore import choose, physics
from shutterline.server.pipeline.rsgr.shot import Framing, Shot
from shutterline.server.pipeline.steps import Denoising, served


class Restoring(Denoising):
    @cached_property
    def shots(self) -> Shared[tuple[Shot, Result]]:
        return Shared()

    def shoot(self, frames: list[Frame]) -> list[tuple[Shot, Result]]:
        settings, (readings, results) = self.settings, self.read(frames)
        if settings.camera.pattern == "rgb":
            light = settings.light(readings)
        else:
            light, results = self.denoise(self.prepare(readings, frames[0].stamp), results)
        exposures = [row_exposures(settings, frame.stamp) for frame in frames]
        shots = map(Framing(settings).shot, readings, light, exposures)
        return list(zip(shots, results, strict=True))

    def physics(self, job: Job) -> tuple[list[Candidates], list[Result], list[str]]:
        """The candidates and unfinished result of each frame in the block, and notes on all."""
        stamps = [frame.stamp for frame in job.frames]
        shots = self.shots.renew(job.frames, partial(self.stacked, self.shoot))
        self.shots.keep(job.frames[-2:])  # the next window starts with these
        with self.timer("physics"):
            window, notes = physics(
                [shot for shot, _ in shots], start_times(self.settings, stamps), job.block
            )
        return window, [shots[at][1] for at in job.block], notes

    def restore(self, job: Job) -> list[Result]:
        window, results, timing_notes = self.physics(job)
        model, notes = self.selection.for_ratio(readout_ratio(self.settings, results[0].stamp))
        with self.timer("restore"):
            choices = choose(window, model)

        def complete(at: int) -> Result:
            with self.timer("blend"):
                light = Framing(self.settings).join(window[at].restored(choices[at]))
            return self.finish(light[None], [served(results[at], model, timing_notes + notes)])[0]

        return each(complete, [at - job.block.start for at in job.wanted])

    def run(self, jobs: list[Job]) -> list[Result]:
        return [result for job in jobs for result in self.restore(job)]
