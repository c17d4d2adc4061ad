import json

import numpy as np
import pytest
from PIL import Image

from shutterline.client import Camera, InputError, open_clip
from shutterline.models.data.simulation.moving_scenes import Course, Layer, MovingScene, with_alpha
from shutterline.models.data.simulation.rsgr_camera import Rig
from shutterline.models.data.simulation.sensor import Sensor
from tests.running import refusal, succeed
from tests.scenes import camera, panning, psnr, scene, sensed

TIMED = {"shutter": "1ms", "fps": 30, "scan": "down", "readout_ratio": 8}


def ramp(height, ratio, scan):
    return (1 + ratio * np.linspace(0, 1, height))[:: 1 if scan == "down" else -1, None]


@pytest.mark.parametrize("scan", ["down", "up"])
@pytest.mark.parametrize(
    ("count", "pattern", "ratio"),
    [
        (1, "mono", 0),
        (7, "GRBG", 3),
        (8, "mono", 20),
        (9, "BGGR", 20),
        (17, "rgb", 12),
        (1, "rgb", 1),
    ],
)
@pytest.mark.parametrize("tier", ["quality", "fast"])
def test_a_still_scene_comes_back(client, count, pattern, ratio, scan, tier):
    light = sensed(scene(101, 75), pattern)
    exposed = (light.T * ramp(101, ratio, scan).T).T / (1 + ratio)
    timing = TIMED | {"scan": scan, "readout_ratio": ratio}
    if pattern == "rgb":
        frames = np.stack([(255 * exposed ** (1 / 2.2)).round().astype(np.uint8)] * count)
        restored, light = (
            client.restore(frames, Camera(**timing), gain=1 + ratio, tier=tier) / 255,
            light ** (1 / 2.2),
        )
    else:
        frames = np.stack([(200 + 3895 * exposed).round().astype(np.uint16)] * count)
        restored = (
            client.restore(
                frames, camera(pattern, **timing), output="raw", gain=1 + ratio, tier=tier
            )
            / 3895
        )
    assert len(restored) == count
    assert min(psnr(frame, light) for frame in restored) > 40


@pytest.mark.parametrize(
    ("pattern", "scan", "speed"), [("mono", "down", 40), ("RGGB", "up", -25 + 20j)]
)
def test_a_pan_is_undone_with_or_without_the_frame_rate(client, pattern, scan, speed):
    picture = with_alpha(scene(600, 600), np.ones((600, 600)))
    moving = MovingScene(
        [Layer([picture], Course(128 + 128j - 4 * speed, speed), opaque=True)], 256, 256
    )
    rig = Rig(Sensor(12, 200, 0.2, 2), pattern, ratio=16, duty=0.6, level=0.9, scan=scan)
    clip = rig.film(moving, 9, np.random.default_rng(0))
    frames, described = np.stack(clip.readings), clip.settings.camera
    plain = psnr((frames - 200.0) / ramp(256, 16, scan), clip.truth)
    assert psnr(client.restore(frames, described, output="raw"), clip.truth) > plain + 8
    assert (
        psnr(client.restore(frames, described.updated(fps=None), output="raw"), clip.truth)
        > plain + 6
    )


def test_the_model_follows_the_ratio_and_the_reply_says_what_was_not_known(client):
    results, (frame,) = [], panning(1, 32, 32)
    frame[:8] = 4095
    described = camera("mono", width=32, height=32, scan="down")
    with client.stream(described, results.append, "restore") as stream:
        for ratio in (0, 2, 30, 500, None):
            stream.submit(frame, readout_ratio=ratio)
    assert [result.models[-1] for result in results[:4]] == ["restore-low"] * 2 + [
        "restore-high"
    ] * 2
    assert ["outside the range" in " ".join(result.notes) for result in results[:4]] == [
        False
    ] * 3 + [True]
    assert "--fps" in results[2].notes[0]
    assert results[0].clipped_share == 0.25
    assert "--readout-ratio" in str(results[4].error)


def test_a_line_time_or_readout_time_means_the_same_as_a_ratio(client):
    frames, timing = panning(2, 41, 32), TIMED | {"readout_ratio": None}
    expected = client.restore(frames, camera("mono", **TIMED), output="raw")
    for fact in ({"line_time": "200us"}, {"readout_time": "8ms"}):
        assert client.restore(
            frames, camera("mono", **timing, **fact), output="raw"
        ) == pytest.approx(expected, abs=0.01)


def test_a_crop_does_not_restart_the_ramp(client):
    frame = (200 + 100 * ramp(81, 16, "down")).round().astype(np.uint16).repeat(32, 1)[40:]
    restored = client.restore(frame, camera("mono", **TIMED, first_row=40), output="raw")
    assert restored == pytest.approx(100, abs=1)


@pytest.mark.parametrize("between", ["gap", "flush", "wrong size"])
def test_frames_across_a_break_are_never_blended(client, between):
    frames, results = panning(6, 48, 48), []
    described = camera("mono", width=48, height=48, **TIMED, noise={"read_dn": 8, "shot_dn": 0.3})
    with client.stream(described, results.append, "restore", output="raw") as stream:
        for number, frame in enumerate(frames):
            if number == 3 and between == "flush":
                stream.flush()
            if number == 3 and between == "wrong size":
                stream.submit(frame[:20])
            stream.submit(frame, frame_id=number + (number >= 3 and between == "gap"))
    pixels = np.stack([result.pixels for result in results if not result.error])
    apart = [client.restore(part, described, output="raw") for part in (frames[:3], frames[3:])]
    assert pixels == pytest.approx(np.concatenate(apart), abs=0.01)


def test_a_direction_is_never_guessed(client):
    with pytest.raises(InputError, match="--scan"):
        client.restore(panning(1, 32, 32), camera("mono", readout_ratio=2))


def test_pictures_to_video_and_back(server, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    picture = (255 * scene(63, 80) ** 0.45).astype(np.uint8)
    for number in range(10):
        Image.fromarray(np.roll(picture, number, 1)).save(folder / f"{number}.png")
    flags = ("--scan=up", "--readout-ratio=0", "--shutter=1ms", "--server", server.address)
    succeed("client", "restore", folder, "-o", video := tmp_path / "out.mp4", "--fps=25", *flags)
    summary = json.loads(
        succeed("client", "restore", video, "-o", tmp_path / "again.npy", "--json", *flags)
    )
    assert (summary["frames"], summary["notes"], open_clip(video).camera.fps) == (10, [], 25)
    assert psnr(np.load(tmp_path / "again.npy")[7, :63] / 255, np.roll(picture, 7, 1) / 255) > 33
    assert "raw mosaic" in refusal("client", "restore", video, "--output=raw", *flags)


@pytest.mark.parametrize("ratio", [2, 40])
def test_automatic_gain_exposes_the_restored_picture_not_the_ramp(client, ratio):
    light = sensed(scene(96, 96), "mono")
    frame = (200 + 3000 * light * ramp(96, ratio, "down") / (1 + ratio)).round().astype(np.uint16)
    picture = client.restore(frame, camera("mono", **TIMED | {"readout_ratio": ratio}))
    assert np.quantile(picture, 0.99) > 220
    assert (picture == 255).mean() < 0.05
