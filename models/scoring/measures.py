"""PSNR and SSIM of pictures in 0..1, with no brightness alignment."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shutterline.camera.arrays import Array


def psnr(frames: Array, truth: Array) -> float:
    """The mean over (N, ...) frames, in dB."""
    errors = (frames.clip(0, 1) - truth.clip(0, 1)).reshape(len(truth), -1) ** 2
    return float(np.mean(-10 * np.log10(errors.mean(1, dtype=float) + 1e-12)))


def structural_similarity(a: Tensor, b: Tensor) -> Tensor:
    """Of (N, 1, H, W), under the 11-pixel Gaussian window of Wang et al., 2004."""
    window = torch.signal.windows.gaussian(11, std=1.5, device=a.device)
    window = (window / window.sum()).view(1, 1, 1, -1)

    def local(x: Tensor) -> Tensor:
        return functional.conv2d(functional.conv2d(x, window), window.mT)

    mean_a = local(a)
    mean_b = local(b)
    cross = 2 * mean_a * mean_b
    squares = mean_a**2 + mean_b**2
    structure = (2 * local(a * b) - cross + 0.03**2) / (local(a * a + b * b) - squares + 0.03**2)
    return ((cross + 0.01**2) / (squares + 0.01**2) * structure).mean()


def ssim(frames: Array, truth: Array) -> float:
    """The mean over (N, H, W[, 3]) frames and their colours."""

    def planes(frame: Array) -> Tensor:
        return torch.from_numpy(np.atleast_3d(frame).clip(0, 1).astype(np.float32)).permute(
            2, 0, 1
        )[:, None]

    return float(
        np.mean(
            [
                structural_similarity(planes(a), planes(b))
                for a, b in zip(frames, truth, strict=True)
            ]
        )
    )
