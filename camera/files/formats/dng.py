"""DNG and other camera raws in, through rawpy; the denoised mosaic out, as DNG."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import rawpy
import tifffile

from shutterline.camera.arrays import Array
from shutterline.camera.colour import XYZ_FROM_SRGB, balance_and_matrix
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.decoded import clip_of_frames
from shutterline.camera.files.facts import recorded_facts
from shutterline.camera.files.orientation import Orientation
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.mosaic import BAYER, tiled

FRACTIONS = {tifffile.DATATYPE.RATIONAL: "u4", tifffile.DATATYPE.SRATIONAL: "i4"}
BLACK = 1024
"""Of a written file: room for the values below black."""
WHITE = 65_535
HEADROOM = 4
"""How far above white a written file keeps what the gain has lifted there."""


def colour_of(raw: Any) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if min(balance := np.array(raw.camera_whitebalance[:3])) > 0:
        facts["white_balance"] = balance / balance[1]
    if raw.color_matrix[:, :3].any():
        facts["colour_matrix"] = raw.color_matrix[:, :3]
    elif raw.rgb_xyz_matrix[:3].any():
        facts["colour_matrix"] = balance_and_matrix(
            np.linalg.inv(raw.rgb_xyz_matrix[:3] @ XYZ_FROM_SRGB)
        )[1]
    return facts


def tag_numbers(path: Path, tags: Any, name: str) -> Array:
    """Zero, if there is no such tag."""
    if name not in tags:
        return np.zeros(1)
    tag = tags[name]
    if tag.dtype not in FRACTIONS:
        return np.array(tag.value, float).ravel()
    # tifffile gives only the first half of a long list of fractions.
    data = read_bytes(path, tag.valueoffset, 8 * tag.count)
    terms = np.frombuffer(data, tag.parent.byteorder + FRACTIONS[tag.dtype])
    return np.asarray(terms[::2] / terms[1::2])


def tagged_black(path: Path, raw: Any) -> Array:
    """A DNG's own black levels, as a tile that repeats from the start of rawpy's visible area.

    LibRaw can mix them up, and averages those of single rows and columns.
    """
    with tifffile.TiffFile(path) as tiff:
        pages = [tiff.pages.first, *(tiff.pages.first.pages or [])]
        tags = next(page.tags for page in pages if not page.is_reduced)
        if tags.valueof("SampleFormat") == tifffile.SAMPLEFORMAT.IEEEFP:  # LibRaw rescales these
            raise InputError(f"{path} is a floating-point DNG; export it as TIFF in DN.")
        tile = tag_numbers(path, tags, "BlackLevel").reshape(
            tags.valueof("BlackLevelRepeatDim", (1, 1))
        )
        by_row, by_column = (tag_numbers(path, tags, f"BlackLevelDelta{axis}") for axis in "VH")
        top, left = tags.valueof("ActiveArea", (0, 0))[:2]
    height, width = raw.raw_image_visible.shape
    if max(tile.shape) <= 2 and not np.ptp(by_row) and not np.ptp(by_column):
        height, width = 2, 2
    rows, columns = np.ogrid[:height, :width]
    rows, columns = rows + raw.sizes.top_margin - top, columns + raw.sizes.left_margin - left
    black: Array = tile[rows % tile.shape[0], columns % tile.shape[1]]
    black += by_row.take(rows, mode="clip") + by_column.take(columns, mode="clip")
    return black


def colour_cell(path: Path, raw: Any) -> tuple[str, list[int]]:
    """The pattern, and LibRaw's number for the colour of each of the first 2×2 pixels."""
    if raw.num_colors == 1:
        return "mono", [0] * 4
    flat = raw.raw_image_visible.ndim == 2 and np.asarray(raw.raw_pattern).shape == (2, 2)
    top, left = raw.sizes.top_margin, raw.sizes.left_margin
    cell = [raw.raw_color(top + y, left + x) for y, x in np.ndindex(2, 2) if flat]
    # `color_desc` lists colours, not positions; the cell's numbers index it.
    if (pattern := "".join(chr(raw.color_desc[colour]) for colour in cell)) not in BAYER:
        raise InputError(f"{path} is not a Bayer or mono mosaic.")
    return pattern, cell


