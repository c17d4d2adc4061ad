"""One clip, in every format and variant that the libraries can write.

Each comes back exact, in any order of reading, or is refused with its cause.
"""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from shutterline.client import Camera, InputError, open_clip
from tests.camera.files import makers

TO_STORED = {
    1: lambda x: x,
    2: lambda x: x[:, :, ::-1],
    3: lambda x: x[:, ::-1, ::-1],
    4: lambda x: x[:, ::-1],
    5: lambda x: x.swapaxes(1, 2),
    6: lambda x: np.rot90(x, 1, (1, 2)),
    7: lambda x: np.rot90(x, 2, (1, 2)).swapaxes(1, 2),
    8: lambda x: np.rot90(x, -1, (1, 2)),
}
"""By Exif's orientation. Pillow's and FFmpeg's readings of it are tested in test_meaning.py."""
SHUFFLE = np.random.default_rng(0).permutation(256).astype(np.uint8)
GREYS = np.argsort(SHUFFLE).astype(np.uint8)[:, None].repeat(3, 1)
"""The palette that undoes the shuffle."""


class Variant(NamedTuple):
    name: str
    write: Callable
    kind: str = "u2"
    top: int | None = None
    colour: bool = False
    flags: dict | None = None
    cause: str | None = None


def tiff(**options):
    return lambda path, x: tifffile.imwrite(path, x, **{"photometric": "minisblack"} | options)


def changed(write, change):
    return lambda path, x: write(path, change(x))


def appended(**options):
    def write(path, x):
        for at, part in enumerate(np.split(x, [1, 3])):
            compression = ["zlib", None][at % 2]
            tiff(append=True, compression=compression, **options)(path, part)

    return write


def with_thumbnails(path, x):
    for frame in x:
        tiff(append=True, metadata=None)(path, frame)
        tiff(append=True, metadata=None, subfiletype=1)(path, frame[::4, ::4])


def two_positions(path, x):
    with tifffile.TiffWriter(path, ome=True) as writer:
        for name, frames in (("left", x[::-1]), ("right", x)):
            writer.write(frames, photometric="minisblack", metadata={"axes": "TYX", "Name": name})


def second_of_two(axis):
    return lambda x: np.stack([x[::-1], x], axis)


def with_alpha(x):
    x = x if x.ndim == 4 else x[..., None]
    return np.concatenate([x, x[:, ::-1, :, :1]], 3)


