"""How pixels are stored in bytes.

Every bit-packed form is one rule: where each bit of each pixel lies in a small group of bytes.
Packing and unpacking both follow from that rule, as shifts and masks on whole groups.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np

from shutterline.camera.arrays import Array

Packing = Literal[
    "u8",
    "u16le",
    "u16le-msb",
    "u16be",
    "u16be-msb",
    "pfnc",
    "gige",
    "mipi",
    "msb-first",
    "chronos",
    "f32le",
]
WORDS = {
    "u8": "u1",
    "u16le": "<u2",
    "u16le-msb": "<u2",
    "u16be": ">u2",
    "u16be-msb": ">u2",
    "f32le": "<f4",
}
DEPTHS = {
    **dict.fromkeys(WORDS, tuple(range(8, 17))),
    "u8": (8,),
    "pfnc": (8, 10, 12, 14, 16),
    "msb-first": (8, 10, 12, 14, 16),
    "mipi": (8, 10, 12, 14),
    "gige": (10, 12),
    "chronos": (12,),
}
CHUNK = 1 << 14
"""Groups handled at a time, so that every pass over them stays in the cache."""


def bit_position(packing: str, bits: int, group: int, pixel: int, bit: int) -> int:
    """Where a pixel's bit lies in its group of pixels, read as one word."""
    low = bits - 8
    match packing:
        case "msb-first":
            return 16 * group - (pixel + 1) * bits + bit
        case "mipi":
            return 8 * pixel + bit - low if bit >= low else 8 * group + pixel * low + bit
        case "gige":
            return 16 * pixel + bit - low if bit >= low else 8 + 4 * pixel + bit
        case "chronos":
            return bit + 4 * (bit >= 8) if pixel == 0 else 8 + bit + 4 * (bit >= 4)
    return pixel * bits + bit


@dataclass(frozen=True)
class Group:
    pixels: int
    size_bytes: int
    word: str
    """The numpy type that a group is read as, which reaches a little past its end."""
    masks: dict[int, int]
    """For each distance that bits move to the left when unpacked, the unpacked bits that do."""


@cache
def group_of(packing: str, bits: int) -> Group:
    if packing in WORDS:
        return Group(1, np.dtype(WORDS[packing]).itemsize, WORDS[packing], {})
    pixels = 2 if bits % 4 == 0 or packing == "gige" else 4
    masks: dict[int, int] = defaultdict(int)
    for pixel, bit in np.ndindex(pixels, bits):
        target = 16 * pixel + bit
        masks[target - bit_position(packing, bits, pixels, pixel, bit)] |= 1 << target
    order = ">" if packing == "msb-first" else "<"
    return Group(pixels, math.ceil(pixels * bits / 8), f"{order}u{2 * pixels}", masks)


def packed_size(pixels: int, packing: str, bits: int) -> int:
    """Bytes that hold `pixels`. Bit streams may end inside a group; the others fill it."""
    if packing in ("pfnc", "msb-first"):
        return math.ceil(pixels * bits / 8)
    group = group_of(packing, bits)
    return math.ceil(pixels / group.pixels) * group.size_bytes


def shifted(words: Array, left: int) -> Array:
    return words << left if left >= 0 else words >> -left


def unpack(lines: Array, count: int, packing: str, bits: int) -> Array:
    """(L, bytes) uint8 lines to the first `count` pixels of each, as uint8, uint16 or float32."""
    if packing in WORDS:
        words = lines[:, : packed_size(count, packing, bits)].view(WORDS[packing])
        words = words.astype(words.dtype.newbyteorder("="), copy=False)
        return words >> (16 - bits) if packing.endswith("-msb") else words
    group = group_of(packing, bits)
    groups = math.ceil(count / group.pixels)
    word = np.dtype(f"<u{2 * group.pixels}")
    stored = np.zeros(len(lines) * groups * group.size_bytes + word.itemsize, np.uint8)
    size = packed_size(count, packing, bits)
    stored[: -word.itemsize].reshape(len(lines), -1)[:, :size] = lines[:, :size]
    words = np.ndarray(len(lines) * groups, group.word, stored, strides=(group.size_bytes,))
    pixels = np.zeros(len(words), word)
    for start in range(0, len(words), CHUNK):
        chunk = words[start : start + CHUNK].astype(word)
        for left, mask in group.masks.items():
            pixels[start : start + CHUNK] |= shifted(chunk, left) & mask
    return pixels.view("<u2").reshape(len(lines), -1)[:, :count]


def pack(pixels: Array, packing: str, bits: int) -> Array:
    """(L, count) integer pixels to (L, bytes) uint8 lines."""
    if packing in WORDS:
        words = pixels.astype(np.uint16) << (16 - bits) if packing.endswith("-msb") else pixels
        return np.ascontiguousarray(words, WORDS[packing]).view(np.uint8)
    group = group_of(packing, bits)
    lines, count = pixels.shape
    whole = np.pad(pixels.astype("<u2", order="C"), ((0, 0), (0, -count % group.pixels)))
    words = whole.view(f"<u{2 * group.pixels}")
    stored = np.zeros_like(words)
    for left, mask in group.masks.items():
        stored |= shifted(words & mask, -left)
    groups = stored.astype(group.word)[..., None].view(np.uint8)[..., : group.size_bytes]
    return groups.reshape(lines, -1)[:, : packed_size(count, packing, bits)]
