"""How a Mini-ISP is trained."""

from typing import Literal

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from shutterline.camera.arrays import Array
from shutterline.camera.mosaic import mosaic
from shutterline.camera.stream.settings import Tier
from shutterline.models.data.batches.stacking import stacked
from shutterline.models.data.simulation.scenes import random_scene
from shutterline.models.data.sources.photos import Photos, random_camera_from_srgb
from shutterline.models.networks.mini_isp import MiniIsp, MiniIspSize
from shutterline.models.training.recipes.recipe import Batches, Recipe, Sources, decibels
from shutterline.server.pipeline.registry.manifest import Role, SizeRules


def perceived(linear: Tensor) -> Tensor:
    """Close to the sRGB curve, but with a slope below black, so that errors there are corrected."""
    return (linear.relu() + 0.004) ** (1 / 2.2) - 9 * (-linear).relu()


class MiniIspRecipe(Recipe, frozen=True):
    task: Literal["isp"] = "isp"
    size: MiniIspSize
    tier: Tier = "quality"

    def build(self) -> nn.Module:
        return MiniIsp(self.size)

    def role(self) -> Role:
        return Role(task="isp", sensor="bayer", tier=self.tier)

    def size_rules(self) -> SizeRules:
        return SizeRules(alignment=2, halo=2 * self.size.reach, strip_pixels=250_000)

    def examples(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        return {
            "mosaic": torch.rand(count, 1, height, width),
            "balance": 1 + torch.rand(count, 3),
            "ceiling": 1 + torch.rand(count),
            "matrix": torch.eye(3) + torch.rand(count, 3, 3) / 4,
        }

    def batches(self, sources: Sources) -> Batches:
        photos = Photos.under(sources.need("photos"))

        def draw(rng: Generator) -> tuple[Array, ...]:
            scene = random_scene(photos, rng, *self.crop)
            cast = np.exp(rng.normal(0, 0.15, (3, 1)))  # white balance is seldom exact
            camera_from_srgb = (cast * random_camera_from_srgb(rng)).astype(np.float32)
            balance = np.ones(3, np.float32)
            ceiling = np.array(1e9, np.float32)
            samples = mosaic(scene @ camera_from_srgb.T)[None]
            return samples, balance, ceiling, np.linalg.inv(camera_from_srgb), scene

        return lambda rng, _: stacked(draw(rng) for _ in range(self.batch))

    def loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        *inputs, scene = batch
        return decibels(perceived(model(*inputs)) - perceived(scene), floor=1e-4)
