"""What a lab measures must come through the default settings."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from shutterline.camera.mosaic import mosaic
from shutterline.client import InputError, open_clip
from shutterline.models.data.batches.denoising import LASERS
from shutterline.models.data.simulation.lab_scenes import laser_speckle, random_lab_scene
from shutterline.models.data.simulation.scenes import spots_at
from shutterline.models.data.simulation.sensor import random_sensor
from tests.camera.files.makers import write_cine
from tests.running import refusal, succeed
from tests.scenes import SENSOR, camera, expose, scene, sensed

SIDE = 160
ROWS, COLUMNS = np.indices((SIDE, SIDE))
SPAN_DN = 3895
tiers = pytest.mark.parametrize("tier", ["quality", "fast"])
modes = pytest.mark.parametrize("temporal", [False, True])
patterns = pytest.mark.parametrize("pattern", ["mono", "RGGB"])


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def still(light, count=8):
    return np.repeat(light[None], count, 0)


def streamed(client, frames, described, **options):
    """The resolved settings and the results, with every frame as a sample."""
    height, width = frames.shape[1:]
    results, described = [], described.updated(width=width, height=height)
    with client.stream(described, results.append, samples=list(frames), **options) as stream:
        for frame in frames:
            stream.submit(frame)
    return stream.settings, results


@pytest.mark.parametrize("seed", range(24))
def test_no_pixel_outside_the_list_moves_by_more_than_five_deviations(client, seed):
    rng = np.random.default_rng(seed)
    sensor, pattern = random_sensor(rng), rng.choice(["mono", "GRBG"])
    light = random_lab_scene(rng, 96, 112) * sensor.read_dn * 10 ** rng.uniform(-0.5, 2)
    step, count = rng.integers(4), rng.choice([1, 2, 6])
    light = np.stack([np.roll(light, step * n, 1) for n in range(count)])
    frames = expose(light, seed, sensor)
    stuck = rng.integers(frames[0].size, size=6)
    frames.reshape(count, -1)[:, stuck] = rng.integers(sensor.white_dn, size=6)
    settings, results = streamed(
        client,
        frames,
        camera(str(pattern), bits=sensor.bits, packing="u16le", black_level_dn=sensor.black_dn),
        output="raw",
        tier=str(rng.choice(["quality", "fast"])),
        temporal=bool(rng.integers(2)),
    )
    measured, clean = frames - sensor.black_dn, np.stack([result.unwrap() for result in results])
    noise, brighter = settings.camera.noise, np.maximum(measured, clean).clip(0)
    variance = noise.read_dn**2 + noise.row_dn**2 + noise.column_dn**2 + noise.shot_dn * brighter
    moves = np.abs(clean - measured) / np.sqrt(variance)
    assert np.delete(moves.reshape(count, -1), settings.defects.pixels, 1).max() < 5.001
    # The rule would mean nothing if the scene could pass for noise.
    truth = light.clip(max=sensor.span_dn)
    sound = np.abs(measured - truth) < 6 * np.sqrt(variance) + 6 * sensor.read_dn
    assert rms((clean - truth)[sound]) < 1.1 * rms((measured - truth)[sound]) + 0.1


@patterns
@pytest.mark.parametrize("step", [0.4, 1, 6])
def test_lines_that_travel_are_not_taken_for_streaks(client, pattern, step):
    profile = np.random.default_rng(0).uniform(300, 900, 2 * SIDE)
    places = 100 + COLUMNS + step * np.arange(6)[:, None, None]
    light = np.interp(places, np.arange(2 * SIDE), profile)
    settings, _ = streamed(client, expose(light), camera(pattern), output="raw")
    assert settings.camera.noise.column_dn < 1.3 * SENSOR.read_dn


def test_hot_pixels_that_all_lie_on_greens_do_not_contradict_the_pattern(client):
    frame = expose(np.full((SIDE, SIDE), 10.0))
    frame[20:148:16, 31] = 16_000
    clean = client.denoise(frame, camera("RGGB", bits=14), output="raw")
    assert clean[:, 64:].mean() == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("seed", range(12))
def test_hot_pixels_do_not_make_dense_particles_pass_for_shot_noise(client, seed):
    rng = np.random.default_rng(seed)
    points = 800.0 * (rng.random((192, 256)) < 0.025)
    sensor = replace(SENSOR, black_dn=0, read_dn=2, shot_dn=0.06, row_dn=0, column_dn=0)
    frame = expose(1 + cv2.GaussianBlur(points, (0, 0), 0.8), seed, sensor)
    frame.flat[rng.integers(frame.size, size=16)] = 3500
    settings, _ = streamed(client, frame[None], camera(black_level_dn=0), output="raw")
    assert settings.camera.noise.shot_dn < 2 * sensor.shot_dn


def test_specks_on_a_saturated_background_are_not_taken_for_dead_pixels(client):
    light = np.full((SIDE, SIDE), 3.0 * SPAN_DN)
    light[20::40, 20::40] = 2000
    light[20::80, 21::40] = SPAN_DN - 150  # half of them show a trace of their shadow
    clean = client.denoise(expose(still(light)), camera("mono"), output="raw")
    assert clean[:, 20::40, 20::40].max() < 2200


@patterns
def test_hot_pixels_do_not_make_a_fine_texture_pass_for_noise(client, pattern):
    rng = np.random.default_rng(0)
    texture = cv2.filter2D(rng.normal(size=(384, 384)), -1, np.eye(7))
    frame = expose(1000 + 25 * cv2.GaussianBlur(texture, (0, 0), 0.5))

    def noise_dn():
        settings, _ = streamed(client, frame[None], camera(pattern), output="raw")
        return settings.camera.noise.deviation_dn(1000)

    without = noise_dn()
    frame.flat[rng.integers(frame.size, size=40)] = 3500
    assert noise_dn() == pytest.approx(without, rel=0.1)


@patterns
@pytest.mark.parametrize(("count", "step"), [(1, 0), (6, 0), (6, 3)])
@pytest.mark.parametrize("seed", range(3))
def test_laser_speckle_is_not_taken_for_noise(client, pattern, count, step, seed):
    grains = laser_speckle(np.random.default_rng(seed), SIDE, SIDE)
    light = np.stack([np.roll(grains, step * n, 1) for n in range(count)]) * 300 / grains.mean()
    frames, light = expose(light), light.clip(max=SPAN_DN)
    clean = client.denoise(frames, camera(pattern), output="raw")
    assert rms(clean - light) < 1.02 * rms(frames - 200.0 - light)


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("seed", range(4))
def test_fine_speckle_that_boils_on_a_lit_background_is_not_taken_for_noise(client, count, seed):
    light = 500 + np.random.default_rng(seed).gamma(3, 40, (count, SIDE, SIDE))
    frames = expose(light)
    clean = client.denoise(frames, camera("mono"), output="raw")
    assert rms(clean - light) < 1.02 * rms(frames - 200.0 - light)


@patterns
def test_dense_faint_seeding_is_still_denoised(client, pattern):
    places = np.random.default_rng(0).uniform(0, SIDE, (4, 1000, 2))
    light = 5 + np.stack([spots_at(SIDE, SIDE, at, np.full(1000, 35), 0.85) for at in places])
    frames = expose(light)
    clean = client.denoise(frames, camera(pattern), output="raw")
    assert rms(clean - light) < 0.65 * rms(frames - 200.0 - light)


def test_grain_as_fine_as_the_noise_is_not_a_fixed_pattern_if_it_moves(client):
    grain = np.random.default_rng(0).normal(300, 12, (SIDE, SIDE))
    frames = expose(np.stack([np.roll(grain, 2 * n, 1) for n in range(6)]))
    settings, _ = streamed(client, frames, camera("mono"), output="raw")
    assert settings.camera.noise.deviation_dn(300) == pytest.approx(12.7, rel=0.08)


def test_a_frame_that_cannot_settle_the_noise_says_how_to_calibrate(client):
    light = np.random.default_rng(0).exponential(400, (1, SIDE, SIDE))
    frames = expose(light)
    _, (result,) = streamed(client, frames, camera("mono"), output="raw")
    assert "client calibrate" in result.notes[0]
    assert rms(result.pixels - (frames - 200.0)) < 8


@tiers
@modes
@pytest.mark.parametrize(("pattern", "radius_px"), [("mono", 0.3), ("RGGB", 0.6)])
def test_small_tracers_keep_their_light(client, tier, temporal, pattern, radius_px):
    places = np.random.default_rng(0).uniform(10, SIDE - 30, (40, 2))
    peaks = np.full(len(places), 1200)
    paths = places + np.arange(7)[:, None, None] * [1.3, 2.6]
    light = np.stack([spots_at(SIDE, SIDE, centres, peaks, radius_px) for centres in paths])
    if pattern != "mono":
        light = np.stack([mosaic(frame[..., None] * [1, 0.1, 0.03]) for frame in light])
    options = {"output": "raw", "tier": tier, "temporal": temporal}
    clean = client.denoise(expose(light + 15), camera(pattern), **options) - 15
    assert (clean * light).sum() / (light**2).sum() == pytest.approx(1, abs=0.02)


@tiers
@modes
@pytest.mark.parametrize("lines", [ROWS == 70, COLUMNS == 90, COLUMNS % 11 < 2])
def test_wires_across_the_frame_keep_their_contrast(client, tier, temporal, lines):
    frames, detail = expose(still(60 + 25.0 * lines)), lines - lines.mean()
    clean = client.denoise(frames, camera("mono"), output="raw", tier=tier, temporal=temporal)
    assert (clean * detail).sum() / (frames * detail).sum() == pytest.approx(1, abs=0.15)


@patterns
@modes
def test_masks_and_blank_frames_change_neither_the_noise_nor_their_neighbours(
    client, pattern, temporal
):
    frames = expose(np.full((8, SIDE, SIDE), 30.0))
    frames[:, -36:] = frames[:, :50, :60] = frames[4] = 0
    settings, results = streamed(client, frames, camera(pattern), output="raw", temporal=temporal)
    clean = np.stack([result.unwrap() for result in results])
    assert (clean[frames == 0] == -200).all()
    assert settings.camera.noise.deviation_dn(30) == pytest.approx(9, rel=0.1)
    filmed = np.delete(clean, 4, 0)
    for beside in (filmed[:, -38:-36], filmed[:, :50, 60:62], clean[[3, 5], 60:110]):
        assert beside.mean() == pytest.approx(30, abs=1.5)


@patterns
def test_only_points_that_stay_put_with_no_glow_are_replaced(client, pattern):
    light = still(900 + spots_at(SIDE, SIDE, np.array([[30, 40]]), np.array([1500]), 0.6))
    light[np.arange(8), 100, 20 + 3 * np.arange(8)] += 1500
    frames = expose(light)
    defects = {0: 2000, 60 * SIDE + 61: 4095, 121 * SIDE + 80: 0, 131 * SIDE + 35: 1500}
    frames.reshape(8, -1)[:, list(defects)] = list(defects.values())
    settings, results = streamed(client, frames, camera(pattern), output="raw")
    assert settings.defects.pixels == tuple(defects)
    assert np.abs([result.pixels for result in results] - light).max() < 100


@pytest.mark.parametrize("response", LASERS)
def test_still_particles_in_laser_light_are_not_defects(client, response):
    places = np.random.default_rng(0).uniform(5, SIDE - 5, (60, 2))
    light = mosaic(spots_at(SIDE, SIDE, places, np.full(60, 250), 0.5)[..., None] * response**1.3)
    settings, _ = streamed(client, expose(still(light + 5, 12)), camera(), output="raw")
    assert settings.defects.pixels == ()


@patterns
def test_defects_are_found_at_the_edges_and_among_passing_particles(client, pattern):
    places = np.random.default_rng(0).uniform(0, SIDE, (8, 600, 2))
    frames = expose(np.stack([spots_at(SIDE, SIDE, at, np.full(600, 150), 0.7) for at in places]))
    hot = (SIDE + 30, 2 * SIDE + 71, 50 * SIDE + 1, 81 * SIDE + 77, SIDE * SIDE - 2)
    frames.reshape(8, -1)[:, hot] = 4000
    assert streamed(client, frames, camera(pattern), output="raw")[0].defects.pixels == hot


def test_a_stuck_pair_does_not_darken_the_picture(client):
    frames = expose(still(sensed(scene(SIDE, SIDE), "mono") * 200))
    frames[:, 50, 50:52] = 4095
    assert np.median(client.denoise(frames, camera("mono"))) > 100


@pytest.mark.parametrize(("bits", "scale", "top"), [(16, 16, 65520), (12, 1, 4000)])
def test_saturation_short_of_full_scale_is_found(client, bits, scale, top):
    light = np.where(ROWS < SIDE // 4, 9000.0, 50)
    frames = np.minimum(expose(still(light, 2)) * scale, top)
    described = camera("mono", bits=bits, black_level_dn=200 * scale)
    settings, results = streamed(client, frames, described, output="raw")
    assert (settings.camera.white_level_dn, results[0].clipped_share) == (top, 0.25)
    assert settings.camera.noise.deviation_dn(50 * scale) == pytest.approx(9.4 * scale, rel=0.1)


def test_a_caption_comes_back_unchanged(client):
    frame = expose(np.full((SIDE, SIDE), 30.0))
    caption = cv2.putText(np.zeros((14, SIDE), np.uint8), "T+1.25 ms jpg", (2, 12), 0, 0.35, 255)
    frame[-14:] = 12 * caption.astype(np.uint16)
    clean = client.denoise(frame, camera("mono"), output="raw")
    assert np.array_equal(clean[-14:], frame[-14:] - 200.0)


def test_one_frame_cannot_show_a_defect_so_its_bright_pixel_stays(client):
    frame = expose(np.full((96, 96), 10.0))
    frame[41, 50] = 1700
    clean = client.denoise(frame, camera("mono"), output="raw")
    assert clean[41, 50] == pytest.approx(1500, rel=0.03)


def test_the_summary_and_the_record_count_the_defects(server, tmp_path):
    frames = expose(np.full((5, 64, 64), 20.0))
    frames[:, [10, 33], [20, 41]] = 3000
    np.save(path := tmp_path / "a.npy", frames)
    flags = ("--pixel-format=Mono12", "--black-level=200", "--server", server.address)
    assert "2 defective pixels replaced" in succeed("client", "denoise", path, *flags)
    record = json.loads((tmp_path / "a.denoised.tif.json").read_text())
    assert record["defective_pixels"] == 2
    assert record["settings"]["defects"]["pixels"] == [10 * 64 + 20, 33 * 64 + 41]


@patterns
def test_automatic_gain_does_not_burn_a_small_bright_subject(client, pattern):
    light = 5 + spots_at(SIDE, SIDE, np.array([[40, 40], [100, 110]]), np.array([100, 2700]), 1.2)
    picture = client.denoise(expose(light), camera(pattern, white_balance=(1, 1, 1)))
    assert 200 < picture[100, 110].max() < 255
    assert picture[40, 40].max() < 80


@patterns
def test_a_picture_reports_what_its_gain_clipped(client, pattern):
    frames = expose(np.where(ROWS < SIDE // 4, 600.0, 50)[None])
    _, (result,) = streamed(client, frames, camera(pattern, white_balance=(1, 1, 1)), gain=10)
    assert result.clipped_share == pytest.approx(0.25, abs=0.01)


@tiers
@patterns
@pytest.mark.parametrize("output", ["raw", "linear"])
def test_saturated_pixels_stay_saturated(client, tier, pattern, output):
    light = sensed(scene(96, 96), pattern) * 500
    light[20:30, 20:30] = light[61, 70] = 5000
    clean = client.denoise(expose(light), camera(pattern), output=output, tier=tier, gain=2)
    assert clean.reshape(96, 96, -1).max(2)[light == 5000].min() >= 2 * SPAN_DN


def test_a_black_level_that_a_file_states_is_checked(server, shared, tmp_path):
    command = ("client", "denoise", shared / "cases/black_stated_zero.dng", "--gain=100")
    message = refusal(*command, "-o", tmp_path / "a.png", "--server", server.address)
    assert "--black-level" in message


def test_a_stated_black_level_above_the_frames_is_refused(client, tmp_path):
    sensor = replace(SENSOR, black_dn=64)
    write_cine(tmp_path / "a.cine", expose(np.full((3, 64, 64), 5.0), 0, sensor), "mono", 12, 200)
    with pytest.raises(InputError, match="gives a black level of 200, but parts of the frames"):
        list(client.results(open_clip(tmp_path / "a.cine")))


def test_the_real_charts_burnt_greys_are_reported(client, shared):
    (result,) = client.results(open_clip(shared / "cameras/phantom/chart_colour_p10.cine"))
    assert result.clipped_share >= (result.pixels == 255).any(2).mean() - 1e-9 > 0.001


@tiers
def test_the_particles_of_a_real_clip_never_blink(client, shared, tier):
    clip = open_clip(shared / "cameras/phantom/mono_90000fps.cine")
    clean = np.stack([result.unwrap() for result in client.results(clip, output="raw", tier=tier)])
    measured = np.stack([clip.pixels(at) for at in range(len(clip))]) - 64.0
    # A particle is a pixel that stands well out from the median around it.
    background = np.stack([cv2.medianBlur(frame.astype(np.float32), 5) for frame in measured])
    contrast = measured - background
    particles = np.abs(contrast) > 400
    assert particles.any()
    assert ((clean - background)[particles] / contrast[particles]).min() > 0.75
