"""A result: its frames in the format that its extension names, and its record."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.files.destination import Destination
from shutterline.camera.files.formats import writer_for
from shutterline.camera.files.record import (
    DIGITS,
    earlier_result,
    names_of,
    numbered_name,
    record_of,
    write_record,
)
from shutterline.camera.files.result_info import ResultInfo

KINDS = {
    ".npy": ("u1", "u2", "f4"),
    ".tif": ("u1", "u2", "f4"),
    ".tiff": ("u1", "u2", "f4"),
    ".png": ("u1", "u2"),
    ".mp4": ("u1",),
    ".dng": ("f4",),
}
WRITERS = min(os.cpu_count() or 1, 8)


def check_format(path: Path, shape: tuple[int, ...], kind: np.dtype[np.generic]) -> None:
    """Refuse now what could not be written at the end."""
    suffix = path.suffix.lower()
    if suffix not in KINDS:
        raise InputError(
            f"The extension picks the format, and {path.name} has none of {', '.join(KINDS)}."
        )
    if suffix == ".dng" and (len(shape) > 2 or kind.kind != "f"):
        raise InputError("A DNG holds the denoised mosaic; give --output raw.")
    if kind.str[1:] not in KINDS[suffix]:
        raise InputError(f"{suffix} cannot hold {kind} pixels; write .tif or .npy.")
    writer_for(path)


def failed_frame(shape: tuple[int, ...], kind: np.dtype[np.generic]) -> Array:
    """Keeps a bad frame's place, and cannot be taken for a measurement."""
    return np.full(shape, np.nan if kind.kind == "f" else 0, kind)


class Output(Destination):
    """`extras` are the names of further files, which the caller stages."""

    def __init__(
        self,
        path: Path,
        count: int,
        inputs: Iterable[Path],
        *,
        force: bool,
        extras: Sequence[str] = (),
    ) -> None:
        self.frame_names = names_of(path, count)
        earlier = earlier_result(path)
        super().__init__(
            path,
            [record_of(path).name, *extras, *self.frame_names],
            inputs,
            force=force,
            superseded=earlier.names if earlier else (),
        )

    def __str__(self) -> str:
        series = self.path.with_name(numbered_name(self.path, "N" * DIGITS))
        return str(series if len(self.frame_names) > 1 else self.path)

    def write(
        self, frames: Iterable[Array] | Path, info: ResultInfo, records: Iterable[dict[str, Any]]
    ) -> None:
        """Into the staged folder, and from there into place.

        `frames` may be a finished file of the right format, which is moved.
        """
        if not isinstance(frames, Path):
            if len(self.frame_names) > 1:
                self.write_each(frames, replace(info, count=1))
            else:
                writer_for(self.path).write(self.staged / self.path.name, frames, info)
        write_record(self.staged / record_of(self.path).name, info.provenance, records)
        self.publish({self.path.name: frames} if isinstance(frames, Path) else None)

    def write_each(self, frames: Iterable[Array], info: ResultInfo) -> None:
        """A file a frame, a few at a time: compressing one can take longer than denoising it."""
        writer = writer_for(self.path)
        named = zip(self.frame_names, frames, strict=True)

        def write(name: str, frame: Array) -> None:
            writer.write(self.staged / name, [frame], info)

        with ThreadPoolExecutor(WRITERS) as pool:
            while group := list(islice(named, WRITERS)):
                list(pool.map(write, *zip(*group, strict=True)))
