"""Quality experiments that are too long for the tests.

Usage: python -m tests.benchmarks.studies calibration | shutter | look | ablation
"""

import sys
import tempfile
from contextlib import nullcontext
from dataclasses import replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import rawpy
from PIL import Image
from torch import nn

from shutterline.camera.colour import XYZ_FROM_SRGB, from_srgb
from shutterline.camera.mosaic import mosaic
from shutterline.camera.stream.settings import LONG_WINDOW, SHORT_WINDOW
from shutterline.client import Client, open_clip
from shutterline.export.folder import write_model
from shutterline.export.graph import to_onnx
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.models.data.sources.own_camera import OwnCamera
from shutterline.models.data.sources.photos import Photos, open_photo
from shutterline.models.networks import nafnet
from shutterline.models.scoring.denoising import TEST_SENSOR, scenes, score, score_on_camera
from shutterline.models.scoring.measures import psnr
from shutterline.models.training.loop import Trainer
from shutterline.models.training.recipes.camera import CameraRecipe
from shutterline.models.training.recipes.presets import CAMERA
from shutterline.models.training.recipes.recipe import Sources
from shutterline.server.pipeline.registry.library import SHIPPED
from shutterline.server.pipeline.registry.model import Model
from tests.camera.files.makers import write_dng
from tests.running import ROOT, SHARED, succeed
from tests.scenes import camera

TRAINING, VALIDATION = SHARED / "data/photos/train", SHARED / "data/photos/validation"


def calibration(folder):
    """At ×100, on a sensor whose fixed column and pixel patterns each equal its read noise."""
    sensor, rng = Sensor(12, black_dn=200, shot_dn=0.3, read_dn=8), np.random.default_rng(0)
    fixed = rng.normal(0, 8, (512, 512)) + rng.normal(0, 8, 512)

    def film(lights):
        biases = (fixed + sensor.read_noise(rng, fixed.shape) for _ in lights)
        return np.array(
            [sensor.expose(light, rng, bias) for light, bias in zip(lights, biases, strict=True)],
            np.uint16,
        )

    for pattern in ("RGGB", "mono"):
        light = scenes(Photos.under(VALIDATION), (512, 512), mono=pattern == "mono")
        np.save(folder / "darks.npy", film(np.zeros((100, 512, 512))))
        np.save(folder / "clip.npy", frames := film(light * sensor.span_dn / 100))
        flags = (f"--pattern={pattern}", "--bits=12", "--force", "-o", folder / "clip.toml")
        succeed("client", "calibrate", "--darks", folder / "darks.npy", *flags)
        with Client() as client:
            blind = client.denoise(frames, camera(pattern), output="raw", gain=100)
            known = [
                result.pixels
                for result in client.results(open_clip(folder / "clip.npy"), output="raw", gain=100)
            ]
        before, after = (psnr(np.array(found) / sensor.span_dn, light) for found in (blind, known))
        print(f"{pattern}: {before:.2f} dB blind, {after:.2f} dB calibrated")


def shutter(_):
    """How much longer a shutter each method needs to match temporal denoising at ×100."""
    denoiser = Model(SHIPPED / "denoise-bayer")
    sensor, ratios = (
        replace(TEST_SENSOR, column_dn=0),
        np.array([100, 70, 50, 35, 20, 14, 10, 7, 5, 3.5, 2.5]),
    )
    light = scenes(Photos.under(VALIDATION), (256, 256), mono=False)[:6]
    curves = {
        name: [score(light, sensor, ratio, models) for ratio in ratios]
        for name, models in {"plain gain": [], "single frames": [denoiser]}.items()
    }
    scale, rng = sensor.span_dn / 100, np.random.default_rng(1)
    described = camera(bits=sensor.bits, black_level_dn=sensor.black_dn)
    with Client() as client:
        for speed, window in product((0, 6), (SHORT_WINDOW, LONG_WINDOW)):
            scores = []
            for scene in light:
                clip = np.stack([np.roll(scene, speed * n, 1) for n in range(LONG_WINDOW)])
                frames = np.uint16([sensor.expose(frame * scale, rng) for frame in clip])
                found = client.denoise(
                    frames, described, output="raw", temporal=True, window=window
                )
                scores.append(psnr(found / scale, clip))
            for name, curve in curves.items():
                longer = 100 / np.exp(np.interp(np.mean(scores), curve, np.log(ratios)))
                print(
                    f"{speed} px a frame, window {window}: {name} needs {longer:.1f}× the shutter"
                )


