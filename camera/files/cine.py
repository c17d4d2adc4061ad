"""Phantom `.cine` files."""

import bisect
import struct
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cine_reader import unpack_10bit_numpy

from shutterline.camera.arrays import Array
from shutterline.camera.colour import balance_and_matrix
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, described, read_bytes
from shutterline.camera.frames import Stamp
from shutterline.camera.layout import Layout
from shutterline.camera.mosaic import shifted
from shutterline.camera.packing import pack

PATTERNS = {0: "mono", 3: "GBRG", 4: "RGGB", 5: "GRBG", 6: "BGGR"}
PLAIN, PACKED_10, PACKED_12 = 0, 256, 1024
TIMES, EXPOSURES = 1002, 1003
TICKS_PER_S = 2**32
MAX_RECORDING_S = 10**6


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
        self.data, self.end = read_bytes(path, offset, length), offset + length

    def values(self, offset: int, kind: str) -> tuple[Any, ...]:
        """Zeros, if the field is newer than the file."""
        return struct.unpack_from(f"<{kind}", self.data.ljust(offset + 64, b"\0"), offset)

    def value(self, offset: int, kind: str = "I") -> Any:
        return self.values(offset, kind)[0]

    def colour(self) -> dict[str, Any]:
        red, blue = self.values(852, "2f")
        balance = np.array([red or 1, 1, blue or 1])
        if (matrix := np.reshape(self.values(7252, "9f"), (3, 3))).any():
            # Newer cameras keep the balance in the matrix.
            balance, matrix = balance_and_matrix(matrix * balance)
            # A round colour temperature is a preset: it says nothing of this scene's light.
            kelvin = self.value(7288, "f")
            preset = kelvin and kelvin % 100 == 0
            return {"white_balance": None if preset else balance, "colour_matrix": matrix}
        return {"white_balance": balance} if (balance != 1).any() else {}


def tagged_blocks(path: Path, start: int, end: int) -> dict[int, tuple[int, int]]:
    """Where the data of each kind of block starts, and its size."""
    blocks: dict[int, tuple[int, int]] = {}
    while start + 8 <= end and len(blocks) < 64:
        size, kind = struct.unpack("<IH", read_bytes(path, start, 6))
        if size < 8 or start + size > end or kind in blocks:
            break
        blocks[kind] = (start + 8, size - 8)
        start += size
    return blocks


