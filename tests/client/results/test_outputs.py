"""Finished work is kept, and no file is touched unless we made it or were told to."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
import rawpy
import tifffile
from PIL import Image

from shutterline.camera.files.destination import Destination, staging
from shutterline.client import open_clip
from tests.running import eventually, listing, refusal, run, succeed
from tests.scenes import expose, panning

DESCRIPTION = 'width = 48\nheight = 32\nbits = 12\npattern = "mono"\nblack_level = 200\n'
LONG = 2000
"""More frames than a run reads ahead."""
PAUSING = """
import sys
from shutterline.client import cli
from shutterline.client.commands import process

def pausing(results, *_):
    for number, result in enumerate(results):
        if number == 20:
            print("paused")
            sys.stdin.read()
        yield result

process.progress = pausing
cli.main()
"""


@pytest.fixture
def clip(tmp_path):
    (tmp_path / "camera.toml").write_text(DESCRIPTION)
    panning(3, 32, 48).tofile(path := tmp_path / "clip.raw")
    return path


def frames_in(record):
    return json.loads(record.read_text())["frames"]


def disturbed(clip, denoise, disturb, *flags):
    """Runs a long clip, and calls `disturb` while it waits after its first 20 frames."""
    np.resize(panning(16, 32, 48), (LONG, 32, 48)).tofile(clip)
    words = [*denoise[1:], clip, "--gain=1", "--tier=fast", *flags]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-uc", PAUSING, *words], text=True, **pipes) as running:
        assert running.stdout.readline() == "paused\n"
        disturb()
        _, error = running.communicate()
    return error, ["client", *words, "--json"]


@pytest.mark.parametrize("flags", [["--output=raw"], ["--temporal"], ["--streams=3", "--compare"]])
def test_a_bad_frame_fails_alone_is_marked_and_named(clip, denoise, tmp_path, flags):
    frames = panning(60, 32, 48)
    frames[[0, 30, 59], 5, 5] = 5000
    frames.tofile(clip)
    done = run(*denoise, clip, "-o", out := tmp_path / "a.npy", *flags)
    assert done.returncode == 1
    assert "Frame 0: The frame holds 5000" in done.stderr
    assert "Frames 0, 30, 59 are blank" in done.stderr
    failed = ["error" in frame for frame in frames_in(tmp_path / "a.npy.json")]
    assert np.flatnonzero(failed).tolist() == [0, 30, 59]
    assert (np.nan_to_num(np.load(out)).any((1, 2)) != failed).all()
    assert np.isnan(np.load(out)[30]).all() == (flags == ["--output=raw"])


@pytest.mark.parametrize("name", ["denoise", "convert"])
def test_a_damaged_picture_in_a_folder_fails_alone(name, denoise, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number, frame in enumerate(panning(4, 32, 48)):
        Image.fromarray(frame).save(folder / f"{number}.png")
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    command = denoise if name == "denoise" else ("client", "convert")
    flags = ("--pixel-format=Mono12", "--black-level=200", "-o", tmp_path / "a.npy")
    assert refusal(*command, folder, *flags).startswith("Frame 2 (2.png): ")
    assert np.load(tmp_path / "a.npy").any((1, 2)).tolist() == [True, True, False, True]


@pytest.mark.parametrize("how", ["missing", "cut short"])
def test_an_input_that_goes_away_and_comes_back_resumes(clip, denoise, how):
    def take_away():
        data.append(clip.read_bytes())
        eventually(attempt)

    def attempt():
        with suppress(PermissionError):  # Windows refuses while a frame is being read
            clip.unlink() if how == "missing" else os.truncate(clip, 9)
            return True

    data = []
    error, command = disturbed(clip, denoise, take_away)
    assert "clip.raw" in error and "The same command resumes" in error
    clip.write_bytes(data[0])
    summary = json.loads(succeed(*command))
    assert (summary["frames"], summary["failed"]) == (LONG, [])
    assert summary["resumed"] > 0


def test_another_clip_of_the_same_size_and_time_starts_again(clip, denoise):
    theirs = clip.with_suffix(".denoised.tif")
    _, command = disturbed(clip, denoise, theirs.touch)
    before = clip.stat()
    (np.fromfile(clip, "<u2") + 1).tofile(clip)
    os.utime(clip, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert json.loads(succeed(*command, "--force"))["resumed"] == 0


def test_frames_that_a_power_cut_left_as_zeros_are_done_again(clip, denoise):
    out = clip.with_name("a.npy")
    _, command = disturbed(clip, denoise, out.touch, "-o", out)
    pixels = np.load(clip.parent / ".a.npy.partial/pixels.npy", "r+")
    expected, pixels[1500, 9:] = np.array(pixels), 0
    del pixels
    assert json.loads(succeed(*command, "--force"))["resumed"] == 1500
    assert np.array_equal(np.load(out), expected)


def test_an_input_that_is_overwritten_during_the_run_gives_no_result(clip, denoise):
    def overwrite():
        with clip.open("r+b") as file:
            file.write((np.fromfile(clip, "<u2") + 1).data)

    error, _ = disturbed(clip, denoise, overwrite)
    assert error == "The input changed during the run; start it again.\n"
    assert listing(clip.parent) == {"clip.raw", "camera.toml"}


def test_a_file_that_appears_during_the_run_is_not_replaced(clip, denoise):
    theirs = clip.with_name("a.tif")
    error, command = disturbed(clip, denoise, lambda: theirs.write_text("mine"), "-o", theirs)
    assert "a.tif exists" in error
    assert theirs.read_text() == "mine"
    theirs.unlink()
    assert json.loads(succeed(*command))["resumed"] == LONG


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_with_no_room_for_the_final_copy_the_frames_are_kept(clip, denoise):
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)); "
        "from shutterline.client.cli import main; main()"
    )
    assert "resumes, with 3 of" in refusal("python", "-Bc", limited, *denoise[1:], clip)
    assert json.loads(succeed(*denoise, clip, "--json"))["resumed"] == 3


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows locks an open file")
def test_a_viewer_that_holds_the_old_result_open_loses_neither(clip, denoise, tmp_path):
    succeed("client", "convert", clip, "-o", out := tmp_path / "a.tif")
    record = out.with_suffix(".tif.json").read_bytes()
    with out.open("rb"):
        assert "resumes, with 3 of" in refusal(*denoise, clip, "-o", out, "--force")
    assert out.with_suffix(".tif.json").read_bytes() == record
    assert json.loads(succeed(*denoise, clip, "-o", out, "--force", "--json"))["resumed"] == 3


@pytest.mark.parametrize("name", ["a.tif.json", "a.compare.png", ".a.tif.partial/thesis.doc"])
def test_every_name_that_a_run_needs_must_be_free(clip, denoise, tmp_path, name):
    (theirs := tmp_path / name).parent.mkdir(exist_ok=True)
    theirs.write_text("mine")
    assert name.split("/")[0] in refusal(*denoise, clip, "-o", tmp_path / "a.tif", "--compare")
    assert theirs.read_text() == "mine"


def test_force_removes_only_what_the_earlier_result_lists(clip, denoise, tmp_path):
    (tmp_path / "shot_000050.png").write_text("mine")
    command, start = (*denoise, clip, "-o", tmp_path / "shot.png"), listing(tmp_path)
    succeed(*command, "--force")
    assert "shot.png.json exists" in refusal(*command, "--frames=0")
    succeed(*command, "--force", "--frames=1:")
    assert listing(tmp_path) - start == {"shot.png.json", "shot_000000.png", "shot_000001.png"}
    succeed(*command, "--force", "--frames=0")
    assert listing(tmp_path) - start == {"shot.png.json", "shot.png"}
    assert (tmp_path / "shot_000050.png").read_text() == "mine"


def test_results_are_never_inputs_by_accident(denoise, tmp_path):
    for number, frame in enumerate(panning(3, 32, 48)):
        Image.fromarray(frame).save(tmp_path / f"shot{number}.png")
    command = (*denoise, "shot*", "--pixel-format=Mono12", "--black-level=200", "--json")
    for flags in (["--frames=0", "--compare"], ["-o", "shot_clean.png"], ["-o", "shot.tif"]):
        succeed(*command, *flags, cwd=tmp_path)
    assert len(open_clip(tmp_path / "shot*")) == len(open_clip(tmp_path)) == 3
    assert len(open_clip(tmp_path / "shot_clean*")) == 3


@pytest.mark.parametrize("pattern", ["mono", "GRBG"])
def test_a_dng_keeps_its_headroom_for_any_reader(clip, denoise, tmp_path, pattern):
    expose(np.full((32, 48), 1000.0)).tofile(clip)
    succeed(*denoise, clip, f"--pattern={pattern}", "--gain=10", "-o", out := tmp_path / "a.dng")
    with tifffile.TiffFile(out) as tiff:
        stops = np.divide(*tiff.pages.first.tags["BaselineExposure"].value)
    with rawpy.imread(str(out)) as raw:
        black, codes = raw.black_level_per_channel[0], np.minimum(raw.raw_image, raw.white_level)
        light = (codes.mean() - black) / (raw.white_level - black) * 2**stops
        assert raw.num_colors == (1 if pattern == "mono" else 3)
    assert light == pytest.approx(10 * 1000 / 3895, rel=0.01)


def test_names_stay_text_and_a_pipe_gets_no_garbled_signs(clip, denoise):
    name = "a\x9b31m\u202e.raw" if sys.platform == "win32" else "a\x1b]0;x\x07\n.raw"
    clip = clip.rename(clip.with_name(name))
    printed = [succeed(*denoise, clip), refusal(*denoise, clip), refusal("client", "models", name)]
    assert all(text.strip().isprintable() for text in printed)
    assert ("48x32" if sys.platform == "win32" else "48×32") in printed[0]


def test_files_are_made_in_folders_with_ordinary_rights(tmp_path):
    """On Windows they keep that folder's rights when they are moved."""
    (ordinary := tmp_path / "ordinary").mkdir()
    with (
        staging(tmp_path / "a") as folder,
        Destination(tmp_path / "b", [], [], force=False) as owner,
    ):
        assert {path.stat().st_mode for path in (folder, owner.work, owner.staged)} == {
            ordinary.stat().st_mode
        }
