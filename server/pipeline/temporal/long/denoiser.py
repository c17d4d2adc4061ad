"""A denoising model, run on keyframes and on parts of frames."""

from dataclasses import dataclass

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import NoiseModel
from shutterline.server.pipeline.denoise import Noisy, denoise
from shutterline.server.pipeline.noise_bound import Measured
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.steps import Timer
from shutterline.server.pipeline.tiling import Tiling


@dataclass(frozen=True)
class Denoiser:
    model: Model
    noise: NoiseModel
    alignment: int
    """Pixels that a signal's sides must be a multiple of."""
    timer: Timer

    def run(self, signal: Floats, clipped: Array, share: Floats) -> Floats:
        noisy = Noisy(
            signal=signal[None, None],
            clipped=clipped[None, None],
            share=share[None, None],
            streaks=np.zeros((1, len(signal)), np.float32),
            blank=None,
            measured=Measured(signal[None], None),
        )
        tiling = Tiling(signal.shape, "mono", self.model.manifest.size_rules)
        with self.timer("denoise"):
            clean: Floats = denoise(noisy, self.noise, tiling, self.model)[0]
        return clean

    def of_frame(self, signal: Floats, clipped: Array) -> Floats:
        return self.run(signal, clipped, np.ones((1, 1), np.float32))

    def of_mean(self, signal: Floats, share: Floats) -> Floats:
        """`share` is how much of one frame's noise variance is left in each cell.

        The model is not told of clipping, so that the result stays comparable with the frames.
        """
        return self.run(signal, np.zeros(signal.shape, np.int8), share)
