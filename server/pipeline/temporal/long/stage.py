"""The steps of denoising over a long window. What windows share is worked out once."""

import math
from collections.abc import Callable
from itertools import groupby, pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.estimation.noise import unclipped_level
from shutterline.camera.mosaic import period
from shutterline.camera.stream.frames import Frame, Result, Stamp
from shutterline.server.pipeline.denoise import Noisy, prepare
from shutterline.server.pipeline.noise_bound import hold_within_noise
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.steps import Steps, served
from shutterline.server.pipeline.temporal.grids import CELL, cell_variance, means
from shutterline.server.pipeline.temporal.long.blocks import Block, block_of, step_between
from shutterline.server.pipeline.temporal.long.denoiser import Denoiser
from shutterline.server.pipeline.temporal.long.drafts import Draft, drafts_of
from shutterline.server.pipeline.temporal.long.exposures import Exposure
from shutterline.server.pipeline.temporal.long.keyframes import Keyframe, keyframe_of
from shutterline.server.pipeline.temporal.long.mending import mend
from shutterline.server.pipeline.temporal.long.picture import UNSEEN, Picture
from shutterline.server.pipeline.temporal.long.prediction import Candidate
from shutterline.server.pipeline.temporal.tracking import backwards, followed
from shutterline.server.pipeline.tiling import Tiling
from shutterline.server.pipeline.windows import Job

K = TypeVar("K")
V = TypeVar("V")
Span = tuple[int, int]
"""The indices of a block's first and last frame. They tell it from any other of the stream."""
CLIPPING_DEVIATIONS = 4
"""With black nearer than this to zero, the sensor clips enough of its noise to raise a mean."""
DARKEST = -0.25
"""Of the read noise. Undoing that goes no lower: pixels that always read zero show no level."""


class Reach(NamedTuple):
    """A block, among those that its keyframe is made of."""

    own: Span
    spans: tuple[Span, ...]


class Prepared(NamedTuple):
    exposure: Exposure
    noisy: Noisy
    result: Result


def renew(known: dict[K, V], wanted: set[K], work: Callable[[K], V]) -> None:
    for key in known.keys() - wanted:
        del known[key]
    missing = list(wanted - known.keys())
    known.update(zip(missing, each(work, missing), strict=True))


