"""Which model serves a frame: the most specific one that fits."""

import math
from functools import lru_cache

from shutterline.camera.errors import ModelError
from shutterline.camera.stream.settings import Settings
from shutterline.camera.units import format_seconds
from shutterline.server.pipeline.registry.model import Model


class Selection:
    """The models that can serve one stream, fixed when it opens."""

    def __init__(self, models: list[Model], settings: Settings, tasks: list[str]) -> None:
        self.settings = settings
        self.fallbacks: set[str] = set()
        """The general models for tasks that the camera has models of its own for."""
        self.for_shutter = lru_cache(maxsize=64)(self.best_for_shutter)
        if wanted := set(settings.model_checksums):
            models = [model for model in models if model.manifest.checksum in wanted]
            if wanted - {model.manifest.checksum for model in models}:
                raise ModelError(
                    "This server lacks a model that the stream began with, so its results would "
                    "differ."
                )
        self.sensor = "bayer" if settings.colour else "mono"
        models = [model for model in models if model.manifest.sensor in ("any", self.sensor)]
        self.by_task = {
            task: self.candidates([m for m in models if m.manifest.task == task], task)
            for task in tasks
        }
        if settings.model and not any(model.name == settings.model for model in self.models):
            raise ModelError(
                f"The server has no model {settings.model!r} for this task on {self.sensor} "
                "frames; `client models` lists them."
            )

    def candidates(self, models: list[Model], task: str) -> list[Model]:
        settings = self.settings
        if pinned := [model for model in models if model.name == settings.model]:
            return pinned
        # A camera's own Mini-ISP gives its look, which linear output must not have.
        own = settings.camera.name if task != "isp" or settings.output == "rgb" else None
        models = [
            model
            for model in models
            if (model.manifest.camera or "").casefold() in ("", (own or "").casefold())
        ]
        if task != "restore" and any(model.manifest.camera for model in models):
            self.fallbacks |= {model.name for model in models if not model.manifest.camera}
        # Restorers, the fuser and a look serve both tiers.
        models = [
            model
            for model in models
            if model.manifest.tier == settings.tier
            or task in ("restore", "fuse")
            or (task == "isp" and model.manifest.camera)
        ]
        if not models:
            raise ModelError(
                f"The server has no {settings.tier} {task} model for {self.sensor} frames; "
                "`client models` lists what it has."
            )
        return models

    @property
    def models(self) -> list[Model]:
        return [model for models in self.by_task.values() for model in models]

    @property
    def checksums(self) -> tuple[str, ...]:
        return tuple(model.manifest.checksum for model in self.models)

    def best_for_shutter(self, task: str, shutter_s: float | None) -> tuple[Model, list[str]]:
        """The model, and a note if it is not the camera's own."""

        def covers(model: Model) -> bool:
            span = model.manifest.shutter_range_s
            return (
                not span
                or model.name == self.settings.model
                or span[0] <= (shutter_s or 0) <= span[1]
            )

        def rank(model: Model) -> tuple[bool, float]:
            span = model.manifest.shutter_range_s
            off_centre = (
                abs(math.log(span[0] * span[1] / shutter_s**2)) if span and shutter_s else math.inf
            )
            return not model.manifest.camera, off_centre

        shutter = format_seconds(shutter_s) if shutter_s else "an unknown shutter"
        if not (model := min(filter(covers, self.by_task[task]), key=rank, default=None)):
            raise ModelError(f"The server has no {task} model for {shutter}.")
        if model.name in self.fallbacks:
            return model, [
                f"None of this camera's own {self.settings.tier} models covers {shutter}, so the "
                "general one served."
            ]
        return model, []

    def for_ratio(self, ratio: float) -> tuple[Model, list[str]]:
        """The restorer whose band is nearest, and a note if the ratio is outside it."""

        def distance(model: Model) -> float:
            low, high = model.manifest.ratio_range or (0, math.inf)
            return max(low - ratio, ratio - high, 0)

        model = min(
            self.by_task["restore"], key=lambda model: (distance(model), not model.manifest.camera)
        )
        if distance(model):
            return model, [
                f"The readout ratio {ratio:.4g} is outside the range that {model.name} was "
                "trained for."
            ]
        return model, []
