"""Each step of reading and writing fails in turn. No finished frame or foreign file is lost."""

import errno
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from shutterline.client import ShutterlineError
from shutterline.client.cli import parse
from tests.scenes import panning

EVENTS = {"open", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.scandir", "os.listdir"}
FOREIGN = {"shot_000050.png": b"someone's", "shot.json": b"{}", "notes.txt": b"keep"}
COUNT = 5


class Saboteur:
    """Sees every call to the file system in a folder, and can make it fail."""

    def __init__(self):
        self.folder = None
        sys.addaudithook(self.hear)

    def watch(self, folder, step=None, how=None):
        self.folder, self.step, self.how = folder, step, how
        self.steps, self.struck, self.finished = [], False, 0

    def hear(self, event, arguments):
        if not (self.folder and event in EVENTS and str(self.folder) in str(arguments[0])):
            return
        kind = (event, Path(str(arguments[0])).name, str(arguments[1]) if event == "open" else "")
        self.steps.append(step := (kind, sum(kind == seen for seen, _ in self.steps)))
        # After a crash nothing more is done, not even the tidying up.
        if step == self.step or (self.struck and self.how == "crash"):
            if not self.struck:
                folder, self.folder, self.struck = self.folder, None, True
                logs = folder.glob(".*/frames.jsonl")
                self.finished = sum(log.read_bytes().count(b"\n") for log in logs)
                self.folder = folder
            raise OSError(errno.EIO, "Input/output error", str(arguments[0]))


@pytest.fixture(scope="module")
def saboteur():
    return Saboteur()


def command(folder, capsys, name, *flags):
    """What it printed, or None if it failed."""
    arguments = parse([name, str(folder / "clip.raw"), "--json", *flags])
    try:
        arguments.run(arguments)
    except (OSError, ShutterlineError):
        return None
    finally:
        printed = capsys.readouterr().out
    return json.loads(printed)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("how", ["error", "crash"])
@pytest.mark.parametrize(
    ("name", "out", "extra"),
    [
        ("denoise", "shot.npy", "--compare"),
        ("denoise", "shot.png", "--tier=fast"),
        ("denoise", "shot.tif", "--force"),
        ("convert", "shot.png", "--force"),
    ],
)
def test_the_same_command_then_finishes_the_job(
    name, out, extra, how, saboteur, server, capsys, tmp_path
):
    folder = tmp_path / "lab"
    flags = ["-o", str(folder / out), extra, *[f"--server={server.address}"] * (name == "denoise")]

    def prepare():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        panning(COUNT, 32, 48).tofile(folder / "clip.raw")
        description = 'width = 48\nheight = 32\npixel_format = "Mono12"\nblack_level = 200'
        (folder / "clip.toml").write_text(description)
        for file, data in FOREIGN.items():
            (folder / file).write_bytes(data)
        kept = contents(folder)
        if extra == "--force":
            assert command(folder, capsys, "convert", "-o", str(folder / out), "--frames=1:")
        return kept

    prepare()
    saboteur.watch(folder)
    assert command(folder, capsys, name, *flags)
    steps, saboteur.folder = saboteur.steps, None
    expected, rng = contents(folder), np.random.default_rng(0)
    # The first and the last of each kind of step, and one between.
    counts = dict(steps)
    chosen = {
        (kind, at) for kind, last in counts.items() for at in (0, rng.integers(last + 1), last)
    }
    assert len(chosen) > 20
    for step in sorted(chosen):
        kept = prepare()
        saboteur.watch(folder, step, how)
        command(folder, capsys, name, *flags)
        saboteur.folder = None
        assert kept.items() <= contents(folder).items(), step
        if contents(folder) != expected:
            again = command(folder, capsys, name, *flags)
            assert again and again.get("resumed", 0) >= saboteur.finished, step
            assert contents(folder) == expected, step
            assert len(list(folder.iterdir())) == len(expected), step
