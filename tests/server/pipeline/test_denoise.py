import numpy as np
import pytest

from shutterline.camera.mosaic import BAYER, mosaic
from shutterline.client import Camera, InputError, open_clip
from tests.scenes import camera, expose, psnr, scene, sensed


@pytest.mark.parametrize("pattern", [*BAYER, "mono"])
@pytest.mark.parametrize("shape", [(16, 16), (17, 31), (131, 98)])
def test_every_pattern_and_size_gets_cleaner(client, pattern, shape):
    light = sensed(scene(*shape) * [1, 0.6, 0.2], pattern) * 80
    frame = expose(light)
    clean = client.denoise(frame, camera(pattern), output="raw")
    assert (clean.shape, clean.dtype) == (shape, np.float32)
    assert psnr(clean, light) > psnr(frame - 200.0, light) + (8 if shape[0] > 99 else 3)


@pytest.mark.parametrize("pattern", BAYER)
def test_linear_output_is_the_cameras_own_colour_times_the_gain_unclipped(client, pattern):
    frame = expose(mosaic(np.full((65, 63, 3), (900.0, 300, 100)), pattern))
    described = camera(
        pattern, shutter="1/1000", reference_shutter="1/100", white_balance=(2, 1, 1.5)
    )
    linear = client.denoise(frame, described, output="linear")
    assert linear.mean((0, 1)) == pytest.approx((9000, 3000, 1000), abs=20)


@pytest.mark.parametrize("pattern", ["RGGB", "mono"])
@pytest.mark.parametrize("level", [0, 200, 1500, 4095])
@pytest.mark.parametrize("tier", ["quality", "fast"])
def test_even_frames_give_even_results(client, pattern, level, tier):
    frame = np.full((96, 96), level, np.uint16)
    clean = client.denoise(frame, camera(pattern), output="raw", tier=tier)
    picture = client.denoise(frame, camera(pattern), tier=tier)
    assert np.abs(clean - (level - 200)).max() < 2
    assert np.ptp(picture, axis=(0, 1)).max() <= 2
    assert level < 4095 or picture.min() == 255


def test_values_below_black_are_kept(client):
    clean = client.denoise(
        expose(np.zeros((128, 128))), camera("mono", black_level_dn=202), output="raw"
    )
    assert clean.mean() == pytest.approx(-2, abs=0.5)


def test_a_one_frame_flash_in_a_dark_clip_is_not_blown_out(client):
    light = np.zeros((100, 48, 48))
    light[43] = sensed(scene(48, 48), "mono") * 600
    pictures = client.denoise(expose(light), camera("mono"))
    assert (pictures[43] == 255).mean() < 0.05
    assert pictures[43].mean() > 120
    assert pictures[0].mean() < 15


def test_16_bit_pictures_are_the_8_bit_ones_with_more_steps(client):
    frame = expose(sensed(scene(64, 64), "RGGB") * 300)
    fine, coarse = (client.denoise(frame, camera(), output_bits=bits) for bits in (16, 8))
    assert np.abs(fine / 257 - coarse).max() < 0.51
    assert len(np.unique(fine)) > 1000


@pytest.mark.parametrize(
    ("frames", "described", "cause"),
    [
        (np.zeros((32, 32), np.uint16), Camera(bits=12), "--pattern"),
        (np.zeros((32, 32), bool), camera(), "the camera's readings"),
        (np.full((32, 32), 0.3), camera(), "fractions of 1"),
        (np.full((32, 32), np.nan), camera(), "NaN or infinity"),
        ([[0] * 32] * 32, camera(), "must be ndarray, not list"),
        (np.zeros((32, 32), np.uint16), {"bits": 12}, "must be Camera, not dict"),
        (expose(sensed(scene(64, 64) * [0.3, 1, 0.5], "GRBG") * 900), camera(), "GRBG or GBRG"),
        (np.zeros((8, 32), np.uint16), camera(), "height"),
        (np.zeros((0, 32, 32), np.uint16), camera(), "no frames"),
        (np.full((32, 32), 5000, np.uint16), camera(), "--bits"),
        (expose(np.zeros((32, 32))) << 4, camera(), "u16le-msb"),
        (np.zeros((32, 32), np.uint16), camera(reference_shutter="1ms"), "--shutter"),
        (np.zeros((32, 32, 3), np.uint8), Camera(), "finished RGB"),
    ],
)
def test_bad_input_names_its_cause(client, frames, described, cause):
    with pytest.raises(InputError, match=cause):
        client.denoise(frames, described)


def test_the_real_charts_greys_come_out_neutral(client, shared):
    (result,) = client.results(open_clip(shared / "cameras/phantom/chart_colour_p10.cine"))
    for x, y in [(930, 960), (1260, 940), (1580, 920), (1900, 900)]:
        patch = result.pixels[y - 10 : y + 10, x - 10 : x + 10].mean((0, 1))
        assert np.ptp(patch) < 0.07 * patch.mean()
