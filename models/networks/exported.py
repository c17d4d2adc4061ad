"""Small steps that are exported in another form than they are trained in.

ONNX Runtime keeps convolutions in its blocked layout, and fuses the sum that follows. Anything
else costs two changes of layout.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

BLOCK = 16
"""Channels in a block of that layout, with AVX-512."""


def channel_mean(x: Tensor) -> Tensor:
    """(N, C, H, W) to (N, 1, H, W)."""
    if not torch.compiler.is_exporting():
        return x.mean(1, keepdim=True)
    return functional.conv2d(x, x.new_ones(1, x.shape[1], 1, 1) / x.shape[1])


def mean_square(x: Tensor) -> Tensor:
    return channel_mean(x * x)


def negated(x: Tensor) -> Tensor:
    if not torch.compiler.is_exporting():
        return -x
    return functional.conv2d(x, -x.new_ones(x.shape[1], 1, 1, 1), groups=x.shape[1])


def scaled(x: Tensor, scale: Tensor) -> Tensor:
    """(N, C, H, W) times (N, 1, H, W)."""
    if not torch.compiler.is_exporting():
        return x * scale
    return x * functional.conv2d(scale, x.new_ones(x.shape[1], 1, 1, 1))


def blocked(x: Tensor) -> Tensor:
    """`x` itself, brought into the blocked layout."""
    if not torch.compiler.is_exporting():
        return x
    return functional.conv2d(x, x.new_ones(x.shape[1], 1, 1, 1), groups=x.shape[1])


def doubled(x: Tensor) -> Tensor:
    """(N, C, H, W) with each pixel as 2×2. Compiled in bfloat16, `interpolate` has no gradient."""
    if not torch.compiler.is_exporting():
        return x[:, :, :, None, :, None].expand(-1, -1, -1, 2, -1, 2).flatten(4).flatten(2, 3)
    larger: Tensor = functional.interpolate(x, scale_factor=2)
    return larger


def box_means(x: Tensor, side: int, stride: int) -> Tensor:
    """Of (N, C, H, W) with a few channels. Beyond the edges are zeros."""
    margin = (side - stride) // 2
    channels = x.shape[1]
    if not torch.compiler.is_exporting():
        return functional.avg_pool2d(x, side, stride, margin)
    kernel = torch.eye(channels)[..., None, None].expand(-1, -1, side, side) / side**2
    return functional.conv2d(x, kernel, stride=stride, padding=margin)


def cell_means(x: Tensor, cell: int) -> Tensor:
    return box_means(x, cell, cell)


def pointwise(layer: nn.Conv2d, parts: list[Tensor]) -> Tensor:
    """A 1×1 `layer` on the parts' channels. The last, single one pads them to a whole block."""
    spare = -layer.in_channels % BLOCK * torch.compiler.is_exporting()
    weight = functional.pad(layer.weight, (0, 0, 0, 0, 0, spare))
    return functional.conv2d(torch.cat([*parts, *[parts[-1]] * spare], 1), weight, layer.bias)


def row_means(x: Tensor) -> Tensor:
    """(N, C, H, 1). ONNX Runtime's own mean rounds by where a row lies in memory."""
    if not torch.compiler.is_exporting():
        return x.mean(3, keepdim=True)
    return x @ x.new_ones(x.shape[3], 1) / x.shape[3]
