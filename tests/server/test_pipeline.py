from copy import copy

import numpy as np
import pytest

from shutterline.camera.errors import ServerError
from shutterline.camera.settings import Settings
from shutterline.server.pipeline import cores
from shutterline.server.pipeline.library import Library
from shutterline.server.pipeline.processor import process
from shutterline.server.pipeline.strips import Tiling
from tests.scenes import camera, expose, scene, sensed


@pytest.fixture(scope="module")
def models():
    return Library().models


def with_strips(model, strip_pixels):
    rules = model.manifest.size_rules.model_copy(update={"strip_pixels": strip_pixels})
    (changed := copy(model)).manifest = model.manifest.model_copy(update={"size_rules": rules})
    return changed


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "mono"])
def test_strips_equal_whole_frames(pattern, models, monkeypatch):
    monkeypatch.setattr(cores, "CORES", 1)
    frame = expose(sensed(scene(901, 75), pattern) * 80)
    settings = Settings(camera=camera(pattern, width=75, height=901), output="linear")
    narrow = [with_strips(model, 1) for model in models]
    assert all(
        len(list(Tiling(frame.shape, pattern, model.manifest.size_rules))) > 2 for model in narrow
    )
    whole = process([frame], settings, [with_strips(model, 10**9) for model in models])
    assert np.abs(process([frame], settings, narrow) - whole).max() < 1e-3


@pytest.mark.parametrize("output", ["rgb", "raw"])
def test_a_result_that_is_not_finite_is_an_error(output, models):
    broken = [copy(model) for model in models]
    for model in broken:
        model.run = lambda signal, **_: signal * np.nan
    settings = Settings(camera=camera("mono", width=32, height=32), output=output)
    with pytest.raises(ServerError, match="not finite"):
        process([expose(np.zeros((32, 32)))], settings, broken)
