"""Clean linear light to the output that was asked for."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import ServerError
from shutterline.camera.settings import Settings
from shutterline.camera.tone import encode
from shutterline.server.pipeline.cores import each
from shutterline.server.pipeline.runtime import Model
from shutterline.server.pipeline.strips import Strip, Tiling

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


def develop(clean: Floats, gain: float, settings: Settings, isp: Model | None) -> Array:
    """(H, W[, 3]) DN above black to the result's pixels. A mosaic needs an `isp` to get colour."""
    camera, picture = settings.camera, settings.output == "rgb"
    scale = gain / camera.span_dn if picture else gain
    result = np.empty(settings.result_shape, settings.result_type)

    def store(rows: slice, linear: Floats) -> None:
        if not np.isfinite(linear).all():
            raise ServerError("The model's output is not finite, so there is no picture.")
        result[rows] = (
            encode(linear, settings.output_bits, camera.picture_gamma) if picture else linear
        )

    if not isp:
        for start in range(0, len(clean), ROWS):
            store(rows := slice(start, start + ROWS), clean[rows] * scale)
        return result
    tiling = Tiling(clean.shape, camera.pattern or "", isp.manifest.size_rules)
    padded, colour = tiling.pad(clean[None, None]), colour_inputs(settings, scale)

    def demosaic(strip: Strip) -> None:
        store(strip.target, isp.run(mosaic=padded[:, :, strip.source], **colour)[0][strip.keep])

    each(demosaic, tiling)
    return result
