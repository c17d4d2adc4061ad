import json

import cv2
import numpy as np
import pytest

from shutterline.client import Client
from shutterline.models.data.simulation.sensor import Sensor
from tests.running import eventually, refusal, succeed
from tests.scenes import camera, expose, psnr, scene, sensed

CALIBRATED = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=8, row_dn=2.5)
NOISE = {"read_dn": 8, "shot_dn": 0.3, "row_dn": 2.5}
PATTERNS = pytest.mark.parametrize("pattern", ["GBRG", "mono"])
Y, X = np.indices((128, 128))


def drifting(pattern, pace_px, count, side=128):
    world = scene(side, side) * 50
    shifts = (np.float32([[1, 0, pace_px * n], [0, 1, 0]]) for n in range(count))
    moved = (cv2.warpAffine(world, by, (side, side), borderMode=cv2.BORDER_WRAP) for by in shifts)
    return np.stack([sensed(light, pattern) for light in moved])


def speckle(seed=1):
    grain = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=X.shape), (0, 0), 1.5)
    return (grain / grain.std()).clip(-4, 4)


def shifted(pattern, by_px):
    turns = np.fft.fftfreq(pattern.shape[1]) * by_px
    return np.fft.ifft(np.fft.fft(pattern) * np.exp(-2j * np.pi * turns)).real


def temporal(client, frames, pattern="mono", **options):
    return client.denoise(frames, camera(pattern), output="raw", temporal=True, **options)


@PATTERNS
@pytest.mark.parametrize("pace_px", [0, 0.3])
def test_a_longer_window_gains_more_and_no_step_shows_between_blocks(client, pattern, pace_px):
    light = drifting(pattern, pace_px, 64)
    frames = expose(light, sensor=CALIBRATED)
    short, middling, long = (temporal(client, frames, pattern, window=n) for n in (7, 24, None))
    assert psnr(short, light) + 1 < psnr(middling, light) < psnr(long, light) - 0.5
    jumps = np.diff(long - light, axis=0).std((1, 2))
    assert jumps[7::8].mean() < 1.25 * np.delete(jumps, np.s_[7::8]).mean()


@pytest.mark.parametrize("window", [7, 120])
@pytest.mark.parametrize("amplitude_px", [0, 0.2])
@pytest.mark.parametrize("stripes", [True, False])
def test_displacement_is_kept_and_is_no_noisier(client, window, amplitude_px, stripes):
    pattern = np.sin(X / 2) if stripes else speckle()
    pattern = 25 * pattern / pattern.std()
    slope = np.gradient(pattern, axis=1)
    truth = amplitude_px * np.sin(2 * np.pi * np.arange(48) / 2.6)
    frames = expose(120 + pattern + truth[:, None, None] * slope, sensor=CALIBRATED)

    def measured(clip):
        """In 16 windows."""
        pulls = ((clip - clip.mean(0)) * slope).reshape(-1, 4, 32, 4, 32).sum((2, 4))
        return (pulls / (slope**2).reshape(4, 32, 4, 32).sum((1, 3))).reshape(-1, 16).T

    before, after = measured(frames), measured(temporal(client, frames, window=window))
    assert (after - truth).std() < (before - truth).std()
    assert (after @ truth).mean() == pytest.approx(truth @ truth, rel=0.07)


@PATTERNS
def test_a_spray_leaves_no_trace_on_what_lies_behind_it(client, pattern):
    light = drifting(pattern, 0, 40)
    drops = np.zeros(light.shape, bool)
    rng = np.random.default_rng(2)
    for frame in drops:
        for y, x in rng.integers(0, 125, (6, 2)):
            frame[y : y + 3, x : x + 3] = True
    excess = temporal(client, expose(light + 150 * drops, sensor=CALIBRATED), pattern) - light
    assert excess[drops].mean() == pytest.approx(150, rel=0.07)
    assert abs(excess[drops.any(0) & ~drops].mean()) < 0.5


def test_a_cut_in_the_middle_of_a_block_leaves_no_ghost(client):
    first, second = (sensed(scene(128, 128, seed), "mono") * 60 for seed in (1, 2))
    light = np.stack([first] * 19 + [second] * 21)
    errors = temporal(client, expose(light, sensor=CALIBRATED)) - light
    change = second - first - (second - first).mean()
    assert np.abs((errors * change).sum((1, 2))).max() < 0.1 * (change**2).sum()


@pytest.mark.parametrize(
    ("count", "height", "width"), [(1, 40, 50), (2, 16, 16), (9, 17, 131), (17, 67, 18)]
)
@PATTERNS
def test_short_clips_of_odd_sizes_are_no_worse_than_single_frames(
    client, pattern, count, height, width
):
    light = np.stack([sensed(scene(height, width), pattern) * 50] * count)
    frames, described = expose(light, sensor=CALIBRATED), camera(pattern, noise=NOISE)
    together, alone = (
        client.denoise(frames, described, output="raw", temporal=mode) for mode in (True, False)
    )
    assert psnr(together, light) > psnr(alone, light) - 0.2


def test_masks_blank_frames_and_saturation_come_back_as_they_were(client):
    light = drifting("mono", 0.5, 24)
    frames = expose(light, sensor=CALIBRATED)
    frames[:, :20] = frames[11] = 0
    frames[:, 60:70, 60:70] = 4095
    result = temporal(client, frames)
    kept = (frames == 0) | (frames == 4095)
    assert np.array_equal(result[kept], frames[kept] - 200.0)
    assert (result - light)[~kept].std() < 3
    assert np.abs((result - light)[[10, 12], 20:60].mean((1, 2))).max() < 1


