"""Which frames of a clip stand for all of it."""

from dataclasses import replace

import numpy as np

from shutterline.camera.files.clip import Clip
from shutterline.camera.frames import Frame
from shutterline.camera.settings import Settings

SAMPLE_PIXELS = 16_000_000


def spread(wanted: range, count: int) -> set[int]:
    return {wanted[round(at)] for at in np.linspace(0, len(wanted) - 1, count)}


def brightest(clip: Clip, wanted: range) -> set[int]:
    """The frames with the most light overall, and in their brightest few pixels."""
    overall = peak = (-1.0, 0)
    for at in wanted:
        readings = clip.pixels(at)[::3].ravel()
        rank = -2 - readings.size // 2000
        overall = max(overall, (float(readings.mean(dtype=np.float32)), at))
        peak = max(peak, (float(np.partition(readings, rank)[rank]), at))
    return {overall[1], peak[1]}


def samples_of(clip: Clip, wanted: range, settings: Settings) -> list[Frame]:
    """Clips start dark, and a flash may last one frame, so automatic gain looks at every frame."""
    layout = clip.camera.layout
    chosen = spread(wanted, int(np.clip(SAMPLE_PIXELS // (layout.width * layout.height), 3, 16)))
    if (
        len(chosen) < len(wanted)
        and settings.needs_gain
        and settings.output == "rgb"
        and layout.channels == 1
    ):
        chosen |= brightest(clip, wanted)
    return [replace(clip.read(at), sample=True) for at in sorted(chosen)]
