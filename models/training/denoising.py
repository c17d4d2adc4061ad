"""How a denoiser is trained."""

from typing import Literal

import torch
from torch import Tensor, nn

from shutterline.camera.files.opening import open_clip
from shutterline.models.data.darks import Darks
from shutterline.models.data.pairs import AnySensor, Pairs
from shutterline.models.data.photos import Photos
from shutterline.models.networks.denoiser import Denoiser
from shutterline.models.networks.nafnet import NafNetSize
from shutterline.models.training.recipe import Batches, Recipe, Sources, decibels
from shutterline.server.pipeline.manifest import Role, SizeRules


class DenoiserRecipe(Recipe, frozen=True):
    task: Literal["denoise"] = "denoise"
    size: NafNetSize
    mono: bool

    def build(self) -> nn.Module:
        return Denoiser(self.size, period=1 if self.mono else 2)

    def role(self) -> Role:
        return Role(task="denoise", sensor="mono" if self.mono else "bayer")

    def size_rules(self) -> SizeRules:
        alignment, reach = 2 * self.size.alignment, 2 * (self.size.reach + 2)
        return SizeRules(
            alignment=alignment, halo=reach + -reach % alignment, strip_pixels=2_700_000
        )

    def examples(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        signal = 30 * torch.rand(count, 1, height, 1) + 6 * torch.randn(count, 1, height, width)
        clipped = -(signal < -10).to(torch.int8)
        return {"signal": signal, "clipped": clipped, "noise": torch.tensor([[6, 0.5]] * count)}

    def batches(self, sources: Sources) -> Batches:
        darks = Darks.of_unit_noise(open_clip(sources.darks)) if sources.darks else None
        pairs = Pairs(Photos.under(sources.need("photos")), AnySensor(darks), self.mono)
        return lambda rng, _: pairs.batch(rng, self.batch, *self.crop)

    def loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        signal, clipped, noise, clean = batch
        read_dn, shot_dn = noise.T[..., None, None, None]
        sigma = (read_dn**2 + shot_dn * clean.mean((2, 3), keepdim=True).relu()).sqrt()
        return decibels((model(signal, clipped, noise) - clean) / sigma, floor=0.006)
