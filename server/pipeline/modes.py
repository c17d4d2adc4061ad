"""Everything that differs between denoising, temporal denoising and restoring."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from shutterline.camera.mosaic import BAYER, period
from shutterline.camera.stream.frames import Result
from shutterline.camera.stream.settings import Settings
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.registry.selection import Selection
from shutterline.server.pipeline.restore.deramp import ZOOMS
from shutterline.server.pipeline.restore.stage import RestoreStage
from shutterline.server.pipeline.steps import DenoiseStage, Steps
from shutterline.server.pipeline.temporal.long.stage import LongStage
from shutterline.server.pipeline.temporal.short.stage import ShortStage
from shutterline.server.pipeline.windows import Job

# Bytes, rounded up from measured peaks. A test holds them against a real server.
PREPARED_PIXEL = 13
"""A short window keeps each frame's signal twice, its clipping marks and its thumbnails."""
MERGING_PIXEL = 24
"""Six aligned neighbours, as floats."""
BLOCK_PIXEL = 20
"""A long window keeps each block's two means, its split mosaic, its motion and its changes."""
KEYFRAME_PIXEL = 16
PREDICTING_PIXEL = 24
"""For each frame of a block: its signal twice, its prediction, and the slopes of that."""
SHOT_SAMPLE = 20
"""Two shots are kept for the next window, each at two sizes."""
CANDIDATE_SAMPLE = 420
"""Eight frames of a dozen float planes each, most of them candidates."""
RESTORER_PIXEL = 1300
"""The network's features of eight frames, for each pixel of a colour plane."""


class Stage(Protocol):
    def run(self, jobs: list[Job]) -> list[Result]:
        """One result for each wanted frame of consecutive windows."""


@dataclass(frozen=True)
class Memory:
    held_bytes: int = 0
    """For as long as the stream is open."""
    working_bytes: int = 0
    """Only during its turn, so each worker needs this once."""


@dataclass(frozen=True)
class Mode:
    """Its window is `Settings.window`, since clients need that too."""

    stage: Callable[[Steps], Stage]
    tasks: tuple[str, ...]
    """The kinds of model that it runs on raw frames, in order, before any Mini-ISP."""
    memory: Callable[[Settings, int], Memory]
    """For batches of so many windows, beyond what denoising them takes."""
    batched: bool
    """Whether windows may share a turn. One of restoring fills the cores alone."""


def short_window_memory(settings: Settings, batch: int) -> Memory:
    pixels = settings.camera.layout.pixels
    return Memory(
        held_bytes=PREPARED_PIXEL * (settings.window.span + batch) * pixels,
        working_bytes=MERGING_PIXEL * batch * pixels,
    )


def long_window_memory(settings: Settings, batch: int) -> Memory:
    pixels = settings.camera.layout.pixels
    window = settings.window
    blocks = window.span // window.block + batch - 1
    return Memory(
        held_bytes=(BLOCK_PIXEL * blocks + KEYFRAME_PIXEL * (batch + 2)) * pixels,
        working_bytes=PREDICTING_PIXEL * window.block * batch * pixels,
    )


def restoring_memory(settings: Settings, _: int) -> Memory:
    layout = settings.camera.layout
    samples = math.prod(layout.shape)
    plane_pixels = layout.pixels // period(settings.camera.pattern) ** 2
    full_size = CANDIDATE_SAMPLE * samples + RESTORER_PIXEL * plane_pixels
    return Memory(held_bytes=SHOT_SAMPLE * samples, working_bytes=full_size // ZOOMS[settings.tier])


MODES = {
    "denoise": Mode(DenoiseStage, ("denoise",), lambda *_: Memory(), batched=True),
    "temporal": Mode(ShortStage, ("fuse", "denoise"), short_window_memory, batched=True),
    "long": Mode(LongStage, ("denoise",), long_window_memory, batched=True),
    "restore": Mode(RestoreStage, ("denoise", "restore"), restoring_memory, batched=False),
}


def mode_of(settings: Settings) -> Mode:
    return MODES["long" if settings.long_window else settings.mode]


def select_models(models: list[Model], settings: Settings) -> Selection:
    tasks = list(mode_of(settings).tasks)
    if settings.camera.pattern == "rgb":  # finished pictures have no raw noise to remove
        tasks.remove("denoise")
    if settings.camera.pattern in BAYER and settings.output != "raw":
        tasks.append("isp")
    return Selection(models, settings, tasks)
