"""The steps of restoring."""

from functools import partial

from shutterline.camera.stream.frames import Frame, Result
from shutterline.camera.stream.readout import readout_ratio, row_exposures, start_times
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.restore.candidates import Candidates
from shutterline.server.pipeline.restore.deramp import Framing, Shot
from shutterline.server.pipeline.restore.physics import choose, physics
from shutterline.server.pipeline.steps import Steps, served
from shutterline.server.pipeline.windows import Job, Shared


class RestoreStage:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.shots = Shared[tuple[Shot, Result]]()

    def shoot(self, frames: list[Frame]) -> list[tuple[Shot, Result]]:
        settings = self.steps.settings
        readings, results = self.steps.read(frames)
        if settings.camera.pattern == "rgb":
            light = settings.light(readings)
        else:
            light, results = self.steps.denoise(
                self.steps.prepare(readings, frames[0].stamp), results
            )
        exposures = [row_exposures(settings, frame.stamp) for frame in frames]
        shots = map(Framing(settings).shot, readings, light, exposures)
        return list(zip(shots, results, strict=True))

    def physics(self, job: Job) -> tuple[list[Candidates], list[Result], list[str]]:
        """The candidates and unfinished result of each frame in the block, and notes on all."""
        stamps = [frame.stamp for frame in job.frames]
        shots = self.shots.renew(job.frames, partial(self.steps.stacked, self.shoot))
        self.shots.keep(job.frames[-2:])  # the next window starts with these
        with self.steps.timer("physics"):
            window, notes = physics(
                [shot for shot, _ in shots], start_times(self.steps.settings, stamps), job.block
            )
        return window, [shots[at][1] for at in job.block], notes

    def restore(self, job: Job) -> list[Result]:
        window, results, timing_notes = self.physics(job)
        model, notes = self.steps.selection.for_ratio(
            readout_ratio(self.steps.settings, results[0].stamp)
        )
        with self.steps.timer("restore"):
            choices = choose(window, model)

        def complete(at: int) -> Result:
            with self.steps.timer("blend"):
                light = Framing(self.steps.settings).join(window[at].restored(choices[at]))
            return self.steps.finish(
                light[None], [served(results[at], model, timing_notes + notes)]
            )[0]

        return each(complete, [at - job.block.start for at in job.wanted])

    def run(self, jobs: list[Job]) -> list[Result]:
        return [result for job in jobs for result in self.restore(job)]
