"""All of the GPU path that can run without a card, and a test that needs one."""

import numpy as np
import onnxruntime
import pytest

from shutterline.camera.stream.settings import Settings
from shutterline.client import Client
from shutterline.models.data.simulation.sensor import Sensor
from shutterline.server.pipeline.processor import process
from shutterline.server.pipeline.registry.devices import Device, choose_device
from shutterline.server.pipeline.registry.library import PROBE, SHIPPED, Library
from shutterline.server.pipeline.registry.model import Model, run_bound
from tests.running import refusal
from tests.scenes import camera, expose, panning, psnr, scene, sensed

HAS_CARD = choose_device("auto", PROBE.read_bytes()).kind == "cuda"
needs_a_card = pytest.mark.skipif(not HAS_CARD, reason="needs an NVIDIA card and the gpu extra")


@pytest.mark.skipif(HAS_CARD, reason="there is a card")
def test_a_gpu_that_cannot_be_had_is_an_error_and_auto_says_what_it_chose(server):
    for kind in ("cuda", "tensorrt"):
        assert refusal("server", "--listen=127.0.0.1:0", f"--device={kind}").startswith(
            f"Cannot use {kind}: "
        )
    assert "Using the CPU. Cannot use cuda: " in server.log


@pytest.mark.parametrize("tier", ["quality", "fast"])
@pytest.mark.parametrize("pattern", ["RGGB", "mono"])
def test_half_precision_changes_nothing_that_matters(pattern, tier):
    full, half = (Library(device=Device(half=half)).models for half in (False, True))
    for bits, peak_dn in [(12, 40), (12, 3800), (16, 65_000)]:
        light = sensed(scene(96, 128), pattern) * peak_dn
        light[40:42, 60:62] = 2**bits - 201
        frame = expose(light, sensor=Sensor(bits, 200, 0.3, 8, 2.5))
        settings = Settings(
            camera=camera(pattern, width=128, height=96, bits=bits), output="raw", tier=tier
        )
        exact, rounded = (process([frame], settings, models) for models in (full, half))
        assert 0 < np.abs(rounded - exact).max() < 0.1 * (frame - 200.0 - light).std()
        assert psnr(rounded, light) == pytest.approx(psnr(exact, light), abs=0.01)


def test_bound_inputs_give_what_plain_ones_do():
    model, rng = Model(SHIPPED / "isp"), np.random.default_rng(0)
    shapes = {"mosaic": (2, 1, 40, 32), "balance": (2, 3), "ceiling": (2,), "matrix": (2, 3, 3)}
    inputs = {name: rng.random(shape, np.float32) for name, shape in shapes.items()}
    inputs["mosaic"] = inputs["mosaic"][:, :, 4:36]
    assert np.array_equal(run_bound(model.session(0), inputs)[0], model.run(**inputs))


def test_each_gpu_and_each_set_of_weights_gets_its_own_options(tmp_path):
    (tensorrt, first), (cuda, second) = Device("tensorrt", 2, engine_cache=tmp_path).providers(
        1, "abc"
    )
    assert {tensorrt, cuda} <= set(onnxruntime.get_all_providers())
    assert (first["device_id"], second["device_id"], second["use_tf32"]) == (1, 1, 0)
    assert (tmp_path / "abc").samefile(first["trt_engine_cache_path"])


@needs_a_card
@pytest.mark.parametrize("kind", ["cuda", "tensorrt"])
@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_a_gpu_gives_what_the_cpu_does(start_server, kind, task):
    frames, described, pictures = panning(9, 96, 128), camera(scan="down", readout_ratio=2), []
    for device in ("cpu", kind):
        with Client(start_server(f"--device={device}").address, timeout_s=600) as client:
            pictures.append(getattr(client, task)(frames, described) / 255)
    assert psnr(*pictures) > 55
