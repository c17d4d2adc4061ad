"""Frames' readings to their clean mosaics."""

from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.faults import remove_faults
from shutterline.camera.mosaic import period
from shutterline.camera.settings import Settings
from shutterline.camera.signal import clipping
from shutterline.server.pipeline.cores import each
from shutterline.server.pipeline.runtime import Model
from shutterline.server.pipeline.strips import Strip, Tiling


class Noisy(NamedTuple):
    """What a denoiser takes, padded: see `Denoiser.forward`."""

    signal: Floats
    clipped: Array
    share: Floats
    """One value for each frame, or a map over whole cells."""
    streaks: Floats
    """(N, H): what was taken from each row."""


def noise_of(settings: Settings, count: int = 1) -> Floats:
    assert settings.camera.noise
    return settings.camera.noise.as_array().repeat(count, 0)


def tiling_for(settings: Settings, model: Model) -> Tiling:
    camera = settings.camera
    return Tiling(camera.layout.shape, camera.pattern or "", model.manifest.size_rules)


def prepare(readings: Array, settings: Settings, model: Model) -> Noisy:
    """From (N, H, W) readings."""
    camera, count, tiling = settings.camera, len(readings), tiling_for(settings, model)
    signal = settings.signal(readings)
    streaks = remove_faults(
        signal, noise_of(settings, count), camera.span_dn, period(camera.pattern or "")
    )
    return Noisy(
        tiling.pad(signal[:, None]),
        tiling.pad(clipping(readings, camera.saturated_dn)[:, None]),
        np.ones((count, 1, 1, 1), np.float32),
        np.pad(streaks, ((0, 0), (tiling.top, tiling.bottom)), "reflect"),
    )


def denoise(noisy: Noisy, settings: Settings, model: Model) -> Floats:
    """(N, H, W) DN above black."""
    count, _, height, _ = noisy.signal.shape
    cell, noise = height // noisy.share.shape[2], noise_of(settings, count)

    def run(strip: Strip) -> Floats:
        rows = strip.source
        output = model.run(
            signal=noisy.signal[:, :, rows],
            clipped=noisy.clipped[:, :, rows],
            noise=noise,
            share=noisy.share[:, :, rows.start // cell : -(-rows.stop // cell)],
        )
        return output[:, 0, *strip.keep]

    parts = each(run, tiling_for(settings, model))
    return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]
