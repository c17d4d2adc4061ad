import json
import shutil
import socket
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from shutterline.camera.colour import from_srgb
from shutterline.camera.layout import Layout
from shutterline.client import open_clip, read_camera
from tests.camera.files.makers import write_cine
from tests.running import SAMPLE, listing, refusal, run, succeed
from tests.scenes import expose, panning, scene, sensed

DESCRIPTION = 'width = 48\nheight = 32\nbits = 12\npattern = "GRBG"\nblack_level = 200\n'
DIES_BEFORE_WRITING = (
    "import os, shutterline.client.commands.process as module; "
    "module.write = lambda *_: os._exit(9); from shutterline.client.cli import main; main()"
)


@pytest.fixture
def clip(tmp_path):
    (tmp_path / "camera.toml").write_text(DESCRIPTION)
    panning(3, 32, 48).tofile(path := tmp_path / "clip.raw")
    return path


def test_the_sample_needs_no_flags_and_no_server(tmp_path):
    for path in SAMPLE.parent.glob("sample.*"):
        if ".denoised" not in path.name:
            shutil.copy(path, tmp_path)
    (line,) = succeed("client", "denoise", "sample.raw", "--compare", cwd=tmp_path).splitlines()
    assert "sample-100us + isp, gain 100" in line
    picture = Image.open(tmp_path / "sample.denoised.png")
    assert json.loads(picture.text["shutterline"])["source"] == "sample.raw"
    before, after, _ = np.split(
        np.asarray(Image.open(tmp_path / "sample.denoised.compare.png")), 3, 1
    )
    assert np.array_equal(after, picture)
    red_patch = np.s_[90:126, 333:370]
    # At this gain, 1 DN is 0.025 to 0.05 of white.
    drawn = from_srgb(np.array([0xC0, 0x39, 0x2B]) / 255)
    assert from_srgb(after[red_patch] / 255).mean((0, 1)) == pytest.approx(drawn, abs=0.04)
    assert after[red_patch].std((0, 1)).max() < before[red_patch].std((0, 1)).min() / 3


def test_every_format_holds_the_same_result(clip, denoise, tmp_path):
    for name in ("a.npy", "a.png", "raw.dng"):
        succeed(*denoise, clip, "-o", tmp_path / name)
    succeed(*denoise, clip)
    pictures = np.load(tmp_path / "a.npy")
    assert (pictures.shape, pictures.dtype) == ((3, 32, 48, 3), np.uint8)
    assert np.array_equal(tifffile.imread(tmp_path / "clip.denoised.tif"), pictures)
    assert np.array_equal(Image.open(tmp_path / "a_000002.png"), pictures[2])
    for output in ("raw", "linear"):
        for suffix in ("npy", "tif"):
            succeed(*denoise, clip, "--output", output, "-o", tmp_path / f"{output}.{suffix}")
    with tifffile.TiffFile(tmp_path / "linear.tif") as tiff:
        assert tiff.imagej_metadata["frames"] == 3
        assert np.array_equal(np.moveaxis(tiff.asarray(), 1, -1), np.load(tmp_path / "linear.npy"))
    dng = open_clip(tmp_path / "raw_000001.dng", alone=True)
    light = (dng.pixels(0) - np.mean(dng.camera.black_level_dn)) / dng.camera.span_dn
    assert dng.camera.pattern == "GRBG"
    assert light * 3895 == pytest.approx(np.load(tmp_path / "raw.npy")[1], abs=0.04)


def test_a_result_records_its_frames_and_its_making(denoise, client, tmp_path):
    write_cine(
        path := tmp_path / "a.cine",
        panning(3, 32, 48),
        "mono",
        12,
        200,
        exposures_s=[1e-4, 2e-4, 5e-4],
    )
    succeed(*denoise, path, "--frames", "-2:", "--reference-shutter=0.5ms")
    record = json.loads((tmp_path / "a.denoised.tif.json").read_text())
    found = [
        [frame[key] for key in ("number", "time_s", "shutter_s", "gain")]
        for frame in record["frames"]
    ]
    assert np.allclose(found, [[-4, -0.004, 2e-4, 2.5], [-3, -0.003, 5e-4, 1]], rtol=1e-5)
    assert (
        record["models"].items()
        <= {model.name: model.checksum for model in client.models().models}.items()
    )
    assert record["settings"]["camera"]["noise"]["read_dn"] > 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--width=480"], "32 12-bit u16le frame takes 30,720"),
        (["--width=52"], "look 48 pixels wide"),
        (["--pattern=RGBG"], "pattern = 'RGBG' is not valid"),
        (["--packing=u16be"], "give --packing u16le"),
        (["--bits=10"], "more than 10 bits"),
        (["--shutter=100"], "could mean"),
        (["--gain=-1"], "gain = -1"),
        (["--frames=2:9"], "outside the clip"),
        (["--output=raw", "-o", "a.png"], "write .tif or .npy"),
        (["-o", "a.gif"], "extension"),
        (["-o", "missing/a.png"], "does not exist"),
        (["--camera=missing.toml"], "missing.toml: "),
        (["--tier=best"], "invalid choice"),
    ],
)
def test_bad_input_gets_one_sentence_and_leaves_nothing(clip, denoise, flags, cause):
    assert cause in refusal(*denoise, clip, *flags, cwd=clip.parent)
    assert listing(clip.parent) == {"clip.raw", "camera.toml"}


