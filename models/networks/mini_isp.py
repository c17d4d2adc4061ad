"""The Mini-ISP: a few small convolutions from a mosaic to colour."""

from functools import partial
from itertools import product

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

COLOURS = torch.tensor([[0, 1], [1, 2]])
"""Of an RGGB cell."""
WINDOW = COLOURS.tile(3, 3)[1:5, 1:5]
"""The colours of a cell and of the pixels around it, which is what the first layer sees."""


class MiniIspSize(BaseModel, frozen=True):
    layers: int
    width: int
    separable: bool = True
    """Each layer after the first as a depthwise and a 1×1 convolution, at a fifth of the cost."""

    @property
    def reach(self) -> int:
        """How many rows of cells above or below can change an output."""
        return self.layers


def bilinear_kernel() -> Tensor:
    """(12, 1, 4, 4): bilinear demosaicing, from a window to the RGB of its cell's four pixels."""
    kernel = torch.zeros(2, 2, 3, 4, 4)
    for y, x, dy, dx in product(range(2), range(2), range(3), range(3)):
        colour = WINDOW[y + dy, x + dx]
        kernel[y, x, colour, y + dy, x + dx] = float(dy == dx == 1 or colour != COLOURS[y, x])
    return (kernel / kernel.sum((3, 4), keepdim=True)).reshape(12, 1, 4, 4)


class MiniIsp(nn.Module):
    """Corrects bilinear demosaicing.

    It has no biases and cannot see an even colour. So its output is proportional to its input
    at any brightness, and an even field comes through exactly.
    """

    bilinear: Tensor
    colour_means: Tensor

    def __init__(self, size: MiniIspSize) -> None:
        super().__init__()
        self.first = nn.Parameter(torch.randn(size.width, 16) / 4)
        self.linear = nn.Parameter(torch.zeros(12, 16))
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
        same = (WINDOW.reshape(16, 1) == WINDOW.flatten()).float()
        self.register_buffer("bilinear", bilinear_kernel(), persistent=False)
        self.register_buffer("colour_means", same / same.sum(0), persistent=False)

    def blind_to_even_colour(self, kernel: Tensor) -> Tensor:
        return (kernel - kernel @ self.colour_means).reshape(-1, 1, 4, 4)

    def forward(self, mosaic: Tensor, balance: Tensor, ceiling: Tensor, matrix: Tensor) -> Tensor:
        """(N, 1, H, W) linear RGGB to (N, H, W, 3) linear RGB.

        Samples are scaled by the (N, 3) `balance`, then held under the (N,) `ceiling`, so that
        saturated areas stay white. The (N, 3, 3) `matrix` is applied last.
        """
        count = mosaic.shape[0]
        height = mosaic.shape[2] // 2
        width = mosaic.shape[3] // 2
        gains = balance[:, COLOURS].tile(width)[:, None]
        balanced = (mosaic.reshape(count, height, 2, 2 * width) * gains).reshape(mosaic.shape)
        held = torch.minimum(balanced, ceiling[:, None, None, None])
        windows = partial(functional.conv2d, functional.pad(held, [1] * 4, "reflect"), stride=2)
        cells = windows(self.bilinear + self.blind_to_even_colour(self.linear))
        cells = cells + self.rest(windows(self.blind_to_even_colour(self.first)))
        # A 12×6 product gives each row of a cell, so the pixels come out in order.
        by_cell = torch.eye(4, device=cells.device)[:, None, :, None] * matrix.mT[:, None, :, None]
        by_row = by_cell.reshape(count, 1, 12, 2, 6).transpose(2, 3)
        rows: Tensor = cells.permute(0, 2, 3, 1)[:, :, None] @ by_row
        return rows.reshape(count, 2 * height, 2 * width, 3)
