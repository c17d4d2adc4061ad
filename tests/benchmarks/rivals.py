"""What we are timed against: the denoising paper's pipeline, and Triton's transport."""

import json
import os
import subprocess
import sysconfig
import tempfile
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import nn

from shutterline.client import Client
from shutterline.client.commands.benchmark import measure, simulated_camera
from shutterline.export.folder import write_model
from shutterline.export.graph import to_onnx
from shutterline.models.networks.nafnet import NafNet
from shutterline.models.training.recipes.presets import PAPER_ISP, PAPER_NAFNET, PRESETS
from shutterline.server.pipeline.registry.manifest import SizeRules
from tests.running import Server

SIZES = ["256x256", "640x640", "2560x1920"]
ROUNDS = 3
"""Of a close comparison: the two take turns, and each one's median counts."""


def paper_pipeline():
    """The paper's two networks alone, on plain onnxruntime. Weights do not change their speed."""
    width = PAPER_NAFNET.widths[0]
    nafnet = [
        nn.Conv2d(4, width, 3, padding=1),
        NafNet(PAPER_NAFNET),
        nn.Conv2d(width, 4, 3, padding=1),
    ]
    widths = [4, *[PAPER_ISP.width] * (PAPER_ISP.layers - 1), 12]
    isp = [
        layer for a, b in pairwise(widths) for layer in (nn.Conv2d(a, b, 3, padding=1), nn.ReLU())
    ]
    graph = to_onnx(
        nn.Sequential(*nafnet, *isp[:-1]), lambda n, h, w: {"input": torch.rand(n, 4, h, w)}
    )
    planes = np.random.default_rng(0).random((1, 4, 960, 1280), np.float32)
    run = partial(onnxruntime.InferenceSession(graph).run, None, {"input": planes})
    run()  # the first run also claims its memory
    return run


class PassThrough(nn.Module):
    def forward(self, signal, clipped, noise, share):
        return signal.clone()


def triton_seconds(python):
    libraries = {
        "LD_LIBRARY_PATH": sysconfig.get_config_var("LIBDIR"),
        "PATH": f"{Path(python).parent}:{os.environ['PATH']}",
    }
    script = Path(__file__).with_name("triton_echo.py")
    done = subprocess.run(
        [python, "-P", script, *SIZES], env=os.environ | libraries, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def our_seconds(client, size):
    camera = simulated_camera(size, "mono").updated(noise={"read_dn": 9, "shot_dn": 0})
    return 1 / measure(client, camera, "denoise", 3, output="raw", model="echo")["frames_per_s"]


def transport():
    """Both take uint16 frames and give them back as float32."""
    python, recipe = os.environ.get("TRITON_PYTHON"), PRESETS["denoise-mono"]
    graph, rules = (
        to_onnx(PassThrough(), recipe.examples),
        SizeRules(alignment=1, halo=0, strip_pixels=recipe.size_rules().strip_pixels),
    )
    rounds = []
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder, "echo"), PassThrough(), graph, recipe.role(), rules, {})
        with Server("--models", folder) as server, Client(server.address) as client:
            for _ in range(ROUNDS):
                theirs = triton_seconds(python) if python else {}
                rounds.append(
                    [(our_seconds(client, size), theirs.get(size, np.nan)) for size in SIZES]
                )
    for size, (ours_ms, theirs_ms) in zip(SIZES, 1e3 * np.median(rounds, 0), strict=True):
        print(
            f"pass-through {size}: {ours_ms:.2f} ms; Triton {theirs_ms:.2f} ms, "
            f"{theirs_ms / ours_ms:.2f}× ours"
        )
