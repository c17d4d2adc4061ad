"""numpy arrays: one frame or a stack, with or without a last axis of colours."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.files.clip import Clip, clip_of_frames
from shutterline.camera.files.product import Product


def as_stack(array: Array) -> Array:
    """No frame is 4 pixels wide, so a last axis that short is colour."""
    single = array.ndim < 3 or (array.ndim == 3 and array.shape[2] <= 4)
    return array[None] if single else array


def read(path: Path, stated: Camera) -> Clip:
    def stack() -> Array:
        # Mapped anew for each frame, so that memory stays flat along the clip.
        return as_stack(np.lib.format.open_memmap(path, "r"))

    return clip_of_frames(lambda at: stack()[at], len(stack()), stated)


def write_header(file: BinaryIO, shape: tuple[int, ...], kind: np.dtype[np.generic]) -> None:
    np.lib.format.write_array_header_1_0(
        file, {"descr": kind.str, "fortran_order": False, "shape": shape}
    )


def write(path: Path, frames: Iterable[Array], product: Product) -> None:
    with path.open("wb") as file:
        write_header(file, (product.count, *product.shape), product.kind)
        for frame in frames:
            file.write(np.ascontiguousarray(frame).data)
