"""How a restorer is trained."""

from typing import Literal

import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from shutterline.camera.stream.settings import WINDOWS
from shutterline.models.data.batches.restoring import Windows
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.moving_scenes import random_moving_scene
from shutterline.models.data.simulation.rsgr_camera import ClipPair, random_rig
from shutterline.models.data.sources.photos import Photos
from shutterline.models.data.sources.rsgr_pairs import RealPairs
from shutterline.models.data.sources.video import Videos
from shutterline.models.networks.restorer import CONDITIONS, Restorer, RestorerSize, resized
from shutterline.models.training.perceptual_loss import perceptual_and_ssim
from shutterline.models.training.recipes.mini_isp import perceived
from shutterline.models.training.recipes.recipe import Batches, Recipe, Sources, decibels
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.pipeline.registry.manifest import Role, SizeRules
from shutterline.server.pipeline.restore.candidates import CANDIDATES
from shutterline.server.pipeline.restore.deramp import rules_for

CLIP_FRAMES = 4
CLIP_SHAPE = (256, 288)


def blend(choice: Tensor, changes: Tensor, base: Tensor) -> Tensor:
    """`Candidates.blend` with gradients, for one colour in visual units: (N, 1, H, W)."""
    weights, residual = choice.split([len(CANDIDATES), 4], 1)
    chosen = (resized(weights, base) * changes).sum(1, keepdim=True)
    return base + chosen + functional.pixel_shuffle(residual, 2)


class RestorerRecipe(Recipe, frozen=True):
    sources = ("photos", "video", "pairs")
    task: Literal["restore"] = "restore"
    size: RestorerSize
    ratio_range: tuple[float, float]
    objective: Literal["pixel", "perceptual"] = "pixel"

    def build(self) -> nn.Module:
        return Restorer(self.size)

    def role(self) -> Role:
        return Role(task=self.task, sensor="any", ratio_range=self.ratio_range)

    def size_rules(self) -> SizeRules:
        return rules_for("quality")

    def examples(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        frames = WINDOWS["restore"].block
        maps = torch.randn(count, frames, CONDITIONS + 4, height // 4, width // 4)
        maps[:, :, CONDITIONS:] *= 10
        return {
            "features": torch.randn(count, frames, len(CANDIDATES), height, width),
            "maps": maps,
        }

    def batches(self, sources: Sources) -> Batches:
        photos = Photos.under(sources.need("photos"))
        videos = Videos(sources.video) if sources.video else None

        real_pairs = RealPairs(sources.pairs) if sources.pairs else None

        def draw(rng: Generator) -> ClipPair:
            if real_pairs and rng.random() < 0.5:
                return real_pairs.draw(rng, CLIP_FRAMES)
            rig = random_rig(rng, self.ratio_range)
            smear_px = log_uniform(rng, 1, 8) if rng.random() < 0.2 else log_uniform(rng, 8, 56)
            pace_px = min(smear_px / rig.duty, CLIP_SHAPE[1] / 2)
            clip = rig.film(
                random_moving_scene(photos, videos, rng, CLIP_SHAPE, CLIP_FRAMES, pace_px),
                CLIP_FRAMES,
                rng,
            )
            if rng.random() < 0.1:
                untimed = clip.settings.updated(camera=clip.settings.camera.updated(fps=None))
                return ClipPair(untimed, clip.readings, clip.truth)
            return clip

        windows = Windows(draw, Library().models, self.seed)
        return lambda rng, step: windows.batch(rng, step, self.batch, *self.crop)

    def loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        features, maps, light = batch
        changes, base, truth = light.flatten(0, 1).split([len(CANDIDATES), 1, 1], 1)
        restored = blend(model(features, maps).flatten(0, 1), changes, base)
        # A visual unit is a tenth of the square root of the brightness.
        unit = (resized(maps.flatten(0, 1)[:, :1], base) + 1) / 20
        seen, wanted = (perceived(x * unit) for x in (restored, truth))
        if self.objective == "perceptual":
            return 20 * perceptual_and_ssim(seen, wanted).log10()
        return decibels((seen - wanted).unflatten(0, features.shape[:2]), floor=1.5e-4)