def test_no_description_and_no_server_are_explained(clip, denoise):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "Cannot reach" in refusal(
            "client", "denoise", clip, f"--server=127.0.0.1:{unused.getsockname()[1]}"
        )
    (clip.parent / "camera.toml").unlink()
    assert "--width --height --bits" in refusal(*denoise, clip)
    assert listing(clip.parent) == {"clip.raw"}


def test_inputs_are_never_overwritten_and_results_only_when_forced(clip, denoise, tmp_path):
    succeed("client", "convert", clip, "-o", stack := tmp_path / "clip.npy")
    assert np.load(stack).tobytes() == clip.read_bytes()
    assert "never overwritten" in refusal(*denoise, stack, "-o", stack, "--force")
    assert "--force" in refusal(*denoise, clip, "-o", stack)
    succeed(*denoise, clip, "-o", stack, "--force")
    assert np.load(stack).dtype == np.uint8


def test_a_file_that_ends_inside_a_frame_gives_the_whole_ones_and_fails(clip, denoise):
    clip.write_bytes(expose(np.zeros((3, 32, 48))).tobytes()[:-72])
    assert "3,000 bytes are left over" in refusal(*denoise, clip)
    assert len(tifffile.imread(clip.with_suffix(".denoised.tif"))) == 2


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
@pytest.mark.parametrize("name", ["a.npy", "a.tif", "a.png"])
def test_a_full_disk_leaves_no_result(clip, denoise, name):
    # Not by preexec_fn: that would fork this process, in which gRPC's threads are running.
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); "
        "from shutterline.client.cli import main; main()"
    )
    for command in (denoise, ("client", "convert")):
        assert refusal("python", "-Bc", limited, *command[1:], clip, "-o", clip.with_name(name))
        assert listing(clip.parent) == {"clip.raw", "camera.toml"}


@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_a_killed_run_resumes_to_the_same_result(clip, server, task):
    panning(40, 32, 48).tofile(clip)
    timing = ["--scan=up", "--readout-ratio=4", "--shutter=1ms", "--fps=50"] * (task == "restore")
    command = [task, clip, "--server", server.address, "--json", *timing, "-o"]
    out, whole, lines = (
        clip.with_name("a.npy"),
        clip.with_name("b.npy"),
        clip.parent / ".a.npy.partial/frames.jsonl",
    )
    assert run("python", "-c", DIES_BEFORE_WRITING, *command, out).returncode == 9
    assert not out.exists()
    lines.write_bytes(b"".join(lines.read_bytes().splitlines(keepends=True)[:12])[:-9])
    assert json.loads(succeed("client", *command, out))["resumed"] == 11
    succeed("client", *command, whole)
    assert out.read_bytes() == whole.read_bytes()
    assert not lines.parent.exists()


def test_inspect_says_where_each_fact_came_from(clip):
    found = json.loads(succeed("client", "inspect", clip, "--white-level=4000", "--json"))
    assert (found["frames"], found["pattern"], found["problem"]) == (3, "GRBG", None)
    assert found["origins"]["white_level"] == "given"
    assert found["origins"]["width"].endswith("camera.toml")
    assert found["measured"]["max_dn"] == np.fromfile(clip, "<u2").max()


@pytest.mark.parametrize(
    ("layout", "pattern", "count"),
    [
        (Layout(640, 480, 12, "pfnc"), "RGGB", 1),
        (Layout(320, 200, 12, "u16le"), "mono", 5),
        (Layout(400, 300, 12, "u16be-msb"), "GBRG", 3),
    ],
    ids=str,
)
def test_inspect_proposes_a_camera_file_for_an_undescribed_one(layout, pattern, count, tmp_path):
    light = sensed(scene(*layout.shape) * [0.5, 1, 0.6], pattern) * 2000
    (path := tmp_path / "a.raw").write_bytes(
        b"".join(map(layout.pack, expose(np.stack([light] * count))))
    )
    path.with_suffix(".toml").write_text(
        json.loads(succeed("client", "inspect", path, "--json"))["camera_file"]
    )
    proposed = read_camera(path.with_suffix(".toml"))
    assert (proposed.layout, proposed.pattern) == (layout, "mono" if pattern == "mono" else None)
