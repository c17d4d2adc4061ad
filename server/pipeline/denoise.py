"""Frames' readings to their clean mosaics."""

from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.blank import blank_pixels, fill_blank
from shutterline.camera.mosaic import period
from shutterline.camera.settings import Settings
from shutterline.camera.signal import clipping
from shutterline.camera.streaks import without_streaks
from shutterline.server.pipeline.bound import Measured, hold_within_noise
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
    blank: Array | None
    """(N, H, W) marks, if any pixel is."""
    measured: Measured
    """Not padded."""


def noise_of(settings: Settings, count: int = 1) -> Floats:
    assert settings.camera.noise
    return settings.camera.noise.as_array().repeat(count, 0)


def tiling_for(settings: Settings, model: Model) -> Tiling:
    camera = settings.camera
    return Tiling(camera.layout.shape, camera.pattern or "", model.manifest.size_rules)


def prepare(readings: Array, settings: Settings, model: Model) -> Noisy:
    """From (N, H, W) readings."""
    camera, count, tiling = settings.camera, len(readings), tiling_for(settings, model)
    measured = settings.signal(readings)
    clipped = clipping(readings, camera.saturated_dn)
    clipped.reshape(count, -1)[:, settings.defective] = 0
    untouchable = blank = blank_pixels(readings, camera.saturated_dn)
    if clipped.max() > 0:
        saturated = clipped > 0
        # A dark map would leave them at many levels, some of them below white.
        np.maximum(measured, np.float32(camera.span_dn), out=measured, where=saturated)
        untouchable = saturated if blank is None else saturated | blank
    signal, streaks = without_streaks(
        measured, noise_of(settings, count), camera.span_dn, period(camera.pattern or ""), blank
    )
    if blank is not None:
        for marks, *images in zip(blank, signal, clipped, strict=True):
            fill_blank(marks, *images)
    return Noisy(
        signal=tiling.pad(signal[:, None]),
        clipped=tiling.pad(clipped[:, None]),
        share=np.ones((count, 1, 1, 1), np.float32),
        streaks=np.pad(streaks, ((0, 0), (tiling.top, tiling.bottom)), "reflect"),
        blank=None if blank is None else tiling.pad(blank),
        measured=Measured(measured, untouchable),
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
        clean = output[:, 0, *strip.keep]
        assert settings.camera.noise
        hold_within_noise(clean, noisy.measured.part(np.s_[:, strip.target]), settings.camera.noise)
        return clean

    parts = each(run, tiling_for(settings, model))
    return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]
