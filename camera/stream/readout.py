"""With a global reset all rows start exposing together, and each stops when it is read."""

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import MAX_RATIO
from shutterline.camera.errors import InputError
from shutterline.camera.stream.frames import Stamp
from shutterline.camera.stream.settings import Settings


def readout_ratio(settings: Settings, stamp: Stamp) -> float:
    """The time from the frame's first row to its last, ÷ the shutter."""
    camera = settings.camera
    for ratio in (stamp.readout_ratio, camera.readout_ratio):
        if ratio is not None:
            return ratio
    readout_s = camera.readout_time_s or (camera.line_time_s or 0) * (camera.layout.height - 1)
    if not readout_s or not (shutter_s := settings.shutter_of(stamp)):
        raise InputError(
            "Restoring needs --readout-ratio, or --shutter with --line-time or --readout-time."
        )
    if readout_s > MAX_RATIO * shutter_s:
        raise InputError(
            f"The readout takes over {MAX_RATIO:g} times the shutter; check their units."
        )
    return readout_s / shutter_s


def row_exposures(settings: Settings, stamp: Stamp) -> Floats:
    """(H,) in units of the shutter, for the rows as sent."""
    camera = settings.camera
    height = settings.camera.layout.height
    read_before = (camera.first_row or 0) + np.arange(height)
    exposures: Floats = (1 + readout_ratio(settings, stamp) * read_before / (height - 1)).astype(
        np.float32
    )
    return exposures[::-1] if camera.scan == "up" else exposures


def start_times(settings: Settings, stamps: list[Stamp]) -> list[float] | None:
    """When consecutive frames began, in units of the shutter. None if that is not known."""
    shutter_s = settings.shutter_of(stamps[0])
    fps = settings.camera.fps
    times_s = [stamp.time_s for stamp in stamps if stamp.time_s is not None]
    # Some cameras stamp every frame 0.
    if len(times_s) < len(stamps) or (np.diff(times_s) <= 0).any():
        times_s = [at / fps for at in range(len(stamps))] if fps else []
    return (
        [(time_s - times_s[0]) / shutter_s for time_s in times_s] if shutter_s and times_s else None
    )


def check_exposure(settings: Settings, stamp: Stamp) -> None:
    """Raise unless the settings and the stamp together say all that the task needs."""
    settings.gain_of(stamp)
    if settings.task == "restore":
        readout_ratio(settings, stamp)
