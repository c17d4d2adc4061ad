"""From channels to square cells, as `pixel_shuffle`.

ONNX Runtime is quick only at transposes that move one axis, so it is exported as two of those.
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
