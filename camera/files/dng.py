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
from shutterline.camera.files.clip import Clip, clip_of_frames
from shutterline.camera.files.product import Product
from shutterline.camera.mosaic import BAYER

BLACK = 1024
"""Of a written file: room for the values below black."""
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


def tagged_levels(path: Path, raw: Any) -> Array | None:
    """A DNG's own 2×2 black levels, for rawpy's visible area. LibRaw can mix them up."""
    with tifffile.TiffFile(path) as tiff:
        pages = [tiff.pages.first, *(tiff.pages.first.pages or [])]
        tags = next(page.tags for page in pages if not page.is_reduced)
        if "BlackLevel" not in tags or tuple(tags.valueof("BlackLevelRepeatDim", (1, 1))) != (2, 2):
            return None
        levels = np.array(tags["BlackLevel"].value, float).reshape(2, 2, -1)
        top, left = tags.valueof("ActiveArea", (0, 0))[:2]
    levels = levels[..., 0] / levels[..., 1] if levels.shape[2] == 2 else levels[..., 0]
    return np.roll(levels, (raw.sizes.top_margin - top, raw.sizes.left_margin - left), (0, 1))


def read(path: Path, stated: Camera) -> Clip:
    # Never closed by hand: the pixels are a view that keeps it alive, which saves a copy.
    raw = rawpy.imread(str(path))
    pixels = raw.raw_image_visible
    facts: dict[str, Any] = {
        "white_level": raw.white_level,
        "bits": max(8, max(raw.white_level, int(pixels.max())).bit_length()),
        "shutter": raw.other.shutter_speed or None,
    }
    if raw.num_colors == 1:
        facts |= {"pattern": "mono", "black_level": raw.black_level_per_channel[0]}
    else:
        flat = pixels.ndim == 2 and np.asarray(raw.raw_pattern).shape == (2, 2)
        top, left = raw.sizes.top_margin, raw.sizes.left_margin
        cell = [raw.raw_color(top + y, left + x) for y, x in np.ndindex(2, 2) if flat]
        # `color_desc` lists colours, not positions; the cell's numbers index it.
        if (pattern := "".join(chr(raw.color_desc[colour]) for colour in cell)) not in BAYER:
            raise InputError(f"{path} is not a Bayer or mono mosaic.")
        levels = tagged_levels(path, raw) if path.suffix.lower() == ".dng" else None
        levels = np.take(raw.black_level_per_channel, cell) if levels is None else levels
        facts |= {"pattern": pattern, "black_level": levels, **colour_of(raw)}
    return clip_of_frames(lambda _: pixels, 1, stated, Camera.model_validate(facts))


def rationals(values: Iterable[float]) -> list[int]:
    return [part for value in values for part in (round(value * 100_000), 100_000)]


def write(path: Path, frames: Iterable[Array], product: Product) -> None:
    (frame,), camera = frames, product.camera
    span = int((65_535 - BLACK) / min(max(product.gain, 1), HEADROOM))
    codes = (frame * (span / camera.span_dn) + BLACK).round().clip(0, 65_535).astype(np.uint16)
    tags: list[tuple[Any, ...]] = [
        ("DNGVersion", "B", 4, (1, 4, 0, 0)),
        ("UniqueCameraModel", "s", 0, (camera.name or "Shutterline").encode()),
        ("BlackLevel", "I", 1, BLACK),
        ("WhiteLevel", "I", 1, BLACK + span),
    ]
    if bayer := camera.pattern in BAYER:
        balance = np.array(camera.white_balance or (1, 1, 1))
        srgb_from_camera = np.reshape(camera.colour_matrix or np.eye(3), (3, 3)) * balance
        tags += [
            ("CFARepeatPatternDim", "H", 2, (2, 2)),
            ("CFAPattern", "B", 4, ["RGB".index(letter) for letter in camera.pattern or ""]),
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
        photometric="cfa" if bayer else "linear_raw",
        description=product.provenance,
        metadata=None,
        extratags=extra,
        subfiletype=0,
    )
