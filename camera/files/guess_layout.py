"""The likeliest layouts of an undescribed raw file: to propose, never to act on."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.estimation.description_check import unused_bits_are_zero
from shutterline.camera.files.clip import read_bytes
from shutterline.camera.layout import MAX_PIXELS, MAX_SIDE, MIN_SIDE, Layout
from shutterline.camera.packing import DEPTHS, group_of, packed_size, unpack

PROBE_BYTES = 1 << 19
"""Dozens of rows of any camera, yet quick to unpack in every packing."""
ALIGNMENT = 840
"""A multiple of every packing's group, so that a probe can start anywhere on it."""


def cost_bits(pixels: Array, packing: str, bits: int) -> float:
    """About how many bits it takes to code a byte of the file, if read this way."""
    steps = np.abs(pixels[2:].astype(np.float32) - pixels[:-2])
    return float(np.log2(1 + steps).mean() + 1) * 8 / packed_size(8, packing, bits)


def likely_packings(probe: bytes, size_bytes: int, given: Camera) -> list[tuple[Layout, Array]]:
    """Each as a one-row layout, with the probe's pixels."""
    found = []
    for packing, depths in DEPTHS.items():
        for bits in (8, 10, 12, 14, 16):
            # At 8 and 16 bits the packed forms only repeat the plain ones.
            if (
                bits not in depths
                or packing == "f32le"
                or given.packing not in (None, packing)
                or given.bits not in (None, bits)
                or (packing[0] != "u" and bits in (8, 16))
                or size_bytes % group_of(packing, bits).size_bytes
            ):
                continue
            layout = Layout(len(probe) // packed_size(8, packing, bits) * 8, 1, bits, packing)  # type: ignore[arg-type]
            if (bits > 8 or packing == "u8") and unused_bits_are_zero(
                probe[: layout.frame_bytes], layout
            ):
                pixels = unpack(np.frombuffer(probe, np.uint8)[None], layout.width, packing, bits)[
                    0
                ]
                # Of depths that fit equally, 12 is by far the commonest.
                found.append(
                    (round(cost_bits(pixels, packing, bits), 3), bits != 12, bits, layout, pixels)
                )
    return [(layout, pixels) for *_, layout, pixels in sorted(found, key=lambda entry: entry[:3])]


def autocorrelation(values: Array) -> Array:
    """The mean product of values at each distance."""
    padded = 1 << (2 * len(values) - 1).bit_length()  # other lengths can take ten times as long
    sums = np.fft.irfft(np.abs(np.fft.rfft(values, padded)) ** 2)[: len(values)]
    return sums / np.arange(len(values), 0, -1)


def likely_widths(pixels: Array, total: int) -> tuple[list[int], bool]:
    """Widths at which the pixels best repeat, and whether they look like a Bayer mosaic."""
    values = pixels.astype(np.float64) - pixels.mean()
    likeness = autocorrelation(values)
    bayer = bool(likeness[2] > likeness[1])
    rows = 2 if bayer else 1
    widths = [
        width
        for width in range(MIN_SIDE, min(MAX_SIDE, len(values) // 8) + 1)
        if total % width == 0
    ]

    def prominence(width: int) -> float:
        lag = rows * width
        # One Bayer row on, the diagonal neighbour is the more alike; two rows on, it is not.
        return float(
            likeness[lag]
            - max(likeness[[lag - 8, lag + 8]].mean(), likeness[[lag - 1, lag + 1]].mean() * bayer)
        )

    return sorted(widths, key=prominence, reverse=True), bayer


def likely_height(path: Path, row: Layout, rows: int) -> int:
    """The shortest frame after which the picture starts again; else the likeliest shape."""
    band = replace(row, height=8)

    def at(start: int) -> Array:
        return band.unpack(read_bytes(path, start * row.frame_bytes, band.frame_bytes)).astype(
            np.float32
        )

    def change(first: int, second: int) -> float:
        return float(np.abs(at(first) - at(second)).mean())

    heights = [height for height in range(MIN_SIDE, min(rows, MAX_SIDE) + 1) if rows % height == 0]
    for height in heights:
        if height < rows and height % 2 == 0:
            starts = [height * quarter // 8 * 2 for quarter in range(3)]
            across = np.mean([change(start, start + height) for start in starts])
            within = np.mean(
                [change(start, (start + height // 4 * 2) % (height - 6)) for start in starts]
            )
            nearby = np.mean([change(start, start + 2) for start in starts])
            if across < min(0.8 * within, 1.2 * nearby):
                return height
    return min(
        heights,
        key=lambda height: (
            height != rows or rows > 2 * row.width,
            abs(np.log(height / row.width / 0.8)),
        ),
        default=0,
    )


def propose(path: Path, given: Camera) -> list[tuple[Layout, bool]]:
    """Up to four layouts, likeliest first, each with whether it looks like a Bayer mosaic."""
    size = path.stat().st_size
    length = min(size, PROBE_BYTES)
    probe = read_bytes(path, min(size - length, 1 << 30) // 2 // ALIGNMENT * ALIGNMENT, length)
    proposals = []
    for rank, (line, pixels) in enumerate(
        likely_packings(probe, size, given)[:3] if size >= MIN_SIDE**2 else []
    ):
        group = group_of(line.packing, line.bits)
        total = size // group.size_bytes * group.pixels
        widths, bayer = likely_widths(pixels, total)
        widths = [width for width in widths if width % group.pixels == 0]
        widths = [width for width in widths if total % (width * (given.height or 1)) == 0]
        for width in [given.width] if given.width else widths[: 1 if rank else 2]:
            row = replace(line, width=width)
            height = given.height or likely_height(path, row, total // width)
            if height and width * height <= MAX_PIXELS:
                proposals.append((replace(row, height=height), bayer))
    return proposals
