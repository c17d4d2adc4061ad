"""Times each feature through the API and the command, beside the paper's pipeline.

Usage: python -m tests.benchmarks.speed [denoise] [restore] [restore_memory] [readers]
"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import nn

from shutterline.camera.layout import Layout
from shutterline.camera.packing import DEPTHS
from shutterline.client import Camera, Client, open_clip
from shutterline.export.graph import to_onnx
from shutterline.models.networks.nafnet import NafNet
from shutterline.models.training.presets import PAPER_ISP, PAPER_NAFNET
from tests.camera.files.makers import write_dng
from tests.camera.files.test_readers import WRITERS
from tests.running import SAMPLE, SHARED, Server, peak_mb, succeed
from tests.scenes import camera, expose, scene, sensed

SIZES = [(64, 128), (640, 640), (1024, 1280), (1920, 2560)]
TIMING = {"scan": "down", "readout_ratio": 16, "shutter": "1ms", "fps": 30}


def seconds(job, repeats=1):
    """The quickest of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def paper_seconds():
    """The paper's two networks alone, on plain onnxruntime. Weights do not change their speed."""
    widths = [4, *[PAPER_ISP.width] * (PAPER_ISP.layers - 1), 12]
    convolutions = [nn.Conv2d(a, b, 3, padding=1) for a, b in zip(widths, widths[1:], strict=False)]  # noqa: RUF007
    isp = nn.Sequential(*(layer for conv in convolutions for layer in (conv, nn.ReLU())))[:-1]
    graph = to_onnx(
        nn.Sequential(NafNet(PAPER_NAFNET, 4, 4), isp),
        lambda n, h, w: {"input": torch.rand(n, 4, h, w)},
    )
    planes = np.random.default_rng(0).random((1, 4, 960, 1280), np.float32)
    return seconds(partial(onnxruntime.InferenceSession(graph).run, None, {"input": planes}), 3)


def clip_of(pattern, shape, count=8):
    world = np.tile(scene(512, 768), (4, 4, 1))
    light = np.stack(
        [sensed(np.roll(world, 96 * n, 1)[: shape[0], : shape[1]], pattern) for n in range(count)]
    )
    return (255 * light**0.45).astype(np.uint8) if pattern == "rgb" else expose(300 * light)


def stream_seconds(
    client, frames, described, task, count, on_result=lambda result: result.unwrap()
):
    """For each frame of a stream, from opening it to its last result."""
    described = described.updated(height=frames.shape[1], width=frames.shape[2])

    def job():
        with client.stream(described, on_result, task) as stream:
            for number in range(count):
                stream.submit(frames[number % len(frames)])

    return seconds(job) / count


def denoise():
    paper_s = paper_seconds()
    print(f"the paper's pipeline, 2560×1920: {paper_s:.2f} s")
    with (
        Server() as server,
        Client(server.address) as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        for shape in SIZES:
            frames, count = clip_of("RGGB", shape, 2), int(np.clip(6e7 / np.prod(shape), 16, 1000))
            api_s = stream_seconds(client, frames, camera(), "denoise", count)
            np.save(path := Path(folder, "a.npy"), np.resize(frames, (count, *shape)))
            flags = (
                "--pixel-format=BayerRG12",
                "--black-level=200",
                "--force",
                "--server",
                server.address,
            )
            command_s = seconds(partial(succeed, "client", "denoise", path, *flags)) / count
            print(
                f"denoise {shape[1]}×{shape[0]}: API {1e3 * api_s:.1f} ms, command "
                f"{1e3 * command_s:.1f} ms a frame"
            )
        print(
            f"{paper_s / api_s:.1f}× the paper's pipeline; server peak "
            f"{peak_mb(server.process.pid):.0f} MB"
        )
        sample = partial(
            succeed, "client", "denoise", SAMPLE, "-o", Path(folder, "a.png"), "--force"
        )
        print(
            f"cold start {seconds(sample, 3):.2f} s, --help "
            f"{seconds(partial(succeed, 'client', '--help'), 3):.2f} s"
        )


def restore():
    for pattern, shape, count in [
        ("RGGB", SIZES[1], 96),
        ("mono", SIZES[1], 96),
        ("rgb", SIZES[1], 96),
        ("RGGB", SIZES[3], 16),
    ]:
        described = (
            Camera(pattern="rgb", bits=8, **TIMING)
            if pattern == "rgb"
            else camera(pattern, **TIMING)
        )
        with Server() as server, Client(server.address) as client:
            rate = 1 / stream_seconds(client, clip_of(pattern, shape), described, "restore", count)
            print(
                f"restore {pattern} {shape[1]}×{shape[0]}: {rate:.1f} frames/s, server peak "
                f"{peak_mb(server.process.pid):.0f} MB"
            )


def restore_memory():
    with Server() as server, Client(server.address) as client:
        used = []
        rate = 1 / stream_seconds(
            client,
            clip_of("RGGB", SIZES[1]),
            camera(**TIMING),
            "restore",
            2000,
            lambda _: used.append(server.memory_mb),
        )
    print(
        f"2,000 frames at {rate:.1f}/s: {np.median(used[100:300]):.0f} MB early, "
        f"{np.median(used[-200:]):.0f} MB late"
    )


def readers():
    frames = np.random.default_rng(0).integers(1024, size=(8, 1024, 1280), dtype=np.uint16)

    def report(name, clip):
        took_s = seconds(lambda: [clip.pixels(at).shape for at in range(len(clip))], 3)
        print(f"{name}: {len(clip) * clip.pixels(0).size / took_s / 1e6:.0f} Mpixel/s")

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for packing, depths in DEPTHS.items():
            for bits in (
                sorted({10, 12, 14} & set(depths))[packing[0] == "u" :: 1 + (packing[0] == "u")]
                or depths
            ):
                layout = Layout(1280, 1024, bits, packing)
                (folder / "a.raw").write_bytes(b"".join(map(layout.pack, frames >> 2)))
                report(
                    f"{packing} {bits}",
                    open_clip(
                        folder / "a.raw",
                        Camera(width=1280, height=1024, bits=bits, packing=packing),
                    ),
                )
        for name in WRITERS.keys() - {"lzw.tif", "fortran.npy"}:
            WRITERS[name](folder / name, frames)
            report(name, open_clip(folder / name))
        for number, frame in enumerate(frames):
            write_dng(folder / f"{number}.dng", frame, "RGGB", 12, (0, 0, 0, 0))
            (folder / f"{number}.pgm").write_bytes(
                b"P5 1280 1024 4095\n" + frame.astype(">u2").tobytes()
            )
        if (real := SHARED / "data/cameras/phantom/chart_colour_p10.cine").exists():
            report("packed 10-bit cine", open_clip(real))
        for pattern in ("*.dng", "*.pgm"):
            report(pattern, open_clip(folder / pattern))

        with (folder / "long.raw").open("wb") as file:
            file.truncate(2035 * 2560 * 1920 * 2)
        flags = (
            "--width=2560",
            "--height=1920",
            "--bits=12",
            "--frames=-3:",
            "--force",
            "-o",
            folder / "end.npy",
        )
        peak = (
            "from shutterline.client.cli import main; main(); "
            "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
        )
        convert = partial(succeed, "python", "-c", peak, "convert", folder / "long.raw", *flags)
        print(
            f"the last 3 frames of 20 GB: {seconds(convert):.2f} s, "
            f"{int(convert().split()[-1]) / 1e3:.0f} MB"
        )


if __name__ == "__main__":
    for name in sys.argv[1:] or ["denoise", "restore", "restore_memory", "readers"]:
        globals()[name]()
