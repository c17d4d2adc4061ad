"""Follows docs/first-measurement.md as a reader would."""

import json
import re
import shlex

import numpy as np
import pytest

from tests.running import ROOT, succeed

PAGE = (ROOT / "docs/first-measurement.md").read_text(encoding="utf-8")
TRUE_STEP_PX = (1.5, 0.4)
NUMBER = r"\d+\.\d+"


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def steps_px(printed):
    """(input and result, x and y, mean and scatter), from what measure.py prints."""
    return np.array(re.findall(NUMBER, printed), float).reshape(2, 2, 2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("walk-through")


@pytest.fixture(scope="module")
def printed(folder):
    """What each block of commands prints."""
    names = re.findall(r"Save this as\s`(\w+\.py)`", PAGE)
    for name, code in zip(names, blocks("python"), strict=True):
        (folder / name).write_text(code, encoding="utf-8")
    return [
        "".join(succeed(*shlex.split(line), cwd=folder) for line in block.splitlines())
        for block in blocks("sh")
    ]


def test_the_commands_print_the_lines_that_the_page_quotes(printed):
    def without_figures(text):
        return {" ".join(re.sub(NUMBER, "#", line).split()) for line in text.splitlines()}

    for quoted, actual in zip(blocks("text"), printed, strict=True):
        assert without_figures(quoted) <= without_figures(actual)
    assert steps_px(printed[-1]) == pytest.approx(steps_px(blocks("text")[-1]), abs=0.021)


def test_denoising_keeps_the_true_motion_and_lowers_its_scatter(printed):
    noisy, clean = steps_px(printed[-1])
    assert noisy[:, 0] == pytest.approx(TRUE_STEP_PX, abs=0.03)
    assert clean[:, 0] == pytest.approx(TRUE_STEP_PX, abs=0.03)
    assert (clean[:, 1] < noisy[:, 1]).all()


@pytest.mark.usefixtures("printed")
def test_the_result_is_in_dn_above_black_and_has_its_record(folder):
    noisy, clean = (np.load(folder / name) for name in ("clip.npy", "clean.npy"))
    assert clean.mean() == pytest.approx(noisy.mean() - 100, abs=0.1)
    record = json.loads((folder / "clean.npy.json").read_text(encoding="utf-8"))
    assert record["models"]["denoise-mono"]
    assert record["settings"]["camera"]["noise"]["read_dn"] == pytest.approx(3.6, abs=0.2)
    frames = [(frame["gain"], frame["clipped_share"], frame["notes"]) for frame in record["frames"]]
    assert frames == [(1, 0, [])] * 20
    assert (folder / "clean.compare.png").exists()
