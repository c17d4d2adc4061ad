"""Restorers on simulated clips with moving objects, beside what simpler methods reach."""

from collections import defaultdict
from collections.abc import Callable
from copy import copy

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.stream.frames import Stamp
from shutterline.camera.stream.readout import row_exposures
from shutterline.camera.stream.settings import Tier
from shutterline.models.data.simulation.distributions import log_uniform
from shutterline.models.data.simulation.moving_scenes import (
    Course,
    Layer,
    MovingScene,
    random_moving_scene,
    with_alpha,
)
from shutterline.models.data.simulation.rsgr_camera import ClipPair, Rig
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.models.data.sources.photos import Photos
from shutterline.models.data.sources.video import Videos
from shutterline.models.scoring.measures import psnr
from shutterline.server.pipeline.processor import process
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.restore.candidates import (
    CANDIDATES,
    DECONVOLUTION,
    TO_NEXT,
    TO_PREVIOUS,
    UNLINKED,
)

RATIOS = (0.5, 1, 2, 4, 8, 16, 32, 64)
SHAPE = (384, 384)
FRAMES = 8
SENSOR = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=3, row_dn=0.5)
LEVEL = 0.95
NEIGHBOURS = slice(CANDIDATES.index("previous"), CANDIDATES.index("next") + 1)
Run = Callable[..., Floats]


def altered(models: list[Model], task: str, change: Callable[[Run], Run]) -> list[Model]:
    """The same models, with those of one task run differently."""
    copies = [copy(model) for model in models]
    for original, model in zip(models, copies, strict=True):
        if model.manifest.task == task:
            model.run = change(original.run)  # type: ignore[method-assign]
    return copies


def fixed(weights: Array) -> Callable[[Run], Run]:
    """In place of the network: the same weights everywhere, and no residual."""

    def run(features: Floats, maps: Floats) -> Floats:
        choice = np.pad(weights, (0, 4)).astype(np.float32)[:, None, None]
        return np.broadcast_to(
            choice, (*features.shape[:2], len(choice), *(side // 2 for side in features.shape[-2:]))
        ).copy()

    return lambda _: run


def single_frame(network: Run) -> Run:
    """The network, with every link between frames cut."""

    def run(features: Floats, maps: Floats) -> Floats:
        features[:, :, NEIGHBOURS] = 0
        maps[:, :, TO_PREVIOUS] = maps[:, :, TO_NEXT] = UNLINKED
        choice = network(features=features, maps=maps)
        choice[:, :, NEIGHBOURS] = 0
        return choice

    return run


def rivals_of(clip: ClipPair, models: list[Model], tier: Tier) -> dict[str, Array]:
    settings = clip.settings.updated(tier=tier)
    physics = altered(models, "restore", fixed(DECONVOLUTION))
    untimed = settings.updated(camera=settings.camera.updated(fps=None))
    exposures = row_exposures(settings, Stamp(0))[:, None]
    return {
        "row_gain": np.stack([settings.signal(frame) for frame in clip.readings]) / exposures,
        "row_gain_denoised": process(clip.readings, settings.updated(task="denoise"), models)
        / exposures,
        "physics": process(
            clip.readings,
            settings,
            altered(physics, "denoise", lambda _: lambda signal, **_: signal),
        ),
        "physics_denoised": process(clip.readings, settings, physics),
        "no_temporal": process(clip.readings, settings, altered(models, "restore", single_frame)),
        "no_fps": process(clip.readings, untimed, models),
        "restored": process(clip.readings, settings, models),
    }


def edge_errors(models: list[Model], ratio: float, tier: Tier) -> dict[str, float]:
    """How far from its true place, in pixels, an edge that smears over 24 of them comes out."""
    height, width = SHAPE
    rng = np.random.default_rng(0)
    rig = Rig(SENSOR, "mono", ratio, duty=0.8, level=LEVEL)
    # Faint blotches make the motion along the edge known; a bare edge would leave it open.
    blotches = rng.uniform(-0.04, 0.04, (height // 16, width // 8)).repeat(16, 0).repeat(16, 1)
    light = np.where(np.arange(2 * width) < width, 0.15, 0.8) + blotches
    picture = with_alpha(light[..., None].repeat(3, 2).astype(np.float32), np.ones(light.shape))
    course = Course(complex(width / 2 - 110, height / 2), 30)
    clip = rig.film(
        MovingScene([Layer([picture], course, opaque=True)], height, width), FRAMES, rng
    )
    middle = 0.475 * LEVEL * SENSOR.span_dn / (1 + ratio)
    truth = (np.stack(clip.truth) < middle).sum(2)
    return {
        name: float(np.abs((frames < middle).sum(2) - truth).mean())
        for name, frames in rivals_of(clip, models, tier).items()
    }


def score_restorers(
    photos: Photos, videos: Videos | None, models: list[Model], ratios: list[float], tier: Tier
) -> dict[str, float]:
    """PSNR of linear raw frames, where 1 is a white scene. Thirds follow the scan."""
    table: dict[str, list[float]] = defaultdict(list)
    for ratio in ratios:
        for pattern in ("RGGB", "mono"):
            rng = np.random.default_rng([round(10 * ratio), pattern == "mono"])
            rig = Rig(SENSOR, pattern, ratio, duty=rng.uniform(0.3, 0.95), level=LEVEL)
            pace_px = log_uniform(rng, 12, 40) / rig.duty
            scene = random_moving_scene(photos, videos, rng, SHAPE, FRAMES, pace_px)
            while len(scene.layers) < 2:  # it must have an object that moves on its own
                scene = random_moving_scene(photos, videos, rng, SHAPE, FRAMES, pace_px)
            clip = rig.film(scene, FRAMES, rng)
            white = LEVEL * SENSOR.span_dn / (1 + ratio)
            truth = np.stack(clip.truth) / white
            scores = {}
            for name, frames in rivals_of(clip, models, tier).items():
                scores[name] = psnr(frames / white, truth)
                table[f"{name}_psnr_db"].append(scores[name])
                for third, rows in zip(
                    ("top", "middle", "bottom"), np.array_split(np.arange(SHAPE[0]), 3), strict=True
                ):
                    table[f"{name}_{third}_psnr_db"].append(
                        psnr(frames[:, rows] / white, truth[:, rows])
                    )
            table[f"restored_psnr_db_ratio_{ratio:g}"].append(scores["restored"])
            table["least_gain_over_row_gain_db"].append(
                min(scores["restored"], scores["no_fps"]) - scores["row_gain"]
            )
    means = {
        key: float(min(values) if key.startswith("least") else np.mean(values))
        for key, values in table.items()
    }
    return means | {
        f"{name}_edge_error_px": error
        for name, error in edge_errors(models, ratios[len(ratios) * 5 // 8], tier).items()
    }
