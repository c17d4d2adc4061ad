"""What a file says about its frames, and how that combines with what the user says."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from shutterline.camera.description import Camera, flag_of
from shutterline.camera.errors import InputError, validating

STORAGE = ("width", "height", "stride_bytes", "header_bytes", "channel", "series")
"""Facts that only the file can know, whatever a camera file says of the camera's other files."""
RATE_TOLERANCE = 0.002
"""Clocks that differ by less than this share agree."""

TIMED_FRAMES = 64
"""Enough for `measured_fps`, without reading every time of a long clip."""


def recorded_facts(path: Path, stated: Camera, **facts: Any) -> Camera:
    """The header's facts, by field. One that makes no sense matters only if it is not replaced."""
    sound: dict[str, Any] = {}
    for field, value in facts.items():
        try:
            with validating(str(path)):
                sound |= Camera.model_validate({field: value}).known
        except InputError as fault:
            if getattr(stated, field) is None:
                raise InputError(f"{str(fault)[:-1]}; give {flag_of(field)} instead.") from None
    return Camera.model_validate(sound)


def described(recorded: Camera, stated: Camera) -> Camera:
    """The user's facts over the file's, except for how the file stores its pixels."""
    if stated.offset_x is None and stated.offset_y is None:
        size = (stated.width or recorded.width, stated.height or recorded.height)
        if size != (recorded.width, recorded.height):
            raise InputError(
                f"The frames are {recorded.width}×{recorded.height}, but are described as "
                f"{size[0]}×{size[1]}; "
                "correct that, or for a region of the sensor give --offset-x and --offset-y."
            )
    storage = {field: getattr(recorded, field) for field in STORAGE}
    # A container knows its byte order, but often not at which end of a word the bits lie.
    packing = recorded.packing
    if packing == "u16le" and stated.packing in ("u16le-msb", "u16be-msb"):
        packing = "u16le-msb"
    elif packing == "u16le-msb" and stated.packing == "u16le":
        packing = "u16le"
    elif packing == "msb-first":
        storage["bits"] = recorded.bits
    return stated.over(recorded).updated(**storage, packing=packing)


def chosen(what: str, flag: str, names: Sequence[str], wanted: int | None) -> int | None:
    """Which of several channels or series to read. None if there is no choice to make."""
    if len(names) < 2:
        return None
    if wanted is None or wanted >= len(names):
        listed = ", ".join(
            f"{at} ({name:.40})" if name else str(at) for at, name in enumerate(names[:8])
        )
        raise InputError(
            f"The input holds {len(names)} {what}; choose with {flag} from "
            f"{listed}{', ...' * (len(names) > 8)}."
        )
    return wanted


def measured_fps(times_s: Sequence[float], tick_s: float, nominal: float | None) -> float | None:
    """From consecutive frames' time stamps, which count in ticks.

    A header gives the rate of the recording, even if only every tenth frame of it was saved.
    """
    steps_s = np.diff(times_s)
    if not len(steps_s) or steps_s.min() < 0 or not steps_s.any():
        return nominal
    steps_s = steps_s[steps_s <= 1.5 * np.median(steps_s) + tick_s]  # the rest are lost frames
    if not steps_s.any():
        return nominal
    fps = float(1 / steps_s.mean())
    tolerance = RATE_TOLERANCE + (tick_s + 3 * steps_s.std()) / steps_s.sum()
    return nominal if nominal and abs(fps / nominal - 1) < tolerance else float(f"{fps:.6g}")