def tiff_variants():
    codecs = [None, "lzw", "zlib", "packbits", "zstd", "lzma"]
    for kind, codec, order in product(["u1", "u2", "u4", "i2", "i4", "f4", "f8"], codecs, "<>"):
        write = tiff(compression=codec, byteorder=order, bigtiff=order == ">")
        yield Variant(f"{kind} {codec} {'<>'.index(order)}.tif", write, kind)
    for name, options in {
        "tiled": {"tile": (16, 16)},
        "strips": {"rowsperstrip": 3, "compression": "zlib", "predictor": True},
        "bare": {"metadata": None},
        "first page only": {"truncate": True},
        "png": {"compression": "png"},
        "jpeg2000": {"compression": "jpeg2000", "compressionargs": {"reversible": True}},
    }.items():
        yield Variant(f"{name}.tif", tiff(**options))
    for bits in (10, 12, 14):
        yield Variant(f"{bits} bits.tif", tiff(bitspersample=bits), top=1 << bits)
    for kind, axes, codec in product(["imagej", "ome"], ["TYX", "ZYX"], [None, "zlib"]):
        options = {kind: True, "metadata": {"axes": axes}, "compression": codec}
        yield Variant(f"{kind} {axes} {codec}.tif", tiff(**options))
    for kind, axes, codec in product(
        ["imagej", "ome", "shaped"], ["TCYX", "TZYX", "CTYX"], [None, "zlib"]
    ):
        if (kind, axes) != ("imagej", "CTYX"):
            write = tiff(**{kind: True}, metadata={"axes": axes}, compression=codec)
            write = changed(write, second_of_two(axes[0] == "T" and 1))
            yield Variant(
                f"{kind} {axes} {codec}.tif", write, cause=r"2 (channels|slices) at each of \d"
            )
            yield Variant(f"{kind} {axes} {codec} 1.tif", write, flags={"channel": 1})
    yield Variant("unnamed axes.tif", changed(tiff(), second_of_two(1)), cause="--channel")
    samples = changed(tiff(planarconfig="contig"), second_of_two(3))
    yield Variant("two samples.tif", samples, cause="2 channels")
    yield Variant("two samples 1.tif", samples, flags={"channel": 1})
    yield Variant("positions.tif", two_positions, cause=r"--series from 0 \(left\), 1 \(right\)")
    yield Variant("positions 1.tif", two_positions, flags={"series": 1})
    yield Variant("appended.tif", appended())
    yield Variant("appended bare.tif", appended(metadata=None))
    yield Variant("thumbnails.tif", with_thumbnails)
    yield Variant("volume.tif", tiff(volumetric=True, tile=(16, 16, 16)), cause="volumes")
    for kind in ("u1", "u2"):
        yield Variant(
            f"inverted {kind}.tif", changed(tiff(photometric="miniswhite"), np.invert), kind
        )
        yield Variant(f"rgb {kind}.tif", tiff(photometric="rgb"), kind, colour=True)
        yield Variant(
            f"rgba {kind}.tif", changed(tiff(photometric="rgb"), with_alpha), kind, colour=True
        )
        planar = changed(
            tiff(photometric="rgb", planarconfig="separate"), lambda x: np.moveaxis(x, 3, 1)
        )
        yield Variant(f"planar {kind}.tif", planar, kind, colour=True)
    for scale in (256, 257):
        write = tiff(photometric="palette", colormap=GREYS.T.astype("u2") * scale)
        yield Variant(f"palette {scale}.tif", changed(write, SHUFFLE.take), "u1")
    lookup = tiff(
        imagej=True,
        photometric=None,
        colormap=np.indices((3, 256)).prod(0).astype("u2"),
        metadata={"axes": "TYX"},
    )
    yield Variant("imagej lookup table.tif", lookup, "u1")
    signed = tiff(imagej=True, metadata={"axes": "TYX", "cf": 0, "c0": -32768.0, "c1": 1.0})
    yield Variant("imagej signed.tif", changed(signed, lambda x: x.view("u2") ^ 0x8000), "i2")
    inks = changed(tiff(photometric="separated"), with_alpha)
    yield Variant("cmyk.tif", inks, "u1", colour=True, cause="SEPARATED")
    yield Variant("complex.tif", changed(tiff(), lambda x: x * 1j), cause="complex")
    yield Variant("one bit.tif", changed(tiff(), lambda x: x > 9), cause="bool")
    for tag, to_stored in TO_STORED.items():
        write = changed(tiff(extratags=[(274, "H", 1, tag, False)]), to_stored)
        yield Variant(f"orientation {tag}.tif", write)
    yield Variant("tiff.dat", tiff())


def folder_of(suffix, save):
    def write(path, x):
        path.mkdir()
        for number, frame in enumerate(x, -2):
            save(path / f"shot_{number:03}{suffix}", np.ascontiguousarray(frame))

    return write


def pillow(palette=None, orientation=1, **options):
    def save(path, frame):
        picture, exif = Image.fromarray(frame), Image.Exif()
        exif[274] = orientation
        if palette is not None:
            picture.putpalette(palette.tobytes())
        picture.save(path, exif=exif, **options)

    return save


def png(path, frame):
    path.write_bytes(imagecodecs.png_encode(frame))


def pgm(path, frame):
    header = f"P5 {frame.shape[1]} {frame.shape[0]} {np.iinfo(frame.dtype).max}\n"
    with path.open("ab") as file:
        file.write(header.encode() + frame.astype(frame.dtype.newbyteorder(">")).tobytes())


