"""Which frames of a clip stand for all of it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from shutterline.camera.estimation.defects import MIN_SAMPLES
from shutterline.camera.estimation.description_check import check_description
from shutterline.camera.files.clip import Clip
from shutterline.camera.stream.frames import Frame
from shutterline.camera.stream.settings import Settings

SAMPLE_PIXELS = 16_000_000
"""Bounds the wait for the first result: larger frames get fewer samples."""
MOST_SAMPLES = 16


def spread(wanted: range, count: int) -> set[int]:
    return {wanted[round(at)] for at in np.linspace(0, len(wanted) - 1, count)}


def with_neighbours(wanted: range, count: int) -> set[int]:
    """Positions from throughout the range, some in pairs, since those show the noise in time."""
    if len(wanted) <= count:
        return set(wanted)
    chosen = spread(wanted, max(count // 2, MIN_SAMPLES))
    paired = sorted(chosen)[: count - len(chosen)]
    return chosen | {at + 1 if at + 1 in wanted else at - 1 for at in paired}


def sound_frames(clip: Clip, positions: Iterable[int]) -> Iterator[tuple[int, Frame]]:
    """A bad frame must not decide for the others."""
    for at in positions:
        if isinstance(frame := clip.frame_or_fault(at), Frame):
            yield at, frame


def brightest(clip: Clip, wanted: range) -> set[int]:
    """The frames with the most light overall, and at their brightest new point."""
    first = None
    overall = peak = (-math.inf, wanted[0])
    for at, frame in sound_frames(clip, wanted):
        readings = clip.camera.layout.unpack(frame.data)
        first = readings if first is None else first
        overall = max(overall, (float(readings[::3].mean(dtype=np.float32)), at))
        # Against the first frame, or a hot pixel would be the brightest point of every one.
        peak = max(peak, (float((np.maximum(readings, first) - first).max()), at))
    return {overall[1], peak[1]}


def samples_of(clip: Clip, wanted: range, settings: Settings) -> list[Frame]:
    """Clips start dark, and a flash may last one frame, so automatic gain looks at every frame."""
    layout = clip.camera.layout
    if len(wanted) < MIN_SAMPLES:  # those around it are evidence too
        start = max(min(wanted.start, len(clip) - MIN_SAMPLES), 0)
        wanted = range(start, min(start + MIN_SAMPLES, len(clip)))
    count = int(np.clip(SAMPLE_PIXELS // (layout.width * layout.height), 4, MOST_SAMPLES))
    chosen = with_neighbours(wanted, count)
    frames = dict(sound_frames(clip, sorted(chosen)))
    if 2 * len(frames) < len(chosen):  # it is the description that is bad, and this says how
        check_description(clip.read(min(chosen - set(frames))).data, layout)
    automatic_gain = settings.needs_gain and settings.output == "rgb" and layout.channels == 1
    if automatic_gain and len(chosen) < len(wanted):
        frames |= sound_frames(clip, sorted(brightest(clip, wanted) - chosen))
    return [replace(frames[at], sample=True) for at in sorted(frames)]
