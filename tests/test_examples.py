import ast
import os
import subprocess
import sys

import numpy as np
from PIL import Image

from tests.running import ROOT, SAMPLE, succeed
from tests.scenes import camera, panning


def test_the_grab_loop_records_every_frame_while_previewing(tmp_path):
    lines = succeed("python", ROOT / "examples/grab_loop.py", tmp_path / "all.raw", 30).splitlines()
    counts = ast.literal_eval(lines[-1])
    assert (tmp_path / "all.raw").stat().st_size == 30 * 320 * 240 * 2
    assert counts["submitted"] == 30 == counts["ok"] + counts.get("dropped", 0)
    assert len(lines) - 1 == counts["ok"] > 0
    assert lines[-2].startswith("frame 29:")  # the camera's own ids start at 0


def test_stock_stubs_carry_a_frame_that_is_over_their_message_limit(server, client, tmp_path):
    protoc = [
        sys.executable,
        "-m",
        "grpc_tools.protoc",
        "-I",
        ROOT / "proto",
        "--python_out=.",
        "--grpc_python_out=.",
    ]
    subprocess.run([*protoc, "shutterline.proto"], cwd=tmp_path, check=True)
    (frame := np.tile(panning(1, 300, 400)[0], (5, 4))).tofile(tmp_path / "a.raw")
    arguments = (server.address, "a.raw", 1600, 1500, "a.ppm")
    succeed(
        "python",
        ROOT / "examples/stock_stub.py",
        *arguments,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": "."},
    )
    assert np.array_equal(Image.open(tmp_path / "a.ppm"), client.denoise(frame, camera()))


def test_the_sample_is_what_the_simulator_makes(tmp_path):
    succeed("python", ROOT / "examples/simulate.py", tmp_path)
    made, shipped = (
        np.fromfile(path, "<u2").astype(int) for path in (tmp_path / "sample.raw", SAMPLE)
    )
    assert np.abs(made - shipped).mean() < 0.5
