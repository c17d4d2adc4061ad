"""Averages a frame with those of its aligned neighbours that agree with it, place by place."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from shutterline.models.networks.exported import box_means, cell_means
from shutterline.server.pipeline.temporal.grids import CELL

BANDS = 8
GLOW = 3.0
"""Standard deviations, from which on a difference over a wide area counts against a neighbour."""
STREAKS_LEFT = 0.3
"""About how much of their variance outlasts their removal."""
SPARK = 3.5
"""Standard deviations, from which on a 2×2 spot is the frame's own and is not averaged away."""


def weighted(weights: Tensor, frames: Tensor) -> Tensor:
    """(N, K, H, W) `frames`, times (N, K, h, w) `weights` for their cells."""
    rows = functional.interpolate(weights, scale_factor=(1.0, float(CELL)))
    product: Tensor = (rows[:, :, :, None] * frames.unflatten(2, (-1, CELL))).flatten(2, 3)
    return product


def added(frames: Tensor) -> Tensor:
    """Over axis 1, as a product: ONNX Runtime's own sum is slow there."""
    return (frames.new_ones(1, frames.shape[1]) @ frames.flatten(2)).reshape(frames[:, :1].shape)


def glow_misfit(means: Tensor, side_px: int, variance: Tensor, streaks: Tensor) -> Tensor:
    """For (N, K, h, w) mean differences: 0, unless 3×3 of them together differ beyond chance."""
    box = box_means(means, 3, 1)
    box_variance = 2 * (variance / side_px**2 + STREAKS_LEFT * streaks / side_px)
    return (box * box / box_variance - GLOW**2).relu()


class Fuser(nn.Module):
    """It learns which fine differences matter. Any difference can only lower a weight.

    Rare events cost little in training but much to users, so they have rules that are not learned.
    """

    def __init__(self) -> None:
        super().__init__()
        self.bands = nn.Parameter(nn.init.orthogonal_(torch.empty(BANDS, CELL**2)))
        self.log_cost = nn.Parameter(torch.full((BANDS, 1, 3, 3), -4.5))
        self.trust = nn.Parameter(torch.tensor(4.0))

    def agreement(self, differences: Tensor, variance: Tensor, streaks: Tensor) -> Tensor:
        """(N, K, h, w) in 0..1."""
        count = differences.shape[1]
        apart = differences.flatten(0, 1)[:, None]
        bands = functional.conv2d(apart, self.bands.reshape(BANDS, 1, CELL, CELL), stride=CELL)
        energy = functional.conv2d(bands * bands, self.log_cost.exp(), padding=1, groups=BANDS)
        energy = functional.conv2d(energy, energy.new_ones(1, BANDS, 1, 1))
        energy, means = (
            x.reshape(-1, count, *x.shape[2:]) for x in (energy, cell_means(apart, CELL))
        )
        wide = glow_misfit(cell_means(means, 4), 12 * CELL, cell_means(variance, 4), streaks)
        misfit = energy / variance + glow_misfit(means, 3 * CELL, variance, streaks)
        return (self.trust - misfit - functional.interpolate(wide, scale_factor=4)).sigmoid()

    def forward(
        self, signal: Tensor, neighbours: Tensor, seen: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The mean; and for each cell the share of noise variance left, and the K weights.

        `seen` is 0 for the cells that one of the (N, K, H, W) `neighbours` has no view of.
        """
        noise = noise[..., None, None]
        differences = neighbours - signal
        variance = noise[:, :1] * noise[:, :1] + noise[:, 1:2] * cell_means(signal, CELL).relu()
        streaks = (noise[:, 2:] * noise[:, 2:]).sum(1, keepdim=True)
        weights = seen * self.agreement(differences, variance, streaks)
        weights = weights / (1 + weights.sum(1, keepdim=True))
        change = added(weighted(weights, differences))
        total = weights.sum(1, keepdim=True)
        squares = (weights * weights).sum(1, keepdim=True)
        # A faint spark stands out better against all neighbours together than against each.
        plain = change.detach()
        pairs = plain[:, :, 1:] + plain[:, :, :-1]
        peaks = functional.max_pool2d((pairs[..., 1:] + pairs[..., :-1]).abs(), CELL + 1, CELL, 1)
        spread = 2 * (variance * (total * total + squares + 1e-6)).sqrt().detach()
        used = (SPARK + 1 - peaks / spread).clamp(0.0, 1.0)
        own = 1 - used * total
        return (
            signal + weighted(used, change),
            own * own + used * used * squares,
            used * weights,
        )
