"""What the trainer and the exporter need to know about any model."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from numpy.random import Generator
from pydantic import BaseModel, PositiveFloat, PositiveInt
from torch import Tensor, nn

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.server.pipeline.registry.manifest import Role, SizeRules

Batches = Callable[[Generator, int], tuple[Array, ...]]
"""Draws the model's inputs for one step, followed by what the loss needs."""


@dataclass(frozen=True)
class Sources:
    """Where the training data is."""

    photos: Path | None = None
    darks: Path | None = None
    video: Path | None = None
    pairs: Path | None = None
    camera: Path | None = None

    def need(self, name: str) -> Path:
        path: Path | None = getattr(self, name)
        if not path:
            raise InputError(f"This needs --{name}.")
        return path


class Recipe(BaseModel, ABC, frozen=True, extra="forbid"):
    sources: ClassVar[tuple[str, ...]] = ("photos",)
    """Those that it reads."""
    steps: PositiveInt
    batch: PositiveInt
    crop: tuple[PositiveInt, PositiveInt]
    learning_rate: PositiveFloat
    seed: int = 0

    @abstractmethod
    def build(self) -> nn.Module:
        """The untrained model."""

    @abstractmethod
    def role(self) -> Role: ...

    @abstractmethod
    def size_rules(self) -> SizeRules: ...

    @abstractmethod
    def examples(self, count: int, height: int, width: int) -> dict[str, Tensor]:
        """Random inputs in a realistic range, by name, to export and check the model with."""

    @abstractmethod
    def batches(self, sources: Sources) -> Batches: ...

    @abstractmethod
    def loss(self, model: nn.Module, *batch: Tensor) -> Tensor:
        """In decibels."""

    def in_half_precision(self, model: nn.Module) -> nn.Module | None:
        """A copy for GPUs, if part of the model is both costly and safe in half precision."""
        return None


def decibels(error: Tensor, floor: Tensor | float) -> Tensor:
    """The batch's mean of each crop's log squared error, so that easy crops count as hard ones do.

    The floor keeps nearly perfect crops from taking over.
    """
    return 10 * (error.square().flatten(1).mean(1) + floor).log10().mean()
