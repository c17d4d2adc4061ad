"""Denoisers on simulated exposures of held-out photos."""

from collections import defaultdict
from dataclasses import replace
from itertools import product

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import Camera, NoiseModel
from shutterline.camera.stream.settings import Settings
from shutterline.models.data.batches.denoising import sample
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.models.data.sources.darks import Darks
from shutterline.models.data.sources.own_camera import OwnCamera
from shutterline.models.data.sources.photos import Photos
from shutterline.models.scoring.measures import psnr
from shutterline.server.pipeline.processor import process
from shutterline.server.pipeline.registry.model import Model

RATIOS = (5, 10, 50, 100)
"""The exposure ratios of the denoising paper."""
SIDE = 384
SCENES = 12
TEST_SENSOR = Sensor(
    bits=12,
    black_dn=200,
    shot_dn=0.3,
    read_dn=8,
    row_dn=2.5,
    column_dn=1.5,
    tail_share=0.005,
)


def scenes(photos: Photos, shape: tuple[int, int], *, mono: bool) -> Floats:
    """(N, H, W) light in 0..1, the same every time."""
    rng = np.random.default_rng(0)
    crops = [
        Photos([photos.paths[at * 7 % len(photos.paths)]]).crop(rng, *shape) for at in range(SCENES)
    ]
    return np.stack([sample(0.9 * crop**2.2, rng, mono=mono) for crop in crops])


def score(
    light: Floats,
    sensor: Sensor,
    ratio: float,
    models: list[Model],
    darks: Darks | None = None,
    noise: NoiseModel | None = None,
) -> float:
    """Raw PSNR of the denoiser in `models`, and any fuser after it; with none, of plain gain."""
    rng = np.random.default_rng(1)
    height, width = light.shape[1:]
    scale = sensor.span_dn / ratio
    readings = np.stack(
        [
            sensor.expose(scene * scale, rng, darks.patch(rng, height, width) if darks else None)
            for scene in light
        ]
    )
    if not models:
        return psnr((readings - sensor.black_dn) / scale, light)
    pattern = "mono" if models[0].manifest.sensor == "mono" else "RGGB"
    camera = Camera.model_validate(
        {
            "width": width,
            "height": height,
            "bits": sensor.bits,
            "pattern": pattern,
            "black_level": sensor.black_dn,
            "noise": noise,
        }
    )
    return psnr(
        process(
            list(readings),
            Settings(camera=camera, output="raw", model=models[0].name, temporal=len(models) > 1),
            models,
        )
        / scale,
        light,
    )


def score_general(photos: Photos, model: Model) -> dict[str, float]:
    light = scenes(photos, (SIDE, SIDE), mono=model.manifest.sensor == "mono")
    rivals = {"psnr_db": [model], "plain_gain_psnr_db": []}
    return {
        f"{name}_x{ratio}": score(light, TEST_SENSOR, ratio, models)
        for name, models in rivals.items()
        for ratio in RATIOS
    }


def score_fuser(photos: Photos, model: Model, models: list[Model]) -> dict[str, float]:
    """What it adds to the general denoisers, as scenes slide past a calibrated sensor."""
    sensor = replace(TEST_SENSOR, column_dn=0)
    gains = defaultdict(list)
    for denoiser in (other for other in models if other.name in ("denoise-bayer", "denoise-mono")):
        mono = denoiser.manifest.sensor == "mono"
        rng = np.random.default_rng(0)
        for path in photos.paths[:3]:
            scene = 0.9 * Photos([path]).crop(rng, SIDE, SIDE) ** 2.2
            for speed, ratio in product((0, 1, 5, 40), (10, 100)):
                tall = np.concatenate([np.roll(scene, speed * frame, 1) for frame in range(8)])
                light = sample(tall, rng, mono=mono).reshape(-1, SIDE, SIDE)
                together, alone = (
                    score(light, sensor, ratio, [denoiser, *fusers]) for fusers in ([model], [])
                )
                gains[f"{denoiser.manifest.sensor}_gain_db_x{ratio}_{speed}px"].append(
                    together - alone
                )
    return {key: float(np.mean(values)) for key, values in gains.items()}


def score_on_camera(photos: Photos, own: OwnCamera, shutter_s: float, model: Model) -> float:
    """With the camera's calibration, on bias frames that no model was trained on."""
    height, width = (min(side, SIDE) for side in own.held_out.frames.shape[1:])
    light = scenes(photos, (height, width), mono=own.mono)
    return score(
        light, own.sensor, own.ratio_at(shutter_s), [model], own.held_out, own.camera.noise
    )
