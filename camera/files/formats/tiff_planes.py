"""Which of a TIFF's planes are the frames of one clip."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.facts import chosen

AXIS_NAMES = {"C": "channels", "Z": "slices"}
UNRELATED_PAGES = ("generic", "uniform", "shaped")
"""Kinds of series that may only show how the pages happened to be written."""


class Planes(NamedTuple):
    keyframe: Any
    offsets: Sequence[int]
    bare: bool
    """The offsets are those of pixels that lie back to back, and not of pages."""
    whole: bool
    channel: int | None = None
    series: int | None = None


def chain_is_broken(tiff: Any) -> bool:
    """tifffile only logs it when the last page points on to one that is not there."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    return bool(pointer != bytes(tiff.tiff.offsetsize))


def is_whole(page: Any) -> bool:
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    return bool(max(ends) <= page.parent.filehandle.size)


def along_time(
    tiff: Any, sizes: dict[str, int], stated: Camera
) -> tuple[range | list[int], int | None]:
    """The numbers of the planes that follow each other in time, and which channel they are."""
    sizes = {axis: size for axis, size in sizes.items() if size > 1}
    time = "T" if "T" in sizes else next((axis for axis in sizes if axis != "C"), None)
    count = math.prod(sizes.values())
    if count > tiff.filehandle.size:
        raise InputError(f"{tiff.filename} is damaged: it claims {count:,} planes.")
    if not (others := [axis for axis in sizes if axis != time]):
        return range(count), None
    numbers = np.arange(count).reshape(tuple(sizes.values()))
    by_time = np.moveaxis(numbers, list(sizes).index(time), 0) if time else numbers[None]
    by_time = by_time.reshape(len(by_time), -1)
    names = re.findall(r'<Channel [^>]*\bName="(.*?)"', tiff.ome_metadata or "")
    what = " and ".join(AXIS_NAMES.get(axis, "planes") for axis in others)
    channel = chosen(
        f"{what} at each of {len(by_time):,} times",
        "--channel",
        names if len(names) == by_time.shape[1] else [""] * by_time.shape[1],
        stated.channel,
    )
    return by_time[:, channel].tolist(), channel


def leading_sizes(series: Any) -> dict[str, int]:
    """The axes along which its pages lie. Unnamed ones are told apart by their place."""
    count = len(series.shape) - len(series.keyframe.shape)
    axes = [axis if axis in "TCZ" else str(at) for at, axis in enumerate(series.axes[:count])]
    return dict(zip(axes, series.shape, strict=False))


def back_to_back(tiff: Any, page: Any, numbers: Sequence[int], channel: int | None) -> Planes:
    """ImageJ, MetaMorph and others may list only the first of such planes."""
    start = page.dataoffsets[0]
    size = tiff.filehandle.size
    present = (size - start) // page.nbytes
    offsets = [start + number * page.nbytes for number in numbers if number < present]
    return Planes(page, offsets, bare=True, whole=len(offsets) == len(numbers), channel=channel)


def listed(tiff: Any, pages: Sequence[Any], channel: int | None = None) -> Planes:
    whole = next((at for at, page in enumerate(pages) if not is_whole(page)), len(pages))
    return Planes(
        pages[0].aspage(),
        [page.offset for page in pages[:whole]],
        bare=False,
        whole=whole == len(pages) and not chain_is_broken(tiff),
        channel=channel,
    )


def of_series(tiff: Any, series: Any, stated: Camera) -> Planes:
    if series.keyframe.imagedepth > 1:
        raise InputError(
            f"{tiff.filename} holds tiled volumes; save it with a page for each frame."
        )
    numbers, channel = along_time(tiff, leading_sizes(series), stated)
    if series.is_truncated or len(series) == 1 < len(numbers):
        return back_to_back(tiff, series.keyframe, numbers, channel)
    # A page is missing where the recording stopped, or where it goes on in another file.
    pages = [series[number] for number in numbers if number < len(series)]
    return listed(tiff, [page for page in pages if page is not None], channel)


def planes_of(tiff: Any, stated: Camera) -> Planes:
    first = tiff.pages.first
    imagej = tiff.imagej_metadata or {}
    # tifffile gives up on the shape of such a file if it ends early.
    if imagej.get("images", 1) > 1 and first.is_final:
        depth = {"Z": imagej.get("slices", 1), "C": imagej.get("channels", 1)}
        sizes = {"T": imagej["images"] // math.prod(depth.values()), **depth}
        return back_to_back(tiff, first, *along_time(tiff, sizes, stated))
    all_series = [series for series in tiff.series if not series.keyframe.is_reduced]
    alike = len({(series.keyframe.shape, series.dtype) for series in all_series}) == 1
    plain = all(
        series.kind in UNRELATED_PAGES
        and not series.is_truncated
        and series.keyframe.imagedepth == 1
        and not series.name
        and [axis for axis, size in leading_sizes(series).items() if size > 1] in ([], ["0"], ["T"])
        for series in all_series
    )
    if alike and plain:
        return listed(tiff, [page for page in tiff.pages if not page.keyframe.is_reduced])
    names = [series.name or "×".join(map(str, series.shape)) for series in all_series]
    number = chosen("series", "--series", names, stated.series)
    return of_series(tiff, all_series[number or 0], stated)._replace(series=number)
