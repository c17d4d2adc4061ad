"""Frames back to back, with no description of their own."""

from pathlib import Path

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.guessing import better_width


def read(path: Path, stated: Camera) -> Clip:
    layout, start = stated.layout, stated.header_bytes or 0
    size = path.stat().st_size - start
    length, leftover = divmod(size, layout.frame_bytes)
    if length < 1:
        raise InputError(
            f"{path} has {max(size, 0):,} bytes of pixels, but one {layout} frame takes "
            f"{layout.frame_bytes:,}; check the size, bits and packing."
        )
    if leftover and not layout.stride_bytes and (width := better_width(path, layout, start)):
        raise InputError(
            f"{path} is not whole {layout} frames, and its rows look {width} pixels wide; check "
            "--width and --height."
        )
    shortfall = (
        f"{path} ends inside a frame: {leftover:,} bytes are left over after "
        f"{length:,} whole {layout} frames."
    )
    return Clip(
        stated,
        length,
        lambda at: read_bytes(path, start + at * layout.frame_bytes, layout.frame_bytes),
        shortfall=shortfall if leftover else "",
    )
