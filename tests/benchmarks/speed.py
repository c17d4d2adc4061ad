"""Times every feature through every interface, beside the paper's pipeline.

Usage: python -m tests.benchmarks.speed [PART ...]
Parts: headline, denoise, temporal, clips, restore, serving, growth, start, transport, readers.
For `transport`, set TRITON_PYTHON to a Python that has nvidia-pytriton.
"""

import itertools
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import grpc
import numpy as np

from shutterline.camera.stream.settings import SHORT_WINDOW, Settings
from shutterline.client import Client
from shutterline.client.commands.benchmark import (
    FRAMES,
    TIMING,
    listed,
    measure,
    simulated_camera,
    simulated_frames,
)
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.convert import settings_message
from shutterline.proto.pieces import bundled, split
from shutterline.proto.shutterline_pb2_grpc import ShutterlineStub
from shutterline.server.pipeline.modes import select_models
from shutterline.server.pipeline.processor import Processor, plan
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.scheduling.batch import batch_limit
from tests import scenes
from tests.benchmarks import rivals
from tests.benchmarks.readers import readers
from tests.running import SAMPLE, Server, peak_mb, seconds, succeed

SIZES = ("128x64", "640x640", "1280x1024", "2560x1920")
TIERS = ("quality", "fast")
SECONDS = 3


def stub_seconds(address, settings, frames, count):
    """With a stock stub, from the opening of the stream."""
    pieces = [
        [*map(pb.Request.FromString, bundled(split(pb.Request(frame=pb.Frame()), frame.tobytes())))]
        for frame in frames
    ]
    requests = itertools.chain(
        [pb.Request(settings=settings_message(settings))],
        *itertools.islice(itertools.cycle(pieces), count),
    )
    with grpc.insecure_channel(address) as channel:
        call = getattr(ShutterlineStub(channel), settings.task.title())
        return seconds(lambda: sum(1 for _ in call(requests))) / count


def command_seconds(address, settings, frames, count):
    """From file to file, start-up included."""
    camera = settings.camera
    facts = {
        "pattern": camera.pattern,
        "bits": camera.bits,
        "black_level": max(camera.black_level_dn or [0]),
        "tier": settings.tier,
        "server": address,
    }
    facts |= TIMING if settings.task == "restore" else {}
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in facts.items()]
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "a.npy"), np.resize(frames, (count, *frames[0].shape)))
        flags += ["-o", Path(folder, "b.npy")]
        flags += ["--temporal", f"--window={SHORT_WINDOW}"] if settings.temporal else []
        return seconds(partial(succeed, "client", settings.task, path, *flags)) / count


def row(task, size, pattern, *, everywhere=True, **options):
    """Prints one job's figures, and returns its seconds a frame through the Python API."""
    camera = simulated_camera(size, pattern)
    with Server() as server, Client(server.address) as client:
        found = measure(client, camera, task, SECONDS, **options)
        times_ms = {"API": 1e3 / found["frames_per_s"]}
        if everywhere:
            job = (
                server.address,
                Settings(camera=camera, task=task, **options),
                simulated_frames(camera),
                found["frames"],
            )
            times_ms |= {"stub": 1e3 * stub_seconds(*job), "command": 1e3 * command_seconds(*job)}
        paced = (
            measure(client, camera, task, SECONDS / 2, found["frames_per_s"] / 2, **options)
            if everywhere
            else {}
        )
        delays = (
            "; at half that rate, "
            f"{listed({key[:3]: paced[key] for key in ('p50_ms', 'p95_ms', 'p99_ms')})} ms"
            if paced
            else ""
        )
        print(
            f"{task} {pattern} {size} {options}: {listed(times_ms)} ms a frame, "
            f"{found['megapixels_per_s']:.1f} Mpixel/s{delays}; "
            f"peak {peak_mb(server.process.pid):.0f} MB\n    {listed(found['stages_ms'])}; "
            f"{listed(found['steps_ms'])}",
            flush=True,
        )
    return 1 / found["frames_per_s"]


def headline():
    """Full-size frames through the Python API, in turns with the paper's pipeline."""
    paper, camera = rivals.paper_pipeline(), simulated_camera("2560x1920", "RGGB")
    with Server() as server, Client(server.address) as client:

        def ours(tier):
            return 1 / measure(client, camera, "denoise", SECONDS, tier=tier)["frames_per_s"]

        rounds = [(seconds(paper), *map(ours, TIERS)) for _ in range(rivals.ROUNDS)]
    paper_s, *ours_s = np.median(rounds, 0)
    for tier, tier_s in zip(TIERS, ours_s, strict=True):
        print(f"{tier}: {1e3 * tier_s:.0f} ms, {paper_s / tier_s:.1f}× the paper's {paper_s:.2f} s")


def denoise():
    for tier in TIERS:
        for size in SIZES:
            row("denoise", size, "RGGB", tier=tier)
        row("denoise", "2560x1920", "mono", everywhere=False, tier=tier)


def temporal():
    """A grab loop's short window."""
    for size, tier in [*itertools.product(SIZES, TIERS[:1]), (SIZES[-1], "fast")]:
        alone = row("denoise", size, "RGGB", everywhere=False, tier=tier)
        together = row("denoise", size, "RGGB", tier=tier, temporal=True)
        print(f"{together / alone:.2f}× the single-frame time")


