import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from shutterline.camera.calibration.darks import measure_darks
from shutterline.camera.calibration.flats import photon_transfer
from shutterline.camera.errors import InputError
from shutterline.client import Camera, open_clip
from tests.running import refusal, succeed
from tests.scenes import SENSOR, camera, expose, psnr, scene, sensed

SHAPE = (192, 256)
CAMERA = camera(width=256, height=192, black_level_dn=None)
RNG = np.random.default_rng(0)
COLUMNS, ROWS, PIXELS = RNG.normal(0, 6, 256), RNG.normal(0, 3, (192, 1)), RNG.normal(0, 7, SHAPE)
FIXED = COLUMNS + ROWS + PIXELS
FIXED[[5, 90, 150], [7, 200, 31]] += 900
LEVELS = np.repeat([300, 900, 1600, 2400], 2)


def film(lights, seed=0, sensor=SENSOR):
    rng = np.random.default_rng(seed)
    frames = [
        sensor.expose(np.broadcast_to(light, SHAPE), rng, sensor.read_noise(rng, SHAPE) + FIXED)
        for light in lights
    ]
    return np.array(frames, np.uint16)


@pytest.fixture(scope="module")
def darks():
    return film(np.zeros(48))


@pytest.fixture(scope="module")
def measured(darks):
    return measure_darks(darks, len(darks), CAMERA)


@pytest.fixture(scope="module")
def calibrated(darks, tmp_path_factory):
    folder = tmp_path_factory.mktemp("calibrated")
    np.save(folder / "darks.npy", darks)
    np.save(folder / "flats.npy", film([*LEVELS, 9000, 9000], seed=1))
    inputs = ("--darks", folder / "darks.npy", "--flats", folder / "flats.npy")
    printed = succeed(
        "client",
        "calibrate",
        *inputs,
        "--pixel-format=BayerRG12",
        "--name=$lab^{",
        "--json",
        "-o",
        folder / "camera.toml",
    )
    return folder, json.loads(printed)


def test_every_parameter_of_a_simulated_sensor_is_recovered(calibrated):
    folder, found = calibrated
    truth = {
        "black_level_dn": 200,
        "read_dn": 8,
        "shot_dn": 0.3,
        "row_dn": 2.5,
        "column_dn": 1.5,
        "hot_pixels": 3,
        "fixed_pixel_dn": 7,
        "fixed_column_dn": COLUMNS.std(),
        "fixed_row_dn": ROWS.std(),
    }
    assert {key: found[key] for key in truth} == pytest.approx(truth, rel=0.05)
    assert found["notes"] == ["Skipped saturated flats 8-9."]
    assert (folder / "camera.pdf").read_bytes().count(b"/Type /Page ") == 1


