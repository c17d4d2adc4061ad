import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from shutterline.camera.errors import InputError, ModelError
from shutterline.client import Client, open_clip
from shutterline.export.graph import check
from shutterline.models.cli import build_parser
from shutterline.models.commands.train import Training
from shutterline.models.data.simulation.moving_scenes import Course, Layer, MovingScene, with_alpha
from shutterline.models.data.simulation.rsgr_camera import Rig
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.models.data.sources.rsgr_pairs import RealPairs
from shutterline.models.training.loop import Trainer
from shutterline.models.training.recipes.presets import PRESETS
from shutterline.models.training.recipes.recipe import Sources
from shutterline.models.training.recipes.restoring import blend
from shutterline.server.pipeline.registry.library import SHIPPED
from shutterline.server.pipeline.restore.candidates import Candidates
from tests.running import ROOT, SAMPLE, refusal, succeed
from tests.scenes import SENSOR, expose, psnr, scene, sensed


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(6):
        Image.fromarray((255 * scene(200, 260, seed) ** 0.45).astype(np.uint8)).save(
            folder / f"{seed}.JPG"
        )
    return folder


def small(name, **changes):
    return PRESETS[name].model_copy(update={"steps": 6, "batch": 2, "crop": (32, 32), **changes})


def test_the_sensor_has_the_noise_that_it_states():
    frames = expose(
        np.full((40, 64, 256), 500.0), sensor=Sensor(12, 200, 0.3, 8, 2.5, tail_share=0.02)
    )
    assert frames.mean() == pytest.approx(700, abs=0.2)
    assert frames.var() == pytest.approx(64 + 0.3 * 500 + 2.5**2, rel=0.02)


@pytest.mark.parametrize("name", ["denoise-bayer", "isp", "restore-high", "fuse", "paper-nafnet"])
def test_a_resumed_run_equals_an_unbroken_one(name, photos, tmp_path):
    recipe, sources = small(name), Sources(photos)
    whole, first, second = (Trainer(recipe, tmp_path / file, "cpu") for file in "abb")
    whole.run(batches := recipe.batches(sources))
    for _ in range(3):
        first.advance(first.model, batches)
    first.save()
    start = [parameter.clone() for parameter in second.model.parameters()]
    second.resume()
    second.run(recipe.batches(sources))
    assert all(map(torch.equal, whole.model.parameters(), second.model.parameters()))
    assert not any(map(torch.equal, start[-2:], list(second.model.parameters())[-2:]))
    with pytest.raises(InputError, match="other settings"):
        Trainer(small(name, seed=9), tmp_path / "b", "cpu").resume()


def test_export_notices_a_graph_that_differs_from_its_module():
    with pytest.raises(ModelError, match="differs"):
        check(
            (SHIPPED / "isp/model.onnx").read_bytes(),
            PRESETS["isp"].build(),
            PRESETS["isp"].examples(1, 32, 32),
        )


def test_training_blends_candidates_as_serving_does():
    rng = np.random.default_rng(0)
    choice, changes, base = (
        rng.random(shape, np.float32) for shape in ((12, 8, 12), (8, 1, 16, 24), (1, 16, 24))
    )
    served = Candidates(base, changes, np.ones((16, 24), np.float32), np.empty(0)).blend(choice)
    trained = blend(*(torch.from_numpy(x)[None] for x in (choice, changes[:, 0], base)))
    assert trained[0].numpy() == pytest.approx(served, abs=1e-5)


def test_a_restorer_trains_on_filmed_pairs(photos, tmp_path):
    moving = MovingScene(
        [Layer([with_alpha(scene(99, 99), np.ones((99, 99)))], Course(32 + 32j, 6), opaque=True)],
        64,
        64,
    )
    clip = Rig(SENSOR, "rgb", ratio=4, duty=1, level=1).film(moving, 4, np.random.default_rng(0))
    twin = [(255 * (3 * frame / 255) ** (1 / 2.2)).astype(np.uint8) for frame in clip.truth]
    for name, frames in (("input", clip.readings), ("truth", twin)):
        (tmp_path / "take" / name).mkdir(parents=True)
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(tmp_path / "take" / name / f"{number}.png")
    (tmp_path / "take/camera.toml").write_text(
        'scan = "down"\nreadout_ratio = 4\nshutter = "1ms"\nfps = 200'
    )
    drawn = RealPairs(tmp_path).draw(np.random.default_rng(0), 4)
    assert np.mean(drawn.truth) == pytest.approx(np.mean(clip.truth), rel=0.03)
    recipe = small("restore-low")
    trainer = Trainer(recipe, tmp_path / "checkpoint.pt", "cpu")
    assert np.isfinite(
        trainer.advance(trainer.model, recipe.batches(Sources(photos, pairs=tmp_path)))
    )


