import imagecodecs
import numpy as np
import pytest
import tifffile

from shutterline.camera.errors import InputError
from shutterline.camera.layout import Layout
from shutterline.camera.mosaic import BAYER, mosaic
from shutterline.camera.packing import DEPTHS, packed_size
from shutterline.client import Camera, open_clip
from shutterline.server.pipeline.motion import blurred
from tests.camera.files.makers import write_cine, write_dng, write_mraw, write_seq
from tests.scenes import psnr, scene

FRAMES = np.random.default_rng(0).integers(4096, size=(3, 32, 48), dtype=np.uint16)


def pixels_of(clip):
    return np.stack([clip.pixels(at) for at in range(len(clip))])


def write_pages(path, frames):
    for frame in frames:
        tifffile.imwrite(path, frame, append=True)


WRITERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, frames: np.save(path, np.asfortranarray(frames.astype(">i4"))),
    "plain.tif": lambda path, frames: tifffile.imwrite(path, frames, photometric="minisblack"),
    "pages.TIFF": write_pages,
    "big.tif": lambda path, frames: tifffile.imwrite(
        path, frames, photometric="minisblack", bigtiff=True, byteorder=">"
    ),
    "lzw.tif": lambda path, frames: tifffile.imwrite(
        path, frames, photometric="minisblack", compression="lzw"
    ),
    "fiji.tif": lambda path, frames: tifffile.imwrite(
        path, frames, imagej=True, truncate=True, byteorder=">", metadata={"axes": "TYX"}
    ),
    "plain.cine": lambda path, frames: write_cine(path, frames, "RGGB", 12, 0),
    "old.cine": lambda path, frames: write_cine(path, frames, "RGGB", 12, 0, old=True),
    "packed.cine": lambda path, frames: write_cine(path, frames, "RGGB", 12, 0, packed=True),
    "a.seq": lambda path, frames: write_seq(path, frames, 12),
    "low.mraw": lambda path, frames: write_mraw(path, frames, 12),
    "high.mraw": lambda path, frames: write_mraw(path, frames, 12, "Higher"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_containers_give_their_pixels_bit_for_bit(name, tmp_path):
    (folder := tmp_path / "Prüfstand [1] é").mkdir()
    WRITERS[name](folder / name, FRAMES)
    assert np.array_equal(pixels_of(open_clip(folder / name)), FRAMES)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "fortran.npy"])
def test_a_file_that_ends_early_gives_only_whole_frames_and_says_so(name, tmp_path):
    WRITERS[name](path := tmp_path / name, FRAMES)
    path.write_bytes(path.read_bytes()[:-1500])
    clip = open_clip(path)
    assert clip.shortfall
    assert np.array_equal(pixels_of(clip), FRAMES[: len(clip)])


@pytest.mark.parametrize("suffix", ["png", "pgm", "tif"])
def test_folders_and_globs_are_in_numeric_order_with_gaps(suffix, tmp_path):
    for number, frame in zip((9, 10, 12), FRAMES, strict=True):
        encoded = {
            "png": imagecodecs.png_encode(frame),
            "pgm": b"P5\n# a comment\n48 32\n4095\n" + frame.astype(">u2").tobytes(),
            "tif": imagecodecs.tiff_encode(frame),
        }
        (tmp_path / f"frame{number}.{suffix}").write_bytes(encoded[suffix])
    for clip in (open_clip(tmp_path), open_clip(tmp_path / "frame*")):
        assert np.array_equal(pixels_of(clip), FRAMES)
        assert [(clip.stamp(at).index, clip.stamp(at).frame_id) for at in range(3)] == [
            (0, 9),
            (1, 10),
            (3, 12),
        ]


def test_a_folder_with_an_odd_frame_names_it(tmp_path):
    for number, frame in enumerate([FRAMES[0], FRAMES[1].T.copy()]):
        (tmp_path / f"{number}.png").write_bytes(imagecodecs.png_encode(frame))
    with pytest.raises(InputError, match=r"1\.png"):
        pixels_of(open_clip(tmp_path))


def test_each_cine_frame_has_its_own_number_time_and_exposure(tmp_path):
    write_cine(path := tmp_path / "a.cine", FRAMES, "mono", 12, 64, exposures_s=[1e-4, 2e-4, 5e-4])
    stamp = open_clip(path).stamp(2)
    assert (stamp.frame_id, stamp.time_s, stamp.shutter_s) == pytest.approx(
        (-3, -0.003, 5e-4), rel=1e-5
    )
    assert open_clip(path, Camera(shutter="1ms")).stamp(2).shutter_s is None


