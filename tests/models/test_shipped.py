import json
import re

import numpy as np
import pytest
import torch
from pydantic import TypeAdapter

from shutterline.export.graph import check
from shutterline.models.scoring.bench import Bench
from shutterline.models.scoring.fidelity import bias, motion
from shutterline.models.scoring.vibration import vibration
from shutterline.models.training.recipes.presets import AnyRecipe
from shutterline.server.pipeline.registry.library import SHIPPED, Library
from shutterline.server.pipeline.registry.model import Model
from tests.running import run, succeed


def test_all_weights_together_stay_under_30_mb():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 30e6


@pytest.mark.parametrize("model", Library().models, ids=lambda model: model.name)
def test_each_is_fully_trained_scored_and_equal_to_its_trainable_weights(model):
    training = model.manifest.training
    recipe = TypeAdapter(AnyRecipe).validate_python(training["recipe"])
    assert training["steps_done"] == recipe.steps
    assert training["commands"][-1].startswith("models train ")
    assert model.manifest.scores
    assert (recipe.role().task, recipe.size_rules()) == (
        model.manifest.task,
        model.manifest.size_rules,
    )
    (module := recipe.build().eval()).load_state_dict(torch.load(model.folder / "weights.pt"))
    check(model.graph, module, recipe.examples(1, 64, 160))
    assert b"site-packages" not in model.graph


def test_the_mini_isp_beats_edge_aware_demosaicing_by_2_db(shared):
    scores = json.loads(
        succeed("models", "evaluate", "isp", "--photos", shared / "photos/validation")
    )["isp"]
    assert scores["psnr_db"] > scores["opencv_edge_aware_psnr_db"] + 2


def yardstick(shared, server, script, *flags):
    printed = succeed(
        "python", "-B", shared.parent / "yardstick" / script, "--server", server.address, *flags
    )
    return np.array(re.findall(r"\d+\.\d+", printed), float)


@pytest.mark.parametrize(("tier", "allowance_db"), [("quality", 0), ("fast", 0.4)])
def test_denoising_on_the_yardstick(shared, server, tier, allowance_db):
    floors = np.array([45.0, 41.5, 33.8, 30.8, 45.4, 41.7, 33.3, 29.9])
    assert (yardstick(shared, server, "denoise.py", "--tier", tier) >= floors - allowance_db).all()


@pytest.mark.parametrize("tier", ["quality", "fast"])
def test_measurements_on_the_yardstick(shared, server, tier):
    script = shared.parent / "yardstick/measurements.py"
    done = run("python", "-B", script, "--server", server.address, "--tier", tier)
    assert done.stdout.splitlines() == ["28 of 28 hold"]


@pytest.mark.parametrize(("tier", "mean_db", "bad"), [("quality", 10.9, 17), ("fast", 10.7, 20.2)])
def test_real_pictures_on_the_yardstick(shared, server, tier, mean_db, bad):
    *_, tracers, mean, _, _, ours, _ = yardstick(shared, server, "real.py", "--tier", tier)
    assert mean >= mean_db
    assert tracers >= 5.4
    assert ours <= bad


def test_long_windows_on_the_yardstick(shared, server, long):
    if not long:
        pytest.skip("it takes minutes; give --long")
    mono, bayer = yardstick(shared, server, "video.py").reshape(2, -1)
    assert (mono >= [38.5, 37.5, 37.0, 36.5, 30.5]).all()
    assert (bayer >= [37.5, 36.5, 36.0, 35.5, 29.5]).all()


def test_restoring_on_the_yardstick(shared, server):
    quality, fast = (
        yardstick(shared, server, "rsgr.py", "--tier", tier) for tier in ("quality", "fast")
    )
    assert (quality >= [31.0, 26.5]).all()
    assert (fast >= quality - 1).all()


def check_fidelity(table):
    for measure, row in table.items():
        ours = np.array([row[method] for method in ("single", "short_window", "long_window")])
        if measure.startswith("bias"):
            assert np.abs(ours).max() < 0.1, measure
        if measure.startswith(("displacement", "false")):
            best = min(value for method, value in row.items() if method.startswith("gaussian"))
            assert (ours <= best).all(), measure
        if re.search(r"(16_px_by_0.3|32_px_by_0.1|96_px_by_0.03)_px_kept", measure):
            assert 0.85 < row["long_window"] < 1.15, measure


def test_the_whole_fidelity_report(long):
    if not long:
        pytest.skip("it takes minutes; give --long")
    (table,) = json.loads(succeed("models", "evaluate", "denoise-mono", "--fidelity")).values()
    check_fidelity(table)


@pytest.mark.parametrize("name", ["denoise-mono", "denoise-bayer-fast"])
def test_brightness_and_displacements_survive(name):
    bench = Bench(Model(SHIPPED / name), [Model(SHIPPED / "fuse")])
    check_fidelity(bias(bench) | motion(bench, "particles"))


def test_vibration_survives():
    bench = Bench(Model(SHIPPED / "denoise-mono-fast"), [Model(SHIPPED / "fuse")])
    check_fidelity(vibration(bench, "speckle", 32, 0.1))
