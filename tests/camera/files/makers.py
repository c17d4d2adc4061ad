"""Writes frames as cameras' own software does, independently of the readers."""

import struct

import numpy as np
import tifffile

from shutterline.camera.layout import Layout

CFA_CODES = {"mono": 0, "GBRG": 3, "RGGB": 4, "GRBG": 5, "BGGR": 6}


def write_cine(path, frames, pattern, bits, black, *, packed=False, old=False, exposures_s=None):
    count, height, width = frames.shape
    setup = bytearray(904 if old else 7300)
    struct.pack_into("<2sH", setup, 140, b"ST", len(setup))
    struct.pack_into("<2I", setup, 768, 1000, 100)
    struct.pack_into("<I", setup, 808, CFA_CODES[pattern])
    struct.pack_into("<I", setup, 896, bits)
    if not old:
        struct.pack_into("<I", setup, 1568, 100_000)
        struct.pack_into("<2i", setup, 5732, black, (1 << bits) - 1)
    ticks = [round(exposure * 2**32) for exposure in exposures_s or []]
    tags = struct.pack(f"<IHH{len(ticks)}I", 8 + 4 * len(ticks), 1003, 0, *ticks) if ticks else b""
    images = [
        Layout(width, height, 12, "msb-first").pack(frame)
        if packed
        else frame[::-1].astype("<u2").tobytes()
        for frame in frames
    ]
    table_at, size = 84 + len(setup) + len(tags), len(images[0])
    kind = 0 if pattern == "mono" else 2
    header = struct.pack(
        "<2sHHHiIiIIIIQ", b"CI", 44, kind, 1, -5, count, -5, count, 44, 84, table_at, 0
    )
    bitmap = struct.pack("<IiiHHII16x", 40, width, height, 1, 16, 1024 * packed, size)
    table = struct.pack(
        f"<{count}Q", *(table_at + 8 * count + at * (size + 8) for at in range(count))
    )
    path.write_bytes(
        header
        + bitmap
        + setup
        + tags
        + table
        + b"".join(struct.pack("<II", 8, size) + image for image in images)
    )


def write_mraw(path, frames, bits, side="Lower"):
    count, height, width = frames.shape
    path.write_bytes((frames << (16 - bits) * (side == "Higher")).astype("<u2").tobytes())
    facts = {
        "Record Rate(fps)": 1000,
        "Shutter Speed(s)": "1/10000",
        "Total Frame": count,
        "Start Frame": -2,
        "Image Width": width,
        "Image Height": height,
        "Color Type": "Raw",
        "Color Bit": 16,
        "EffectiveBit Depth": bits,
        "EffectiveBit Side": side,
    }
    lines = ["#Camera Information Header", *(f"{key} : {value}" for key, value in facts.items())]
    path.with_suffix(".CIH").write_bytes("\r\n".join(lines).encode())


def write_dng(path, frame, pattern, bits, blacks, margin=0, matrix=None, balance=(1, 1, 1)):
    """`pattern` and `blacks` describe `frame`, the active area, which lies `margin` pixels in."""
    height, width = frame.shape
    matrix = np.eye(3) if matrix is None else matrix
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (50708, "s", 0, "Test"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, ["RGB".index(letter) for letter in pattern]),
        (50713, "H", 2, (2, 2)),
        (50714, "I", 4, blacks),
        (50717, "I", 1, (1 << bits) - 1),
        (50829, "I", 4, (margin, margin, margin + height, margin + width)),
        (
            50721,
            "2i",
            9,
            [part for value in matrix.ravel() for part in (round(value * 1e4), 10_000)],
        ),
        (50778, "H", 1, 21),
        (50728, "2I", 3, [part for gain in balance for part in (round(1e4 / gain), 10_000)]),
    ]
    padded = np.pad(frame.astype(np.uint16), (margin, 0))
    tifffile.imwrite(
        path,
        padded,
        photometric="cfa",
        subfiletype=0,
        metadata=None,
        extratags=[(*tag, True) for tag in tags],
    )
