"""`client benchmark`: what a server and the link to it can do, on simulated frames."""

import json
import math
import time
from argparse import ArgumentParser, Namespace
from typing import Any, Unpack, get_args

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import DescribedCamera
from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import camera_from
from shutterline.camera.mosaic import BAYER, mosaic
from shutterline.camera.stream.frames import Result
from shutterline.camera.stream.settings import OutputKind, Task
from shutterline.client.api import Client, Options
from shutterline.client.commands.arguments import add_server, add_temporal, add_tier, client_of
from shutterline.client.commands.server_metrics import Metrics
from shutterline.client.commands.table import print_table

FRAMES = 8
PAN_PX = 24
"""A frame, so that aligning and restoring have motion to work on."""
TIMING = {"scan": "down", "readout_ratio": 16, "shutter": "1ms", "fps": 30}


def simulated_camera(size: str, pattern: str) -> DescribedCamera:
    width, _, height = size.lower().replace("×", "x").partition("x")
    levels = {"bits": 8} if pattern.lower() == "rgb" else {"bits": 12, "black_level": 200}
    return camera_from(
        {"width": width, "height": height, "pattern": pattern, **levels, **TIMING}, f"--size {size}"
    ).described()


def simulated_frames(camera: DescribedCamera) -> list[Array]:
    """Blocks of colour that pan, with noise and streaks. After the last frame comes the first."""
    rng = np.random.default_rng(0)
    height, width, *_ = camera.layout.shape
    scene = rng.uniform(0.1, 0.9, (height // 12 + 1, width // 12 + 1, 3)).astype(np.float32)
    scene = scene.repeat(12, 0).repeat(12, 1)[:height, :width]
    frames = []
    for number in range(FRAMES):
        light: Array = np.roll(scene, PAN_PX * abs(number - FRAMES // 2), 1)
        if camera.pattern != "rgb":
            light = mosaic(light, camera.pattern) if camera.pattern in BAYER else light[..., 1]
            light = light + rng.normal(0, 0.01, (height, 1)) + rng.normal(0, 0.007, width)
        light = light + 0.03 * rng.standard_normal(light.shape, np.float32)
        frames.append(
            (255 * light.clip(0, 1)).astype(np.uint8)
            if camera.pattern == "rgb"
            else (200 + 300 * light).round().astype(np.uint16)
        )
    return frames


def measure(
    client: Client,
    camera: DescribedCamera,
    task: Task,
    seconds: float,
    fps: float | None = None,
    **options: Unpack[Options],
) -> dict[str, Any]:
    """Stream for about `seconds`, at `fps` or as fast as it goes, once the stream has warmed up."""
    frames = simulated_frames(camera)
    sent_s: list[float] = []
    answered_s: list[float] = []

    def on_result(result: Result) -> None:
        result.unwrap()
        answered_s.append(time.perf_counter())

    with client.stream(camera, on_result, task, **options) as stream:
        stream.submit(frames[0], frame_id=0)
        stream.drain()
        before = Metrics.of(client)
        started_s = time.perf_counter()
        while len(sent_s) % FRAMES or time.perf_counter() < started_s + seconds:
            if fps:
                time.sleep(max(started_s + len(sent_s) / fps - time.perf_counter(), 0))
            sent_s.append(time.perf_counter())
            stream.submit(frames[len(sent_s) % FRAMES], frame_id=FRAMES - 1 + len(sent_s))
    now = Metrics.of(client)
    change = now.since(before)
    rate = len(sent_s) / (answered_s[-1] - started_s)
    settings = stream.settings
    delays_ms = 1e3 * np.subtract(answered_s[1:], sent_s)
    served = change.total("frame_seconds_count", task=settings.mode) or math.nan

    def mean_ms(label: str, name: str) -> dict[str, float]:
        return {
            key: 1e3 * value / served
            for key, value in change.by(label, name, task=settings.mode).items()
            if value
        }

    return {
        "size": f"{camera.width}x{camera.height}",
        "frames": len(sent_s),
        "frames_per_s": rate,
        "megapixels_per_s": rate * math.prod(camera.layout.shape[:2]) / 1e6,
        "up_mb_per_s": rate * camera.layout.frame_bytes / 1e6,
        "down_mb_per_s": rate * settings.result_bytes / 1e6,
        **{f"p{rank}_ms": float(np.percentile(delays_ms, rank)) for rank in (50, 95, 99)},
        "stages_ms": mean_ms("stage", "stage_seconds_sum"),
        "steps_ms": mean_ms("step", "step_seconds_total"),
    }


def listed(times_ms: dict[str, float]) -> str:
    return ", ".join(
        f"{name.replace('_', ' ')} {value:,.{2 if value < 10 else 0}f}"
        for name, value in times_ms.items()
    )


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--size",
        nargs="+",
        default=["128x64", "640x640", "1280x1024", "2560x1920"],
        metavar="WxH",
        help="default: 128x64 to 2560x1920",
    )
    parser.add_argument("--task", type=str.lower, choices=get_args(Task), default="denoise")
    parser.add_argument("--pattern", default="RGGB", help="RGGB (default), mono, or rgb to restore")
    parser.add_argument("--output", type=str.lower, choices=get_args(OutputKind), default="rgb")
    add_tier(parser)
    add_temporal(parser)
    parser.add_argument("--seconds", type=float, default=3, help="for each size (default: 3)")
    parser.add_argument(
        "--fps",
        type=float,
        help="send at this rate, to see the delay at it (default: as fast as it goes)",
    )
    add_server(parser)


def run(arguments: Namespace) -> None:
    if not (0 < arguments.seconds <= 3600 and 0.01 <= (arguments.fps or 1) <= 1e6):
        raise InputError("--seconds must be above 0 and up to 3600, and --fps 0.01 to 1e6.")
    cameras = [simulated_camera(size, arguments.pattern) for size in arguments.size]
    options = Options(
        output=arguments.output,
        tier=arguments.tier,
        temporal=arguments.temporal,
        window=arguments.window,
    )
    with client_of(arguments, balance=False) as client:
        rows = [
            measure(client, camera, arguments.task, arguments.seconds, arguments.fps, **options)
            for camera in cameras
        ]
    if arguments.json:
        print(json.dumps(rows))
        return
    columns = {
        "frames_per_s": "FRAMES/S",
        "megapixels_per_s": "MPIXEL/S",
        "up_mb_per_s": "UP MB/S",
        "down_mb_per_s": "DOWN MB/S",
        "p50_ms": "P50 MS",
        "p95_ms": "P95 MS",
        "p99_ms": "P99 MS",
    }
    print_table(
        [
            ("SIZE", *columns.values()),
            *((row["size"], *(f"{row[key]:,.1f}" for key in columns)) for row in rows),
        ]
    )
    for row in rows:
        print(f"\n{row['size']}, mean ms a frame in the server: {listed(row['stages_ms'])}")
        print(f"  inference, over all cores: {listed(row['steps_ms'])}")
