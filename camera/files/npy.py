"""numpy arrays: one frame or a stack, with or without a last axis of colours."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.decoded import MAX_CHANNELS, clip_of_frames
from shutterline.camera.files.product import Product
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
    narrow = 4 * array.shape[2] <= min(array.shape[:2])
    return bool(first > min(second, last) / 2 if narrow else 4 * last < least and most < 10 * least)


def read(path: Path, stated: Camera) -> Clip:
    def mapped() -> Array:
        """Anew for each frame, so that memory stays flat along the clip."""
        return np.lib.format.open_memmap(path, "r")

    array = mapped()
    with path.open("rb") as file:
        file.seek(array.offset + array.nbytes)  # type: ignore[attr-defined]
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
    return clip_of_frames(lambda at: as_stack(mapped(), stated)[at], len(stack), stated)


def write_header(file: BinaryIO, shape: tuple[int, ...], kind: np.dtype[np.generic]) -> None:
    np.lib.format.write_array_header_1_0(
        file, {"descr": kind.str, "fortran_order": False, "shape": shape}
    )


def write(path: Path, frames: Iterable[Array], product: Product) -> None:
    with path.open("wb") as file:
        write_header(file, (product.count, *product.shape), product.kind)
        for frame in frames:
            file.write(np.ascontiguousarray(frame).data)
