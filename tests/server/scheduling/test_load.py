import itertools
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace

import grpc
import numpy as np
import psutil
import pytest

from shutterline.client import CapacityError, Client
from shutterline.client.commands.benchmark import simulated_camera, simulated_frames
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.shutterline_pb2_grpc import ShutterlineStub
from shutterline.server.pipeline.registry.devices import WORKER
from shutterline.server.scheduling.scheduler import Lane, Scheduler
from tests.running import eventually, peak_mb, run
from tests.scenes import camera, panning
from tests.server.test_protocol import frame, settings


def endless(channel, side):
    """A stream that sends for ever."""
    opening = pb.Request(settings=settings(width=side, height=side))
    opening.settings.output = pb.OUTPUT_RAW
    requests = itertools.chain([opening], itertools.repeat(frame(panning(1, side, side).tobytes())))
    return ShutterlineStub(channel).Denoise(requests)


def test_sixteen_streams_get_their_own_frames_beside_a_greedy_and_a_stalled_one(start_server):
    server = start_server()
    clips = [
        panning(6, 16 + 8 * (number % 4), 24 + 16 * (number // 4)) + number for number in range(16)
    ]
    with Client(server.address) as client, grpc.insecure_channel(server.address) as channel:
        alone = [client.denoise(clip, camera("mono"), output="raw") for clip in clips]
        stalled, greedy = endless(channel, 512), endless(channel, 512)
        with ThreadPoolExecutor(17) as pool:
            pool.submit(lambda: sum(1 for _ in greedy))
            together = list(
                pool.map(lambda clip: client.denoise(clip, camera("mono"), output="raw"), clips)
            )
            assert greedy.is_active()
            greedy.cancel()
        assert stalled.is_active()
    assert all(map(np.array_equal, alone, together))


def test_the_stream_that_has_had_less_time_goes_first(monkeypatch):
    def work(name, seconds):
        gate.wait()
        order.append(name)
        clock.now_s += seconds

    clock = SimpleNamespace(now_s=0, perf_counter=lambda: clock.now_s)
    monkeypatch.setattr("shutterline.server.scheduling.scheduler.time", clock)
    scheduler, order, gate = Scheduler(), [], threading.Event()
    greedy, modest = Lane(), Lane()
    futures = [scheduler.submit(greedy, partial(work, "G", 2.5)) for _ in range(3)]
    futures += [scheduler.submit(modest, partial(work, "m", 1)) for _ in range(4)]
    gate.set()
    wait(futures)
    scheduler.stop()
    assert "".join(order) == "GmmmGmG"


def test_workers_share_the_streams_but_never_one_stream():
    scheduler, meeting, seen = Scheduler(workers=2), threading.Barrier(2, timeout=20), []

    def job(name):
        meeting.wait()
        seen.append((name, WORKER.get()))
        meeting.wait()

    lanes = {"a": Lane(), "b": Lane()}
    for future in [scheduler.submit(lanes[name], partial(job, name)) for name in "aaabbb"]:
        future.result()
    scheduler.stop()
    for at in (0, 2, 4):
        assert list(map(set, zip(*seen[at : at + 2], strict=True))) == [{"a", "b"}, {0, 1}]


def test_slow_readers_and_vanished_clients_release_what_they_hold(start_server):
    server = start_server("--stall-s=1", "--metrics=127.0.0.1:0")
    for vanish in (True, False):
        with grpc.insecure_channel(server.address, [("grpc.http2.bdp_probe", 0)]) as channel:
            call = endless(channel, 512)
            next(call)
            if vanish:
                call.cancel()
            eventually(lambda: server.metric("shutterline_memory_reserved_bytes") == 0)
            with pytest.raises(grpc.RpcError):
                list(call)
    assert server.log.count("Opened.") == 2
    assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("task", "pattern", "options"),
    [
        ("denoise", "RGGB", {"output": "linear"}),
        ("denoise", "mono", {"temporal": True}),
        ("denoise", "RGGB", {"temporal": True, "window": 24, "tier": "fast"}),
        ("restore", "RGGB", {}),
        ("restore", "mono", {"tier": "fast"}),
        ("restore", "rgb", {}),
    ],
)
def test_admission_reserves_what_a_stream_takes_and_not_far_more(
    start_server, task, pattern, options
):
    server, described = start_server("--metrics=127.0.0.1:0"), simulated_camera("800x600", pattern)
    frames, idle_mb = simulated_frames(described), server.memory_mb
    with (
        Client(server.address) as client,
        client.stream(
            described, lambda result: result.unwrap(), task, samples=frames, **options
        ) as stream,
    ):
        reserved_mb = server.metric("shutterline_memory_reserved_bytes") / 1e6
        for pixels in (10 if "window" in options else 3) * frames:
            stream.submit(pixels)
    assert reserved_mb / 3 < peak_mb(server.process.pid) - idle_mb < reserved_mb


def test_work_past_the_limits_is_refused_before_it_starts(start_server):
    server, small = start_server("--memory-mb=200", "--max-streams=2"), camera(width=64, height=64)
    with Client(server.address) as client, ExitStack() as streams:
        with pytest.raises(CapacityError, match="--memory-mb"):
            client.stream(camera(width=4000, height=3000), print)
        for _ in range(2):
            streams.enter_context(client.stream(small, print))
        with pytest.raises(CapacityError, match="limit of 2 streams"):
            client.stream(small, print)
        streams.close()
        client.stream(small, print).close()


def test_sigterm_flushes_every_window_then_exits(start_server):
    server, requests = start_server(), queue.Queue()
    requests.put(pb.Request(settings=settings(scan=pb.SCAN_DOWN, readout_ratio=2)))
    for _ in range(9):
        requests.put(frame())
    with grpc.insecure_channel(server.address) as channel:
        call = ShutterlineStub(channel).Restore(iter(requests.get, None))
        assert not any(reply.result.cut_short for reply in itertools.islice(call, 9))
        server.process.terminate()
        last = next(call).result
        assert (last.stamp.index, last.cut_short, last.error.code) == (8, True, 0)
        with pytest.raises(grpc.RpcError, match="shutting down"):
            next(call)
    requests.put(None)
    assert server.process.wait(20) == 0


def test_a_port_in_use_is_refused(server):
    done = run("server", "--listen", server.address)
    assert done.returncode == 1
    assert "the port is in use" in done.stderr.splitlines()[-1]


def test_a_65_megapixel_frame_is_denoised(start_server, long):
    if not long:
        pytest.skip("needs --long")
    server, tile = start_server(), panning(1, 500, 584)[0]
    with Client(server.address) as client:
        picture = client.denoise(np.tile(tile, (14, 16)), camera())
    print(f"server peak {peak_mb(server.process.pid):.0f} MB")
    assert picture.shape == (7000, 9344, 3)
    assert np.abs(picture[1000:1500].astype(int) - picture[3000:3500]).mean() < 1


@pytest.mark.timeout(1500)
def test_memory_stays_flat_in_a_soak(start_server, long):
    server, duration_s = start_server(), 1200 if long else 8
    frames, readings = panning(8, 128, 160), []
    described = camera(width=160, height=128, scan="down", readout_ratio=8, shutter="1ms", fps=50)
    with Client(server.address) as client:
        lasting = [
            client.stream(described, lambda result: result.unwrap(), task)
            for task in ("denoise", "restore")
        ]
        started = time.monotonic()
        while len(readings) < 20 or time.monotonic() - started < duration_s:
            for stream, pixels in itertools.product(lasting, frames):
                stream.submit(pixels)
            client.denoise(frames[0], described)
            readings.append((server.memory_mb, psutil.Process().memory_info().rss / 1e6))
            time.sleep(0.25 * long)  # cameras have a frame rate
        for stream in lasting:
            stream.close()
    tenth = len(readings) // 10
    early, late = (
        np.median(readings[(1 if long else 5) * tenth :][:tenth], 0),
        np.median(readings[-tenth:], 0),
    )
    print(f"{16 * len(readings)} frames; server and client: {early} MB, then {late} MB")
    assert (late < 1.05 * early).all()
