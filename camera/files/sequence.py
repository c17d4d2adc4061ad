"""Folders and globs: many files as one clip, in numeric order."""

import bisect
import glob
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path

from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.formats import MODULES
from shutterline.camera.frames import Stamp

RESULT = re.compile(r"\.(denoised|restored|dark|compare)\b", re.IGNORECASE)
"""Our own outputs, which land beside the inputs."""


def numeric_order(path: Path) -> list[str | int]:
    return [
        int(part) if at % 2 else part
        for at, part in enumerate(re.split(r"(\d+)", str(path).lower()))
    ]


def files_of(source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    if source.is_dir():
        frames = set(MODULES) - {".cih", ".cihx"}
        found = [
            path
            for path in source.iterdir()
            if path.suffix.lower() in frames and not RESULT.search(path.name)
        ]
    elif any(mark in str(source) for mark in "*?["):
        folder = glob.escape(str(source.parent)) if source.parent.is_dir() else source.parent
        found = list(map(Path, glob.glob(str(Path(folder, source.name)))))  # noqa: PTH207
    else:
        raise InputError(f"{source} does not exist.")
    found = sorted(
        (path for path in found if path.is_file() and path.name[0] != "."), key=numeric_order
    )
    if not found:
        raise InputError(f"Found no frames in {source}.")
    if len({path.suffix.lower() for path in found}) > 1:
        raise InputError(
            f"{source} mixes kinds of file; pick one with a glob such as '*{found[0].suffix}'."
        )
    return found


def numbers_of(files: list[Path]) -> list[int] | None:
    """The frame numbers in the names, if that is all that differs between them."""
    matches = [re.fullmatch(r"(.*?)(\d{1,18})(\D*)", path.stem) for path in files]
    if not all(matches) or len({(match[1], match[3]) for match in matches if match}) > 1:
        return None
    numbers = [int(match[2]) for match in matches if match]
    return numbers if len(set(numbers)) == len(numbers) else None


def join(files: list[Path], read: Callable[[Path], Clip]) -> Clip:
    """Pictures are taken to hold a frame each, so that a long folder opens at once."""
    part = lru_cache(1)(lambda number: read(files[number]))
    first = part(0)
    singles = len(first) == 1 and MODULES.get(files[0].suffix.lower()) in ("picture", "dng", "tiff")
    starts = list(
        accumulate((1 if singles else len(part(number)) for number in range(len(files))), initial=0)
    )
    numbers = numbers_of(files) if starts[-1] == len(files) else None
    steps = [later - earlier for earlier, later in pairwise(numbers or [])]
    usual = sorted(steps)[(len(steps) - 1) // 2] if steps else 1
    # A missing number is a lost frame, and leaves a gap.
    indices = list(accumulate((max(round(step / usual), 1) for step in steps), initial=0))

    def locate(position: int) -> tuple[Clip, int]:
        number = bisect.bisect(starts, position) - 1
        clip: Clip = part(number)
        if clip.shortfall:
            raise InputError(clip.shortfall)
        alike = (clip.camera.layout, clip.camera.pattern) == (
            first.camera.layout,
            first.camera.pattern,
        )
        if not alike or len(clip) != starts[number + 1] - starts[number]:
            raise InputError(
                f"{files[number]} holds {len(clip)} × {clip.camera.layout}, unlike {files[0].name}."
            )
        return clip, position - starts[number]

    def load(position: int) -> bytes:
        clip, at = locate(position)
        return clip.read(at).data

    def stamp(position: int) -> Stamp:
        clip, at = locate(position)
        own = clip.stamp(at)
        if clip.camera.shutter_s != first.camera.shutter_s:
            own = replace(own, shutter_s=own.shutter_s or clip.camera.shutter_s)
        return (
            replace(own, index=indices[position], frame_id=numbers[position])
            if numbers
            else replace(own, index=position)
        )

    return Clip(first.camera, starts[-1], load, stamp, first.recorded, tuple(files))
