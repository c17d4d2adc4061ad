"""How the fuser is trained: by what a shipped denoiser makes of its mean."""

from functools import cache
from typing import Literal

import torch
from torch import Tensor, nn

from shutterline.export.folder import WEIGHTS
from shutterline.models.data.batches.temporal import burst
from shutterline.models.data.sources.photos import Photos
from shutterline.models.networks.fuser import Fuser
from shutterline.models.training.recipes.denoising import DenoiserRecipe, noise_level
from shutterline.models.training.recipes.recipe import Batches, Recipe, Sources, decibels
from shutterline.server.pipeline.registry.library import SHIPPED
from shutterline.server.pipeline.registry.manifest import Role, SizeRules
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.temporal.grids import CELL
from shutterline.server.pipeline.temporal.short.merge import NEIGHBOURS


@cache
def denoiser(mono: bool, device: torch.device) -> nn.Module:
    folder = SHIPPED / f"denoise-{'mono' if mono else 'bayer'}-fast"
    module = DenoiserRecipe(**Model(folder).manifest.training["recipe"]).build()
    module.load_state_dict(torch.load(folder / WEIGHTS, map_location="cpu"))
    return module.requires_grad_(False).to(device)


class FuserRecipe(Recipe, frozen=True):
    task: Literal["fuse"] = "fuse"

    def build(self) -> nn.Module:
        return Fuser()

    def role(self) -> Role:
        return Role(task=self.task, sensor="any")

    def size_rules(self) -> SizeRules:
        return SizeRules(alignment=16, halo=48, strip_pixels=1_300_000)

    def examples(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        scene = 30 * torch.rand(count, 1, height, 1)
        return {
            "signal": scene + 6 * torch.randn(count, 1, height, width),
            "neighbours": scene + 7 * torch.randn(count, NEIGHBOURS, height, width),
            "seen": torch.rand(count, NEIGHBOURS, height // CELL, width // CELL).round(),
            "noise": torch.tensor([[6, 0.5, 2, 1]] * count),
        }

    def batches(self, sources: Sources) -> Batches:
        photos = Photos.under(sources.need("photos"))
        return lambda rng, _: burst(photos, rng, self.batch, *self.crop)

    def loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        signal, neighbours, seen, noise, clipped, clean, mono = batch
        fused, share, _ = model(signal, neighbours, seen, noise)
        result = denoiser(bool(mono[0]), signal.device)(fused, clipped, noise, share)
        return decibels((result - clean) / noise_level(noise, clean), floor=0.002)