def look(folder):
    """LibRaw's rendering with an S-shaped tone curve, fitted from 12 pairs."""
    camera_from_srgb = np.array([[0.7, 0.24, 0.06], [0.1, 0.78, 0.12], [0.05, 0.27, 0.68]])
    balance = np.array([2.0, 1, 1.6])
    matrix = camera_from_srgb / balance[:, None] @ np.linalg.inv(XYZ_FROM_SRGB)

    def pair(photo, raw):
        light = from_srgb(np.asarray(open_photo(photo))[:512, :512] / 255) * 0.9
        frame = (200 + 3895 * mosaic(light @ camera_from_srgb.T / balance)).round()
        write_dng(raw, frame, "RGGB", 12, (200,) * 4, matrix=matrix, balance=balance)
        with rawpy.imread(str(raw)) as file:
            tone = (
                file.postprocess(
                    use_camera_wb=True, no_auto_bright=True, output_bps=16, adjust_maximum_thr=0
                )
                / 65_535
            )
        return (255 * (tone + 0.5 * tone * (1 - tone) * (2 * tone - 0.7))).round().astype(np.uint8)

    for name in ("raw", "pictures"):
        (folder / name).mkdir()
    (folder / "camera.toml").write_text('name = "libraw"')
    for number, photo in enumerate(Photos.under(TRAINING / "cid22").paths[::19]):
        Image.fromarray(pair(photo, folder / f"raw/{number}.dng")).save(
            folder / f"pictures/{number}.jpg", quality=98, subsampling=0
        )
    succeed("models", "train", "look", "--pairs", folder, cwd=folder)
    for name, models in (("shipped", None), ("fitted", folder / "trained")):
        with Client(models=models) as client:
            scores = []
            for photo in Photos.under(VALIDATION).paths:
                wanted = pair(photo, folder / "unseen.dng")
                (result,) = client.results(open_clip(folder / "unseen.dng"), gain=1)
                scores.append(psnr(result.pixels[None] / 255, wanted[None] / 255))
        print(f"{name}: {np.mean(scores):.2f} dB")


class PlainBlock(nn.Sequential):
    """A U-Net's two convolutions, in place of a NAFNet block."""

    def __init__(self, width):
        super().__init__(
            *(
                layer
                for _ in range(2)
                for layer in (nn.Conv2d(width, width, 3, padding=1), nn.LeakyReLU(0.2))
            )
        )


def ablation(folder):
    """The sample's camera at ×100: each variant from scratch, for the same number of steps."""
    succeed("python", ROOT / "examples/simulate.py", folder)
    succeed(
        "client",
        "calibrate",
        "--darks=darks.npy",
        "--flats=flats.npy",
        "-o",
        "own.toml",
        cwd=folder,
    )
    sources = Sources(photos=TRAINING, darks=folder / "darks.npy", camera=folder / "own.toml")
    crop, capture = Photos.crop, OwnCamera.capture

    def captured(change):
        return patch.object(OwnCamera, "capture", lambda *arguments: change(capture(*arguments)))

    variants = {
        "complete": nullcontext(),
        "u-net": patch.object(nafnet, "NafBlock", PlainBlock),
        "no-dequantising": patch.object(
            Photos, "crop", lambda *arguments: np.floor(256 * crop(*arguments)) / 255
        ),
        "no-bias-frames": captured(
            lambda taken: taken._replace(bias_dn=lambda: 0 * taken.bias_dn())
        ),
        "no-shot-noise": captured(
            lambda taken: taken._replace(sensor=replace(taken.sensor, shot_dn=1e-6))
        ),
    }
    recipe = CameraRecipe(
        **CAMERA | {"steps": 700, "crop": (96, 96), "learning_rate": 3e-3},
        camera="sample",
        shutter_s=1e-4,
        mono=False,
    )
    for name, variant in variants.items():
        with variant:
            trainer = Trainer(recipe, folder / "checkpoint.pt", "cpu")
            trainer.run(recipe.batches(sources))
        graph = to_onnx(trainer.model, recipe.examples)
        write_model(folder / name, trainer.model, graph, recipe.role(), recipe.size_rules(), {})
        own = OwnCamera(sources.darks, sources.camera)
        score = score_on_camera(Photos.under(VALIDATION), own, 1e-4, Model(folder / name))
        print(f"{name}: {score:.2f} dB", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        globals()[sys.argv[1]](Path(temporary))
