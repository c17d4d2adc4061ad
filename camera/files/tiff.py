"""TIFF stacks, through tifffile. What is written opens in Fiji, past 4 GB too."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, clip_of_frames, read_bytes
from shutterline.camera.files.product import Product
from shutterline.camera.layout import Layout

CLASSIC_BYTES = 2**32 - 2**26


def chain_is_broken(tiff: Any) -> bool:
    """tifffile only logs it when the last page points on to one that is not there."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    return bool(pointer != bytes(tiff.tiff.offsetsize))


def read(path: Path, stated: Camera) -> Clip:
    size = path.stat().st_size
    with tifffile.TiffFile(path) as tiff:
        first, imagej = tiff.pages.first, tiff.imagej_metadata or {}
        Layout(first.imagewidth, first.imagelength, 8, "u8")  # refuses an absurd size
        if (
            imagej.get("channels", 1) > 1
            or first.samplesperpixel > 4
            or first.imagedepth > 1
            or first.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        ):
            raise InputError(
                f"{path} has several channels or inverted greys; save one plain stack."
            )
        recorded = Camera(bits=first.bitspersample if 8 < first.bitspersample < 16 else None)
        if imagej.get("images", 1) > 1 and first.is_final:
            # ImageJ stores frames back to back, and past 4 GB lists only the first.
            start, shape, kind = (
                first.dataoffsets[0],
                first.shape,
                np.dtype(first.dtype).newbyteorder(tiff.byteorder),
            )
            step = first.nbytes
            length = min(imagej["images"], (size - start) // step)
            whole = length == imagej["images"]

            def load(at: int) -> Array:
                return np.frombuffer(read_bytes(path, start + at * step, step), kind).reshape(shape)

        else:
            offsets, whole = [], True
            for page in tiff.pages:
                if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > size:
                    whole = False
                    break
                if not page.keyframe.is_reduced:  # type: ignore[union-attr]
                    offsets.append(page.offset)
            length, whole = len(offsets), whole and not chain_is_broken(tiff)

            def load(at: int) -> Array:
                with tifffile.TiffFile(path) as tiff:
                    tiff.filehandle.seek(offsets[at])
                    page = tifffile.TiffPage(tiff, index=at)
                    if page.shape != first.shape:
                        raise InputError(
                            f"Frame {at} of {path} is {page.shape}, unlike the first, "
                            f"{first.shape}."
                        )
                    return (
                        np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
                    )

    clip = clip_of_frames(load, length, stated, recorded)
    return (
        clip
        if whole
        else replace(
            clip, shortfall=f"{path} ends early: only its first {length:,} frames are whole."
        )
    )


def write(path: Path, frames: Iterable[Array], product: Product) -> None:
    shape, axes = (product.count, *product.shape), "TYXS"[: 1 + len(product.shape)]
    metadata: dict[str, Any] = {"Info": product.provenance}
    if len(product.shape) == 3 and product.kind != np.uint8:
        # ImageJ has interleaved colour at 8 bits only.
        shape, axes = (product.count, 3, *product.shape[:2]), "TCYX"
        frames = (plane for frame in frames for plane in frame.transpose(2, 0, 1))
        metadata["mode"] = "composite"
    if product.camera.fps:
        metadata["finterval"] = 1 / product.camera.fps
    huge = np.prod(shape, dtype=float) * product.kind.itemsize + 256 * product.count > CLASSIC_BYTES
    tifffile.imwrite(
        path,
        iter(frames),
        shape=shape,
        dtype=product.kind,
        imagej=True,
        truncate=bool(huge),
        metadata={**metadata, "axes": axes},
    )
