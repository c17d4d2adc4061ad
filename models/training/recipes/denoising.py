"""How a denoiser is trained."""

from copy import deepcopy
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from shutterline.camera.files.opening import open_clip
from shutterline.camera.stream.settings import Tier
from shutterline.models.data.batches.denoising import AnySensor, Pairs
from shutterline.models.data.sources.darks import Darks
from shutterline.models.data.sources.photos import Photos
from shutterline.models.networks.denoiser import Denoiser, DenoiserSize, Halved
from shutterline.models.training.recipes.recipe import Batches, Recipe, Sources, decibels
from shutterline.server.pipeline.registry.manifest import Role, SizeRules

DRIFT = 30
"""How much more a shift of a crop's mean costs than other errors of its size."""
PROFILE = 3
"""Likewise for a line's mean. A wire has few pixels, but all of them err the same way."""
STRIP_PIXELS = {"quality": 2_500_000, "fast": 700_000}
"""Small strips stay in the cache, which pays for their halos only where the network is light."""


def noise_level(noise: Tensor, clean: Tensor) -> Tensor:
    """(N, 1, 1, 1): each crop's typical standard deviation."""
    read_dn, shot_dn = noise.T[:2, :, None, None, None]
    sigma: Tensor = (read_dn**2 + shot_dn * clean.mean((2, 3), keepdim=True).relu()).sqrt()
    return sigma


class DenoiserRecipe(Recipe, frozen=True):
    sources: ClassVar[tuple[str, ...]] = ("photos", "darks")
    task: Literal["denoise"] = "denoise"
    size: DenoiserSize
    mono: bool
    tier: Tier = "quality"

    def build(self) -> nn.Module:
        return Denoiser(self.size, period=1 if self.mono else 2)

    def in_half_precision(self, model: nn.Module) -> nn.Module:
        model = deepcopy(model)
        model.network = Halved(model.get_submodule("network"))
        return model

    def role(self) -> Role:
        return Role(
            task="denoise",
            sensor="mono" if self.mono else "bayer",
            tier=self.tier,
        )

    def size_rules(self) -> SizeRules:
        size = self.size
        return SizeRules(
            alignment=size.cell * size.alignment,
            halo=size.cell * size.reach(margin=1),
            strip_pixels=STRIP_PIXELS[self.tier],
        )

    def examples(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        signal = 30 * torch.rand(count, 1, height, 1) + 6 * torch.randn(count, 1, height, width)
        clipped = -(signal < -10).to(torch.int8)
        return {
            "signal": signal,
            "clipped": clipped,
            "noise": torch.tensor([[6, 0.5, 2, 1]] * count),
            "share": 1 - torch.rand(count, 1, height // 8, width // 8) / 2,
        }

    def batches(self, sources: Sources) -> Batches:
        darks = Darks.of_unit_noise(open_clip(sources.darks, mixed=True)) if sources.darks else None
        pairs = Pairs(Photos.under(sources.need("photos")), AnySensor(darks), self.mono)
        return lambda rng, _: pairs.batch(rng, self.batch, *self.crop)

    def loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        signal, clipped, noise, share, clean = batch
        sigma = noise_level(noise, clean)
        result = model(signal, clipped, noise, share)
        # Users measure brightness. Unless the sensor clipped, the noisy mean is the right one.
        drift = (result - signal).mean((2, 3), keepdim=True) * ~clipped.any(
            (2, 3), keepdim=True
        ).bool()
        error = (result - clean) / sigma
        profiles = sum(error.mean(axis).square().mean((1, 2)) for axis in (2, 3))
        return decibels(
            error, floor=0.006 + DRIFT * (drift / sigma).flatten() ** 2 + PROFILE * profiles
        )
