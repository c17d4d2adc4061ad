"""The Mini-ISP: a few 3×3 convolutions from a mosaic to colour."""

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

from shutterline.models.networks.shuffle import to_planes

COLOURS = [0, 1, 1, 2]
"""Of the four planes of an RGGB mosaic."""


class MiniIspSize(BaseModel, frozen=True):
    layers: int
    width: int
    separable: bool = True
    """Each layer after the first as a depthwise and a 1×1 convolution, at a fifth of the cost."""

    @property
    def reach(self) -> int:
        """How many plane rows above or below can change an output."""
        return self.layers


def bilinear_kernel() -> Tensor:
    """(12, 4, 3, 3): bilinear demosaicing, from planes to the RGB of each cell's four pixels."""
    kernel = torch.zeros(2, 2, 3, 4, 3, 3)
    for y, x in torch.cartesian_prod(torch.arange(2), torch.arange(2)).tolist():
        for dy, dx in torch.cartesian_prod(torch.arange(-1, 2), torch.arange(-1, 2)).tolist():
            plane = (y + dy) % 2 * 2 + (x + dx) % 2
            if (dy, dx) == (0, 0) or COLOURS[plane] != COLOURS[2 * y + x]:
                kernel[y, x, COLOURS[plane], plane, 1 + (y + dy) // 2, 1 + (x + dx) // 2] = 1
    kernel = kernel.flatten(0, 2)
    return kernel / kernel.sum((1, 2, 3), keepdim=True)


class MiniIsp(nn.Module):
    """Corrects bilinear demosaicing.

    It has no biases and cannot see an even colour. So its output is proportional to its input
    at any brightness, and an even field comes through exactly.
    """

    bilinear: Tensor
    colour_means: Tensor

    def __init__(self, size: MiniIspSize) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(size.width, 4, 3, 3) / 6)
        self.linear = nn.Parameter(torch.zeros(12, 4, 3, 3))
        self.rest = nn.Sequential()
        for width in [size.width] * (size.layers - 2) + [12]:
            self.rest.append(nn.ReLU())
            if size.separable:
                self.rest.append(
                    nn.Conv2d(size.width, size.width, 3, padding=1, groups=size.width, bias=False)
                )
            layer = nn.Conv2d(
                size.width, width, 1 if size.separable else 3, padding="same", bias=False
            )
            nn.init.kaiming_normal_(layer.weight)
            self.rest.append(layer)
        nn.init.zeros_(layer.weight)
        same = (torch.tensor(COLOURS)[:, None] == torch.tensor(COLOURS)).float()
        self.register_buffer("bilinear", bilinear_kernel(), persistent=False)
        self.register_buffer("colour_means", same / same.sum(0), persistent=False)

    def blind_to_even_colour(self, kernel: Tensor) -> Tensor:
        return kernel - (kernel.mean((2, 3)) @ self.colour_means)[..., None, None]

    def forward(self, mosaic: Tensor, balance: Tensor, ceiling: Tensor, matrix: Tensor) -> Tensor:
        """(N, 1, H, W) linear RGGB to (N, H, W, 3) linear RGB.

        Samples are scaled by the (N, 3) `balance`, then held under the (N,) `ceiling`, so that
        saturated areas stay white. The (N, 3, 3) `matrix` is applied last.
        """
        planes = to_planes(mosaic) * balance[:, COLOURS, None, None]
        planes = torch.minimum(planes, ceiling[:, None, None, None])
        planes = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
        cells = functional.conv2d(planes, self.bilinear + self.blind_to_even_colour(self.linear))
        cells = cells + self.rest(functional.conv2d(planes, self.blind_to_even_colour(self.first)))
        count, _, height, width = cells.shape
        # A 12×6 product gives each row of a cell, so the pixels come out in order.
        by_cell = torch.eye(4, device=cells.device)[:, None, :, None] * matrix.mT[:, None, :, None]
        by_row = by_cell.reshape(count, 1, 12, 2, 6).transpose(2, 3)
        rows: Tensor = cells.permute(0, 2, 3, 1)[:, :, None] @ by_row
        return rows.reshape(count, 2 * height, 2 * width, 3)
