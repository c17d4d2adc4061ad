from dataclasses import replace

import numpy as np
import pytest

from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.automatic import Survey
from shutterline.camera.mosaic import mosaic
from shutterline.camera.stream.frames import Frame, Stamp
from shutterline.camera.stream.settings import Settings
from tests.scenes import SENSOR, camera, expose, scene, sensed


def resolve(frames, described=None, **options):
    described = (described or camera()).updated(width=frames[0].shape[1], height=frames[0].shape[0])
    survey = Survey(Settings(camera=described, **options))
    for at, frame in enumerate(frames):
        survey.add(Frame(Stamp(at), frame.tobytes()))
    return survey.resolve()


@pytest.mark.parametrize("pattern", ["GRBG", "mono"])
@pytest.mark.parametrize("black", [200, 0])
def test_noise_is_estimated_from_ordinary_frames(pattern, black):
    light = np.stack([sensed(scene(384, 384, seed), pattern) * 600 for seed in range(4)])
    frames = expose(light, sensor=replace(SENSOR, black_dn=black))
    noise = resolve(frames, camera(pattern, black_level_dn=black)).camera.noise
    assert noise.read_dn**2 + 200 * noise.shot_dn == pytest.approx(64 + 60, rel=0.1)
    assert noise.shot_dn == pytest.approx(0.3, rel=0.3)
    assert noise.row_dn == pytest.approx(2.5, rel=0.3)


def test_noise_that_is_clipped_at_zero_is_not_underestimated():
    frames = expose(
        np.full((2, 256, 256), 2.0), sensor=replace(SENSOR, black_dn=0, row_dn=0, column_dn=0)
    )
    assert resolve(frames, camera(black_level_dn=0)).camera.noise.read_dn == pytest.approx(
        8, rel=0.1
    )


@pytest.mark.parametrize("contrast_dn", [0, 40])
def test_streaks_go_and_a_ruled_target_stays(contrast_dn):
    rng = np.random.default_rng(0)
    light = np.full((3, 256, 384), 20.0)
    light[:, np.arange(256) % 32 < 16, 100:280] += contrast_dn
    streaks = rng.normal(0, 3, (3, 256, 1))
    signal = (light + streaks + rng.normal(0, 8, light.shape)).astype(np.float32)
    noise = resolve((signal + 200).round().astype(np.uint16), camera("mono")).camera.noise
    clean, _ = without_streaks(signal, noise.figures, 4000, period=1)
    assert noise.row_dn == pytest.approx(3, rel=0.2)
    assert (clean - light).mean(2).std() < 0.3 * (signal - light).mean(2).std()


def test_lines_right_across_the_frame_are_not_streaks():
    light = np.where(np.arange(256) % 8 < 4, 20.0, 60.0)[:, None].repeat(384, 1)
    signal = expose(light) - np.float32(200)
    noise = resolve([expose(light)], camera("mono")).camera.noise
    (clean,), _ = without_streaks(signal[None], noise.figures, 4000, period=1)
    assert clean[light > 40].mean() - clean[light < 40].mean() == pytest.approx(40, rel=0.03)


def test_black_frames_are_not_amplified():
    assert resolve(expose(np.zeros((2, 128, 128)))).gain == 1


def test_automatic_gain_brings_the_brightest_part_near_white():
    light = sensed(scene(256, 256), "mono") * 100
    assert 0.7 < resolve([expose(light)], camera("mono")).gain * light.max() / 3895 < 1.2


def test_white_balance_greys_a_tinted_scene_and_leaves_a_flame_orange():
    grey = scene(128, 128).mean(2, keepdims=True) * 1000
    balance = resolve([expose(mosaic(grey / [2, 1, 1.5]))]).camera.white_balance
    assert balance == pytest.approx((2, 1, 1.5), rel=0.05)
    flame = np.array([0.41, 0.31, 0.07])
    red, green, blue = flame * resolve([expose(mosaic(grey * flame))]).camera.white_balance
    assert red > 1.8 * green > 3.6 * blue


def test_an_unknown_black_level_is_zero_unless_the_gain_would_show_it():
    frames, unknown = [expose(sensed(scene(128, 128), "RGGB") * 40)], camera(black_level_dn=None)
    assert resolve(frames, unknown, output="raw").camera.black_level_dn == (0,)
    with pytest.raises(InputError, match=r"never go below 20\d DN"):
        resolve(frames, unknown, gain=100)
