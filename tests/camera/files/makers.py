"""Writes frames as cameras' own software does, independently of the readers."""

import struct
from fractions import Fraction

import av
import numpy as np
import tifffile

from shutterline.camera.layout import Layout

CFA_CODES = {"mono": 0, "GBRG": 3, "RGGB": 4, "GRBG": 5, "BGGR": 6}
TRIGGER = 1_700_000_000 << 32


def write_cine(
    path,
    frames,
    pattern,
    bits,
    black,
    *,
    packed=False,
    old=False,
    exposures_s=None,
    times_s=None,
    rotation=0,
    flips=(0, 0),
):
    count, height, width = frames.shape
    setup = bytearray(904 if old else 7300)
    struct.pack_into("<2sH", setup, 140, b"ST", len(setup))
    struct.pack_into("<2I", setup, 768, 1000, 100)
    struct.pack_into("<I", setup, 808, CFA_CODES[pattern])
    struct.pack_into("<I", setup, 896, bits)
    struct.pack_into("<2I", setup, 756, *flips)
    struct.pack_into("<i", setup, 884, rotation)
    if not old:
        struct.pack_into("<I", setup, 1568, 100_000)
        struct.pack_into("<2i", setup, 5732, black, (1 << bits) - 1)
    ticks = [round(exposure * 2**32) for exposure in exposures_s or []]
    tags = struct.pack(f"<IHH{len(ticks)}I", 8 + 4 * len(ticks), 1003, 0, *ticks) if ticks else b""
    if times_s:
        ticks = [TRIGGER + round(time * 2**32) for time in times_s]
        tags += struct.pack(f"<IHH{count}Q", 8 + 8 * count, 1002, 0, *ticks)
    images = [
        Layout(width, height, 12, "msb-first").pack(frame)
        if packed
        else frame[::-1].astype("<u2").tobytes()
        for frame in frames
    ]
    table_at, size = 84 + len(setup) + len(tags), len(images[0])
    kind = 0 if pattern == "mono" else 2
    header = struct.pack(
        "<2sHHHiIiIIIIQ", b"CI", 44, kind, 1, -5, count, -5, count, 44, 84, table_at, TRIGGER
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
    path.write_bytes((frames << (16 - bits) * (side == "Higher")).astype("<u2").tobytes())
    write_cih(path, frames, bits, side)


def write_cih(path, frames, bits, side="Lower", changes=()):
    count, height, width = frames.shape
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
        **dict(changes),
    }
    lines = ["#Camera Information Header", *(f"{key} : {value}" for key, value in facts.items())]
    path.with_suffix(".CIH").write_bytes("\r\n".join(lines).encode())


def write_dng(
    path, frame, pattern, bits, blacks, margin=0, matrix=None, balance=(1, 1, 1), more=()
):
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
        extratags=[(*tag, True) for tag in [*tags, *more]],
    )


def write_seq(
    path, frames, bits, image_format=100, *, version=5, times_s=None, origin=0, compression=0
):
    count, height, width = frames.shape[:3]
    size, header = frames[0].nbytes, bytearray(8192 if version >= 5 else 1024)
    block = (size + 8) // 512 * 512 + 512
    struct.pack_into("<I24sii", header, 0, 0xFEED, "Norpix seq".encode("utf-16-le"), version, 1024)
    depth = 8 * size // (width * height)
    facts = (width, height, depth, bits, size, image_format, count, origin, block, 100.0)
    struct.pack_into("<9Id", header, 548, *facts)
    struct.pack_into("<I", header, 620, compression)
    blocks = []
    for frame, time_s in zip(frames, times_s or np.arange(count) / 100, strict=True):
        seconds, micro = divmod(round(1e6 * time_s), 10**6)
        stamp = struct.pack("<IHH", 1_700_000_000 + seconds, *divmod(micro, 1000))
        blocks.append((frame.tobytes() + stamp).ljust(block, b"\0"))
    path.write_bytes(header + b"".join(blocks[-origin:] + blocks[:-origin] if origin else blocks))


def write_video(path, frames, codec, stored, given, fps=30, options=None, prepare=None, ticks=None):
    """`stored` and `given` are FFmpeg's pixel formats."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, options or {})
        pictures = [av.VideoFrame.from_ndarray(frame, format=given) for frame in frames]
        context = stream.codec_context
        context.width, context.height, context.pix_fmt = (
            pictures[0].width,
            pictures[0].height,
            stored,
        )
        if prepare:
            prepare(stream)
        for number, picture in zip(ticks or range(len(frames)), pictures, strict=True):
            picture.pts, picture.time_base = number, Fraction(1, fps)
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def write_palette_avi(path, indices, palette, fps=4000):
    """As Photron's and Phantom's software export grey: 8-bit bitmaps, bottom-up."""
    count, height, width = indices.shape

    def chunk(name, data):
        return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)

    images = [np.pad(frame[::-1], ((0, 0), (0, -width % 4))).tobytes() for frame in indices]
    size = len(images[0])
    main = struct.pack("<10I16x", 10**6 // fps, 0, 0, 16, count, 0, 1, size, width, height)
    stream = b"vidsDIB " + struct.pack("<12x7I8x", 1, fps, 0, count, size, 0, 0)
    bitmap = struct.pack("<IiiHHII8x2I", 40, width, height, 1, 8, 0, size, 256, 0)
    colours = np.pad(palette[:, ::-1], ((0, 0), (0, 1))).tobytes()
    streams = chunk(b"LIST", b"strl" + chunk(b"strh", stream) + chunk(b"strf", bitmap + colours))
    index = (b"00db" + struct.pack("<3I", 16, 4 + at * (size + 8), size) for at in range(count))
    parts = [
        chunk(b"LIST", b"hdrl" + chunk(b"avih", main) + streams),
        chunk(b"LIST", b"movi" + b"".join(chunk(b"00db", image) for image in images)),
        chunk(b"idx1", b"".join(index)),
    ]
    path.write_bytes(chunk(b"RIFF", b"AVI " + b"".join(parts)))
