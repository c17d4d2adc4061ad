"""Picture files: PNG, PGM, JPEG and BMP."""

import re
import struct
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageSequence

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.decoded import clip_of_frames, through_palette
from shutterline.camera.files.orientation import Orientation
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.layout import MAX_PIXELS, Layout

PGM_HEADER = re.compile(rb"P5" + rb"(?:\s|#[^\n]*\n)+(\d{1,6})" * 3 + rb"\s")
PNG_HEADER_BYTES = 33
QUICK_PNG: dict[str, Any] = {
    "level": 1,
    "filter": imagecodecs.PNG.FILTER.UP,
    "strategy": imagecodecs.PNG.STRATEGY.RLE,
}
"""Twice as quick as the lowest level alone, and no larger for photographs."""


def read_pgm(path: Path, stated: Camera) -> Clip:
    """Pillow would rescale the pixels to 16 bits. A file may hold several frames in a row."""
    with path.open("rb") as file:
        header = PGM_HEADER.match(file.read(4096))
    if not header:
        raise InputError(f"{path} is not a binary (P5) PGM file.")
    width, height, top = map(int, header.groups())
    layout = Layout(width, height, 8, "u8") if top < 256 else Layout(width, height, 16, "u16be")
    step = header.end() + layout.frame_bytes

    def load(position: int) -> Array:
        data = read_bytes(path, position * step, step)
        if not data.startswith(header[0]):
            raise InputError(f"The frames of {path} have different headers; save a file for each.")
        return layout.unpack(data[header.end() :])

    length, leftover = divmod(path.stat().st_size, step)
    recorded = Camera.model_validate({"bits": max(top.bit_length(), 8), "white_level": top})
    clip = clip_of_frames(load, max(length, 1), stated, recorded)
    if leftover > len(header[0]):  # a few bytes are a line's end
        clip = replace(clip, shortfall=f"{path} ends inside a frame, after {length:,} whole ones.")
    return clip


def pixels_of(picture: Image.Image) -> Array:
    """Without any alpha."""
    if picture.mode == "P":
        palette = np.reshape(picture.getpalette() or [], (-1, 3)).astype(np.uint8)
        return through_palette(np.asarray(picture), palette)
    return np.asarray(picture.convert("L" if picture.mode in ("1", "L", "LA") else "RGB"))


def frames_of(path: Path, picture: ImageFile.ImageFile) -> list[Array]:
    count = getattr(picture, "n_frames", 1) if picture.format == "PNG" else 1
    if count > 1:
        deep = str(picture.tile[0].args).endswith(";16B")  # Pillow cannot compose such frames
        if deep or count * picture.width * picture.height > MAX_PIXELS:
            raise InputError(f"{path} is a long or 16-bit animation; save it as TIFF.")
        # An animation may begin with a still for viewers that cannot play it.
        frames = [pixels_of(frame) for frame in ImageSequence.Iterator(picture)]
        return frames[bool(picture.info.get("default_image")) :]
    if picture.format != "PNG" or picture.mode == "P":
        return [pixels_of(picture)]
    # Pillow would cut 16-bit colour to 8.
    pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    return [pixels[..., : 3 if pixels.shape[2] >= 3 else 1]]


def read(path: Path, stated: Camera) -> Clip:
    if path.suffix.lower() == ".pgm" or read_bytes(path, 0, 2) == b"P5":
        return read_pgm(path, stated)
    with Image.open(path, formats=["PNG", "JPEG", "BMP"]) as picture:
        Layout(*picture.size, 8, "u8")  # refuses an absurd size before anything is decoded
        (exif := Image.Exif()).load(picture.info.get("exif", b""))
        frames = frames_of(path, picture)
    orientation = Orientation.of_tag(exif.get(ExifTags.Base.Orientation, 1))
    return clip_of_frames(frames.__getitem__, len(frames), stated, orientation=orientation)


def write(path: Path, frames: Iterable[Array], info: ResultInfo) -> None:
    (frame,) = frames
    png = bytes(imagecodecs.png_encode(np.ascontiguousarray(frame), **QUICK_PNG))
    text = b"tEXtshutterline\0" + info.provenance.encode()
    chunk = struct.pack(">I", len(text) - 4) + text + struct.pack(">I", zlib.crc32(text))
    path.write_bytes(png[:PNG_HEADER_BYTES] + chunk + png[PNG_HEADER_BYTES:])
