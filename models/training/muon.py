"""Muon (Jordan et al., 2024): momentum, orthogonalised. It needs far fewer steps than Adam.

torch's own takes no convolution kernels and always computes in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def orthogonalise(x: Tensor) -> Tensor:
    """Push the singular values of each (N, rows, columns) matrix towards 1, by Newton-Schulz."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(
            x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
        )
    return x


def is_matrix(parameter: Tensor) -> bool:
    """Whether it mixes channels. Biases and depthwise kernels are left to Adam."""
    return parameter.ndim > 1 and min(parameter.shape[:2]) > 1


class Muon(torch.optim.Optimizer):
    """Updates are scaled to the size of Adam's, so that the two share a learning rate."""

    def __init__(self, matrices: Iterable[nn.Parameter], precision: torch.dtype) -> None:
        self.precision = precision
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        super().__init__([{"params": group} for group in by_shape.values()], {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = group["params"]
            rate = group["lr"]
            gradients = torch.stack([matrix.grad.flatten(1) for matrix in matrices])
            momentum = self.state[matrices[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - MOMENTUM)
            updates = orthogonalise(gradients.lerp_(momentum, MOMENTUM).to(self.precision)).float()
            updates *= -0.2 * rate * max(updates.shape[1:]) ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - rate * WEIGHT_DECAY).add_(update.reshape(matrix.shape))
