"""Valid data gets through, and no flag is ignored."""

import json

import numpy as np
import pytest
import tifffile

from shutterline.client import Camera, InputError, open_clip
from tests.camera.files.makers import write_cine, write_video
from tests.running import refusal, run, succeed
from tests.scenes import camera, expose, panning, psnr, scene, sensed

LIGHT = sensed(scene(96, 128), "mono") * 40
FRAMES = expose(np.stack([LIGHT] * 4))


def results_of(client, path, described, **options):
    return np.stack([one.unwrap() for one in client.results(open_clip(path, described), **options)])


@pytest.mark.parametrize("kind", ["f4", "f8", "i2", "i8"])
def test_readings_give_one_result_in_any_type_of_number(client, kind):
    expected = client.denoise(FRAMES, camera("mono"))
    assert np.array_equal(client.denoise(FRAMES.astype(kind), camera("mono")), expected)


@pytest.mark.parametrize(("kind", "black_dn"), [("i2", 0), ("f4", 0.25), ("f4", -50)])
@pytest.mark.parametrize("temporal", [False, True])
def test_readings_below_zero_are_as_good_as_those_on_a_pedestal(
    client, tmp_path, kind, black_dn, temporal
):
    frames = (FRAMES - 200.0 + black_dn).astype(kind)
    tifffile.imwrite(path := tmp_path / "a.tif", frames, photometric="minisblack")
    options = {"output": "raw", "temporal": temporal}
    clean = results_of(client, path, camera("mono", black_level_dn=black_dn), **options)
    assert frames.min() < 0
    assert clean == pytest.approx(client.denoise(FRAMES, camera("mono"), **options), abs=0.05)


@pytest.mark.parametrize(("bits", "scale"), [(16, 256), (16, 257), (12, 16), (14, 64)])
@pytest.mark.parametrize("black", [None, 8])
def test_eight_bits_that_were_scaled_up_are_accepted(client, bits, scale, black):
    light = 20 + 3 * LIGHT
    frame = (light + np.random.default_rng(0).normal(0, 4, light.shape)).round().astype(np.uint16)
    described = Camera(pattern="mono", bits=bits, black_level_dn=black and black * scale)
    clean = client.denoise(frame * np.uint16(scale), described, output="raw") / scale + (black or 0)
    assert psnr(clean, light) > psnr(frame, light) + 3


def test_a_blank_first_frame_fails_nothing(client):
    frames = (FRAMES // 4 - 42).astype(np.uint8)
    frames[0] = 0
    assert len(client.denoise(frames, Camera(pattern="mono", black_level_dn=8))) == 4


@pytest.mark.parametrize(
    ("name", "flags", "count"),
    [
        ("blank_frame.npy", ["--black-level=8"], 6),
        ("eight_bits_in_sixteen.tif", [], 1),
        ("sixteen_bit.mkv", ["--black-level=100"], 4),
        ("grey_palette.avi", [], 6),
        ("norpix.seq", ["--black-level=0"], 6),
    ],
)
def test_the_public_cases_are_denoised(shared, denoise, tmp_path, name, flags, count):
    succeed(*denoise, shared / "cases" / name, "--pattern=mono", *flags, "-o", tmp_path / "a.npy")
    assert len(np.load(tmp_path / "a.npy")) == count


def test_grey_video_is_denoised_as_its_frames_are(client, tmp_path):
    write_video(path := tmp_path / "a.mkv", FRAMES, "ffv1", "gray12le", "gray12le")
    found = results_of(client, path, Camera(pattern="mono", black_level_dn=200))
    assert np.array_equal(found, client.denoise(FRAMES, camera("mono")))


def test_streams_that_share_a_video_give_what_one_does(client, tmp_path):
    frames = (panning(70, 32, 48) // 8).astype(np.uint8)
    write_video(
        path := tmp_path / "a.mp4", frames, "libx264", "yuv420p", "gray", options={"g": "9"}
    )
    described = Camera(scan="down", readout_ratio=1, shutter="5ms")
    one, three = (results_of(client, path, described, task="restore", streams=n) for n in (1, 3))
    assert np.array_equal(one, three)


def test_a_clip_on_its_side_is_restored_only_as_it_is_stored(client, tmp_path):
    write_cine(path := tmp_path / "a.cine", FRAMES, "mono", 12, 200, rotation=90)
    described = Camera(scan="down", readout_ratio=1)
    with pytest.raises(InputError, match="--geometry stored"):
        results_of(client, path, described, task="restore")
    restored = results_of(client, path, described.updated(geometry="stored"), task="restore")
    assert restored.shape == FRAMES.shape


def test_a_range_is_accepted_wherever_the_whole_clip_is(denoise, tmp_path):
    light = np.zeros((100, 32, 48))
    light[30:70] = 200 + 3 * LIGHT[:32, :48]
    frames = (light + np.random.default_rng(0).normal(0, 3, light.shape)).clip(0)
    np.save(path := tmp_path / "a.npy", frames.round().astype(np.uint16))
    succeed(*denoise, path, "--pixel-format=Mono12", "-o", tmp_path / "all.npy")
    succeed(*denoise, path, "--pixel-format=Mono12", "-o", tmp_path / "part.npy", "--frames=40:60")
    assert np.array_equal(np.load(tmp_path / "all.npy")[40:60], np.load(tmp_path / "part.npy"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--width=64"], "described as 64"),
        (["--width=64", "--offset-x=0"], "--width 64 does not fit"),
        (["--stride=300"], "--stride 300 does not fit"),
        (["--header=16"], "--header 16 does not fit"),
        (["--packing=u16le"], "--packing u16le does not fit"),
        (["--packing=pfnc"], "give --packing msb-first"),
        (["--pixel-format=Mono10"], "--bits 10 does not fit"),
        (["--channel=1"], "--channel 1 does not fit"),
        (["--series=1"], "--series 1 does not fit"),
        (["--output=raw", "--output-bits=16"], "leave out --output-bits"),
        (["--output=linear", "--output-bits=8"], "leave out --output-bits"),
        (["--timeout=nan"], "timeout must be"),
    ],
)
def test_a_flag_that_cannot_be_honoured_is_refused(denoise, tmp_path, flags, cause):
    write_cine(path := tmp_path / "a.cine", FRAMES, "mono", 12, 200, packed=True)
    assert cause in refusal(*denoise, path, *flags)


def test_a_flag_that_changes_nothing_is_named(denoise, tmp_path):
    write_cine(path := tmp_path / "a.cine", FRAMES, "mono", 12, 200)
    idle = ["--white-balance=2,1,2", "--reference-shutter=1ms", "--offset-x=3"]
    done = run(*denoise, path, "--gain=2", "--width=128", "--json", *idle)
    named = [note.split()[0] for note in json.loads(done.stdout)["notes"]]
    assert named == [flag.split("=")[0] for flag in idle]
    timing = ("--scan=down", "--line-time=1us", "--readout-ratio=2")
    assert "give one of them" in refusal("client", "restore", path, *timing)
    assert "give --server too" in refusal("client", "models", "--tls-ca", path)


def test_inspect_proposes_only_what_fits_the_flags(tmp_path):
    FRAMES.tofile(path := tmp_path / "a.raw")
    found = json.loads(succeed("client", "inspect", path, "--width=64", "--bits=14", "--json"))
    assert {(one["width"], one["bits"]) for one in found["proposals"]} == {(64, 14)}
