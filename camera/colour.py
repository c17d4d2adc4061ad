"""Colour matrices, named by target and source space, and tone curves."""

from functools import lru_cache

import numpy as np

from shutterline.camera.arrays import Array, Floats

STEPS = 65_535
"""Of the table of a tone curve."""
XYZ_FROM_SRGB = np.array(
    [[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]]
)


def balance_and_matrix(srgb_from_camera: Array) -> tuple[Array, Array]:
    """Split a (3, 3) matrix into white-balance gains, and a matrix that keeps grey grey."""
    neutral = np.linalg.solve(srgb_from_camera, np.ones(3))
    return neutral[1] / neutral, srgb_from_camera * neutral


def to_srgb(linear: Array) -> Array:
    """Linear light in 0..1 to its encoding in 0..1."""
    curve = 1.055 * np.maximum(linear, 0.0031308) ** (1 / 2.4) - 0.055
    return np.where(linear < 0.0031308, 12.92 * linear, curve)


def from_srgb(encoded: Array) -> Array:
    return np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def encode(linear: Array, bits: int, gamma: float | None = None) -> Array:
    """Linear light, clipped to 0..1, as 8 or 16-bit codes: sRGB by default."""
    linear = linear.clip(0, 1)
    codes: Array = ((1 << bits) - 1) * (linear ** (1 / gamma) if gamma else to_srgb(linear))
    return codes.round().astype(f"u{bits // 8}")


@lru_cache(maxsize=16)
def table(gamma: float | None, bits: int) -> Array:
    """Codes by the square root of the light, which spaces its steps as the eye does."""
    return encode(np.linspace(0, 1, STEPS + 1) ** 2, bits, gamma)


def decode(readings: Array, black_dn: float, span_dn: float, gamma: float) -> Floats:
    """Gamma-encoded readings as linear light, on the same scale of 0 to `span_dn`."""
    codes = (np.arange(256**readings.itemsize) - black_dn).clip(0) / span_dn
    light: Floats = (span_dn * codes**gamma).astype(np.float32).take(readings, mode="clip")
    return light
