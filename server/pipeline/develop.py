"""Clean linear light to the output that was asked for."""

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.colour import STEPS, table
from shutterline.camera.errors import ServerError
from shutterline.camera.stream.settings import Settings
from shutterline.server.pipeline.denoise import tiling_for
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.tiling import Strip

CACHED_VALUES = 250_000
"""Of a frame that needs no network, at a time."""


def colour_inputs(settings: Settings, scales: Array) -> dict[str, Floats]:
    """Make the Mini-ISP give (N,) `scales` times linear sRGB for a picture, or the camera's RGB."""
    camera = settings.camera
    balance = np.array(camera.white_balance)
    if settings.output == "rgb":
        ceiling = balance.min() * camera.span_dn * scales
        matrix = np.reshape(camera.colour_matrix or np.eye(3), (3, 3))
    else:
        ceiling = np.full(len(scales), np.finfo(np.float32).max)
        matrix = np.diag(1 / balance)
    inputs = {
        "balance": np.outer(scales, balance),
        "ceiling": ceiling,
        "matrix": [matrix] * len(scales),
    }
    return {name: np.array(value, np.float32) for name, value in inputs.items()}


def finite(light: Floats) -> Floats:
    if not np.isfinite(light).all():
        raise ServerError("The model's output is not finite, so there is no picture.")
    return light


def store(linear: Floats, out: Array, settings: Settings) -> None:
    """(N, rows, W[, 3]) light into the results. A picture's is in 0..1. Overwrites `linear`."""
    if settings.output != "rgb":
        out[...] = finite(linear)
        return
    rows = finite(linear).reshape(len(linear) * linear.shape[1], -1)
    cv2.threshold(rows, 0, 0, cv2.THRESH_TOZERO, rows)
    cv2.threshold(cv2.sqrt(rows, rows), 1, 1, cv2.THRESH_TRUNC, rows)
    steps = cv2.addWeighted(rows, STEPS, rows, 0, 0, dtype=cv2.CV_16U)
    out[...] = cv2.LUT(steps, table(settings.camera.picture_gamma, settings.output_bits)).reshape(
        out.shape
    )


def exposed(clean: Floats, scales: Array, settings: Settings) -> Array:
    """The results of frames that need no network."""
    factors = scales.astype(np.float32).reshape(-1, *[1] * (clean.ndim - 1))
    if settings.output != "rgb":
        return finite(np.multiply(clean, factors, order="C"))
    results = np.empty(clean.shape, settings.result_type)
    step = max(CACHED_VALUES // clean[:, 0].size, 1)
    for rows in (np.s_[:, start : start + step] for start in range(0, clean.shape[1], step)):
        store(clean[rows] * factors, results[rows], settings)
    return results


def burnt_share(pixels: Array, settings: Settings) -> float:
    """Of a result's pixels, those that a picture shows as white in any channel."""
    white = (1 << settings.output_bits) - 1
    if settings.output != "rgb":
        return 0.0
    rows = pixels[pixels.reshape(len(pixels), -1).max(1) == white]
    channels = pixels[0, 0].size
    if not len(rows):
        return 0.0
    below = cv2.inRange(rows, (0,) * channels, (white - 1,) * channels)
    return float((below.size - cv2.countNonZero(below)) / (pixels.size // channels))


def keep_samples(linear: Array, clean: Floats, scales: Array, pattern: str) -> None:
    """Give each pixel of (N, H, W, 3) `linear` the colour that it measured, as `raw` has it."""
    factors = scales.astype(np.float32)[:, None, None]
    for (y, x), letter in zip(np.ndindex(2, 2), pattern, strict=True):
        np.multiply(clean[:, y::2, x::2], factors, out=linear[:, y::2, x::2, "RGB".index(letter)])


def develop(clean: Floats, gains: list[float], settings: Settings, isp: Model | None) -> Array:
    """(N, H, W[, 3]) DN above black to the results' pixels. A mosaic needs an `isp` for colour."""
    scales = np.array(gains) / (settings.camera.span_dn if settings.output == "rgb" else 1)
    if not isp:
        return exposed(clean, scales, settings)
    results = np.empty((len(clean), *settings.result_shape), settings.result_type)
    tiling = tiling_for(settings, isp)
    padded = tiling.pad(clean[:, None])
    colour = colour_inputs(settings, scales)

    def demosaic(strip: Strip) -> None:
        linear = isp.run(mosaic=padded[:, :, strip.source], **colour)
        store(linear[:, *strip.keep], results[:, strip.target], settings)

    each(demosaic, tiling)
    if settings.output == "linear":
        keep_samples(results, clean, scales, settings.camera.pattern)
    return results
