"""Whatever changes the meaning of a file's pixels or times is honoured."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from shutterline.camera.files.names import in_order
from shutterline.camera.mosaic import BAYER, mosaic
from shutterline.client import Camera, InputError, open_clip, read_camera
from tests.camera.files.makers import (
    write_cih,
    write_cine,
    write_dng,
    write_mraw,
    write_seq,
    write_video,
)
from tests.camera.files.test_readers import FRAMES, pixels_of
from tests.scenes import expose, panning, scene, sensed

MOVING = (panning(30, 48, 64, 2) // 8).astype(np.uint8)


def times_of(clip):
    return [clip.stamp(at).time_s for at in range(len(clip))]


@pytest.mark.parametrize(
    ("name", "flags", "shape", "mean"),
    [
        ("grey_palette.avi", {}, (6, 48, 64), 97.5),
        ("sixteen_bit.mkv", {}, (4, 48, 64), None),
        ("rotated.mp4", {}, (8, 96, 64, 3), None),
        ("metamorph.tif", {}, (6, 48, 64), None),
        ("two_channels.ome.tif", {"channel": 1}, (8, 96, 128), None),
        ("norpix.seq", {}, (6, 32, 36), None),
        ("decimal_shutter.cih", {}, (5, 40, 64), None),
    ],
)
def test_the_public_cases(shared, name, flags, shape, mean):
    pixels = pixels_of(open_clip(shared / "cases" / name, Camera(**flags)))
    assert pixels.shape == shape
    assert len(np.unique(pixels)) > 16
    assert mean is None or pixels.mean() == pytest.approx(mean, abs=0.05)


def test_the_public_cases_facts(shared):
    around = open_clip(shared / "cases/around_trigger")
    assert [around.stamp(at).frame_id for at in range(8)] == list(range(-4, 4))
    dng = open_clip(shared / "cases/black_delta.dng")
    assert dng.pixels(0).mean() - dng.camera.black_dn == pytest.approx(76, abs=0.1)
    assert open_clip(shared / "cases/decimal_shutter.cih").camera.shutter_s == 1 / 20_000
    cine = open_clip(shared / "cameras/phantom/mono_90000fps.cine")
    assert cine.camera.fps == pytest.approx(9003, abs=0.5)


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        ("s_-0002 s_-0001 s_00000 s_00001", [-2, -1, 0, 1]),
        ("Img-000002 Img-000001 Img000000", [-2, -1, 0]),
        ("s_-3 s_-2", [-3, -2]),
        ("s--2 s--1 s-0 s-1", [-2, -1, 0, 1]),
        ("s-9 s-10 s-11", [9, 10, 11]),
        ("2024-01-05-9 2024-01-05-10", [9, 10]),
        ("f9_cam1 f10_cam1 f12_cam1", [9, 10, 12]),
        ("take1.9 take1.10 take1.12", [9, 10, 12]),
        ("t0.125 t0.25 t0.5 t1 t10", None),
        ("t_-0.5ms t_-0.25ms t_0.25ms", None),
        ("s_-2_t900 s_-1_t910 s_0_t920", None),
        ("take1-002 take1-001 take10000", [-2, -1, 0]),
        ("t_0,25 t_0,5 t_1", None),
        ("t_2.5e-05 t_5e-05 t_0.0001", None),
        ("IMG_9998 IMG_9999 IMG_0001 IMG_0002", [9998, 9999, 10000, 10001]),
        ("a2 a10 b1", None),
    ],
)
def test_order_follows_the_number_as_a_person_reads_it(names, numbers, tmp_path):
    files = [tmp_path / f"{name}.tif" for name in names.split()]
    assert in_order(files[::-1]) == (files, numbers)


def test_a_folder_of_two_cameras_is_not_one_clip(tmp_path):
    for camera, number in np.ndindex(2, 3):
        tifffile.imwrite(tmp_path / f"cam{camera}_{number}.tif", FRAMES[number])
    with pytest.raises(InputError, match=r"several series, such as 'cam0_\*.tif'"):
        open_clip(tmp_path)
    assert np.array_equal(pixels_of(open_clip(tmp_path / "cam1_*")), FRAMES)
    assert len(open_clip(tmp_path / "*.tif")) == 6


@pytest.mark.parametrize("stray", ["dark", "f_001 - Copy", "f_001 (1)"])
def test_a_stray_picture_is_not_a_frame(stray, tmp_path):
    for name in ("f_000", "f_001", "f_002", stray):
        tifffile.imwrite(tmp_path / f"{name}.tif", FRAMES[0])
    with pytest.raises(InputError, match=r"several series, such as 'f_\*.tif'"):
        open_clip(tmp_path)


def test_frames_before_the_trigger_keep_their_sign_in_a_glob(tmp_path):
    for number in range(-3, 3):
        tifffile.imwrite(tmp_path / f"Img{number:06}.tif", FRAMES[0])
    for source, numbers in ((tmp_path, range(-3, 3)), (tmp_path / "Img-*", range(-3, 0))):
        clip = open_clip(source)
        assert [clip.stamp(at).frame_id for at in range(len(clip))] == list(numbers)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_as_pillow_turns_it(orientation, tmp_path):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(MOVING[0]).save(path := tmp_path / "a.jpg", exif=exif)
    with Image.open(path) as picture:
        assert np.array_equal(open_clip(path).pixels(0), ImageOps.exif_transpose(picture))
    assert open_clip(path, Camera(geometry="stored")).pixels(0).shape == MOVING[0].shape


@pytest.mark.parametrize("pattern", BAYER)
@pytest.mark.parametrize("rotation", [90, -90, 180])
@pytest.mark.parametrize("shape", [(32, 48), (33, 48)])
def test_a_turned_mosaics_colours_follow_its_pixels(pattern, rotation, shape, tmp_path):
    colours = np.array([100, 200, 300], np.uint16)
    frame = mosaic(np.broadcast_to(colours, (*shape, 3)), pattern)
    write_cine(path := tmp_path / "a.cine", frame[None], pattern, 12, 0, rotation=rotation)
    clip = open_clip(path)
    assert np.array_equal(clip.pixels(0), np.rot90(frame, rotation // 90))
    light = np.broadcast_to(colours, (*clip.camera.layout.shape, 3))
    assert np.array_equal(clip.pixels(0), mosaic(light, clip.camera.pattern))


def test_a_cines_rate_is_that_of_its_saved_frames_and_its_times_always_stay(tmp_path):
    times_s = [-0.05, -0.04, -0.03]
    write_cine(path := tmp_path / "a.cine", FRAMES, "mono", 12, 0, times_s=times_s)
    assert open_clip(path).camera.fps == pytest.approx(100)
    assert times_of(open_clip(path, Camera(fps=10))) == pytest.approx(times_s)
    write_mraw(path := tmp_path / "a.mraw", FRAMES, 12)
    assert times_of(open_clip(path, Camera(fps=10))) == pytest.approx([-0.002, -0.001, 0])


def test_a_seq_has_its_own_times(tmp_path):
    write_seq(path := tmp_path / "a.seq", FRAMES, 12, times_s=[0.9995, 1, 1.0005])
    clip = open_clip(path)
    assert (clip.camera.fps, clip.camera.bits, clip.camera.pattern) == (2000, 12, "mono")
    assert times_of(clip) == pytest.approx([0, 0.0005, 0.001])


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TYX", "finterval": 0.0005}},
        {"imagej": True, "metadata": {"axes": "TYX", "finterval": 0.5, "tunit": "ms"}},
        {"ome": True, "metadata": {"axes": "TYX", "TimeIncrement": 500, "TimeIncrementUnit": "µs"}},
    ],
)
def test_a_tiff_states_its_rate(options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", FRAMES, photometric="minisblack", **options)
    assert open_clip(tmp_path / "a.tif").camera.fps == 2000


def test_a_fact_that_a_flag_replaces_is_not_checked(tmp_path):
    write_mraw(path := tmp_path / "a.mraw", FRAMES, 12)
    write_cih(path, FRAMES, 12, changes={"Shutter Speed(s)": "20000.0", "Total Frame": "3.0"})
    assert open_clip(path).camera.shutter_s == 1 / 20_000
    write_cih(path, FRAMES, 12, changes={"Shutter Speed(s)": "1/frame", "Record Rate(fps)": "0"})
    with pytest.raises(InputError, match="give --shutter"):
        open_clip(path)
    assert times_of(open_clip(path, Camera(shutter="1ms", fps=2))) == [-1, -0.5, 0]


def test_an_exported_series_takes_its_photron_header(tmp_path):
    for number, frame in enumerate(FRAMES, 1):
        tifffile.imwrite(tmp_path / f"C001S0001{number:06}.tif", frame << 4)
    write_cih(tmp_path / "C001S0001", FRAMES, 12, "Higher", {"Color Type": "Mono"})
    clip = open_clip(tmp_path)
    assert (clip.camera.fps, clip.camera.shutter_s, clip.camera.pattern) == (1000, 1e-4, "mono")
    assert times_of(clip) == pytest.approx([-0.002, -0.001, 0])
    assert np.array_equal(pixels_of(clip), FRAMES)
    assert times_of(open_clip(tmp_path / "*[23].tif")) == pytest.approx([-0.001, 0])


def test_an_mraws_header_is_not_applied_to_a_tiff_beside_it(tmp_path):
    write_mraw(tmp_path / "a.mraw", FRAMES, 12, "Higher")
    tifffile.imwrite(tmp_path / "a.tif", FRAMES, photometric="minisblack")
    assert np.array_equal(pixels_of(open_clip(tmp_path / "a.tif")), FRAMES)


@pytest.mark.parametrize("height", [32, 1100])
def test_a_dngs_black_levels_by_row_and_column_come_off(height, tmp_path):
    rng = np.random.default_rng(0)
    by_row, by_column = rng.integers(200, 300, (height, 1)), rng.integers(40, size=48)
    tags = [
        (code, "2i", values.size, [part for value in values.ravel() for part in (2 * value, 2)])
        for code, values in ((50716, by_row), (50715, by_column))
    ]
    frame = 76 + 10 + by_row + by_column
    write_dng(path := tmp_path / "a.dng", frame, "GRBG", 12, [10] * 4, more=tags)
    clip = open_clip(path)
    light = clip.pixels(0).reshape(-1, 2, 24, 2) - np.reshape(clip.camera.black_level_dn, (2, 1, 2))
    assert light == pytest.approx(76, abs=1e-3)


def test_each_dng_of_a_series_has_its_own_black_level(tmp_path):
    for number, black in enumerate([100, 103, 98]):
        write_dng(
            tmp_path / f"{number}.dng", np.full((32, 32), black + 50), "RGGB", 12, [black] * 4
        )
    clip = open_clip(tmp_path)
    assert (pixels_of(clip) - clip.camera.black_dn == 50).all()


def test_frames_along_the_last_axis_are_refused_until_their_size_is_given(tmp_path):
    still = expose(np.stack([sensed(scene(40, 48), "mono") * 900] * 30))
    np.save(path := tmp_path / "a.npy", np.moveaxis(still, 0, 2))
    with pytest.raises(InputError, match="last axis; if so give --width 48 --height 40"):
        open_clip(path)
    assert np.array_equal(pixels_of(open_clip(path, Camera(width=48, height=40))), still)
    np.save(path, np.moveaxis(MOVING, 0, 2))
    with pytest.raises(InputError, match="last axis"):
        open_clip(path)
    np.save(path, still)
    assert np.array_equal(pixels_of(open_clip(path)), still)


def test_offsets_in_a_camera_file_shift_the_pattern_as_the_flags_do(tmp_path):
    np.save(path := tmp_path / "a.npy", FRAMES)
    text = 'pattern = "RGGB"\nblack_level = [1, 2, 3, 4]\n'
    (saved := tmp_path / "camera.toml").write_text(text)
    flagged = open_clip(path, Camera(offset_x=1)).camera
    saved.write_text(f"{text}offset_x = 1")
    assert open_clip(path).camera == flagged == open_clip(path, Camera(offset_x=1)).camera
    assert (flagged.pattern, flagged.black_level_dn) == ("GRBG", (2, 1, 4, 3))
    assert read_camera(saved).pattern == "GRBG"
    assert open_clip(path, Camera(offset_x=2)).camera.pattern == "RGGB"


@pytest.mark.parametrize(
    ("size", "tag", "red"),
    [((720, 1280), 2, 0.2126), ((480, 640), 2, 0.299), ((720, 1280), 6, 0.299)],
)
def test_untagged_video_has_the_colours_that_players_give_it(size, tag, red, tmp_path):
    blue = 0.0722 if red == 0.2126 else 0.114
    colour = np.array([0.8, 0.3, 0.1])
    luma = colour @ [red, 1 - red - blue, blue]
    chroma = (colour[2] - luma) / (2 - 2 * blue), (colour[0] - luma) / (2 - 2 * red)
    codes = np.round([16 + 219 * luma, *(128 + 224 * np.array(chroma))]).astype(np.uint8)

    def prepare(stream):
        stream.codec_context.colorspace = tag

    frames = [codes[:, None, None] + np.zeros(size, np.uint8)]
    write_video(
        path := tmp_path / "a.mp4", frames, "libx264", "yuv444p", "yuv444p", prepare=prepare
    )
    assert open_clip(path).pixels(0)[9, 9] == pytest.approx(255 * colour, abs=2)


@pytest.mark.parametrize(
    ("suffix", "fps"), [(".avi", 30), (".mp4", 30), (".mkv", 30), (".mkv", 2000)]
)
@pytest.mark.parametrize("open_gop", [0, 1])
def test_reordered_video_reads_alike_in_any_order_and_thread(suffix, fps, open_gop, tmp_path):
    options = {"x264-params": f"keyint=7:bframes=3:b-adapt=0:scenecut=0:open-gop={open_gop}"}
    write_video(path := tmp_path / f"a{suffix}", MOVING, "libx264", "yuv420p", "gray", fps, options)
    clip = open_clip(path, Camera(pattern="mono"))
    in_turn = pixels_of(clip)
    errors = np.abs(in_turn[:, None].astype(int) - MOVING).mean((2, 3))
    assert errors.argmin(1).tolist() == list(range(30))
    assert errors.diagonal().max() < 6
    assert np.diff(times_of(clip)) == pytest.approx(1 / fps)
    positions = np.random.default_rng(0).integers(30, size=200).tolist()
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(clip.pixels, positions)), in_turn[positions])


@pytest.mark.parametrize("suffix", [".avi", ".mov", ".mkv"])
def test_a_video_keeps_its_gaps_in_time_and_says_if_it_ends_early(suffix, tmp_path):
    ticks = [*range(5), *range(7, 32)]
    write_video(
        path := tmp_path / f"a{suffix}",
        MOVING,
        "png" if suffix == ".mov" else "ffv1",
        "gray",
        "gray",
        25,
        ticks=ticks,
    )
    clip = open_clip(path, Camera(fps=1000))
    assert (times_of(clip), clip.shortfall) == (pytest.approx(np.divide(ticks, 1000)), "")
    if suffix != ".mov":  # whose table of frames is at its end
        (short := tmp_path / f"b{suffix}").write_bytes(path.read_bytes()[:-20_000])
        assert "ends early" in (clip := open_clip(short)).shortfall
        assert np.array_equal(clip.pixels(len(clip) - 2), MOVING[len(clip) - 2])


def test_pixels_that_are_not_square_are_named(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    write_video(path := tmp_path / "a.mp4", MOVING, "libx264", "yuv420p", "gray", prepare=prepare)
    with pytest.raises(InputError, match=r"1\.33 times as wide.*--geometry stored"):
        open_clip(path)


def test_a_second_video_stream_must_be_chosen(tmp_path):
    with av.open(str(path := tmp_path / "a.mkv"), "w") as container:
        streams = [
            container.add_stream("ffv1", 30, width=64, height=48, pix_fmt="gray") for _ in "ab"
        ]
        for stream, frame in zip(streams, MOVING, strict=False):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
    with pytest.raises(InputError, match="2 video streams; choose with --series"):
        open_clip(path)
    assert np.array_equal(open_clip(path, Camera(series=1)).pixels(0), MOVING[1])


@pytest.mark.parametrize("size_bytes", [40, 8000])
def test_damage_that_ffmpeg_passes_over_is_named(size_bytes, tmp_path):
    options = {"level": "3", "slicecrc": "1", "g": "1"}
    write_video(path := tmp_path / "a.mkv", MOVING, "ffv1", "gray", "gray", options=options)
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 2)
        file.write(bytes(size_bytes))
    clip = open_clip(path)
    frames = [clip.frame_or_fault(at) for at in range(len(clip))]
    sound = [frame for frame in frames if not isinstance(frame, InputError)]
    assert 0 < len(sound) < len(frames)
    assert bool(clip.shortfall) == (len(frames) < len(MOVING))
    for frame in sound:
        assert frame.data == MOVING[round(30 * frame.stamp.time_s)].tobytes()
