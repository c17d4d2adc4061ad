"""How a Mini-ISP is fitted to a camera's look, from raw frames and the camera's own pictures."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.random import Generator
from torch import nn

from shutterline.camera.arrays import Array
from shutterline.camera.colour import from_srgb
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.opening import open_clip
from shutterline.camera.mosaic import BAYER, red_position
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.batches.stacking import stacked
from shutterline.models.networks.look import LookIsp
from shutterline.models.training.recipes.mini_isp import MiniIspRecipe
from shutterline.models.training.recipes.recipe import Batches, Sources
from shutterline.server.pipeline.develop import colour_inputs
from shutterline.server.pipeline.registry.manifest import Role

MAX_PAIRS = 40


def open_pairs(folder: Path, camera_file: Path | None) -> tuple[Clip, Clip]:
    """`raw/` and `pictures/`, paired in numeric order."""
    raws = open_clip(folder / "raw", camera_file=camera_file)
    pictures = open_clip(folder / "pictures", alone=True)
    raws.camera.require("name", "pattern", "black_level_dn", "white_balance")
    if (
        raws.camera.pattern not in BAYER
        or len(raws) != len(pictures)
        or pictures.camera.layout.shape != (*raws.camera.layout.shape, 3)
    ):
        raise InputError(
            f"{folder} must hold Bayer frames in raw/, and as many colour pictures of the same "
            "size in pictures/."
        )
    return raws, pictures


class LookRecipe(MiniIspRecipe, frozen=True):
    sources = ("pairs", "camera")
    task: Literal["look"] = "look"  # type: ignore[assignment]
    camera: str

    def build(self) -> nn.Module:
        return LookIsp(self.size)

    def role(self) -> Role:
        return super().role().model_copy(update={"camera": self.camera})

    def batches(self, sources: Sources) -> Batches:
        raws, pictures = open_pairs(sources.need("pairs"), sources.camera)
        settings = Settings.for_camera(raws.camera)
        colour = [
            value[0]
            for value in colour_inputs(settings, np.array([1 / raws.camera.span_dn])).values()
        ]
        top, left = red_position(settings.camera.pattern)
        pairs = [
            (settings.signal(raws.pixels(at))[top:, left:], pictures.pixels(at)[top:, left:])
            for at in range(len(raws))[:MAX_PAIRS]
        ]
        if (room := np.subtract(pairs[0][0].shape, self.crop)).min() < 0:
            raise InputError(
                f"The frames must be at least {self.crop[1]}×{self.crop[0]}, the size of a "
                "training crop."
            )

        def draw(rng: Generator) -> tuple[Array, ...]:
            signal, picture = pairs[rng.integers(len(pairs))]
            y, x = 2 * rng.integers(room // 2 + 1)
            cut = np.s_[y : y + self.crop[0], x : x + self.crop[1]]
            return (
                signal[cut][None],
                *colour,
                from_srgb(picture[cut] / np.float32(pictures.camera.white_dn)),
            )

        return lambda rng, _: stacked(draw(rng) for _ in range(self.batch))