def test_a_real_camera_matches_its_published_figures_and_emva1288(shared, tmp_path, monkeypatch):
    from emva1288.process import Data1288, LoadImageData, ParseEmvaDescriptorFile, Results1288

    # emva1288 still calls this, which numpy 2 has dropped.
    monkeypatch.setattr(np, "asfarray", lambda x: np.asarray(x, float), raising=False)
    folder = shared / "calibration"
    inputs = ("--darks", folder / "darks", "--flats", folder / "flats")
    found = json.loads(
        succeed(
            "client",
            "calibrate",
            *inputs,
            "--pixel-format=Mono12",
            "--json",
            "-o",
            tmp_path / "ccd.toml",
        )
    )
    assert "b_030" in " ".join(found["notes"])
    published = {"black_level_dn": 14.76, "temporal_noise_dn": 3.04, "row_dn": 0.51}
    assert {key: found[key] for key in published} == pytest.approx(published, rel=0.05)

    def images(header, pattern):
        return [header, *(f"i {path}" for path in sorted(folder.glob(pattern)))]

    lines = ["v 3.0", "n 12 640 480"]
    for step in range(5):
        lines += images(f"b {step + 1}00000 {step + 1}000", f"flats/b_0{step}0_*")
        lines += images(f"d {step + 1}00000", "darks/*_00[01].png")
    lines += images("b 300000 3000", "flats/b_s_*") + images("d 300000", "darks/*_00[0-7].png")
    (tmp_path / "emva.txt").write_text("\n".join(lines))
    loaded = LoadImageData(ParseEmvaDescriptorFile(str(tmp_path / "emva.txt")).images)
    assert found["shot_dn"] == pytest.approx(Results1288(Data1288(loaded.data).data).K, rel=0.05)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (lambda: film(np.zeros(4)), "Too few"),
        (lambda: film(np.zeros(8), sensor=replace(SENSOR, black_dn=5)), "clipped"),
        (lambda: film([np.linspace(0, 80, 256)] * 8), "light leak"),
        (lambda: film([0, 0, 0, 60, 0, 0, 0, 0]), "frame 3: a light leak"),
        (lambda: film([0]).repeat(8, 0), "the same frame"),
    ],
)
def test_bad_darks_are_named(frames, cause):
    with pytest.raises(InputError, match=cause):
        measure_darks(frames(), len(frames()), CAMERA)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (lambda: film(LEVELS * np.tile([1, 1.05], 4)), "flickers"),
        (lambda: film(LEVELS[::2]), "too few frames"),
        (lambda: film([9000, 9000]), "saturated"),
        (lambda: (4095 * (film(LEVELS) / 4095) ** (1 / 2.2)).astype(np.uint16), "gamma-encoded"),
    ],
)
def test_bad_flats_are_named(frames, cause, measured):
    with pytest.raises(InputError, match=cause):
        photon_transfer(frames(), measured, CAMERA)


def test_one_flickering_flat_is_named_and_skipped(measured):
    transfer = photon_transfer(film([*LEVELS, 2480]), measured, CAMERA)
    assert "flats 8: flicker" in transfer.notes[0]
    assert transfer.shot_dn == pytest.approx(0.3, rel=0.05)


def test_flats_outside_the_linear_range_are_named(measured):
    names = [f"{number}.png" for number in range(12)]
    notes = photon_transfer(film([9, 9, *LEVELS, 3300, 3300]), measured, CAMERA, names).notes
    assert notes == [
        "Skipped flats 10.png to 11.png: above 70% of full scale.",
        "Skipped flats 0.png to 1.png: nearly dark.",
    ]


def test_memory_does_not_grow_with_the_number_of_darks(darks):
    def peak(count):
        tracemalloc.start()
        measure_darks((darks[at % 48] for at in range(count)), count, CAMERA)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(1000) < 1.1 * peak(48)


def test_calibration_helps_at_once_also_on_a_region(calibrated, client):
    folder, _ = calibrated
    light = sensed(scene(*SHAPE), "RGGB") * 40
    frame, region = film([light], seed=2)[0], np.s_[33:161, 51:201]
    np.save(folder / "region.npy", frame[region])
    clip = open_clip(folder / "region.npy", Camera(offset_x=51, offset_y=33))
    assert clip.camera.pattern == "BGGR"
    (result,) = client.results(clip, output="raw")
    blind = client.denoise(frame[region], camera("BGGR"), output="raw")
    assert psnr(result.pixels, light[region]) > psnr(blind, light[region]) + 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "--offset-x"),
        (("--offset-x=200", "--offset-y=0"), "does not fit"),
        (("--offset-x=0", "--bits=14"), "made at 12 bits"),
        (("--offset-x=0", "--black-level=600"), "dark map lies at"),
    ],
)
def test_a_calibration_that_does_not_fit_is_refused(calibrated, server, flags, cause):
    np.save(small := calibrated[0] / "small.npy", expose(np.zeros((64, 64))))
    assert cause in refusal("client", "denoise", small, "--server", server.address, *flags)


def test_darks_that_have_the_maps_name_are_not_replaced(darks, tmp_path):
    np.save(path := tmp_path / "a.dark.npy", darks)
    flags = ("--pixel-format=Mono12", "--force", "-o", tmp_path / "a.toml")
    assert "never overwritten" in refusal("client", "calibrate", "--darks", path, *flags)
