"""Phantom `.cine` files."""

import bisect
import math
import struct
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cine_reader import unpack_10bit_numpy

from shutterline.camera.arrays import Array
from shutterline.camera.colour import balance_and_matrix
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.facts import TIMED_FRAMES, described, measured_fps, recorded_facts
from shutterline.camera.files.orientation import AS_STORED, Orientation
from shutterline.camera.layout import Layout
from shutterline.camera.packing import pack
from shutterline.camera.stream.frames import Stamp

PATTERNS = {0: "mono", 3: "GBRG", 4: "RGGB", 5: "GRBG", 6: "BGGR"}
JPEG = 1
MOSAIC = 2
PLAIN = 0
PACKED_10 = 256
PACKED_12 = 1024
TIMES = 1002
EXPOSURES = 1003
TICKS_PER_S = 2**32
"""Times are 64-bit numbers, whose lower half is the fraction of a second."""
MAX_RECORDING_S = 10**6
"""Eleven days. A time further from the trigger is damaged, or was never set."""
SETUP_FIELDS = {
    "old_fps": (0, "H"),
    "old_shutter_us": (2, "H"),
    "flip_across": (756, "I"),
    "flip_down": (760, "I"),
    "fps": (768, "I"),
    "shutter_us": (772, "I"),
    "colour_filter": (808, "I"),
    "red_gain": (852, "f"),
    "blue_gain": (856, "f"),
    "rotation_degrees": (884, "i"),
    "bits": (896, "I"),
    "shutter_ns": (1568, "I"),
    "black_level": (5732, "i"),
    "white_level": (5736, "i"),
    "colour_matrix": (7252, "9f"),
    "kelvin": (7288, "f"),
}
"""Where each lies in the SETUP block, and its type."""


class Header(NamedTuple):
    magic: bytes
    kind: int
    version: int
    first_number: int
    frame_count: int
    bitmap_at: int
    setup_at: int
    table_at: int
    trigger_ticks: int


class Bitmap(NamedTuple):
    width: int
    height: int
    depth: int
    compression: int
    image_bytes: int


@cache
def linear_from_code() -> Array:
    """Packed 10-bit values are companded; this is the maker's table back to 12 linear bits."""
    return np.asarray(unpack_10bit_numpy(pack(np.arange(1024)[None], "msb-first", 10).tobytes()))


class Setup:
    """The camera's settings. Old files have fewer of them."""

    def __init__(self, path: Path, offset: int) -> None:
        mark, length = struct.unpack("<2sH", read_bytes(path, offset + 140, 4))
        if mark != b"ST" or length < 144:
            raise InputError(f"{path} has a damaged SETUP block.")
        self.data = read_bytes(path, offset, length)
        self.end = offset + length

    def __contains__(self, name: str) -> bool:
        return SETUP_FIELDS[name][0] < len(self.data)

    def __getitem__(self, name: str) -> Any:
        """Zero, if the field is newer than the file."""
        offset, kind = SETUP_FIELDS[name]
        values = struct.unpack_from(f"<{kind}", self.data.ljust(offset + 64, b"\0"), offset)
        return values if len(values) > 1 else values[0]

    def pattern(self) -> str | None:
        """Of a mosaic. The top byte is for cameras with several heads."""
        return PATTERNS.get(self["colour_filter"] & 0xFFFFFF) if "colour_filter" in self else None

    def shutter_s(self) -> float | None:
        shutter_us = self["shutter_us"] or self["old_shutter_us"]
        return self["shutter_ns"] / 1e9 or shutter_us / 1e6 or None

    def levels(self, bits: int, *, companded: bool) -> dict[str, Any]:
        black = self["black_level"]
        white = self["white_level"]
        if companded and 0 <= black < white < 1024:
            black, white = linear_from_code()[[black, white]].tolist()
        sound = 0 <= black < white < 1 << bits
        return {"black_level_dn": black, "white_level_dn": white} if sound else {}

    def colour(self) -> dict[str, Any]:
        balance = np.array([self["red_gain"] or 1, 1, self["blue_gain"] or 1])
        if (matrix := np.reshape(self["colour_matrix"], (3, 3))).any():
            # Newer cameras keep the balance in the matrix.
            balance, matrix = balance_and_matrix(matrix * balance)
            # A round colour temperature is a preset: it says nothing of this scene's light.
            preset = self["kelvin"] and self["kelvin"] % 100 == 0
            return {"white_balance": None if preset else balance, "colour_matrix": matrix}
        return {"white_balance": balance} if (balance != 1).any() else {}

    def orientation(self, stated: Camera) -> Orientation:
        """The maker's viewer flips, and then turns."""
        stored = stated.geometry == "stored"
        turn = AS_STORED if stored else Orientation.of_turn(self["rotation_degrees"])
        return turn.after_flips(bool(self["flip_down"]), bool(self["flip_across"]))


