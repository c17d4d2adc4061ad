"""A Mini-ISP with a camera's own colour and tone, as in appendix C of the denoising paper."""

import torch
from torch import Tensor, nn

from shutterline.models.networks.mini_isp import MiniIsp, MiniIspSize

TOE = 1e-4
"""Keeps the slope of the square root finite at black."""
KNOTS = 8


class LookIsp(MiniIsp):
    """Adds a colour matrix, and a small function of each pixel's colour. It starts as no change."""

    def __init__(self, size: MiniIspSize) -> None:
        super().__init__(size)
        self.colour = nn.Parameter(torch.eye(3))
        self.hidden = nn.Linear(3, 3 * KNOTS)
        self.tone = nn.Linear(3 * KNOTS, 3)
        with torch.no_grad():
            # Evenly spaced knees for each colour, so that any tone curve is within easy reach.
            self.hidden.weight.copy_(torch.eye(3).repeat(KNOTS, 1))
            self.hidden.bias.copy_(-torch.arange(KNOTS).repeat_interleave(3) / KNOTS)
            self.tone.weight.zero_()
            self.tone.bias.zero_()

    def forward(self, mosaic: Tensor, balance: Tensor, ceiling: Tensor, matrix: Tensor) -> Tensor:
        """The output is still linear: the pipeline's sRGB curve turns it into the look."""
        linear = super().forward(mosaic, balance, ceiling, self.colour @ matrix)
        root = (linear.clamp(0.0, 1.5) + TOE).sqrt()
        toned: Tensor = root + self.tone(self.hidden(root).relu())
        return toned * toned.abs() - TOE