def test_a_lamp_that_comes_on_late_loses_no_gain(client):
    world = 100 + 20 * speckle()
    errors = temporal(client, expose((np.arange(64) >= 40)[:, None, None] * world)) - world
    assert errors[40:].std() < 3


def shift_px(frames, pattern, area):
    """Along x, in each frame, by matching the `pattern`."""
    tries = np.arange(-3, 3, 0.02)
    moved = np.array([shifted(pattern, by)[area].ravel() for by in tries])
    seen = frames[:, *area].reshape(len(frames), -1)
    return tries[((moved**2).sum(1) - 2 * seen @ moved.T).argmin(1)]


def test_a_still_surface_is_not_dragged_along_by_a_sliding_one(client):
    still = 10 * speckle()
    light = [100 + np.where(Y < 64, shifted(25 * speckle(2), n / 2), still) for n in range(64)]
    result = temporal(client, expose(np.clip(light, 0, None), sensor=CALIBRATED))
    spectrum = np.fft.rfft(shift_px(result - 100, still, np.s_[64:72, 16:112])) / 32
    assert abs(spectrum[8]) < 0.1  # once a block


@pytest.mark.parametrize(("side", "amplitude_px"), [(16, 1), (32, 0.5)])
def test_a_small_part_keeps_its_vibration_to_itself(client, side, amplitude_px):
    pattern, course = 25 * speckle(), amplitude_px * np.sin(0.9 * np.arange(64))
    part, beside = np.s_[48 : 48 + side, 48 : 48 + side], np.s_[48 + side : 56 + side, 48:80]
    light = np.stack([pattern] * 64)
    light[:, *part] = [shifted(pattern, by)[part] for by in course]
    result = temporal(client, expose(120 + light, sensor=CALIBRATED)) - 120
    kept, leaked = (
        shift_px(result, pattern, at) @ course / (course @ course) for at in (part, beside)
    )
    assert 0.8 < kept < 1.1
    assert abs(leaked) < 0.1


def test_a_faint_spot_keeps_its_flicker(client):
    spot, course = 22 * np.exp(-((X - 64) ** 2 + (Y - 64) ** 2) / 4.5), np.sin(np.arange(64))
    light = 100 + 20 * speckle() + course[:, None, None] * spot
    found = (temporal(client, expose(light, sensor=CALIBRATED)) * spot).sum((1, 2)) / (
        spot**2
    ).sum()
    assert np.polyfit(course, found, 1)[0] > 0.7


def test_changing_column_streaks_do_not_come_back_as_flicker(client):
    light = drifting("mono", 0, 48)
    streaky = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=8, column_dn=2.5)
    result = temporal(client, expose(light, sensor=streaky))
    changes = result - result.mean(0)
    assert (changes.mean(1) - changes.mean((1, 2))[:, None]).std() < 0.3


def test_ranges_and_several_streams_equal_the_whole_run(denoise, tmp_path):
    np.save(tmp_path / "a.npy", expose(drifting("GBRG", 0.7, 110, 48)))
    (tmp_path / "a.toml").write_text(
        'bits = 12\npattern = "GBRG"\nblack_level = 200\n[noise]\nread_dn = 8\nshot_dn = 0.3'
    )

    def run(name, *flags):
        command = (*denoise, "a.npy", "--temporal", "--window=24", "--output=raw", "-o", name)
        succeed(*command, *flags, cwd=tmp_path)
        return np.load(tmp_path / name)

    whole = run("all.npy")
    assert np.array_equal(run("part.npy", "--frames=37:42"), whole[37:42])
    assert np.array_equal(run("shared.npy", "--streams=2"), whole)
    assert '"window_frames": 24' in json.dumps(json.loads((tmp_path / "all.npy.json").read_text()))


def test_a_grab_loop_waits_as_stated_and_outlives_its_server_bit_for_bit(start_server):
    server, results = start_server(), []
    frames = expose(drifting("mono", 0.7, 70, 48))
    described = camera("mono", width=48, height=48, noise=NOISE)
    options = {"temporal": True, "window": 24, "output": "raw"}
    with Client(server.address) as client:
        with client.stream(described, results.append, **options) as stream:
            for frame in frames[:47]:
                stream.submit(frame)
            eventually(lambda: len(results) == 24)
            server.kill()
            server.start()
            for frame in frames[47:]:
                stream.submit(frame)
        whole = client.denoise(frames, described, **options)
    assert np.array_equal([result.unwrap() for result in results], whole)


def test_a_live_stream_accounts_for_every_frame(client):
    frames, results = expose(drifting("mono", 0, 8, 48)), []
    described = camera("mono", width=48, height=48, noise=NOISE)
    with client.stream(described, results.append, live=True, temporal=True, window=24) as stream:
        for number in range(400):
            stream.submit(frames[number % 8])
    assert [result.stamp.index for result in results] == list(range(400))
    assert stream.counts["ok"] >= 40
    assert not stream.counts["error"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--temporal", "--window=2"], "--window"),
        (["--temporal", "--window=0"], "--window"),
        (["--temporal", "--window=501"], "--window"),
        (["--window=24"], "--temporal"),
    ],
)
def test_a_bad_window_is_refused(denoise, tmp_path, flags, words):
    np.save(tmp_path / "a.npy", expose(drifting("mono", 0, 2, 48)))
    facts = ("--pixel-format=Mono12", "--black-level=200")
    assert words in refusal(*denoise, "a.npy", *facts, *flags, cwd=tmp_path)
