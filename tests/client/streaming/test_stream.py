import json
import signal
import socket
import threading
import time
from collections import Counter
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest

from shutterline.camera.files.opening import clip_of_array
from shutterline.client import (
    Camera,
    Client,
    Credentials,
    InputError,
    NoiseModel,
    ServerError,
    UnavailableError,
    open_clip,
    read_camera,
)
from shutterline.client.streaming.frame_ids import frames_between
from tests.running import eventually
from tests.scenes import camera, panning

CAMERA = camera("mono", width=48, height=32, scan="down", readout_ratio=8, shutter="1ms", fps=50)
FRAMES = panning(37, 32, 48)


def feed(client, task, count, on_result):
    with client.stream(CAMERA, on_result, task, output="raw") as stream:
        for number in range(count):
            # Or a server could hold all the rest, and answer it before it stops.
            eventually(lambda: stream.failure or number - stream.counts["ok"] < 32, 90)  # noqa: B023
            stream.submit(FRAMES[number % 37], frame_id=number + number // 50)
            if number % 70 == 35:
                stream.flush()


@pytest.mark.timeout(900)
@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_restarts_lose_and_change_nothing(start_server, task, long):
    server, (count, restarts) = start_server(), (2000, 10) if long else (400, 2)
    calm, shaken = [], []

    def restart():
        for number in range(restarts):
            eventually(lambda: len(shaken) > (number + 0.6) * count / (restarts + 0.5), 90)  # noqa: B023
            if number % 2:
                server.process.terminate()
                server.process.wait()
            server.kill()
            done.append(len(shaken))
            server.start()

    def slowly(result):
        shaken.append(result)
        time.sleep(0.002)

    with Client(server.address) as client:
        feed(client, task, count, calm.append)
        done = []
        (killer := threading.Thread(target=restart)).start()
        feed(client, task, count, slowly)
        killer.join()
    assert len(done) == restarts and done[-1] < count
    assert [result.stamp for result in shaken] == [result.stamp for result in calm]
    assert len(calm) == count
    assert all(np.array_equal(a.unwrap(), b.unwrap()) for a, b in zip(calm, shaken, strict=True))


@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_a_restart_with_the_queue_full_loses_and_changes_nothing(client, start_server, task):
    def submit_all(client, results, interrupt):
        with client.stream(CAMERA, results.append, task, samples=FRAMES[:4]) as stream, interrupt():
            for number in range(stream.limits.capacity):
                stream.submit(FRAMES[number % 37])
            depths.append(stream.waiting)

    @contextmanager
    def frozen_then_restarted():
        server.process.send_signal(signal.SIGSTOP)
        yield
        server.kill()
        server.start()

    server, calm, shaken, depths = start_server(), [], [], []
    submit_all(client, calm, nullcontext)
    with Client(server.address) as own:
        submit_all(own, shaken, frozen_then_restarted)
    assert depths[1] == len(shaken) == 512
    assert np.array_equal([one.unwrap() for one in calm], [one.unwrap() for one in shaken])


@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_live_mode_drops_whole_windows_and_accounts_for_every_frame(client, task):
    results, waiting = [], []
    with client.stream(CAMERA, results.append, task, live=True) as stream:
        for number in range(4000):
            stream.submit(FRAMES[number % 37], timestamp=number)
            waiting.append(stream.waiting)
            if number % 20 == 0:
                time.sleep(0.001)
    assert [result.stamp.timestamp for result in results] == list(range(4000))
    outcomes = Counter(
        "dropped" if result.dropped else "ok" for result in results if not result.error
    )
    assert stream.counts == outcomes + Counter(submitted=4000)
    assert outcomes["dropped"] > outcomes["ok"] > 0
    # The delay is bounded, because so few frames are ever ahead of the newest.
    assert max(waiting) <= (4 if task == "denoise" else 24)
    assert not results[-1].dropped
    blocks = np.reshape([result.dropped for result in results], (-1, stream.settings.window.block))
    assert (blocks == blocks[:, :1]).all()


def test_a_reused_buffer_changes_nothing_and_a_bad_frame_fails_alone(client):
    results, buffer, expected = [], np.empty_like(FRAMES[0]), []
    feed(client, "denoise", 8, expected.append)
    with client.stream(CAMERA, results.append, output="raw") as stream:
        for frame, bad in zip(
            FRAMES,
            [b"", buffer.T, buffer / 2, bytes(10**7), buffer[:16], None, [1], "a"],
            strict=False,
        ):
            buffer[:] = frame
            stream.submit(buffer)
            buffer[:] = 0
            stream.submit(bad)
    assert all(isinstance(result.error, InputError) for result in results[1::2])
    assert np.array_equal(
        [result.pixels for result in results[::2]], [result.pixels for result in expected]
    )


@pytest.mark.parametrize(
    ("last", "now", "step"),
    [
        (65_535, 1, 1),
        (65_535, 0, 1),
        (2**32 - 1, 0, 1),
        (32_767, -32_768, 1),
        (-1, 0, 1),
        (0, 0, 1),
        (5, 8, 3),
        (65_530, 1, 2),
    ],
)
def test_a_wrap_is_not_a_gap(last, now, step):
    assert frames_between(last, now) == step


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_stalled_server_fails_every_frame_and_hangs_nothing(start_server, how):
    server, results = start_server(), []
    with Client(server.address, timeout_s=2) as client:
        stream = client.stream(CAMERA, results.append)
        server.process.send_signal(how)
        with pytest.raises(UnavailableError, match="not answered for 2 s"):  # noqa: PT012
            while True:
                stream.submit(FRAMES[0])
    assert len(results) == stream.counts["submitted"] == stream.limits.capacity
    assert all(isinstance(result.error, UnavailableError) for result in results)


def test_an_idle_stream_waits_for_its_trigger(server):
    results = []
    with (
        Client(server.address, timeout_s=1.5) as client,
        client.stream(CAMERA, results.append, "restore") as stream,
    ):
        stream.submit(FRAMES[0])
        time.sleep(2)
    assert results[0].unwrap().shape == (32, 48)


def test_an_error_in_the_callback_reaches_the_caller(client):
    with pytest.raises(ZeroDivisionError):
        feed(client, "denoise", 100, lambda _: 1 / 0)


@pytest.mark.parametrize("task", ["denoise", "restore"])
def test_closing_the_client_answers_every_frame_in_flight(server, task):
    results = []
    with Client(server.address) as client:
        stream = client.stream(CAMERA, results.append, task)
        reading = client.results(clip_of_array(FRAMES.repeat(40, 0), CAMERA))
        next(reading)
        for frame in FRAMES:
            stream.submit(frame)
    assert [result.unwrap().shape for result in results] == [(32, 48)] * 37
    stream.close()
    for use in (client.models, lambda: list(reading), lambda: client.denoise(FRAMES, CAMERA)):
        with pytest.raises(UnavailableError, match="client is closed"):
            use()


@pytest.mark.parametrize("action", ["cancel", "close", "flush"])
def test_a_stream_can_be_ended_from_inside_its_callback(client, action):
    def on_result(result):
        submitted.wait()
        results.append(result)
        getattr(stream, action)()

    results, submitted = [], threading.Event()
    with client.stream(CAMERA, on_result) as stream:
        for frame in FRAMES:
            stream.submit(frame)
        submitted.set()
        eventually(lambda: len(results) == 37)
    assert bool(stream.failure) == (action == "cancel")


@pytest.mark.parametrize(
    ("task", "facts", "own"),
    [
        ("restore", {"readout_ratio": None}, {"readout_ratio": 8}),
        (
            "restore",
            {"readout_ratio": None, "shutter_s": None, "line_time_s": 1e-5},
            {"shutter_s": 1e-3},
        ),
        ("denoise", {"shutter_s": None, "reference_shutter_s": 0.002}, {"shutter_s": 1e-3}),
    ],
)
def test_samples_work_where_each_frame_brings_its_own_exposure(client, task, facts, own):
    results = []
    with client.stream(CAMERA.updated(**facts), results.append, task, samples=FRAMES[:4]) as stream:
        stream.submit(FRAMES[0], **own)
    assert results[0].unwrap().mean() > 50


@pytest.mark.parametrize(
    "mistake",
    [
        lambda _: Camera(pattern="RGBG"),
        lambda _: Camera(noise={"read_dn": -1}),
        lambda _: Camera(colour="red"),
        lambda _: NoiseModel(),
        lambda _: read_camera("missing.toml"),
        lambda _: read_camera(None),
        lambda _: open_clip("missing.cine"),
        lambda _: open_clip(__file__, {"bits": 12}),
        lambda _: open_clip(__file__, camera_file="missing.toml"),
        lambda _: Client(50051),
        lambda _: Client("127.0.0.1:1", credentials=Credentials(tls_ca="missing.pem")).models(),
        lambda client: client.denoise(list(FRAMES), CAMERA),
        lambda client: client.denoise(FRAMES, CAMERA, teir="fast"),
        lambda client: client.denoise(FRAMES, CAMERA, output="raw", output_bits=16),
        lambda client: client.denoise(FRAMES, CAMERA.updated(dark_map="missing.npy")),
        lambda client: client.results("clip.cine"),
        lambda client: client.stream(CAMERA, print, "deblur"),
        lambda client: client.stream(CAMERA, None),
        lambda client: client.stream(CAMERA, print, samples=[None]),
    ],
)
def test_every_mistake_of_a_program_is_an_input_error(client, mistake):
    with pytest.raises(InputError):
        mistake(client)


def test_a_lasting_client_reconnects_for_new_streams_while_old_ones_go_on(start_server):
    def peers():
        client.denoise(FRAMES[0], CAMERA)
        return {json.loads(line).get("peer") for line in server.log.splitlines()} - {None}

    server, results = start_server("--rebalance-s=0.5"), []
    with Client(server.address) as client, client.stream(CAMERA, results.append) as stream:
        first_id = stream.server_id
        eventually(lambda: len(peers()) > 2)
        stream.submit(FRAMES[0])
    assert (results[0].error, stream.server_id) == (None, first_id)


class Tripwire:
    """A loopback relay that cuts the connection at certain bytes, as a crashing server would."""

    def __init__(self, address, poison):
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address, self.cuts = f"127.0.0.1:{self.listener.getsockname()[1]}", 0
        self.target, self.poison = ("127.0.0.1", int(address.split(":")[1])), poison
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        while True:
            near, far = self.listener.accept()[0], socket.create_connection(self.target)
            for pair in ((near, far), (far, near)):
                threading.Thread(target=self.relay, args=pair, daemon=True).start()

    def relay(self, source, sink):
        try:
            while (data := source.recv(1 << 20)) and self.poison not in data:
                sink.sendall(data)
            self.cuts += bool(data)
            time.sleep(0.3)
            for end in (source, sink):
                end.shutdown(socket.SHUT_RDWR)
        except OSError:
            pass


def test_a_frame_that_keeps_killing_servers_is_failed_and_the_rest_go_on(server):
    frames, results = FRAMES[:8].copy(), []
    frames[4] = 0x0ABC
    wire = Tripwire(server.address, frames[4, 0].tobytes())
    with Client(wire.address) as client, client.stream(CAMERA, results.append) as stream:
        for frame in frames:
            stream.submit(frame)
    assert [type(result.error) for result in results] == [type(None)] * 4 + [ServerError] + [
        type(None)
    ] * 3
    assert wire.cuts < 12
