"""Between 2×2 cells and channels, as `pixel_shuffle` and `pixel_unshuffle` with a factor of 2.

ONNX Runtime is quick only at transposes that move one axis, so they are exported as two of those.
"""

import torch
from torch import Tensor
from torch.nn import functional


def to_pixels(x: Tensor) -> Tensor:
    """(N, 4C, H, W) to (N, C, 2H, 2W)."""
    if not torch.compiler.is_exporting():
        return functional.pixel_shuffle(x, 2)
    count, channels, height, width = x.shape
    across = x.reshape(-1, 2, height * width).transpose(1, 2)
    down = across.reshape(-1, 2, height, 2 * width).transpose(1, 2)
    return down.reshape(count, channels // 4, 2 * height, 2 * width)


def to_planes(x: Tensor) -> Tensor:
    """(N, 1, 2H, 2W) to (N, 4, H, W)."""
    if not torch.compiler.is_exporting():
        return functional.pixel_unshuffle(x, 2)
    count, height, width = x.shape[0], x.shape[2] // 2, x.shape[3] // 2
    down = x.reshape(count, height, 2, 2 * width).transpose(1, 2)
    across = down.reshape(2 * count, height * width, 2).transpose(1, 2)
    return across.reshape(count, 4, height, width)
