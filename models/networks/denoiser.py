"""The steps around NAFNet that let one network serve any sensor at any exposure."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from shutterline.models.networks.exported import (
    cell_means,
    channel_mean,
    mean_square,
    negated,
    pointwise,
    scaled,
)
from shutterline.models.networks.nafnet import NafNet, NafNetSize
from shutterline.models.networks.shuffle import to_pixels

DETAIL = 1 / 4
"""Bands are in units of the noise, or of this share of their own strength where that is larger."""
CONTRAST = 1 / 8
"""Likewise for colours, and their brightness."""
CONDITIONS = 10


class DenoiserSize(NafNetSize, frozen=True):
    bands: int
    cell: Literal[2, 4] = 4
    """Pixels to a side of the network's finest cells."""


def blind_to_even_colour(kernel: Tensor, period: int) -> Tensor:
    """A (C, D, k, k) kernel, less its response to anything that repeats every `period` pixels."""
    tiles = kernel.unflatten(3, (-1, period)).unflatten(2, (-1, period))
    blind: Tensor = (tiles - tiles.mean((2, 4), keepdim=True)).reshape(kernel.shape)
    return blind


class Floor(nn.Module):
    """Lifts pixels that lie below a smooth level towards it.

    Between particles there is nothing but background, and bands alone leave ripples there.
    """

    pixels: Tensor
    bilinear: Tensor

    def __init__(self, width: int, cell: int) -> None:
        super().__init__()
        self.cell = cell
        self.height = nn.Conv2d(width, 1, 1)
        self.pull = nn.Conv2d(width, 1, 1)
        # It starts with no pull. One that did harm at first would learn to stay out of reach.
        for parameter in self.parameters():
            nn.init.zeros_(parameter)
        along = (torch.arange(cell) + 0.5) / cell
        weights = torch.stack([1 - along, along], 1)
        bilinear = torch.einsum("yi,xj->yxij", weights, weights).reshape(-1, 1, 2, 2)
        pixels = torch.eye(cell**2).reshape(-1, 1, cell, cell)
        self.register_buffer("bilinear", bilinear, persistent=False)
        self.register_buffer("pixels", pixels, persistent=False)

    def spread(self, x: Tensor) -> Tensor:
        """One value for each cell, as one for each pixel between the cells' centres."""
        return functional.conv2d(functional.pad(x, [1] * 4, mode="replicate"), self.bilinear)

    def forward(
        self,
        padded: Tensor,
        change: Tensor,
        features: Tensor,
        level: Tensor,
        sigma: Tensor,
        faintness: Tensor,
    ) -> Tensor:
        """`padded` plus `change`. The result, like the change, has a cell's pixels as channels.

        `faintness` is near 0 where the detail is far above the noise, and needs no help.
        """
        result = change + functional.conv2d(padded, self.pixels, stride=self.cell)
        # One convolution for both costs no more than either.
        weight = torch.cat([self.height.weight, self.pull.weight])
        bias = torch.cat([self.height.get_parameter("bias"), self.pull.get_parameter("bias")])
        height, pull = functional.conv2d(features, weight, bias).split(1, 1)
        shortfall = (negated(result) + self.spread(level + sigma * height)).relu()
        return result + self.spread(faintness * pull) * shortfall


class Denoiser(nn.Module):
    """Splits the signal into learned, overlapping bands, and removes what the network calls noise.

    What it removes is in units of the noise, so a clean frame passes through almost untouched.
    """

    colours: Tensor

    def __init__(self, size: DenoiserSize, period: int) -> None:
        super().__init__()
        bands = size.bands
        width = size.widths[0]
        cell = size.cell
        self.cell = cell
        self.period = period
        self.fine = nn.Parameter(torch.randn(bands, 4 * cell**2) / (2 * cell))
        self.coarse = nn.Parameter(torch.randn(bands, 4, 3, 3) / 6)
        self.signed, self.strength = (nn.Conv2d(bands, width, 1, bias=False) for _ in range(2))
        self.conditions = nn.Conv2d(CONDITIONS, width, 1)
        self.network: nn.Module = NafNet(size)
        self.gate = nn.Conv2d(width, bands, 1)
        self.correction = nn.Conv2d(width, bands, 1)
        self.synthesis = nn.Conv2d(bands, cell**2, 2, padding=1, bias=False)
        self.synthesis.weight.data *= 0.1
        self.correction.weight.data *= 0.1
        colours = torch.eye(4).reshape(4, 1, 2, 2).tile(cell // 2, cell // 2) * 4 / cell**2
        self.register_buffer("colours", colours, persistent=False)
        # A mosaic would need four, which cost 8% more time and gain less than half as much.
        self.floor = Floor(width, cell) if period == 1 else None

    def analyse(self, padded: Tensor, colours: Tensor) -> Tensor:
        cell = self.cell
        fine = blind_to_even_colour(self.fine.reshape(-1, 1, 2 * cell, 2 * cell), self.period)
        return functional.conv2d(padded, fine, stride=cell) + functional.conv2d(
            functional.pad(colours, [1] * 4, mode="replicate"), blind_to_even_colour(self.coarse, 1)
        )

    def forward(self, signal: Tensor, clipped: Tensor, noise: Tensor, share: Tensor) -> Tensor:
        """Denoise `signal`, (N, 1, H, W) in DN above black, mono or RGGB.

        `clipped` is -1 where the sensor read zero, 1 where it saturated, and 0 elsewhere.
        `noise` is (N, 4), as in `NoiseFigures`. `share` is an (N, 1, h, w) map at any
        scale: how much of one frame's noise variance is left after averaging several.
        """
        cell = self.cell
        edge = self.cell // 2
        padded = functional.pad(signal, [edge] * 4, mode="reflect")
        colours = functional.conv2d(signal, self.colours, stride=cell)
        level = channel_mean(colours)
        bands = self.analyse(padded, colours)
        share = functional.interpolate(share, level.shape[2:])
        noise = noise[..., None, None]
        single = noise[:, :1] * noise[:, :1] + noise[:, 1:2] * level.relu()
        variance = share * single
        sigma = variance.sqrt()
        per_detail = (variance + DETAIL**2 * mean_square(bands)).rsqrt()
        per_level = (variance + CONTRAST**2 * level * level).rsqrt()
        conditions = [
            colours * (per_level / 2),
            sigma * per_detail,
            sigma * per_level,
            4 * cell_means(clipped.float(), cell),
            2 * noise[:, 2:] * single.rsqrt(),
            1 - share,
        ]
        bands = scaled(bands, per_detail)
        # |x| is 2 relu(x) - x, and relu needs no change of layout.
        features = (
            pointwise(self.conditions, conditions)
            + functional.conv2d(bands, self.signed.weight - self.strength.weight)
            + functional.conv2d(bands.relu(), 2 * self.strength.weight)
        )
        features = self.network(features)
        change = scaled(self.correction(features) + bands * self.gate(features).sigmoid(), sigma)
        change = self.synthesis(change)
        inner = (..., slice(edge, -edge), slice(edge, -edge))
        if self.floor is None:
            return signal + to_pixels(change, cell)[inner]
        result = self.floor(padded, change, features, level, sigma, sigma * per_detail)
        return to_pixels(result, cell)[inner]


class Halved(nn.Module):
    """The body in half precision. It sees only features in units of the noise, never readings."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body.half()

    def forward(self, features: Tensor) -> Tensor:
        result: Tensor = self.body(features.half()).float()
        return result
