"""Which model serves, and changing models under a running server."""

import json
import shutil

import numpy as np
import pytest

from shutterline.client import Client, ModelError, open_clip
from shutterline.server.pipeline.registry.library import SHIPPED
from tests.running import SAMPLE, eventually, refusal, succeed
from tests.scenes import camera, panning


def served(client, described, shutters, **options):
    results = []
    with client.stream(described, results.append, output="raw", **options) as stream:
        for shutter_s in shutters:
            stream.submit(SAMPLE.read_bytes(), shutter_s=shutter_s)
    return results


def test_the_model_follows_the_shutter_from_frame_to_frame(client):
    results = served(
        client, open_clip(SAMPLE).camera, [1 / 500, 1 / 1000, 1 / 4500, 1 / 10_000, 1 / 100]
    )
    names = ["sample-2000us", "sample-1000us", "sample-200us", "sample-100us", "denoise-bayer"]
    assert [result.models for result in results] == [(name,) for name in names]
    assert [result.gain for result in results] == pytest.approx([5, 10, 45, 100, 1])
    assert [bool(result.notes) for result in results] == [False] * 4 + [True]
    assert "general" in results[-1].notes[0]


def test_another_camera_gets_the_general_model_and_a_pin_beats_all(client):
    described = open_clip(SAMPLE).camera
    (other,) = served(client, described.updated(name="other"), [1e-4])
    assert other.models == ("denoise-bayer",)
    assert not other.notes
    assert served(client, described, [1e-4], model="sample-2000us")[0].models == ("sample-2000us",)
    for name in ("../isp", "denoise-mono", "restore-low"):
        with pytest.raises(ModelError, match="no model"):
            served(client, described, [1e-4], model=name)


def test_the_fast_tier_has_its_own_models_and_says_when_it_passes_over_a_cameras(client):
    (result,) = client.results(open_clip(SAMPLE), tier="fast")
    assert result.models == ("denoise-bayer-fast", "isp-fast")
    assert "own fast models" in result.notes[0]


def test_models_are_listed(server):
    assert "1/15000 s to 1/6666.67 s" in succeed("client", "models", "--server", server.address)
    listed = json.loads(succeed("client", "models", "--json"))["models"]
    assert {model["name"] for model in listed} == {
        path.name for path in SHIPPED.iterdir() if path.is_dir()
    }


def put_model(folder, source):
    """A shipped model, posing as the mono model of the camera `lab`."""
    shutil.copytree(SHIPPED / source, folder / "mine", dirs_exist_ok=True)
    path = folder / "mine/manifest.json"
    manifest = json.loads(path.read_text()) | {"name": "mine", "camera": "lab", "sensor": "mono"}
    path.write_text(json.dumps(manifest))
    return manifest["checksum"]


def test_models_change_without_a_restart_but_never_under_a_stream(start_server, tmp_path):
    server, (frame,) = start_server("--models", tmp_path), panning(1, 64, 64)
    described, results = camera("mono", name="lab", width=64, height=64), []
    with Client(server.address) as client:

        def wait_for(checksum):
            eventually(
                lambda: (
                    {model.name: model.checksum for model in client.models().models}.get("mine")
                    == checksum
                )
            )

        wait_for(put_model(tmp_path, "denoise-mono"))
        with client.stream(described, results.append, output="raw") as stream:
            stream.submit(frame)
            wait_for(put_model(tmp_path, "denoise-bayer"))
            stream.submit(frame)
        assert results[0].models == ("mine",)
        assert np.array_equal(results[0].pixels, results[1].pixels)
        newer = client.denoise(frame, described, output="raw")
        assert not np.array_equal(newer, results[0].pixels)

        (tmp_path / "mine/model.onnx").write_bytes(b"damaged")
        eventually(lambda: "does not match the checksum" in server.log)
        assert np.array_equal(client.denoise(frame, described, output="raw"), newer)
    assert "checksum" in refusal("client", "models", "--models", tmp_path)
