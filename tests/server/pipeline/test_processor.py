from copy import copy

import numpy as np
import pytest

from shutterline.camera.errors import ServerError
from shutterline.camera.stream.settings import Settings
from shutterline.server.pipeline import parallel
from shutterline.server.pipeline.modes import select_models
from shutterline.server.pipeline.processor import Processor, plan, process
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.pipeline.tiling import Tiling
from tests.scenes import camera, expose, scene, sensed


@pytest.fixture(scope="module")
def models():
    return Library().models


def with_strips(model, strip_pixels):
    rules = model.manifest.size_rules.model_copy(update={"strip_pixels": strip_pixels})
    (changed := copy(model)).manifest = model.manifest.model_copy(update={"size_rules": rules})
    return changed


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "mono"])
@pytest.mark.parametrize("tier", ["quality", "fast"])
def test_strips_equal_whole_frames(pattern, tier, models, monkeypatch):
    monkeypatch.setattr(parallel, "CORES", 1)
    frames = expose(np.stack([sensed(scene(901, 75), pattern) * 80] * 2))
    frame = frames[0]
    settings = Settings(
        camera=camera(pattern, width=75, height=901), output="linear", tier=tier, temporal=True
    )
    narrow = [with_strips(model, 1) for model in models]
    assert all(
        len(list(Tiling(frame.shape, pattern, model.manifest.size_rules))) > 2 for model in narrow
    )
    whole = process(frames, settings, [with_strips(model, 10**9) for model in models])
    assert np.array_equal(process(frames, settings, narrow), whole)


@pytest.mark.parametrize("output", ["rgb", "raw"])
def test_a_result_that_is_not_finite_is_an_error(output, models):
    broken = [copy(model) for model in models]
    for model in broken:
        model.run = lambda signal, **_: signal * np.nan
    settings = Settings(camera=camera("mono", width=32, height=32), output=output)
    with pytest.raises(ServerError, match="not finite"):
        process([expose(np.zeros((32, 32)))], settings, broken)


@pytest.mark.parametrize("pattern", ["GRBG", "mono"])
@pytest.mark.parametrize("tier", ["quality", "fast"])
def test_a_frame_gives_the_same_bits_alone_and_in_a_batch(pattern, tier, models):
    for height, width in [(16, 16), (47, 81), (64, 128)]:
        frames = expose(np.stack([sensed(scene(height, width, n), pattern) * 80 for n in range(7)]))
        settings, jobs = plan(
            frames,
            Settings(
                camera=camera(pattern, width=width, height=height), output="linear", tier=tier
            ),
        )
        processor = Processor(settings, select_models(models, settings))
        alone = [processor.run([job])[0].unwrap() for job in jobs]
        assert np.array_equal([result.pixels for result in processor.run(jobs)], alone)


def test_a_frame_that_fails_spares_the_rest_of_its_batch(models):
    def run(signal, **_):
        return np.where(signal.max((1, 2, 3), keepdims=True) > 500, np.nan, signal)

    for model in (broken := [copy(model) for model in models]):
        model.run = run
    frames = expose(np.array([0, 900, 0]).repeat(32 * 32).reshape(3, 32, 32))
    settings, jobs = plan(frames, Settings(camera=camera("mono", width=32, height=32)))
    results = Processor(settings, select_models(broken, settings)).run(jobs)
    assert [result.pixels is None for result in results] == [False, True, False]


@pytest.mark.parametrize("tier", ["quality", "fast"])
@pytest.mark.parametrize("mode", ["denoise", "temporal", "restore"])
def test_any_content_of_any_size_gives_a_finite_result(mode, tier, models):
    task = mode.replace("temporal", "denoise")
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
        result = process(
            frames,
            Settings(
                camera=described, task=task, output="linear", tier=tier, temporal=mode == "temporal"
            ),
            models,
        )
        assert len(result) == len(frames)
        assert np.abs(result).max() < 4 * 4095