def test_a_cameras_own_model_is_trained_in_two_processes_and_installed_only_if_it_wins(
    photos, tmp_path
):
    succeed("python", ROOT / "examples/simulate.py", tmp_path)
    succeed(
        "client",
        "calibrate",
        "--darks=darks.npy",
        "--flats=flats.npy",
        "--name=Lab/1",
        "-o",
        "lab.toml",
        cwd=tmp_path,
    )
    command = (
        "train",
        "camera",
        "--camera=lab.toml",
        "--darks=darks.npy",
        "--photos",
        photos,
        "--shutters=1/10k",
        "--crop",
        64,
        64,
    )
    launch = (
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
        "-m",
        "shutterline.models",
    )
    assert "; installed" in succeed(
        "torchrun", *launch, *command, "--steps=120", "--batch=2", cwd=tmp_path
    )
    assert "not installed" in succeed(
        "models",
        *command,
        "--steps=2",
        "--init=scratch",
        "--runs=other",
        "--out=none",
        cwd=tmp_path,
    )
    assert "denoise-bayer" in succeed("client", "models", "--models=none", cwd=tmp_path)
    assert list((tmp_path / "none").iterdir()) == []
    dark = tmp_path / "lab.dark.npy"
    np.save(dark, np.load(dark) + np.float32(0.1))
    assert "another --camera" in refusal(
        "models", *command, "--steps=120", "--batch=2", cwd=tmp_path
    )
    with Client(models=tmp_path / "trained") as client:
        (result,) = client.results(
            open_clip(SAMPLE, open_clip(SAMPLE).camera.updated(name="lab/1"))
        )
    assert result.models == ("lab-1-100us", "isp")


def test_a_fitted_look_serves_its_camera_only(tmp_path):
    def look(light):
        return (255 * (light * [1, 0.8, 0.6]) ** 0.3).round().astype(np.uint8)

    def raw(light):
        return (200 + 3895 * sensed(light, "GRBG")).round().astype(np.uint16)

    for name in ("raw", "pictures"):
        (tmp_path / name).mkdir()
    (tmp_path / "camera.toml").write_text(
        'name = "lab"\nbits = 12\npattern = "GRBG"\nblack_level = 200\nwhite_balance = [1, 1, 1]'
    )
    for seed in range(3):
        np.save(tmp_path / f"raw/{seed}.npy", raw(scene(96, 96, seed)))
        Image.fromarray(look(scene(96, 96, seed))).save(tmp_path / f"pictures/{seed}.png")
    succeed(
        "models", "train", "look", "--pairs", tmp_path, "--steps=300", "--batch=4", cwd=tmp_path
    )
    unseen, camera = scene(96, 96, 9), open_clip(tmp_path / "raw").camera
    with Client(models=tmp_path / "trained") as client:
        ours, others = (
            client.denoise(raw(unseen), camera.updated(name=name), gain=1)
            for name in ("lab", "other")
        )
        linear = client.denoise(raw(unseen), camera, output="linear")
    assert psnr(ours / 255, look(unseen) / 255) > 35 > 25 > psnr(others / 255, look(unseen) / 255)
    assert psnr(linear / 3895, unseen) > 35


def test_own_exposures_are_scored_beside_plain_gain(tmp_path):
    light = sensed(scene(96, 96), "RGGB") * 3000
    np.save(tmp_path / "long.npy", expose(light))
    np.save(tmp_path / "short.npy", expose(np.stack([light / 50] * 2)))
    (tmp_path / "camera.toml").write_text(
        'bits = 12\npattern = "RGGB"\nblack_level = 200\nreference_shutter = "1/100"'
    )
    command = ("models", "evaluate", "--short=short.npy", "--long=long.npy")
    scores = json.loads(succeed(*command, "--shutter=1/5000", cwd=tmp_path))
    for name in ("raw_psnr_db", "rgb_psnr_db", "raw_ssim", "rgb_ssim"):
        assert scores[name] > 1.2 * scores[f"plain_gain_{name}"]
    # Brightness is not aligned, so the wrong shutter costs dearly.
    assert (
        json.loads(succeed(*command, "--shutter=1/2500", cwd=tmp_path))["raw_psnr_db"]
        < scores["raw_psnr_db"] - 6
    )
    assert "--shutter" in refusal(*command, cwd=tmp_path)
    (tmp_path / "camera.toml").unlink()
    flags = ("--pixel-format=BayerRG12", "--black-level=200", "--reference-shutter=1/100")
    assert json.loads(succeed(*command, "--shutter=1/5000", *flags, cwd=tmp_path)) == scores
    assert "--record has no use" in refusal(*command, "--record", cwd=tmp_path)


def test_a_run_is_resumed_only_with_the_data_that_it_began_with(photos, tmp_path, monkeypatch):
    def train(*flags):
        words = ["train", "isp-fast", "--steps=2", "--batch=1", *map(str, flags)]
        arguments = build_parser().parse_args(words)
        Training(arguments, "cpu").train("isp", small("isp-fast"))

    monkeypatch.chdir(tmp_path)
    shutil.copytree(photos, "moved")
    train("--photos", photos)
    train("--photos=moved")
    with pytest.raises(InputError, match="another --init"):
        train("--photos=moved", "--init=isp-fast")
    (tmp_path / "moved/0.JPG").unlink()
    with pytest.raises(InputError, match="another --photos"):
        train("--photos=moved")
    with pytest.raises(InputError, match="no use for --darks"):
        train("--photos=moved", "--darks=moved")


@pytest.mark.parametrize("package", ["onnxscript", "av", "safetensors"])
def test_a_missing_part_of_the_extra_is_named_before_any_work(package):
    without = f"import sys; sys.modules['{package}'] = None; import shutterline.models.__main__"
    assert f"{package} is missing" in refusal("python", "-c", without, "train", "isp")
