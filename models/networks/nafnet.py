"""NAFNet (Chen et al., "Simple Baselines for Image Restoration", 2022), laid out for CPUs."""

from itertools import pairwise
from typing import Literal

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

from shutterline.models.networks.shuffle import to_pixels


class NafNetSize(BaseModel, frozen=True):
    """Channels at each level, finest first, and blocks on the way down, at the bottom and up."""

    widths: tuple[int, ...]
    encoder: tuple[int, ...]
    middle: int
    decoder: tuple[int, ...]
    stride: Literal[1, 2]
    """How much coarser than the input the finest level is."""

    @property
    def alignment(self) -> int:
        """What the input's height and width must be multiples of."""
        return self.stride << len(self.encoder)

    @property
    def reach(self) -> int:
        """How many input rows above or below can change an output."""
        blocks = [down + up for down, up in zip(self.encoder, self.decoder, strict=True)]
        cells = sum(count << level for level, count in enumerate([*blocks, self.middle]))
        return self.stride * (cells + 2)


def normalise(x: Tensor) -> Tensor:
    """Scale each pixel's features to unit RMS."""
    if not torch.compiler.is_exporting():
        return x * (x.square().mean(1, keepdim=True) + 0.01).rsqrt()
    # As convolutions, the same sums stay in ONNX Runtime's blocked layout.
    ones = x.new_ones(1, x.shape[1], 1, 1)
    scale = (functional.conv2d(x * x, ones / x.shape[1]) + 0.01).rsqrt()
    return x * functional.conv2d(scale, ones.transpose(0, 1))


class SimpleGate(nn.Module):
    """The product of two linear branches. Two, because splitting one costs a copy."""

    def __init__(self, width: int, *, spatial: bool) -> None:
        super().__init__()
        self.left, self.right = (nn.Sequential(nn.Conv2d(width, width, 1)) for _ in range(2))
        if spatial:
            for branch in (self.left, self.right):
                branch.append(nn.Conv2d(width, width, 3, padding=1, groups=width))

    def forward(self, x: Tensor) -> Tensor:
        product: Tensor = self.left(x) * self.right(x)
        return product


class NafBlock(nn.Module):
    """Channel attention pools along each row, not over the frame, so strips equal whole frames."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial_gate = SimpleGate(width, spatial=True)
        self.attention = nn.Conv2d(width, width, 1)
        self.spatial_out = nn.Conv2d(width, width, 1)
        self.channel_gate = SimpleGate(width, spatial=False)
        self.channel_out = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.spatial_gate(normalise(x))
        x = x + self.spatial_out(y * (1 + self.attention(y.mean(3, keepdim=True))))
        result: Tensor = x + self.channel_out(self.channel_gate(normalise(x)))
        return result


def blocks(width: int, count: int) -> nn.Sequential:
    return nn.Sequential(*(NafBlock(width) for _ in range(count)))


class NafNet(nn.Module):
    """(N, inputs, H, W) to (N, outputs, H, W)."""

    def __init__(self, size: NafNetSize, inputs: int, outputs: int) -> None:
        super().__init__()
        widths, stride = size.widths, size.stride
        self.stem = nn.Conv2d(inputs, widths[0], stride + 2, stride, padding=1)
        self.encoders = nn.ModuleList(map(blocks, widths, size.encoder))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.middle = blocks(widths[-1], size.middle)
        self.ups = nn.ModuleList(nn.Conv2d(b, 4 * a, 1) for a, b in pairwise(widths))
        self.decoders = nn.ModuleList(map(blocks, widths, size.decoder))
        self.head = nn.Conv2d(widths[0], outputs * stride**2, 3, padding=1)
        self.stride = stride
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor) -> Tensor:
        x = self.stem(x)
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle(x)
        for up, decoder in zip(self.ups[::-1], self.decoders[::-1], strict=True):
            x = decoder(to_pixels(up(x)) + skips.pop())
        x = self.head(x)
        return to_pixels(x) if self.stride > 1 else x