class Timing:
    """Each frame's time and exposure, from the tagged blocks that follow the SETUP block."""

    def __init__(self, path: Path, header: Header, setup: Setup) -> None:
        self.path = path
        self.header = header
        self.blocks: dict[int, tuple[int, int]] = {}
        """Where the data of each kind of block starts, and its size."""
        start = setup.end
        while start + 8 <= header.table_at and len(self.blocks) < 64:
            size, kind = struct.unpack("<IH", read_bytes(path, start, 6))
            if size < 8 or start + size > header.table_at or kind in self.blocks:
                break
            self.blocks[kind] = (start + 8, size - 8)
            start += size
        ticks = [self.tag(TIMES, at, 8) for at in range(min(header.frame_count, TIMED_FRAMES))]
        self.first_ticks = ticks[0] if ticks else 0
        times_s = [(tick - self.first_ticks) / TICKS_PER_S for tick in ticks]
        self.fps = measured_fps(times_s, 1e-9, setup["fps"] or setup["old_fps"] or None)

    def tag(self, block: int, position: int, length: int) -> int:
        """0 if the file has no such block."""
        start, room = self.blocks.get(block, (0, 0))
        if room < self.header.frame_count * length:
            return 0
        return int.from_bytes(read_bytes(self.path, start + position * length, length), "little")

    def time_s(self, position: int) -> float | None:
        """From the trigger."""
        header = self.header
        ticks = self.tag(TIMES, position, 8)
        # A clock that was set after the recording leaves the two times years apart.
        if ticks and abs(ticks - header.trigger_ticks) < MAX_RECORDING_S * TICKS_PER_S:
            return (ticks - header.trigger_ticks) / TICKS_PER_S
        if not self.fps:
            return None
        if ticks > self.first_ticks:
            return header.first_number / self.fps + (ticks - self.first_ticks) / TICKS_PER_S
        return (header.first_number + position) / self.fps

    def shutter_s(self, position: int) -> float | None:
        return self.tag(EXPOSURES, position, 4) / TICKS_PER_S or None


def describe(path: Path, header: Header, bitmap: Bitmap, setup: Setup, stated: Camera) -> Camera:
    """The frames as they are stored, once any companding is undone."""
    bits = 12 if bitmap.compression else min(setup["bits"] or bitmap.depth, bitmap.depth)
    packing = "u8" if bitmap.depth == 8 and not bitmap.compression else "u16le"
    pattern = setup.pattern() if header.kind == MOSAIC else "mono"
    facts = recorded_facts(
        path,
        stated,
        pattern=pattern,
        shutter_s=setup.shutter_s(),
        **setup.levels(bits, companded=bitmap.compression == PACKED_10),
        **(setup.colour() if pattern != "mono" else {}),
    )
    storage = {
        "width": bitmap.width,
        "height": bitmap.height,
        "bits": bits,
        "packing": "msb-first" if bitmap.compression == PACKED_12 else packing,
    }
    return Camera.model_validate(storage).over(facts)


