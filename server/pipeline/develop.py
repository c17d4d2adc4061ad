"""Clean linear light to the output that was asked for."""

from collections.abc import Iterator

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import ServerError
from shutterline.camera.settings import Settings
from shutterline.camera.tone import encode
from shutterline.server.pipeline.runtime import Model
from shutterline.server.pipeline.strips import Tiling

ROWS = 64
"""Of a frame that needs no network, at a time: they stay in the cache."""


def colour_inputs(settings: Settings, scale: float) -> dict[str, Floats]:
    """Make the Mini-ISP give `scale` times linear sRGB for a picture, or else the camera's RGB."""
    camera = settings.camera
    balance = np.array([camera.white_balance])
    if settings.output == "rgb":
        ceiling = balance.min() * camera.span_dn * scale
        matrix = np.reshape(camera.colour_matrix or np.eye(3), (1, 3, 3))
    else:
        ceiling, matrix = np.finfo(np.float32).max, np.diag(1 / balance[0])[None]
    inputs = {"balance": balance * scale, "ceiling": [ceiling], "matrix": matrix}
    return {name: np.array(value, np.float32) for name, value in inputs.items()}


def demosaic(
    clean: Floats, scale: float, settings: Settings, isp: Model
) -> Iterator[tuple[slice, Floats]]:
    """Strips of linear RGB."""
    colour = colour_inputs(settings, scale)
    tiling = Tiling(clean.shape, settings.camera.pattern or "", isp.manifest.size_rules)
    padded = tiling.pad(clean[None, None])
    for source, keep, target in tiling:
        yield target, isp.run(mosaic=padded[:, :, source], **colour)[0][keep]


def develop(clean: Floats, gain: float, settings: Settings, isp: Model | None) -> Array:
    """(H, W[, 3]) DN above black to the result's pixels. A mosaic needs an `isp` to get colour."""
    picture = settings.output == "rgb"
    scale = gain / settings.camera.span_dn if picture else gain
    if isp:
        strips = demosaic(clean, scale, settings, isp)
    else:
        rows = (slice(start, start + ROWS) for start in range(0, len(clean), ROWS))
        strips = ((target, clean[target] * scale) for target in rows)
    result = np.empty(settings.result_shape, settings.result_type)
    for target, linear in strips:
        if not np.isfinite(linear).all():
            raise ServerError("The model's output is not finite, so there is no picture.")
        result[target] = (
            encode(linear, settings.output_bits, settings.camera.picture_gamma)
            if picture
            else linear
        )
    return result
