"""Norpix `.seq` files, as StreamPix and TroublePix record them."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.decoded import clip_of_frames
from shutterline.camera.files.facts import TIMED_FRAMES, measured_fps, recorded_facts
from shutterline.camera.layout import Layout
from shutterline.camera.stream.frames import Stamp

MAGIC = 0xFEED
HEADER = struct.Struct("<I24xi516x9Id28xI")
MONO = (100, 112, 114)
BAYER = (101, 113, 115)
AT_THE_TOP, BIG_ENDIAN = (112, 113, 114, 115), (114, 115)
"""Image formats whose bits lie at the top of their words, and those with the bytes swapped."""
COLOURS = {200: (3, np.s_[::-1]), 400: (3, np.s_[:]), 500: (4, np.s_[2::-1])}
"""BGR, RGB and BGRx: the samples of a pixel, and which of them are red, green and blue."""


class Header(NamedTuple):
    magic: int
    version: int
    width: int
    height: int
    depth: int
    """Bits that a pixel takes."""
    bits: int
    image_bytes: int
    image_format: int
    frame_count: int
    origin: int
    """Where the oldest frame lies, if the recording ran in a loop."""
    block_bytes: int
    """From one frame to the next: the image, its time stamp, and padding."""
    fps: float
    compression: int


def read(path: Path, stated: Camera) -> Clip:
    header = Header(*HEADER.unpack(read_bytes(path, 0, HEADER.size)))
    if header.magic != MAGIC:
        raise InputError(f"{path} is not a Norpix .seq file.")
    kind = header.image_format
    modern = header.version >= 5
    samples, rgb = COLOURS.get(kind, (1, np.s_[:]))
    if (
        header.compression
        or kind not in (*MONO, *BAYER, *COLOURS)
        or header.depth not in (8 * samples, 16 * samples)
    ):
        raise InputError(
            f"{path} holds compressed, packed or YUV frames (image format {kind}, compression "
            f"{header.compression}); export it uncompressed, or as TIFF."
        )
    Layout(header.width, header.height, 8, "u8")  # refuses an absurd size
    word = np.dtype(f"{'>' if kind in BIG_ENDIAN else '<'}u{header.depth // samples // 8}")
    row_bytes = header.width * samples * word.itemsize
    if not row_bytes * header.height <= header.image_bytes <= header.block_bytes:
        raise InputError(f"{path} is damaged: its frames do not fit the room that it gives them.")
    start = 8192 if modern else 1024
    size = path.stat().st_size
    stamp_format = struct.Struct("<IHH" if modern else "<IH")  # seconds, milli and micro

    def time_us(slot: int) -> int:
        """0 if the frame has no time."""
        at = start + slot * header.block_bytes + header.image_bytes
        if header.block_bytes - header.image_bytes < stamp_format.size or at + 8 > size:
            return 0
        seconds, milli, *micro = stamp_format.unpack(read_bytes(path, at, stamp_format.size))
        return int(seconds * 10**6 + milli * 1000 + sum(micro))

    length = max((size - start - header.image_bytes) // header.block_bytes + 1, 0)
    # Room may have been set aside and never filled, or the count never written.
    if 0 < header.frame_count < length and not time_us(header.frame_count):
        length = header.frame_count
    looped = 0 < header.origin < length and time_us(header.origin) <= time_us(0)

    def slot_of(position: int) -> int:
        return (position + header.origin) % length if looped else position

    def load(position: int) -> Array:
        data = read_bytes(path, start + slot_of(position) * header.block_bytes, header.image_bytes)
        rows = np.frombuffer(data, np.uint8, header.image_bytes // header.height * header.height)
        pixels = rows.reshape(header.height, -1)[:, :row_bytes].view(word)
        return pixels.reshape(header.height, header.width, samples)[..., rgb]

    first_us = time_us(slot_of(0))

    def time_s(position: int) -> float:
        return (time_us(slot_of(position)) - first_us) / 1e6

    times_s = [time_s(position) for position in range(min(length, TIMED_FRAMES))]
    recorded = recorded_facts(
        path,
        stated,
        bits=header.bits if word.itemsize > 1 and 8 <= header.bits <= 16 else None,
        packing="u16le-msb" if word.itemsize > 1 and kind in AT_THE_TOP else None,
        pattern="mono" if kind in MONO else None,
        fps=measured_fps(times_s, 1e-6 if modern else 1e-3, header.fps or None),
    )
    clip = clip_of_frames(load, length, stated, recorded)
    if any(times_s):
        clip = replace(clip, stamp=lambda position: Stamp(position, time_s=time_s(position)))
    shortfall = f"{path} ends early, after {length:,} of its {header.frame_count:,} frames."
    return replace(clip, shortfall=shortfall if length < header.frame_count else "")
