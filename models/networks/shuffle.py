"""Between square cells and channels, as `pixel_shuffle` and `pixel_unshuffle`.

ONNX Runtime is quick only at transposes that move one axis, so they are exported as two of those.
"""

import torch
from torch import Tensor
from torch.nn import functional


def to_pixels(x: Tensor, cell: int = 2) -> Tensor:
    """(N, C × cell², H, W) to (N, C, H × cell, W × cell)."""
    if not torch.compiler.is_exporting():
        return functional.pixel_shuffle(x, cell)
    count, channels, height, width = x.shape
    across = x.reshape(-1, cell, height * width).transpose(1, 2)
    down = across.reshape(-1, cell, height, cell * width).transpose(1, 2)
    return down.reshape(count, channels // cell**2, cell * height, cell * width)


def to_planes(x: Tensor) -> Tensor:
    """(N, 1, 2H, 2W) to (N, 4, H, W)."""
    if not torch.compiler.is_exporting():
        return functional.pixel_unshuffle(x, 2)
    count, height, width = x.shape[0], x.shape[2] // 2, x.shape[3] // 2
    down = x.reshape(count, height, 2, 2 * width).transpose(1, 2)
    across = down.reshape(2 * count, height * width, 2).transpose(1, 2)
    return across.reshape(count, 4, height, width)