def moving_clip(path, size, count, moving_share, white_dn):
    """Bayer frames with fresh noise. A part in their middle slides by 2.3 pixels a frame."""
    width, height = map(int, size.split("x"))
    world = scenes.scene(height, width) * white_dn
    top, left = (round(side * (1 - moving_share**0.5) / 2) for side in (height, width))
    part = np.s_[top : height - top, left : width - left]
    frames = np.lib.format.open_memmap(path, "w+", np.uint16, (count, height, width))
    rng = np.random.default_rng(0)
    for number, frame in enumerate(frames):
        shift = np.float32([[1, 0, 2.3 * number], [0, 1, 0]])
        light = world.copy()
        moved = cv2.warpAffine(world, shift, (width, height), borderMode=cv2.BORDER_WRAP)
        light[part] = moved[part]
        light = scenes.sensed(light, "RGGB")
        noise = np.sqrt(64 + 0.3 * light) * rng.standard_normal(light.shape, np.float32)
        frame[...] = (200 + light + noise + rng.normal(0, 2.5, (height, 1))).round()


def clips():
    """A file's long window, from file to file. Dim scenes peak at 50 DN, and bright ones at 500."""
    for size, count, moving_share, white_dn in [
        ("1280x1024", 160, 0, 50),
        ("1280x1024", 160, 0.1, 50),
        ("1280x1024", 160, 1, 50),
        ("1280x1024", 160, 0.1, 500),
        ("1280x1024", 160, 1, 500),
        ("128x64", 1000, 0.1, 50),
        ("2560x1920", 96, 0.1, 50),
    ]:
        with tempfile.TemporaryDirectory() as folder, Server() as server:
            moving_clip(path := Path(folder, "a.npy"), size, count, moving_share, white_dn)
            command = ("client", "denoise", path, "-o", Path(folder, "b.npy"), "--force")
            flags = ("--pixel-format=BayerRG12", "--black-level=200", "--server", server.address)
            alone, together = (
                seconds(partial(succeed, *command, *flags, *more)) / count
                for more in ([], ["--temporal"])
            )
            print(
                f"{size}, {moving_share:.0%} moving, {white_dn} DN: {1e3 * together:.1f} ms a "
                f"frame, {together / alone:.2f}× single; peak {peak_mb(server.process.pid):.0f} MB",
                flush=True,
            )


def restore():
    for size, pattern in [
        *itertools.product(SIZES, ["RGGB"]),
        ("640x640", "mono"),
        ("640x640", "rgb"),
        ("1280x1024", "rgb"),
    ]:
        slow, quick = (
            row("restore", size, pattern, everywhere=size == "640x640", tier=tier) for tier in TIERS
        )
        print(f"{1 / slow:.1f} frames/s; fast is {slow / quick:.2f}× as quick")


def serving():
    """What a stream adds to the same pipeline in a plain loop."""
    camera, models = simulated_camera("2560x1920", "RGGB"), Library().models
    for tier in TIERS:
        settings, jobs = plan(simulated_frames(camera), Settings(camera=camera, tier=tier))
        processor, size = (
            Processor(settings, select_models(models, settings)),
            batch_limit(settings),
        )
        batches = [jobs[at : at + size] for at in range(0, FRAMES, size)]
        processor.run(batches[0])
        rounds = []
        with Server() as server, Client(server.address) as client:
            for _ in range(rivals.ROUNDS):
                bare_s = seconds(lambda: [len(processor.run(batch)) for batch in batches]) / FRAMES  # noqa: B023
                found = measure(client, camera, "denoise", 2 * SECONDS, tier=tier)
                rounds.append((bare_s, 1 / found["frames_per_s"]))
        bare_s, served_s = np.median(rounds, 0)
        print(
            f"{tier}: the bare loop takes {1e3 * bare_s:.0f} ms, and serving adds "
            f"{served_s / bare_s - 1:.0%}"
        )


def growth():
    camera = simulated_camera("640x640", "RGGB")
    frames = simulated_frames(camera)
    for task, temporal in (("denoise", False), ("denoise", True), ("restore", False)):
        with Server() as server, Client(server.address) as client:
            for count in (200, 2000):
                started = time.perf_counter()
                with client.stream(
                    camera, lambda result: result.unwrap(), task, tier="fast", temporal=temporal
                ) as stream:
                    for number in range(count):
                        stream.submit(frames[number % FRAMES])
                print(
                    f"{task}, temporal {temporal}, {count} frames: "
                    f"{time.perf_counter() - started:.1f} s, peak "
                    f"{peak_mb(server.process.pid):.0f} MB"
                )


def start():
    with tempfile.TemporaryDirectory() as folder:
        sample = partial(
            succeed, "client", "denoise", SAMPLE, "-o", Path(folder, "a.png"), "--force"
        )
        print(
            f"cold start {seconds(sample, 3):.2f} s, --help "
            f"{seconds(partial(succeed, 'client', '--help'), 3):.2f} s"
        )


if __name__ == "__main__":
    parts = {
        part.__name__: part
        for part in (
            headline,
            denoise,
            temporal,
            clips,
            restore,
            serving,
            growth,
            start,
            rivals.transport,
            readers,
        )
    }
    for name in sys.argv[1:] or parts:
        parts[name]()
