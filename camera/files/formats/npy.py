"""numpy arrays: one frame or a stack, with or without a last axis of colours."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.decoded import MAX_CHANNELS, clip_of_frames
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.layout import MIN_SIDE

PROBES = 16
"""Along each axis."""


def as_stack(array: Array, stated: Camera) -> Array:
    """With the frames first. No frame is 4 pixels wide, so a last axis that short is colour."""
    if array.ndim < 3 or (array.ndim == 3 and array.shape[2] <= MAX_CHANNELS):
        return array[None]
    size = (stated.height, stated.width)
    if array.ndim == 3 and array.shape[:2] == size and array.shape[1:] != size:
        return np.moveaxis(array, 2, 0)
    return array


def frames_may_be_last(array: Array) -> bool:
    """As MATLAB keeps them. Along time a clip changes less than along its rows or its columns."""
    if array.shape[2] < MIN_SIDE:
        return True
    if array.shape[0] < MIN_SIDE or array.shape[1] == array.shape[2]:
        return False
    places = [np.linspace(0, side - 1, PROBES).astype(int) for side in array.shape]
    probes = array[np.ix_(*places)].astype(float)
    first, second, last = (probes.var(axis).mean() for axis in range(3))
    least, most = sorted([first, second])
    narrow = 1.5 * array.shape[2] <= min(array.shape[:2])
    return bool(first > min(second, last) / 2 if narrow else 4 * last < least and most < 10 * least)


def whole_part(path: Path) -> tuple[Callable[[], np.memmap[Any, Any]], int]:
    """Maps the file, less any frames that it ends before. Also gives how many those are."""
    with path.open("rb") as file:
        newer = np.lib.format.read_magic(file) > (1, 0)
        read_header = (
            np.lib.format.read_array_header_2_0 if newer else np.lib.format.read_array_header_1_0
        )
        shape, fortran, kind = read_header(file)
        start = file.tell()
    if kind.hasobject:
        raise InputError(f"{path} holds Python objects, not readings.")
    lost = 0
    if len(shape) > 2 and shape[2] > MAX_CHANNELS and not fortran and all(shape):
        whole = (path.stat().st_size - start) // (kind.itemsize * math.prod(shape[1:]))
        lost = max(shape[0] - whole, 0)
        shape = (shape[0] - lost, *shape[1:])
    # Anew for each frame, so that memory stays flat along the clip.
    return lambda: np.memmap(path, kind, "r", start, shape, "F" if fortran else "C"), lost


def read(path: Path, stated: Camera) -> Clip:
    mapped, lost = whole_part(path)
    array = mapped()
    with path.open("rb") as file:
        file.seek(array.offset + array.nbytes)
        if file.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX:
            raise InputError(f"{path} holds several arrays in a row; save them as one stack.")
    stack = as_stack(array, stated)
    settled = stack is not array or (stated.height, stated.width) == array.shape[1:]
    if array.ndim == 3 and array.size and not settled and frames_may_be_last(array):
        rows, columns, count = array.shape
        raise InputError(
            f"{path} has the shape {array.shape}, and its frames may lie along the last axis; if "
            f"so give --width {columns} --height {rows}, and else --width {count} --height "
            f"{columns}."
        )
    clip = clip_of_frames(lambda at: as_stack(mapped(), stated)[at], len(stack), stated)
    shortfall = f"{path} ends early, after {len(clip):,} of its {len(clip) + lost:,} frames."
    return replace(clip, shortfall=shortfall if lost else "")


def write_header(file: BinaryIO, shape: tuple[int, ...], kind: np.dtype[np.generic]) -> None:
    np.lib.format.write_array_header_1_0(
        file, {"descr": kind.str, "fortran_order": False, "shape": shape}
    )


def write(path: Path, frames: Iterable[Array], info: ResultInfo) -> None:
    with path.open("wb") as file:
        write_header(file, (info.count, *info.shape), info.kind)
        for frame in frames:
            file.write(np.ascontiguousarray(frame).data)