def stored_layout(path: Path, bitmap: Bitmap) -> Layout:
    width, height, depth, compression, image_bytes = bitmap
    if compression:
        layout = Layout(width, height, 10 if compression == PACKED_10 else 12, "msb-first")
    else:
        layout = Layout(width, height, depth, "u8" if depth == 8 else "u16le")
        if image_bytes != layout.frame_bytes:  # as in any bitmap, rows are padded to 4 bytes
            stride_bytes = math.ceil(width * depth / 32) * 4
            layout = Layout(width, height, depth, layout.packing, stride_bytes=stride_bytes)
    if image_bytes not in (0, layout.frame_bytes):
        raise InputError(
            f"{path} says that a frame has {image_bytes:,} bytes, but a {layout} frame has "
            f"{layout.frame_bytes:,}."
        )
    return layout


def frame_table(path: Path, header: Header) -> Callable[[int], int]:
    """Gives where a frame's pixels start. That is the file's end if the frame lies past it."""
    entry = struct.Struct("<Q" if header.version else "<I")
    size = path.stat().st_size
    if header.table_at + header.frame_count * entry.size > size:
        raise InputError(
            f"{path} lists {header.frame_count:,} frames, but is too short even for that list."
        )

    def pixels_at(position: int) -> int:
        listed_at = header.table_at + position * entry.size
        (start,) = entry.unpack(read_bytes(path, listed_at, entry.size))
        if start < header.table_at:
            raise InputError(f"{path} has a damaged table of frames.")
        if start + 4 > size:
            return size
        annotation_bytes = int.from_bytes(read_bytes(path, start, 4), "little")
        return int(start + annotation_bytes)

    return pixels_at


def read(path: Path, stated: Camera) -> Clip:
    header = Header(*struct.unpack("<2s2xHH8xiIIIIQ", read_bytes(path, 0, 44)))
    if header.magic != b"CI":
        raise InputError(f"{path} is not a Phantom .cine file.")
    bitmap = Bitmap(*struct.unpack("<4xii2xHII", read_bytes(path, header.bitmap_at, 24)))
    known = bitmap.depth in (8, 16) and bitmap.compression in (PLAIN, PACKED_10, PACKED_12)
    if header.kind == JPEG or not known:
        raise InputError(f"{path} holds compressed or interpolated frames; save it as Cine Raw.")
    setup = Setup(path, header.setup_at)
    timing = Timing(path, header, setup)
    orientation = setup.orientation(stated)
    recorded = orientation.shown(describe(path, header, bitmap, setup, stated))
    recorded = recorded_facts(path, stated, fps=timing.fps).over(recorded)
    stored = stored_layout(path, bitmap)
    pixels_at = frame_table(path, header)
    # Plain frames are stored bottom-up, though their pattern is named from the top.
    to_shown = orientation.after_flips(bitmap.compression == PLAIN, False)

    def load(position: int) -> bytes:
        data = read_bytes(path, pixels_at(position), stored.frame_bytes)
        if bitmap.compression == PACKED_12 and not any(to_shown):
            return data
        pixels = stored.unpack(data)
        if bitmap.compression == PACKED_10:
            # A band at a time, because `take` first widens every code to 64 bits.
            for band in np.split(pixels, range(32, len(pixels), 32)):
                band[...] = linear_from_code().take(band, mode="clip")
        return recorded.layout.pack(to_shown.apply(pixels))

    def stamp(position: int) -> Stamp:
        number = header.first_number + position
        time_s = timing.time_s(position)
        if time_s is None and stated.fps:
            time_s = number / stated.fps
        shutter_s = None if stated.shutter_s else timing.shutter_s(position)
        return Stamp(position, number, time_s=time_s, shutter_s=shutter_s)

    size = path.stat().st_size
    count = header.frame_count
    length = bisect.bisect(
        range(count), False, key=lambda at: pixels_at(at) + stored.frame_bytes > size
    )
    if not length:
        raise InputError(f"{path} holds no whole frame.")
    leftover = size - pixels_at(length - 1) - stored.frame_bytes
    shortfall = (
        f"{path} ends early: {leftover:,} bytes are left over after {length:,} of its "
        f"{count:,} frames."
    )
    return Clip(
        described(recorded, stated),
        length,
        load,
        stamp,
        recorded,
        shortfall=shortfall if length < count else "",
        sideways=orientation.transposed,
    )
