"""What release 67e3b93 stored opens whole, and the programs that followed its docs still run.

Everything in `files` comes from that release, and is never edited. Its frames were simulated.
"""

import json
import os
import runpy
import shutil
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from PIL import Image

from shutterline.camera.layout import Layout
from shutterline.client import Client, open_clip, read_camera
from tests.camera.files.makers import write_cine
from tests.running import ROOT, listing, succeed
from tests.scenes import camera, expose, panning, psnr, scene, sensed

FILES = Path(__file__).with_name("files")


def test_its_camera_file_opens_whole_and_its_dark_map_is_used(client, tmp_path):
    saved = tomllib.loads((FILES / "camera.toml").read_text())
    described = read_camera(FILES / "camera.toml")
    found = described.model_dump(by_alias=True, exclude_none=True)
    assert saved.pop("format_version") == 1
    assert found == saved | {
        "black_level": (saved["black_level"],),
        "reference_shutter": 0.01,
        "dark_map": FILES / "camera.dark.npy",
    }
    dark = np.load(described.dark_map)
    frame = expose(np.nan_to_num(dark, nan=1000) - 200 + 50)
    np.save(tmp_path / "a.npy", frame)
    clip = open_clip(tmp_path / "a.npy", camera_file=FILES / "camera.toml")
    (result,) = client.results(clip, output="raw", gain=1)
    assert np.isnan(dark).sum() == 1
    assert result.pixels.mean() == pytest.approx(np.nanmean(frame - dark), abs=0.3)
    assert result.pixels == pytest.approx(50, abs=5)


def test_a_model_folder_of_each_task_serves():
    light = sensed(scene(64, 96), "mono") * 60
    frames, mono = expose(np.stack([light] * 7)), camera("mono", scan="down", readout_ratio=0)
    released = {
        json.loads(path.read_text())["checksum"] for path in FILES.glob("models/*/manifest.json")
    }
    with Client(models=FILES / "models") as client:
        assert released <= {model.checksum for model in client.models().models}
        options = {"output": "raw", "tier": "fast"}
        alone = client.denoise(frames, mono, **options)
        together = client.denoise(frames, mono, temporal=True, **options)
        restored = client.restore(frames, mono, **options)
        colour = client.denoise(frames[0], camera(), output="linear", tier="fast")
    assert psnr(together, light) > psnr(alone, light) > psnr(frames - 200.0, light) + 8
    assert psnr(restored, light) > psnr(frames - 200.0, light) + 8
    assert psnr(colour, light[..., None]) > psnr(frames - 200.0, light) + 6


def test_a_results_record_keeps_its_keys_and_says_which_files_are_ours(denoise, tmp_path):
    for path in [*FILES.glob("shot*"), *FILES.glob("camera.*")]:
        shutil.copy(path, tmp_path)
    np.save(tmp_path / "a.npy", panning(1, 32, 48))
    succeed(*denoise, "a.npy", "--shutter=1ms", "-o", "shot.png", "--force", cwd=tmp_path)
    old, new = (json.loads((folder / "shot.png.json").read_text()) for folder in (FILES, tmp_path))
    assert old["format_version"] == new["format_version"]
    for part in (lambda x: x, lambda x: x["frames"][0], lambda x: x["settings"]["camera"]):
        assert part(old).keys() <= part(new).keys()
    assert {name for name in listing(tmp_path) if "shot" in name} == {"shot.png", "shot.png.json"}


def test_the_examples_of_its_api_page_run(server, tmp_path, monkeypatch):
    """The page leaves the frames to the reader, and its second example needs an open client."""
    first, second = (FILES / "api_examples.py").read_text().split("camera = Camera(\n")
    (tmp_path / "first.py").write_text(first)
    (tmp_path / "second.py").write_text(f"camera = Camera(\n{second}")
    write_cine(tmp_path / "clip.cine", panning(2, 32, 48), "RGGB", 12, 200)
    frame, results = expose(np.full((1024, 1280), 20.0)) - 71, []
    grab = SimpleNamespace(buffer=Layout(1280, 1024, 12, "pfnc").pack(frame), id=7, timestamp=9)
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path("first.py", {"frame": frame[:64, :64]})
    assert (names["picture"].shape, names["mosaic"].shape) == ((64, 64, 3), (32, 48))
    with Client(server.address) as client:
        names |= {"client": client, "grabs": [grab], "on_result": results.append}
        stream = runpy.run_path("second.py", names)["stream"]
    (result,) = results
    assert (result.stamp.frame_id, result.stamp.timestamp, result.gain) == (7, 9, 50)
    assert (result.error, result.dropped, result.pixels.shape) == (None, False, (1024, 1280, 3))
    assert stream.counts == {"submitted": 1, "ok": 1}
    assert stream.server_id in server.log


def test_a_stub_from_its_proto_gets_the_same_picture(server, client, tmp_path):
    outputs = ("--python_out=.", "--grpc_python_out=.", "shutterline.proto")
    succeed("python", "-m", "grpc_tools.protoc", "-I", FILES, *outputs, cwd=tmp_path)
    (frame := panning(1, 64, 96)[0]).tofile(tmp_path / "a.raw")
    arguments = (FILES / "stock_stub.py", server.address, "a.raw", 96, 64, "a.ppm")
    succeed("python", *arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."})
    assert np.array_equal(Image.open(tmp_path / "a.ppm"), client.denoise(frame, camera()))


def test_every_field_of_its_proto_keeps_its_number_and_type(tmp_path):
    def fields(folder):
        flags = ("-I", folder, "--descriptor_set_out=set", "shutterline.proto")
        succeed("python", "-m", "grpc_tools.protoc", *flags, cwd=tmp_path)
        (file,) = FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
        parts = [(kind.name, kind.field) for kind in file.message_type]
        parts += [(kind.name, kind.value) for kind in file.enum_type]
        parts += [(kind.name, kind.method) for kind in file.service]
        for _, members in parts[: len(file.message_type)]:
            for member in members:
                member.ClearField("oneof_index")  # it moves when an optional field is added
        return {(name, str(member)) for name, members in parts for member in members}

    assert fields(FILES) <= fields(ROOT / "proto")
