"""TIFF stacks, through tifffile. What is written opens in Fiji, past 4 GB too."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files import formats
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.decoded import clip_of_frames, through_palette
from shutterline.camera.files.facts import recorded_facts
from shutterline.camera.files.formats.tiff_planes import planes_of
from shutterline.camera.files.orientation import Orientation
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.layout import Layout

CLASSIC_BYTES = 2**32 - 2**26
"""Offsets have 32 bits; this leaves room for tags. Larger results are BigTIFF."""
UNITS_S = {"s": 1, "sec": 1, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6, "ns": 1e-9}
UNITS_S |= {"µs": 1e-6, "\\u00B5s": 1e-6, "min": 60}
SIGNED_IMAGEJ = {"cf": 0, "c0": -32_768, "c1": 1}
"""ImageJ saves signed pixels as unsigned ones, with this calibration."""


class Meaning(NamedTuple):
    """What a page's numbers stand for."""

    photometric: int
    bits: int
    palette: bytes
    alpha: bool
    planar: bool
    orientation: int

    @classmethod
    def of(cls, page: Any, *, imagej: bool) -> "Meaning":
        photometric = page.photometric
        if photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG:
            photometric = PHOTOMETRIC.RGB  # once it is decoded
        # ImageJ's lookup tables only colour the display. It measures the numbers themselves.
        if imagej and photometric in (PHOTOMETRIC.PALETTE, PHOTOMETRIC.MINISWHITE):
            photometric = PHOTOMETRIC.MINISBLACK
        return cls(
            photometric,
            page.bitspersample,
            page.colormap.tobytes() if photometric == PHOTOMETRIC.PALETTE else b"",
            alpha=any(page.extrasamples),
            planar=page.axes.startswith("S"),
            orientation=page.tags.valueof("Orientation", 1),
        )

    def light(self, stored: Array) -> Array:
        """(H, W[, channels]), in which more is brighter."""
        pixels = np.moveaxis(stored, 0, -1) if self.planar else stored
        pixels = pixels[..., :-1] if self.alpha else pixels
        if self.photometric == PHOTOMETRIC.PALETTE:
            palette = np.frombuffer(self.palette, np.uint16).reshape(3, -1).T
            # Writers widen 8-bit colours by 256, by 257, or not at all.
            if palette.max() < 256 and self.bits <= 8:
                return through_palette(pixels, palette.astype(np.uint8))
            if not (palette % 256).any() or not (palette % 257).any():
                return through_palette(pixels, (palette >> 8).astype(np.uint8))
            return through_palette(pixels, palette)
        if self.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind == "u":
            return (1 << self.bits) - 1 - pixels
        known = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
        if self.photometric not in known:
            raise InputError(
                f"The TIFF holds {PHOTOMETRIC(self.photometric).name} pixels of {pixels.dtype}; "
                "save it as plain grey or RGB."
            )
        return pixels


def interval_s(tiff: Any) -> float | None:
    """Between frames, as ImageJ or OME metadata has it."""
    imagej = tiff.imagej_metadata or {}
    ome = tiff.ome_metadata or ""
    interval = imagej.get("finterval")
    unit = imagej.get("tunit", "s")
    if increment := re.search(r'TimeIncrement="([\d.eE+-]+)"', ome):
        named = re.search(r'TimeIncrementUnit="(.*?)"', ome)
        interval = float(increment[1])
        unit = named[1] if named else "s"
    return interval * UNITS_S[unit] if interval and unit in UNITS_S else None


def read(path: Path, stated: Camera) -> Clip:
    with tifffile.TiffFile(path, _multifile=False) as tiff:
        if tiff.is_dng:
            dng: Clip = formats.load("dng").read(path, stated)
            return dng
        planes = planes_of(tiff, stated)
        first = planes.keyframe
        imagej = tiff.imagej_metadata or {}
        Layout(first.imagewidth, first.imagelength, 8, "u8")  # refuses an absurd size
        meaning = Meaning.of(first, imagej=bool(imagej))
        interval = interval_s(tiff)
        kind = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
    signed = kind.itemsize == 2 and SIGNED_IMAGEJ.items() <= imagej.items()

    def stored(position: int) -> Array:
        offset = planes.offsets[position]
        if planes.bare:
            return np.frombuffer(read_bytes(path, offset, first.nbytes), kind).reshape(first.shape)
        with tifffile.TiffFile(path) as tiff:
            tiff.filehandle.seek(offset)
            page = tifffile.TiffPage(tiff, index=position)
            if page.shape != first.shape or Meaning.of(page, imagej=bool(imagej)) != meaning:
                raise InputError(
                    f"Page {position} of {path} differs from the first in size, depth, colours "
                    "or orientation."
                )
            return page.asarray()

    def load(position: int) -> Array:
        pixels = meaning.light(stored(position))
        return pixels.astype(np.int32) + SIGNED_IMAGEJ["c0"] if signed else pixels

    recorded = recorded_facts(
        path,
        stated,
        bits=meaning.bits if 8 < meaning.bits < 16 and not meaning.palette else None,
        fps=interval and float(f"{1 / interval:.9g}"),
        channel=planes.channel,
        series=planes.series,
    )
    length = len(planes.offsets)
    orientation = Orientation.of_tag(meaning.orientation)
    clip = clip_of_frames(load, length, stated, recorded, orientation)
    shortfall = f"{path} ends early: only its first {length:,} frames can be read."
    return clip if planes.whole else replace(clip, shortfall=shortfall)


def write(path: Path, frames: Iterable[Array], info: ResultInfo) -> None:
    shape = (info.count, *info.shape)
    axes = "TYXS"[: 1 + len(info.shape)]
    metadata: dict[str, Any] = {"Info": info.provenance}
    if len(info.shape) == 3 and info.kind != np.uint8:
        # ImageJ has interleaved colour at 8 bits only.
        shape = (info.count, 3, *info.shape[:2])
        axes = "TCYX"
        frames = (plane for frame in frames for plane in frame.transpose(2, 0, 1))
        metadata["mode"] = "composite"
    if info.camera.fps:
        metadata["finterval"] = 1 / info.camera.fps
    huge = np.prod(shape, dtype=float) * info.kind.itemsize + 256 * info.count > CLASSIC_BYTES
    tifffile.imwrite(
        path,
        iter(frames),
        shape=shape,
        dtype=info.kind,
        imagej=True,
        truncate=bool(huge),
        metadata={**metadata, "axes": axes},
    )