def test_real_files_match_independent_readers(shared):
    from cine_reader import Cine

    cameras, size = shared / "cameras", {"width": 1280, "height": 1024, "bits": 12}
    plain = open_clip(cameras / "chronos/bench_16bit.raw", Camera(**size, packing="u16le-msb"))
    packed = open_clip(cameras / "chronos/bench_packed.raw", Camera(**size, packing="chronos"))
    assert np.array_equal(plain.pixels(0), packed.pixels(0))
    assert plain.pixels(0).mean() == pytest.approx(151.7, abs=0.1)

    for path in (cameras / "phantom").glob("*.cine"):
        clip = open_clip(path)
        with Cine(path, remove_dead_pixels=False) as theirs:
            theirs.load_frame(clip.stamp(len(clip) - 1).frame_id)
            assert np.array_equal(clip.pixels(len(clip) - 1), theirs.frame)

    ball = np.unpackbits(np.fromfile(cameras / "photron/ball_12bit.mraw", np.uint8)).reshape(
        -1, 12
    ) @ (1 << np.arange(12)[::-1])
    assert np.array_equal(pixels_of(open_clip(cameras / "photron/ball_12bit.cihx")).ravel(), ball)
    beam = np.fromfile(cameras / "photron/beam.mraw", "<u2")
    assert np.array_equal(pixels_of(open_clip(cameras / "photron/beam.mraw")).ravel(), beam)


def stored_forms(folder, light):
    """One scene in every packing, container, pattern and depth, with where each form starts."""
    forms = [
        (packing, bits)
        for packing, depths in DEPTHS.items()
        for bits in (10, 12, 14)
        if bits in depths
    ]
    for number, (packing, bits) in enumerate(
        [
            *forms,
            *[(name, bits) for name in ("dng", "cine", "mraw", "tif") for bits in (10, 12, 14)],
        ]
    ):
        pattern, unit = BAYER[number % 4], 1 << (bits - 10)
        blacks = [
            unit * level for level in ((16, 16, 16, 16) if packing == "cine" else (10, 14, 18, 22))
        ]
        black = np.tile(np.reshape(blacks, (2, 2)), (32, 32))
        frame = (
            (mosaic(light, pattern) * ((1 << bits) - 1 - max(blacks)) + black)
            .round()
            .astype(np.uint16)
        )
        stated = Camera(pattern=pattern, bits=bits, black_level_dn=blacks)
        path = folder / f"{number}.{packing if packing not in DEPTHS else 'raw'}"
        if packing == "dng":
            write_dng(path, frame, pattern, bits, blacks, margin=bits // 2 % 3)
            stated = Camera()
        elif packing == "cine":
            write_cine(path, frame[None], pattern, bits, blacks[0])
            stated = Camera()
        elif packing == "mraw":
            write_mraw(path, frame[None], bits)
        elif packing == "tif":
            tifffile.imwrite(path, frame)
        else:
            stride = packed_size(64, packing, bits) + 12
            path.write_bytes(
                bytes(7) + Layout(64, 64, bits, packing, stride_bytes=stride).pack(frame)
            )
            stated = stated.updated(
                width=64, height=64, packing=packing, stride_bytes=stride, header_bytes=7
            )
        yield open_clip(path, stated.updated(white_balance=(1, 1, 1), colour_matrix=np.eye(3)))


def test_one_scene_gives_one_picture_however_it_is_stored(tmp_path, client):
    light = 0.2 + 0.3 * scene(64, 64)
    light[20:44, 20:44] = (0.6, 0.05, 0.05)
    light = blurred(light, 1.5)
    pictures = [next(client.results(clip, gain=1)).pixels for clip in stored_forms(tmp_path, light)]
    assert len(pictures) > 30
    for picture in pictures:
        # LibRaw moves an odd active area in by one pixel.
        picture, first = picture[-56:, -56:], pictures[0][-56:, -56:]
        assert psnr(picture / 255, first / 255) > 40
        assert picture[20:28, 20:28].mean((0, 1)) == pytest.approx((203, 63, 63), abs=3)