def animation(path, x):
    first, *rest = map(Image.fromarray, x)
    first.save(path, save_all=True, append_images=rest)


def picture_variants():
    for kind, colour in product(["u1", "u2"], [False, True]):
        yield Variant(f"png {kind} {colour}", folder_of(".png", png), kind, colour=colour)
        write = changed(folder_of(".png", png), with_alpha)
        yield Variant(f"png alpha {kind} {colour}", write, kind, colour=colour)
    for kind in ("u1", "u2"):
        yield Variant(f"pgm {kind}", folder_of(".pgm", pgm), kind)
        yield Variant(f"{kind}.pgm", lambda path, x: [pgm(path, frame) for frame in x], kind)
        yield Variant(
            f"{kind} animated.png",
            animation,
            kind,
            cause="16-bit animation" if kind == "u2" else None,
        )
    for suffix in (".png", ".bmp"):
        write = changed(folder_of(suffix, pillow(GREYS)), SHUFFLE.take)
        yield Variant(f"palette {suffix[1:]}", write, "u1")
        yield Variant(f"colour {suffix[1:]}", folder_of(suffix, pillow()), "u1", colour=True)
    for tag, to_stored in TO_STORED.items():
        yield Variant(f"png {tag}", changed(folder_of(".png", pillow(orientation=tag)), to_stored))

        def dng(path, frame, tag=tag):
            makers.write_dng(path, frame, "RGGB", 16, [0] * 4, more=[(274, "H", 1, tag)])

        yield Variant(f"dng {tag}", changed(folder_of(".dng", dng), to_stored))
    yield Variant("tiffs", folder_of(".tif", tifffile.imwrite))
    yield Variant("arrays", folder_of(".npy", np.save))
    yield Variant("a.gif", animation, "u1", cause="GIF")
    yield Variant("a.webp", animation, "u1", cause="WebP")


def saved_twice(path, x):
    with path.open("wb") as file:
        np.save(file, x)
        np.save(file, x)


def array_variants():
    for kind, order in product(["u1", ">u2", "u8", "i1", "i8", "f2", ">f4", "f8"], "CF"):
        write = changed(np.save, lambda x, order=order: np.asarray(x, order=order))
        yield Variant(f"{kind.replace('>', 'big ')} {order}.npy", write, kind, top=100)
    yield Variant("rgb.npy", np.save, "u1", colour=True)
    yield Variant("last.npy", changed(np.save, lambda x: np.moveaxis(x, 0, 2)), cause="last axis")
    yield Variant("channels.npy", changed(np.save, second_of_two(3)), cause="2 channels")
    yield Variant("five axes.npy", changed(np.save, second_of_two(1)), cause="rows by columns")
    yield Variant("twice.npy", saved_twice, cause="several arrays")
    yield Variant("a.npz", np.savez, cause="ZIP")


def video(*facts, **options):
    return lambda path, x: makers.write_video(path, x, *facts, **options)


