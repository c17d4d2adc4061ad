import json
import re

import pytest
import torch
from pydantic import TypeAdapter

from shutterline.export.graph import check
from shutterline.models.training.presets import AnyRecipe
from shutterline.server.pipeline.library import SHIPPED, Library
from tests.running import succeed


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
    check(model.graph, module, recipe.examples(1, 48, 80))
    assert b"site-packages" not in model.graph


def test_the_mini_isp_beats_edge_aware_demosaicing_by_2_db(shared):
    scores = json.loads(
        succeed("models", "evaluate", "isp", "--photos", shared / "photos/validation")
    )["isp"]
    assert scores["psnr_db"] > scores["opencv_edge_aware_psnr_db"] + 2


@pytest.mark.parametrize(
    ("script", "floors"),
    [("denoise.py", [45.0, 41.5, 33.8, 30.8, 45.4, 41.7, 33.3, 29.9]), ("rsgr.py", [31.0, 26.5])],
    ids=["denoise", "rsgr"],
)
def test_the_yardstick(shared, server, script, floors):
    printed = succeed(
        "python", "-B", shared.parent / "yardstick" / script, "--server", server.address
    )
    scores = map(float, re.findall(r"\d+\.\d+", printed))
    assert all(score >= floor for score, floor in zip(scores, floors, strict=True)), printed
