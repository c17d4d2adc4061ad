"""How a denoiser is trained for one camera and one shutter speed, on its own bias frames."""

from functools import lru_cache
from typing import Literal

from numpy.random import Generator

from shutterline.camera.errors import InputError
from shutterline.models.data.batches.denoising import Capture, Pairs
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.sources.own_camera import OwnCamera
from shutterline.models.data.sources.photos import Photos
from shutterline.models.training.recipes.denoising import DenoiserRecipe
from shutterline.models.training.recipes.recipe import Batches, Sources
from shutterline.server.pipeline.registry.manifest import Role

COVERAGE = 1.5
"""A model serves shutters up to this many times longer or shorter than its own."""
TEST_PHOTOS = 8
own_camera = lru_cache(1)(OwnCamera)


def split_photos(sources: Sources) -> tuple[Photos, Photos]:
    """Those to train on, and those held out."""
    paths = Photos.under(sources.need("photos")).paths
    if len(paths) < 2:
        raise InputError("At least two photos are needed, so that one can be held out.")
    test = paths[:: max(len(paths) // TEST_PHOTOS, 5)]
    return Photos([path for path in paths if path not in test]), Photos(test)


class CameraRecipe(DenoiserRecipe, frozen=True):
    sources = ("photos", "darks", "camera")
    task: Literal["camera"] = "camera"  # type: ignore[assignment]
    camera: str
    shutter_s: float

    @property
    def shutter_range_s(self) -> tuple[float, float]:
        return self.shutter_s / COVERAGE, self.shutter_s * COVERAGE

    def role(self) -> Role:
        return (
            super()
            .role()
            .model_copy(update={"camera": self.camera, "shutter_range_s": self.shutter_range_s})
        )

    def batches(self, sources: Sources) -> Batches:
        own = own_camera(sources.need("darks"), sources.need("camera"))

        def capture(rng: Generator, height: int, width: int) -> Capture:
            return own.capture(rng, height, width, log_uniform(rng, *self.shutter_range_s))

        pairs = Pairs(split_photos(sources)[0], capture, self.mono)
        return lambda rng, _: pairs.batch(rng, self.batch, *self.crop)
