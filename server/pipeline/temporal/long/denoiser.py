"""A denoising model, run on keyframes and on parts of frames."""

from dataclasses import dataclass

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.description import ROUNDING_DN, NoiseModel
from shutterline.server.pipeline.denoise import Noisy, denoise
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.noise_bound import Measured
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.steps import Timer
from shutterline.server.pipeline.temporal.grids import CELL, areas_around, scaled
from shutterline.server.pipeline.tiling import Tiling

FAMILIAR = 0.25
"""Of a frame's noise variance. The models are trained on means that have so much left."""
UNEVEN = 1.5
"""Cells with so many times a mean's typical noise variance are denoised apart."""


@dataclass(frozen=True)
class Denoiser:
    model: Model
    noise: NoiseModel
    alignment: int
    """Pixels that a signal's sides must be a multiple of."""
    timer: Timer

    def run(self, signal: Floats, clipped: Array, share: Floats, noise: NoiseModel) -> Floats:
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
            clean: Floats = denoise(noisy, noise, tiling, self.model)[0]
        return clean

    def of_frame(self, signal: Floats, clipped: Array) -> Floats:
        return self.run(signal, clipped, np.ones((1, 1), np.float32), self.noise)

    def of_mean(self, signal: Floats, share: Floats) -> Floats:
        """`share` is how much of one frame's noise variance is left in each cell.

        With less than the models know, it passes for a single frame from a quieter camera.
        They are not told of clipping, so that the result stays comparable with the frames.
        """
        clipped = np.zeros(signal.shape, np.int8)
        noise = self.noise.figures
        typical = max(float(np.median(share[::4, ::4])), float(ROUNDING_DN / noise.read_dn) ** 2)
        typical = typical if typical < FAMILIAR else 1
        quieter = NoiseModel(
            read_dn=noise.read_dn * typical**0.5,
            shot_dn=noise.shot_dn * typical,
            row_dn=noise.row_dn * typical**0.5,
            column_dn=noise.column_dn * typical**0.5,
        )
        clean = self.run(signal, clipped, (share / typical).clip(max=1), quieter)
        noisier = share > UNEVEN * typical
        for cells in areas_around(noisier, self.alignment):
            pixels = scaled(cells, CELL)
            part = self.run(signal[pixels], clipped[pixels], share[cells], self.noise)
            weights = resized(noisier[cells].astype(np.float32), *part.shape)
            clean[pixels] += weights * (part - clean[pixels])
        return clean