class LongStage:
    def __init__(self, steps: Steps) -> None:
        self.steps = steps
        self.camera = camera = steps.settings.camera
        self.noise = camera.noise.figures
        self.period = period(camera.pattern)
        rules = [model.manifest.size_rules for model in steps.selection.by_task["denoise"]]
        self.alignment = math.lcm(CELL**2, *(rule.alignment for rule in rules))
        padding = rules[0].model_copy(update={"alignment": self.alignment})
        self.tiling = Tiling(camera.layout.shape, camera.pattern, padding)
        self.frames: dict[Span, list[Frame]] = {}
        self.blocks: dict[Span, Block] = {}
        self.motions: dict[tuple[Span, Span], Floats] = {}
        self.keyframes: dict[Reach, Keyframe] = {}

    def run(self, jobs: list[Job]) -> list[Result]:
        plans = [self.plan(job) for job in jobs]
        reaches = {reach for plan in plans for reach in plan.values()}
        chains = [[reach.own for reach in plan.values()] for plan in plans]
        pairs = {
            pair
            for spans in (*chains, *(reach.spans for reach in reaches))
            for pair in pairwise(spans)
        }
        try:
            renew(self.blocks, {span for reach in reaches for span in reach.spans}, self.block)
            renew(self.motions, pairs, self.motion)
            renew(self.keyframes, reaches, self.keyframe)
        finally:
            self.frames.clear()
        return [result for results in each(self.complete, jobs, plans) for result in results]

    def plan(self, job: Job) -> dict[int, Reach]:
        """The job's own keyframe under 0, and those before and after it under -1 and 1."""
        window = self.steps.settings.window
        spans = []
        for _, group in groupby(job.frames, lambda frame: frame.stamp.index // window.block):
            frames = list(group)
            spans.append((frames[0].stamp.index, frames[-1].stamp.index))
            self.frames[spans[-1]] = frames
        own = [first for first, _ in spans].index(job.frames[job.block.start].stamp.index)
        reach = window.after // window.block - 1
        return {
            at - own: Reach(spans[at], tuple(spans[max(at - reach, 0) : at + reach + 1]))
            for at in range(max(own - 1, 0), min(own + 2, len(spans)))
        }

    def prepared(self, frame: Frame, pattern: Floats | None = None) -> Prepared:
        readings, (result,) = self.steps.read([frame])
        with self.steps.timer("prepare"):
            noisy = prepare(readings, self.steps.settings, self.tiling, keep_streaks=True)
        signal = noisy.signal[0, 0] if pattern is None else noisy.signal[0, 0] - pattern
        count = np.ones([side // CELL for side in signal.shape], np.float32)
        if noisy.blank is not None:
            count[means(noisy.blank[0].astype(np.float32), CELL) > 0] = UNSEEN
        marks = noisy.measured.untouchable
        untouchable = None if marks is None else self.tiling.pad(marks[0])
        return Prepared(Exposure(Picture(signal, count, self.period), untouchable), noisy, result)

    def block(self, span: Span) -> Block:
        exposures = each(lambda frame: self.prepared(frame).exposure, self.frames[span])
        with self.steps.timer("fuse"):
            return block_of(exposures, self.denoiser(self.frames[span][0].stamp))

    def motion(self, pair: tuple[Span, Span]) -> Floats:
        with self.steps.timer("motion"):
            return step_between(self.blocks[pair[0]], self.blocks[pair[1]], self.noise)

    def denoiser(self, stamp: Stamp) -> Denoiser:
        model, _ = self.steps.model("denoise", stamp)
        return Denoiser(model, self.camera.noise, self.alignment, self.steps.timer)

    def keyframe(self, reach: Reach) -> Keyframe:
        blocks = [self.blocks[span] for span in reach.spans]
        steps = [self.motions[pair] for pair in pairwise(reach.spans)]
        denoiser = self.denoiser(self.frames[reach.own][0].stamp)
        rng = np.random.default_rng(reach.own)
        return keyframe_of(reach.spans.index(reach.own), blocks, steps, self.noise, denoiser, rng)

    def candidates(self, plan: dict[int, Reach], at: int) -> list[Candidate]:
        """For one of a block's frames."""
        span = plan[0].own
        block = self.blocks[span]
        back = backwards(block.offsets[at])
        own = Candidate(self.keyframes[plan[0]], back, 1)
        side = 1 if at >= block.middle else -1
        if side not in plan:
            return [own]
        other = plan[side].own
        step = self.motions[span, other] if side > 0 else backwards(self.motions[other, span])
        gap = abs(other[0] + self.blocks[other].middle - span[0] - block.middle)
        nearness = max(abs(at - block.middle) / gap, 0.02)
        next_one = Candidate(self.keyframes[plan[side]], followed(back, step), nearness)
        return [own._replace(nearness=1 - nearness), next_one]

    def complete(self, job: Job, plan: dict[int, Reach]) -> list[Result]:
        keyframe = self.keyframes[plan[0]]
        frames = each(lambda at: self.prepared(job.frames[at], keyframe.pattern), job.block)
        variance = cell_variance(self.blocks[plan[0].own].mean.signal, self.noise)
        with self.steps.timer("fuse"):
            candidates = [self.candidates(plan, at) for at in range(len(frames))]
            exposures = [frame.exposure for frame in frames]
            drafts = drafts_of(exposures, candidates, keyframe.changes, variance, self.noise)
        wanted = [at - job.block.start for at in job.wanted]
        return each(lambda at: self.finished(frames[at], drafts[at]), wanted)

    def finished(self, frame: Prepared, draft: Draft) -> Result:
        model, notes = self.steps.model("denoise", frame.result.stamp)
        picture, signal, variance, trust, edges = draft
        clipped = frame.noisy.clipped[0, 0]
        clean = picture.signal
        black_dn = float(np.mean(self.camera.black_level_dn))
        if black_dn < CLIPPING_DEVIATIONS * self.noise.read_dn and clipped.min() < 0:
            level = unclipped_level(clean, self.camera.noise.deviation_dn(clean), black_dn)
            clean[...] = level.clip(np.minimum(clean, DARKEST * self.noise.read_dn))
        mend(picture, signal, clipped, trust, variance, self.denoiser(frame.result.stamp))
        with self.steps.timer("fuse"):
            for part in edges:
                part.keep(clean, signal, variance, trust)
        light = clean[None, *self.tiling.unpadded]
        hold_within_noise(light, frame.noisy.measured, self.camera.noise)
        return self.steps.finish(light, [served(frame.result, model, notes)])[0]