def read(path: Path, stated: Camera) -> Clip:
    header = struct.unpack("<2s2xHH8xiIIIIQ", read_bytes(path, 0, 44))
    magic, kind, version, first_number, count, bitmap_at, setup_at, table_at, trigger = header
    if magic != b"CI":
        raise InputError(f"{path} is not a Phantom .cine file.")
    width, height, depth, compression, image_bytes = struct.unpack(
        "<4xii2xHII", read_bytes(path, bitmap_at, 24)
    )
    if kind == 1 or depth not in (8, 16) or compression not in (PLAIN, PACKED_10, PACKED_12):
        raise InputError(f"{path} holds compressed or interpolated frames; save it as Cine Raw.")
    setup = Setup(path, setup_at)
    bits = 12 if compression else min(setup.value(896) or depth, depth)
    black, white = setup.values(5732, "2i")
    if compression == PACKED_10 and white < 1024:
        black, white = linear_from_code()[[black, white]].tolist()
    pattern = PATTERNS.get(setup.value(808) & 0xFFFFFF) if kind == 2 else "mono"
    recorded = Camera.model_validate(
        {
            "width": width,
            "height": height,
            "bits": bits,
            "packing": "msb-first"
            if compression == PACKED_12
            else "u8"
            if depth == 8 and not compression
            else "u16le",
            "pattern": None
            if kind == 2 and pattern == "mono" and len(setup.data) < 812
            else pattern,
            "shutter": setup.value(1568) / 1e9
            or (setup.value(772) or setup.value(2, "H")) / 1e6
            or None,
            "fps": setup.value(768) or setup.value(0, "H") or None,
            **(
                {"black_level": black, "white_level": white}
                if 0 <= black < white < 1 << bits
                else {}
            ),
            **(setup.colour() if pattern != "mono" else {}),
        }
    )
    stored = Layout(width, height, 10, "msb-first") if compression == PACKED_10 else recorded.layout
    if not compression:  # as in any bitmap, rows are padded to 4 bytes
        row_bytes = -(-width * depth // 32) * 4 if image_bytes != stored.frame_bytes else None
        stored = Layout(width, height, depth, stored.packing, stride_bytes=row_bytes)
    if image_bytes not in (0, stored.frame_bytes):
        raise InputError(
            f"{path} says that a frame has {image_bytes:,} bytes, but a {stored} frame has "
            f"{stored.frame_bytes:,}."
        )
    # Plain frames are stored bottom-up. A flip moves the pixels, and so the pattern with them.
    flip_across, flip_down = map(bool, setup.values(756, "2I"))
    upside_down = flip_down != (compression == PLAIN)
    if recorded.pattern:
        recorded = recorded.updated(
            pattern=shifted(recorded.pattern, flip_down * (height - 1), flip_across * (width - 1))
        )
    entry = struct.Struct("<Q" if version else "<I")
    blocks, size = tagged_blocks(path, setup.end, table_at), path.stat().st_size
    if table_at + count * entry.size > size:
        raise InputError(f"{path} lists {count:,} frames, but is too short even for that list.")

    def pixels_at(position: int) -> int:
        (start,) = entry.unpack(read_bytes(path, table_at + position * entry.size, entry.size))
        if start < table_at:
            raise InputError(f"{path} has a damaged table of frames.")
        return (
            start + int.from_bytes(read_bytes(path, start, 4), "little")
            if start + 4 <= size
            else size
        )

    def load(position: int) -> bytes:
        data = read_bytes(path, pixels_at(position), stored.frame_bytes)
        if compression == PACKED_12 and not (upside_down or flip_across):
            return data
        pixels = stored.unpack(data)[:: -1 if upside_down else 1, :: -1 if flip_across else 1]
        if compression == PACKED_10:
            # A band at a time, because `take` first widens every code to 64 bits.
            for top in range(0, height, 32):
                pixels[top : top + 32] = linear_from_code().take(
                    pixels[top : top + 32], mode="clip"
                )
        return recorded.layout.pack(pixels)

    def tag(block: int, position: int, length: int) -> int | None:
        start, room = blocks.get(block, (0, 0))
        return (
            int.from_bytes(read_bytes(path, start + position * length, length), "little")
            if room >= count * length
            else None
        )

    def stamp(position: int) -> Stamp:
        number, time, exposure = (
            first_number + position,
            tag(TIMES, position, 8),
            tag(EXPOSURES, position, 4),
        )
        time_s = number / recorded.fps if recorded.fps else None
        # A clock that was set after the recording leaves the two times years apart.
        if time and abs(time - trigger) < MAX_RECORDING_S * TICKS_PER_S:
            time_s = (time - trigger) / TICKS_PER_S
        return Stamp(
            position,
            number,
            time_s=number / stated.fps if stated.fps else time_s,
            shutter_s=exposure / TICKS_PER_S if exposure and not stated.shutter_s else None,
        )

    length = bisect.bisect(
        range(count), False, key=lambda at: pixels_at(at) + stored.frame_bytes > size
    )
    if not length:
        raise InputError(f"{path} holds no whole frame.")
    shortfall = ""
    if length < count:
        leftover = size - pixels_at(length - 1) - stored.frame_bytes
        shortfall = (
            f"{path} ends early: {leftover:,} bytes are left over after "
            f"{length:,} of its {count:,} frames."
        )
    return Clip(described(recorded, stated), length, load, stamp, recorded, shortfall=shortfall)
