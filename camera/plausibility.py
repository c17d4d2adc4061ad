"""Catches data that contradicts its description.

A wrong unpacking looks like noise, and a denoiser would tidy it into a plausible wrong picture.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.layout import Layout
from shutterline.camera.packing import DEPTHS, packed_size

FAR_WORSE = 2.0
"""Wrong packings of real frames are about ten times as rough as the right one."""


def check_range(readings: Array, layout: Layout) -> None:
    if (peak := int(readings.max())) >> layout.bits:
        raise InputError(
            f"The frame holds {peak}, more than {layout.bits} bits can; check --bits and --packing "
            "(u16le-msb is for data aligned to the top of 16 bits)."
        )


def roughness(readings: Array) -> float:
    """The mean step in DN between pixels of one colour along a row."""
    return float(np.abs(readings[:, 2:].astype(np.int32) - readings[:, :-2]).mean())


def twins(layout: Layout) -> Iterator[Layout]:
    """The same frame in each other packing of the same size."""
    size = packed_size(layout.width, layout.packing, layout.bits)
    for packing, depths in DEPTHS.items():
        other = packing != layout.packing and layout.bits in depths
        if other and packed_size(layout.width, packing, layout.bits) == size:
            yield replace(layout, packing=packing)  # type: ignore[arg-type]


def unused_bits_are_zero(data: bytes, layout: Layout) -> bool:
    """Whether 16-bit words leave empty the bits that this layout says they do."""
    if not layout.packing.startswith("u16"):
        return True
    words = replace(layout, bits=16).unpack(data)
    spare = (1 << 16 - layout.bits) - 1
    return not (words & (spare if layout.packing.endswith("-msb") else spare << layout.bits)).any()


def check_description(data: bytes, layout: Layout) -> None:
    """Refuse a frame that another packing explains far better."""
    readings = layout.unpack(data)
    rows = slice(None, None, max(1, layout.height // 64))
    stated = roughness(readings[rows])
    # Some cameras fill the spare low bits of a word, so only a better fit proves the packing wrong.
    suspect = not unused_bits_are_zero(data, layout)
    # A test chart with a few exact levels can be read in many ways.
    # So can 8-bit data that was scaled up to fill the range exactly, as camera emulators do.
    scaled = (
        layout.bits < 16
        and readings.max() == (1 << layout.bits) - (1 << 16 - layout.bits)
        and not (readings % (1 << 16 - layout.bits)).any()
    )
    if suspect or (len(np.unique(readings[rows])) > 4 and not scaled):
        fits = {
            twin.packing: roughness(twin.unpack(data)[rows])
            for twin in twins(layout)
            if unused_bits_are_zero(data, twin)
        }
        best = min(fits, key=fits.__getitem__, default=None)
        if best and (suspect or stated > FAR_WORSE * fits[best]):
            raise InputError(
                f"The data does not look like {layout.bits}-bit {layout.packing} but fits {best}; "
                f"give --packing {best}."
            )
    check_range(readings, layout)
