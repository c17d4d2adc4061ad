"""One frame a file: PNG, PGM, JPEG and BMP."""

import re
import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, clip_of_frames, read_bytes
from shutterline.camera.files.product import Product
from shutterline.camera.layout import Layout

PGM_HEADER = re.compile(rb"P5" + rb"(?:\s|#[^\n]*\n)+(\d{1,6})" * 3 + rb"\s")
PNG_HEADER_BYTES = 33
QUICK_PNG: dict[str, Any] = {
    "level": 1,
    "filter": imagecodecs.PNG.FILTER.UP,
    "strategy": imagecodecs.PNG.STRATEGY.RLE,
}
"""Twice as quick as the lowest level alone, and no larger for photographs."""


def load_pgm(path: Path) -> tuple[Array, int]:
    """The pixels and their stated maximum. Pillow would rescale them to 16 bits."""
    with path.open("rb") as file:
        header = PGM_HEADER.match(file.read(4096))
    if not header:
        raise InputError(f"{path} is not a binary (P5) PGM file.")
    width, height, top = map(int, header.groups())
    layout = Layout(width, height, 8, "u8") if top < 256 else Layout(width, height, 16, "u16be")
    return layout.unpack(read_bytes(path, header.end(), layout.frame_bytes)), top


def load(path: Path) -> Array:
    with Image.open(path, formats=["PNG", "JPEG", "BMP"]) as picture:
        Layout(*picture.size, 8, "u8")  # refuses an absurd size before anything is decoded
        if picture.format == "PNG":  # Pillow would cut 16-bit colour to 8
            return np.asarray(imagecodecs.png_decode(path.read_bytes()))
        return np.asarray(picture if picture.mode == "L" else picture.convert("RGB"))


def read(path: Path, stated: Camera) -> Clip:
    if path.suffix.lower() == ".pgm":
        pixels, top = load_pgm(path)
        return clip_of_frames(
            lambda _: pixels, 1, stated, Camera(bits=max(top.bit_length(), 8), white_level_dn=top)
        )
    pixels = load(path)
    return clip_of_frames(lambda _: pixels, 1, stated)


def write(path: Path, frames: Iterable[Array], product: Product) -> None:
    (frame,) = frames
    png = bytes(imagecodecs.png_encode(np.ascontiguousarray(frame), **QUICK_PNG))
    text = b"tEXtshutterline\0" + product.provenance.encode()
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    path.write_bytes(png[:PNG_HEADER_BYTES] + chunk + png[PNG_HEADER_BYTES:])