def video_variants():
    for suffix, fps in [(".mkv", 30), (".mkv", 5000), (".avi", 1000)]:
        for bits in (8, 10, 12, 14, 16):
            form, kind = ("gray", "u1") if bits == 8 else (f"gray{bits}le", "u2")
            write = video("ffv1", form, form, fps, {"g": "3"})
            yield Variant(f"ffv1 {bits} {fps}{suffix}", write, kind, 1 << bits)
    for suffix in (".avi", ".mov"):
        yield Variant(f"png{suffix}", video("png", "gray16be", "gray16le"))
        yield Variant(f"png rgb{suffix}", video("png", "rgb24", "rgb24"), "u1", colour=True)
    yield Variant("raw.avi", video("rawvideo", "gray", "gray"), "u1")
    yield Variant("raw bgr.avi", video("rawvideo", "bgr24", "rgb24"), "u1", colour=True)
    yield Variant("huffyuv.avi", video("huffyuv", "rgb24", "rgb24"), "u1", colour=True)
    yield Variant("rgb48.mkv", video("ffv1", "gbrp16le", "rgb48le"), colour=True)
    for suffix in (".mp4", ".mkv", ".avi"):
        lossless = {"qp": "0", "g": "4"}
        write = video("libx264rgb", "rgb24", "rgb24", options=lossless)
        yield Variant(f"h264 rgb{suffix}", write, "u1", colour=True)
        write = video("libx264", "gray", "gray", options=lossless | {"color_range": "pc"})
        yield Variant(f"h264 grey{suffix}", write, "u1", flags={"pattern": "mono"})
    for degrees in (90, 180, 270):
        write = video("png", "gray", "gray", prepare=lambda s, d=degrees: s.set_display_rotation(d))
        write = changed(write, lambda x, d=degrees: np.rot90(x, -d // 90, (1, 2)).copy())
        yield Variant(f"turned {degrees}.mov", write, "u1")
    slanted = video("png", "gray", "gray", prepare=lambda stream: stream.set_display_rotation(30))
    yield Variant("slanted.mov", slanted, "u1", cause="turned by 30°.*--geometry stored")
    yield Variant("slanted stored.mov", slanted, "u1", flags={"geometry": "stored"})
    palette = changed(lambda path, x: makers.write_palette_avi(path, x, GREYS), SHUFFLE.take)
    yield Variant("palette.avi", palette, "u1")


def camera_variants():
    for packed, degrees, flips in product([False, True], [0, 90, -90], product([0, 1], repeat=2)):

        def cine(path, x, packed=packed, degrees=degrees, flips=flips):
            x = np.rot90(x, -degrees // 90, (1, 2))[:, :: 1 - 2 * flips[1], :: 1 - 2 * flips[0]]
            makers.write_cine(path, x, "RGGB", 12, 0, packed=packed, rotation=degrees, flips=flips)

        yield Variant(f"{packed} {degrees} {flips}.cine", cine, top=4096)
    for side in ("Lower", "Higher"):
        yield Variant(f"{side}.mraw", lambda p, x, s=side: makers.write_mraw(p, x, 12, s), top=4096)

    def seq(*facts, **options):
        return lambda path, x: makers.write_seq(path, x, *facts, **options)

    for version in (4, 5):
        yield Variant(f"8 {version}.seq", seq(8, version=version), "u1")
        yield Variant(f"12 {version}.seq", seq(12, 101, version=version), top=4096)
    yield Variant("top.seq", changed(seq(12, 112), lambda x: x << 4), top=4096)
    yield Variant("swapped.seq", changed(seq(12, 114), lambda x: (x << 4).astype(">u2")), top=4096)
    yield Variant("bgr.seq", changed(seq(8, 200), lambda x: x[..., ::-1]), "u1", colour=True)
    yield Variant("loop.seq", seq(16, origin=2))
    yield Variant("jpeg.seq", seq(16, compression=1), cause="compressed")
    yield Variant("seq.bin", seq(16))


VARIANTS = [
    *tiff_variants(),
    *picture_variants(),
    *array_variants(),
    *video_variants(),
    *camera_variants(),
]


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda variant: variant.name)
def test_it_comes_back_exact_or_is_refused_with_its_cause(variant, tmp_path):
    rng = np.random.default_rng(list(variant.name.encode()))
    kind = np.dtype(variant.kind)
    shape = (rng.integers(5, 12), *(4 * rng.integers(6, 14, 2) + [0, 32]), *[3] * variant.colour)
    top = variant.top or (256 if kind.itemsize == 1 else 32_768)
    frames = rng.uniform(0 if kind.kind == "u" else -top, top, shape).astype(kind)
    variant.write(path := tmp_path / variant.name, frames)
    if variant.cause:
        with pytest.raises(InputError, match=variant.cause):
            open_clip(path)
        return
    clip = open_clip(path, Camera(**variant.flags or {}))
    assert (len(clip), clip.shortfall) == (len(frames), "")
    for at in [*range(len(frames)), *rng.permutation(len(frames)).tolist()]:
        assert np.array_equal(clip.pixels(at), frames[at].astype(np.float32)), at
