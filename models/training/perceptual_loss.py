"""The loss of "Neural Global Shutter": deep features plus SSIM, on ResNet-18 in place of VGG-19."""

from functools import cache

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from shutterline.models.scoring.measures import structural_similarity

BACKBONE = "timm/resnet18.a1_in1k"


@cache
def weights(device: torch.device) -> dict[str, Tensor]:
    return load_file(hf_hub_download(BACKBONE, "model.safetensors"), str(device))


def features(grey: Tensor) -> list[Tensor]:
    """The stem's and the first stage's view of (N, 1, H, W) in 0..1."""
    known = weights(grey.device)

    def layer(x: Tensor, conv: str, norm: str, stride: int = 1) -> Tensor:
        kernel = known[f"{conv}.weight"]
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        mean = known[f"{norm}.running_mean"]
        variance = known[f"{norm}.running_var"]
        return functional.batch_norm(
            x, mean, variance, known[f"{norm}.weight"], known[f"{norm}.bias"]
        )

    stem = layer((grey.expand(-1, 3, -1, -1) - 0.45) / 0.225, "conv1", "bn1", stride=2).relu()
    x = functional.max_pool2d(stem, 3, 2, 1)
    for block in ("layer1.0", "layer1.1"):
        inner = layer(x, f"{block}.conv1", f"{block}.bn1").relu()
        x = (x + layer(inner, f"{block}.conv2", f"{block}.bn2")).relu()
    return [stem, x]


def perceptual_and_ssim(found: Tensor, wanted: Tensor) -> Tensor:
    """The paper balances the two terms as training goes; their geometric mean does the same."""
    distance = torch.stack(
        [(a - b).abs().mean() for a, b in zip(features(found), features(wanted), strict=True)]
    ).sum()
    return (distance * (1.001 - structural_similarity(found, wanted))).sqrt()
