"""Frames' readings to their clean mosaics."""

import math
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.clipping import clipping
from shutterline.camera.correction.masks import blank_pixels, fill_blank
from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.description import NoiseModel
from shutterline.camera.mosaic import period
from shutterline.camera.stream.settings import ResolvedSettings, Settings
from shutterline.server.pipeline.noise_bound import Measured, hold_within_noise
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.tiling import Strip, Tiling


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


def tiling_for(settings: Settings, model: Model) -> Tiling:
    camera = settings.camera
    return Tiling(camera.layout.shape, camera.pattern, model.manifest.size_rules)


def prepare(
    readings: Array, settings: ResolvedSettings, tiling: Tiling, *, keep_streaks: bool = False
) -> Noisy:
    """From (N, H, W) readings."""
    camera = settings.camera
    count = len(readings)
    measured = settings.signal(readings)
    clipped = clipping(readings, camera.saturated_dn)
    clipped.reshape(count, -1)[:, settings.defective] = 0
    untouchable = blank = blank_pixels(readings, camera.saturated_dn)
    if clipped.max() > 0:
        saturated = clipped > 0
        # A dark map would leave them at many levels, some of them below white.
        np.maximum(measured, np.float32(camera.span_dn), out=measured, where=saturated)
        untouchable = saturated if blank is None else saturated | blank
    if keep_streaks:
        signal = measured if blank is None else measured.copy()
        streaks = np.zeros(measured.shape[:2], np.float32)
    else:
        signal, streaks = without_streaks(
            measured, camera.noise.figures, camera.span_dn, period(camera.pattern), blank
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


def denoise(noisy: Noisy, noise: NoiseModel, tiling: Tiling, model: Model) -> Floats:
    """(N, H, W) DN above black."""
    count, _, height, _ = noisy.signal.shape
    cell = height // noisy.share.shape[2]
    figures = noise.figures.for_graph(count)

    def run(strip: Strip) -> Floats:
        rows = strip.source
        output = model.run(
            signal=noisy.signal[:, :, rows],
            clipped=noisy.clipped[:, :, rows],
            noise=figures,
            share=noisy.share[:, :, rows.start // cell : math.ceil(rows.stop / cell)],
        )
        clean = output[:, 0, *strip.keep]
        hold_within_noise(clean, noisy.measured.part(np.s_[:, strip.target]), noise)
        return clean

    parts = each(run, tiling)
    return np.concatenate(parts, 1) if len(parts) > 1 else parts[0]
