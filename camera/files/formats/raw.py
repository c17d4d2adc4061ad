"""Frames back to back, with no description of their own."""

from pathlib import Path

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes


def back_to_back(path: Path, camera: Camera) -> Clip:
    layout = camera.layout
    start = camera.header_bytes or 0
    size = path.stat().st_size - start
    length, leftover = divmod(size, layout.frame_bytes)
    if length < 1:
        raise InputError(
            f"{path} has {max(size, 0):,} bytes of pixels, but one {layout} frame takes "
            f"{layout.frame_bytes:,}; check the size, bits and packing."
        )
    shortfall = (
        f"{path} ends inside a frame: {leftover:,} bytes are left over after "
        f"{length:,} whole {layout} frames."
    )
    return Clip(
        camera,
        length,
        lambda at: read_bytes(path, start + at * layout.frame_bytes, layout.frame_bytes),
        shortfall=shortfall if leftover else "",
    )


def read(path: Path, stated: Camera) -> Clip:
    return back_to_back(path, stated.updated(channel=None, series=None))
