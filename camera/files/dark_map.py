"""A calibration's dark map: (H, W) float32 in a `.npy` file, with NaN for defective pixels."""

import numpy as np

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import decoding

BLACK_TOLERANCE = 0.002
"""Of full scale."""


def read_dark_map(camera: Camera) -> bytes:
    """The part that lies under the camera's frames, as the wire carries it."""
    if not camera.dark_map:
        return b""
    with decoding(camera.dark_map):
        dark = np.lib.format.open_memmap(camera.dark_map, "r")
        height, width = dark.shape
    layout = camera.layout
    top = camera.offset_y
    left = camera.offset_x
    region = dark[top or 0 :, left or 0 :][: layout.height, : layout.width]
    placed = top is not None or left is not None
    if region.shape != layout.shape or not (placed or dark.shape == layout.shape):
        raise InputError(
            f"The calibration covers {width}×{height} raw pixels, which does not fit these "
            f"{layout.width}×{layout.height} "
            "frames; for a region of that sensor give its --offset-x and --offset-y."
        )
    level = float(np.nanmedian(region[:: 1 + layout.height // 64]))
    stated = camera.black_level_dn or (level,)
    margin = BLACK_TOLERANCE * camera.white_dn + 3 * np.nanstd(dark[:: 1 + height // 64])
    if not min(stated) - margin <= level <= max(stated) + margin:
        raise InputError(
            f"The dark map lies at {level:.1f} DN, but the black level is given as {stated[0]:g}; "
            "calibrate again."
        )
    return region.astype("<f4").tobytes()
