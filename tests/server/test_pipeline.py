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


@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_any_content_of_any_size_gives_a_finite_result(task, models):
    rng = np.random.default_rng(0)
    for _ in range(40):
        pattern = str(rng.choice(["RGGB", "BGGR", "mono", "rgb"][: 3 + (task == "restore")]))
        height, width = rng.choice([16, 17, 23, 40, 150], 2).tolist()
        shape = (rng.integers(1, 4), height, width, 3)[: 3 + (pattern == "rgb")]
        contents = [
            np.zeros(shape),
            np.ones(shape),
            rng.random(shape),
            rng.random(shape) < 0.01,
            np.indices(shape)[2] % 2,
        ]
        timing = {
            "scan": "up",
            "readout_ratio": rng.choice([0, 3, 900]),
            "shutter": "1ms",
            "fps": [None, 1, 1e4][rng.integers(3)],
        }
        described = camera(
            pattern, width=width, height=height, black_level_dn=rng.choice([0, 200]), **timing
        )
        frames = (4095 * contents[rng.integers(5)]).astype(np.uint16)
        result = process(frames, Settings(camera=described, task=task, output="linear"), models)
        assert len(result) == len(frames)
        assert np.abs(result).max() < 4 * 4095