def read(path: Path, stated: Camera) -> Clip:
    path.open("rb").close()  # LibRaw would not say why it cannot
    # Never closed by hand: the pixels are a view that keeps it alive, which saves a copy.
    raw = rawpy.imread(str(path))
    pixels = raw.raw_image_visible
    pattern, cell = colour_cell(path, raw)
    pixels = pixels[..., 0] if pixels.ndim == 3 else pixels
    bits = max(8, max(raw.white_level, int(pixels.max())).bit_length())
    black = np.take(raw.black_level_per_channel, cell).reshape(2, 2)
    if path.suffix.lower() in (".dng", ".tif", ".tiff"):
        black = tagged_black(path, raw)
    levels = [black[y::2, x::2].mean() for y, x in np.ndindex(2, 2)]
    if black.shape != (2, 2):  # a description has four levels, so the rest comes off here
        uneven = black - tiled(levels, black.shape)
        pixels = np.where(pixels < raw.white_level, pixels - uneven, pixels).astype(np.float32)
    recorded = recorded_facts(
        path,
        stated,
        bits=bits,
        pattern=pattern,
        black_level_dn=levels,
        white_level_dn=raw.white_level,
        shutter_s=raw.other.shutter_speed or None,
        **(colour_of(raw) if pattern in BAYER else {}),
    )
    flip = raw.sizes.flip
    orientation = Orientation(bool(flip & 2), bool(flip & 1), bool(flip & 4))
    return clip_of_frames(lambda _: pixels, 1, stated, recorded, orientation)


def rationals(values: Iterable[float]) -> list[int]:
    return [part for value in values for part in (round(value * 100_000), 100_000)]


def write(path: Path, frames: Iterable[Array], info: ResultInfo) -> None:
    (frame,) = frames
    camera = info.camera
    # Readers clip at the white level, so it is the top code, and they are told to brighten.
    headroom = min(max(info.gain, 1), HEADROOM)
    light = np.nan_to_num(frame) * ((WHITE - BLACK) / headroom / camera.span_dn)
    codes = (light + BLACK).round().clip(0, WHITE).astype(np.uint16)
    tags: list[tuple[Any, ...]] = [
        ("DNGVersion", "B", 4, (1, 4, 0, 0)),
        ("UniqueCameraModel", "s", 0, (camera.name or "Shutterline").encode()),
        ("BlackLevel", "I", 1, BLACK),
        ("WhiteLevel", "I", 1, WHITE),
        ("BaselineExposure", "2i", 1, rationals([np.log2(headroom)])),
    ]
    pattern = camera.described().pattern
    if bayer := pattern in BAYER:
        balance = np.array(camera.white_balance or (1, 1, 1))
        srgb_from_camera = np.reshape(camera.colour_matrix or np.eye(3), (3, 3)) * balance
        tags += [
            ("CFARepeatPatternDim", "H", 2, (2, 2)),
            ("CFAPattern", "B", 4, ["RGB".index(letter) for letter in pattern]),
            (
                "ColorMatrix1",
                "2i",
                9,
                rationals(np.linalg.pinv(XYZ_FROM_SRGB @ srgb_from_camera).ravel()),
            ),
            ("CalibrationIlluminant1", "H", 1, 21),
        ]
        if camera.white_balance:
            tags.append(("AsShotNeutral", "2I", 3, rationals(1 / balance)))
    if camera.shutter_s and camera.shutter_s < 4:
        tags.append(("ExposureTime", "2I", 1, (round(camera.shutter_s * 1e9), 10**9)))
    extra: list[Any] = [(tifffile.TIFF.TAGS[name], *rest, True) for name, *rest in tags]
    tifffile.imwrite(
        path,
        codes,
        photometric="cfa" if bayer else "minisblack",
        description=info.provenance,
        metadata=None,
        extratags=extra,
        subfiletype=0,
    )
    if not bayer:  # tifffile would write this for three colours only
        with tifffile.TiffFile(path, mode="r+") as tiff:
            tag = tiff.pages.first.tags["PhotometricInterpretation"]
            tag.overwrite(tifffile.PHOTOMETRIC.LINEAR_RAW)
