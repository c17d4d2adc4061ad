import os

import pytest

from tests.running import ROOT, SAMPLE, succeed


@pytest.mark.parametrize(
    ("modules", "absent"),
    [
        (
            "shutterline.client.public, shutterline.client.commands.calibrate",
            ["torch", "onnxruntime", "cv2"],
        ),
        ("shutterline.server.app", ["torch"]),
        ("shutterline.client.cli", ["numpy", "grpc", "pydantic"]),
    ],
)
def test_imports_stay_light(modules, absent):
    loaded = succeed("python", "-c", f"import sys, {modules}; print(*sys.modules)").split()
    assert not set(absent) & set(loaded)


def test_the_wheel_runs_the_main_job_outside_the_checkout(tmp_path):
    succeed("hatchling", "build", "-t", "wheel", "-d", tmp_path, cwd=ROOT)
    succeed(
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--target",
        site := tmp_path / "site",
        *tmp_path.glob("*.whl"),
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = succeed(
        "python",
        "-c",
        "from shutterline.server.pipeline.registry.library import SHIPPED; print(SHIPPED)",
        **options,
    )
    assert where.startswith(str(site))
    assert "Denoised 1" in succeed(
        "python", site / "bin/client", "denoise", SAMPLE, "-o", "a.png", **options
    )
