"""The gained input, the result and what was removed, side by side."""

from pathlib import Path

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.colour import encode
from shutterline.camera.files.formats import picture
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.mosaic import BAYER, interpolate
from shutterline.camera.stream.frames import Frame
from shutterline.camera.stream.readout import row_exposures
from shutterline.camera.stream.settings import Settings


def shown(light: Floats, settings: Settings) -> Array:
    """Gained light in DN, (H, W[, 3]), as a plain 8-bit picture."""
    camera = settings.camera
    if camera.pattern in BAYER:
        light = interpolate(light, camera.pattern) if light.ndim == 2 else light
        matrix = np.reshape(camera.colour_matrix or np.eye(3), (3, 3)) * (camera.white_balance or 1)
        light = light @ matrix.T.astype(np.float32)
    return encode(light / np.float32(camera.span_dn), 8, camera.picture_gamma)


def write_comparison(
    path: Path, frame: Frame, result: Array, settings: Settings, provenance: str
) -> None:
    light = settings.light(settings.camera.layout.unpack(frame.data)) * settings.gain_of(
        frame.stamp
    )
    if settings.task == "restore":
        light = (light.T / row_exposures(settings, frame.stamp)).T
    before = shown(light, settings)
    after = (
        (result >> settings.output_bits - 8).astype(np.uint8)
        if settings.output == "rgb"
        else shown(result, settings)
    )
    removed = (before.astype(np.int16) - after + 128).clip(0, 255).astype(np.uint8)
    panels = np.hstack([before, after, removed])
    picture.write(
        path, [panels], ResultInfo(1, panels.shape, panels.dtype, settings.camera, provenance)
    )
