"""One frame's readings to its clean mosaic."""

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.mosaic import period
from shutterline.camera.settings import Settings
from shutterline.camera.signal import clipping, remove_streaks
from shutterline.server.pipeline.cores import each
from shutterline.server.pipeline.runtime import Model
from shutterline.server.pipeline.strips import Strip, Tiling


def denoise(readings: Array, settings: Settings, model: Model) -> Floats:
    """(H, W) readings to (H, W) DN above black."""
    camera = settings.camera
    assert camera.noise and camera.pattern
    noise, signal = camera.noise.as_array(), settings.signal(readings)
    remove_streaks(signal[None], noise, camera.span_dn, period(camera.pattern))
    tiling = Tiling(readings.shape, camera.pattern, model.manifest.size_rules)
    padded = tiling.pad(signal[None, None])
    clipped = tiling.pad(clipping(readings, camera.white_dn)[None, None])
    clean = np.empty_like(signal)

    def run(strip: Strip) -> None:
        rows = np.s_[:, :, strip.source]
        output = model.run(signal=padded[rows], clipped=clipped[rows], noise=noise[:, :2])
        clean[strip.target] = output[0, 0][strip.keep]

    each(run, tiling)
    return clean
