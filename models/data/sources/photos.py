"""Photos, unprocessed to the linear light that a sensor would have seen (Brooks et al., 2019)."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.random import Generator
from PIL import Image

from shutterline.camera.arrays import Floats
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import decoding
from shutterline.models.data.simulation.distributions import log_uniform


@lru_cache(maxsize=512)
def open_photo(path: Path) -> Image.Image:
    with decoding(path), Image.open(path) as photo:
        photo.thumbnail((1280, 1280))  # bounds the cache, and drops the camera's own noise
        return photo.convert("RGB")


@dataclass(frozen=True)
class Photos:
    paths: list[Path]

    @classmethod
    def under(cls, folder: Path) -> Self:
        """Every JPEG and PNG, at any depth."""
        suffixes = {".jpg", ".jpeg", ".png"}
        paths = sorted(
            path
            for path in folder.rglob("*")
            if path.suffix.lower() in suffixes and path.name[0] != "."
        )
        if not paths:
            raise InputError(f"Found no JPEG or PNG photos under {folder}.")
        return cls(paths)

    def crop(self, rng: Generator, height: int, width: int) -> Floats:
        """A random (height, width, 3) patch in 0..1, gamma-encoded and dequantised."""
        photo = open_photo(self.paths[rng.integers(len(self.paths))])
        if turned := rng.random() < 0.5:
            height, width = width, height
        # Shrinking hides JPEG's blocks and restores full colour resolution; enlarging is defocus.
        zoom = log_uniform(rng, 0.4, 1) if rng.random() < 0.15 else log_uniform(rng, 1, 2)
        zoom = min(zoom, photo.width / width, photo.height / height) * (1 - 1e-6)
        left = rng.uniform(0, photo.width - zoom * width)
        top = rng.uniform(0, photo.height - zoom * height)
        box = (left, top, left + zoom * width, top + zoom * height)
        codes = np.asarray(photo.resize((width, height), Image.Resampling.LANCZOS, box))
        codes = (codes.swapaxes(0, 1) if turned else codes)[
            :: rng.choice([-1, 1]), :: rng.choice([-1, 1])
        ]
        patch: Floats = (codes + rng.random(codes.shape, np.float32)) / np.float32(256)
        return patch


def random_camera_from_srgb(rng: Generator) -> Floats:
    """A (3, 3) mixing of the primaries, as colour filters overlap. Rows sum to 1, so grey stays."""
    overlap = np.array([[0, 0.4, 0.12], [0.22, 0, 0.25], [0.1, 0.45, 0]]) * rng.uniform(
        0.15, 1, (3, 3)
    )
    matrix: Floats = (overlap + np.diag(1 - overlap.sum(axis=1))).astype(np.float32)
    return matrix


def linearise(patch: Floats, rng: Generator) -> Floats:
    """Undo a random tone curve: from a plain 2.0 to the paper's gamma of 3."""
    return patch ** np.float32(rng.triangular(1.9, 2.2, 3.0))


def unbalance(linear: Floats, rng: Generator) -> Floats:
    """Linear sRGB (H, W, 3) as a random camera sees it, before white balance."""
    gains = np.array([log_uniform(rng, 1, 2.6), 1, log_uniform(rng, 1, 2.6)], np.float32)
    camera: Floats = linear @ (random_camera_from_srgb(rng).T / gains)
    return camera
