"""Folders and globs: many files as one clip."""

import bisect
import glob
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError, UnreadableError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.formats import MODULES
from shutterline.camera.files.formats.photron import SUFFIXES
from shutterline.camera.files.names import Ordered, in_order, part_in_order
from shutterline.camera.files.record import results_in
from shutterline.camera.mosaic import tiled
from shutterline.camera.stream.frames import Stamp

RESULT = re.compile(r"\.(denoised|restored|dark|compare)\b", re.IGNORECASE)
"""The names that we choose for what lands beside the inputs."""
NOT_FRAMES = (".json", ".toml", ".txt", ".xml", ".pdf", ".db", ".ini", *SUFFIXES)
RECORDED, CONVERTED, PROCESSED = range(3)


def without_results(found: list[Path]) -> list[Path]:
    """What we wrote is input only where there is nothing nearer to the camera."""
    processed: dict[Path, bool] = {}
    for folder in {path.parent for path in found}:
        processed |= results_in(folder)

    def stage_of(path: Path) -> int:
        if RESULT.search(path.name) or processed.get(path):
            return PROCESSED
        return CONVERTED if path in processed else RECORDED

    nearest = min(map(stage_of, found), default=RECORDED)
    return [path for path in found if stage_of(path) == nearest]


def files_of(source: Path) -> Ordered:
    if source.is_file():
        return Ordered([source], None)
    if source.is_dir():
        found = [path for path in source.iterdir() if path.suffix.lower() in MODULES]
    elif any(mark in str(source) for mark in "*?["):
        folder = glob.escape(str(source.parent)) if source.parent.is_dir() else source.parent
        found = list(map(Path, glob.glob(str(Path(folder, source.name)))))  # noqa: PTH207
    else:
        raise UnreadableError(f"{source} does not exist.")
    found = without_results(
        [
            path
            for path in found
            if path.is_file() and path.name[0] != "." and path.suffix.lower() not in NOT_FRAMES
        ]
    )
    if not found:
        raise InputError(f"Found no frames in {source}.")
    if len({path.suffix.lower() for path in found}) > 1:
        raise InputError(
            f"{source} mixes kinds of file; pick one with a glob such as '*{min(found).suffix}'."
        )
    if source.is_dir():
        return in_order(found)
    return part_in_order(found, list(found[0].parent.glob(f"*{glob.escape(found[0].suffix)}")))


def at_black_level(data: bytes, own: Camera, wanted: Camera) -> bytes:
    """Cameras measure their black level anew for each picture, and a clip has only one."""
    readings = own.layout.unpack(data)
    shape = own.layout.shape
    shift = tiled(wanted.black_level_dn or (0,), shape) - tiled(own.black_level_dn or (0,), shape)
    moved = (readings + shift).clip(max=own.white_dn)
    if readings.dtype.kind == "u":
        moved = moved.round().clip(0)
    return own.layout.pack(np.where(readings < own.white_dn, moved, readings))


def join(ordered: Ordered, read: Callable[[Path], Clip]) -> Clip:
    """Pictures are taken to hold a frame each, so that a long folder opens at once."""
    files = ordered.files
    part = lru_cache(2)(lambda number: read(files[number]))
    first = part(0)
    singles = len(first) == 1 and MODULES.get(files[0].suffix.lower()) in ("picture", "dng", "tiff")
    starts = list(
        accumulate((1 if singles else len(part(number)) for number in range(len(files))), initial=0)
    )
    one_each = starts[-1] == len(files)
    numbers = ordered.numbers if one_each else None
    steps = [later - earlier for earlier, later in pairwise(numbers or [])]
    usual = sorted(steps)[(len(steps) - 1) // 2] if steps else 1
    # A missing number is a lost frame, and leaves a gap.
    indices = list(accumulate((max(round(step / usual), 1) for step in steps), initial=0))

    def locate(position: int) -> tuple[Clip, int]:
        number = bisect.bisect(starts, position) - 1
        clip: Clip = part(number)
        if clip.shortfall and singles:
            raise InputError(clip.shortfall)
        alike = all(
            getattr(clip.camera, fact) == getattr(first.camera, fact)
            for fact in ("layout", "pattern", "white_level_dn")
        )
        if not alike or len(clip) != starts[number + 1] - starts[number]:
            camera = clip.camera
            raise InputError(
                f"{files[number]} holds {len(clip)} × {camera.layout} (pattern {camera.pattern}, "
                f"white {camera.white_dn:g}), unlike {files[0].name}."
            )
        return clip, position - starts[number]

    def load(position: int) -> bytes:
        clip, at = locate(position)
        data = clip.read(at).data
        same = clip.camera.black_level_dn == first.camera.black_level_dn
        return data if same else at_black_level(data, clip.camera, first.camera)

    def stamp(position: int) -> Stamp:
        try:
            clip, at = locate(position)
            own = clip.stamp(at)
            if clip.camera.shutter_s != first.camera.shutter_s:
                own = replace(own, shutter_s=own.shutter_s or clip.camera.shutter_s)
        except UnreadableError:
            raise
        except InputError:  # a damaged file keeps its place, and fails when it is loaded
            own = Stamp(position)
        if not numbers:
            return replace(own, index=position)
        # Only a trigger makes frames count from below zero.
        if numbers[0] < 0 and first.camera.fps and own.time_s is None:
            own = replace(own, time_s=numbers[position] / usual / first.camera.fps)
        return replace(own, index=indices[position], frame_id=numbers[position])

    shortfalls = () if singles else (part(number).shortfall for number in range(len(files)))
    return Clip(
        first.camera,
        starts[-1],
        load,
        stamp,
        first.recorded,
        tuple(files),
        shortfall=next(filter(None, shortfalls), ""),
        frame_names=tuple(path.name for path in files) if one_each else (),
        sideways=first.sideways,
    )
