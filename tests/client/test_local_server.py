"""The server that a client starts for itself. Faults are planted in it through sitecustomize."""

import _thread
import os
import shutil
import threading

import numpy as np
import pytest

from shutterline.client import Client, UnavailableError, local_server
from shutterline.server.pipeline.registry.library import SHIPPED, Library
from tests.running import SAMPLE, refusal, run, succeed
from tests.scenes import camera, panning


def planted(folder, code):
    opening = "import sys\nif 'shutterline.server' in sys.orig_argv:"
    (folder / "sitecustomize.py").write_text("\n    ".join([opening, *code]))
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


def test_the_readmes_first_command_works_and_leaves_nothing_but_its_result(tmp_path):
    (examples := tmp_path / "examples").mkdir()
    for name in ("sample.raw", "sample.toml", "sample.dark.npy"):
        shutil.copy(SAMPLE.with_name(name), examples)
    (home := tmp_path / "home").mkdir()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "LOCALAPPDATA"], str(home))
    environment = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    succeed("client", "denoise", "examples/sample.raw", cwd=tmp_path, env=environment | homes)
    assert (examples / "sample.denoised.png").stat().st_size > 10_000
    assert list(home.iterdir()) == []  # telemetry would keep a device id there


def test_a_stream_runs_through_it():
    results, frames = [], panning(40, 32, 48)
    with Client() as client:
        with client.stream(camera("mono", width=48, height=32), results.append) as stream:
            for frame in frames:
                stream.submit(frame)
        first = client.denoise(frames[0], camera("mono"))
    assert [result.stamp.index for result in results] == list(range(40))
    assert np.array_equal(results[0].unwrap(), first)


def test_a_gpu_that_does_not_load_leaves_it_on_the_cpu_and_it_says_why(tmp_path):
    code = [
        "import shutterline.server, onnxruntime as ort",
        "ort.get_available_providers = lambda: ['CUDAExecutionProvider', 'CPUExecutionProvider']",
        "ort.preload_dlls = lambda: print('Failed to load libcublas.\\nInstall CUDA.')",
        "print('A library says hello.')",
    ]
    environment = os.environ | planted(tmp_path, code)
    done = run("client", "denoise", SAMPLE, "-o", tmp_path / "a.png", env=environment)
    assert done.returncode == 0
    assert done.stderr == "Using the CPU. Cannot use cuda: Failed to load libcublas.\n"


@pytest.mark.parametrize("place", ["pipeline.steps", "scheduling.session"])
def test_a_fault_in_it_is_told_with_its_cause(tmp_path, place):
    name = "develop" if place == "pipeline.steps" else "Processor"
    code = [f"import shutterline.server.{place} as module", f"module.{name} = lambda *_: 1 / 0"]
    environment = os.environ | planted(tmp_path, code)
    line = refusal("client", "denoise", SAMPLE, "-o", tmp_path / "a.png", env=environment)
    assert "ZeroDivisionError: division by zero" in line


def test_one_that_never_starts_is_given_up_on(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", planted(tmp_path, ["import time; time.sleep(60)"])["PYTHONPATH"]
    )
    monkeypatch.setattr(local_server, "START_S", 0.5)
    with Client() as client, pytest.raises(UnavailableError, match="did not start"):
        client.models()


def test_a_fault_of_our_own_is_one_sentence_too():
    broken = (
        "import shutterline.client.commands.inspect as module; module.run = lambda _: [][0]; "
        "from shutterline.client.cli import main; main()"
    )
    assert "IndexError" in refusal("python", "-c", broken, "inspect", "a.raw")


def test_ctrl_c_breaks_a_wait_and_leaves_it_running():
    """`interrupt_main` wakes no lock, just as Ctrl-C does not on Windows."""
    with Client() as client, client.stream(camera(width=48, height=32), print) as stream:
        threading.Timer(0.2, _thread.interrupt_main).start()
        with pytest.raises(KeyboardInterrupt):
            stream.join()
        assert client.models().models


def test_a_model_that_is_copied_over_another_with_its_times_is_noticed(tmp_path):
    shutil.copytree(SHIPPED / "isp", folder := tmp_path / "isp")
    library, before = Library(tmp_path), (folder / "manifest.json").stat()
    text = (folder / "manifest.json").read_bytes()
    (folder / "manifest.json").write_bytes(text.replace(b'"name": "isp"', b'"name": "own"'))
    os.utime(folder / "manifest.json", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert library.refresh() == []
    assert "own" in [model.name for model in library.models]
