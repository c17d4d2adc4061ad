"""The service, as a caller with only stubs sees it."""

import itertools
import math

import grpc
import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.encoding import replies_in
from shutterline.proto.pieces import PIECE_BYTES, Joiner, bundled, split
from shutterline.proto.shutterline_pb2_grpc import ShutterlineStub
from tests.running import eventually
from tests.scenes import camera, panning

FRAME = panning(1, 16, 16)[0]
CALLERS_FAULTS = {
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.RESOURCE_EXHAUSTED,
}


def settings(**facts):
    usual = {
        "width": 16,
        "height": 16,
        "bits": 12,
        "pattern": pb.PATTERN_MONO,
        "black_level_dn": [200],
    }
    return pb.Settings(camera=pb.Camera(**usual | facts))


def frame(data=FRAME.tobytes(), **stamp):  # noqa: B008
    return pb.Request(frame=pb.Frame(stamp=pb.Stamp(**stamp)), data=data)


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.address) as opened:
        yield opened


def test_health_and_reflection(channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING
    described = ProtoReflectionDescriptorDatabase(channel).FindFileContainingSymbol(
        "shutterline.v1.Shutterline"
    )
    assert "DenoiseFrame" in [method.name for method in described.service[0].method]


def test_the_unary_call_equals_the_stream_and_states_its_limit(channel, client):
    call = ShutterlineStub(channel).DenoiseFrame
    reply = call(pb.DenoiseFrameRequest(settings=settings(), data=FRAME.tobytes()))
    assert reply.data == client.denoise(FRAME, camera("mono")).tobytes()
    assert reply.result.models == ["denoise-mono"]
    assert reply.settings.camera.noise.read_dn > 0
    with pytest.raises(grpc.RpcError, match="use the Denoise stream"):
        call(pb.DenoiseFrameRequest(settings=settings(width=4000, height=4000)))


def test_a_bad_frame_fails_alone_and_is_counted(channel, server):
    before = server.metric("shutterline_frames_total", outcome="refused")
    bad = [frame(b"short"), frame(shutter_s=math.nan), frame(b"\xff" * 512), frame(index=0)]
    requests = [
        pb.Request(settings=settings()),
        frame(),
        *bad,
        frame(index=9, frame_id=-7, timestamp=2**62),
    ]
    results = [reply.result for reply in ShutterlineStub(channel).Denoise(iter(requests))][1:]
    assert [result.error.code for result in results] == [0, 3, 3, 3, 3, 0]
    assert results[-1].stamp == requests[-1].frame.stamp
    assert server.metric("shutterline_frames_total", outcome="refused") == before + 4
    for stage in ("receive", "queue", "inference", "send"):
        assert server.metric("shutterline_stage_seconds_count", stage=stage) > 0


def malformed(rng):
    """A request stream with one fault in it."""
    bad_number = float(rng.choice([math.nan, math.inf, -1, -1e300, 1e300]))
    number_field = rng.choice(
        ["shutter_s", "white_level_dn", "fps", "readout_ratio", "gamma", "line_time_s"]
    )
    good = pb.Request(settings=settings())
    bad_settings = [
        settings(**{number_field: bad_number}),
        settings(**{rng.choice(["width", "height", "bits"]): int(rng.choice([0, 7, 2**31]))}),
        settings(**{rng.choice(["pattern", "packing", "scan"]): int(rng.integers(12, 99))}),
        settings(black_level_dn=[bad_number]),
        settings(black_level_dn=[4095]),
        settings(white_balance=[1] * int(rng.choice([1, 2, 4]))),
        settings(noise=pb.NoiseModel(read_dn=bad_number)),
        settings(width=16_000, height=16_000),
        settings(stride_bytes=int(rng.choice([1, 2**31]))),
        settings(name="x" * 5000),
        pb.Settings(camera=settings().camera, gain=bad_number),
        pb.Settings(camera=settings().camera, model="../../" + rng.bytes(4).hex()),
        pb.Settings(camera=settings().camera, model_checksums=["0" * 64]),
        pb.Settings(),
    ]
    streams = [
        *([pb.Request(settings=bad), frame()] for bad in bad_settings),
        [],
        [frame()],
        [good, good],
        [good, pb.Request(data=b"stray")],
        [pb.Request(settings=settings(), data=rng.bytes(40)), frame()],
        [good, frame(rng.bytes(int(rng.integers(500))))],
        [good, frame(shutter_s=bad_number)],
        [good, frame(index=2**64 - 1), frame()],
        [good, pb.Request(frame=pb.Frame(), more=True)],
        [good, pb.Request(frame=pb.Frame(), more=True), frame()],
        [good, pb.Request(frame=pb.Frame(sample=True), data=b"short")],
        itertools.chain(
            [good, pb.Request(frame=pb.Frame(), more=True)],
            itertools.repeat(pb.Request(data=bytes(1 << 18), more=True)),
        ),
    ]
    return streams[rng.integers(len(streams))]


def test_malformed_requests_get_a_proper_status_and_leave_nothing_behind(start_server, long):
    server, rng = start_server("--metrics=127.0.0.1:0"), np.random.default_rng(0)
    count = 10_000 if long else 600
    with grpc.insecure_channel(server.address) as channel:
        for number in range(count):
            try:
                replies = list(ShutterlineStub(channel).Denoise(iter(malformed(rng)), timeout=30))
            except grpc.RpcError as failure:
                assert failure.code() in CALLERS_FAULTS, failure  # noqa: PT017
            else:
                assert {reply.result.error.code for reply in replies} == {3}
            if number == count // 3:
                settled_mb = server.memory_mb
        with pytest.raises(grpc.RpcError, match="not a valid Request"):
            list(channel.stream_stream("/shutterline.v1.Shutterline/Denoise")(iter([b"\xff\xff"])))
    print(f"{settled_mb:.0f} MB, then {server.memory_mb:.0f} MB")
    assert server.memory_mb < 1.1 * settled_mb
    assert "Traceback" not in server.log
    eventually(lambda: server.metric("shutterline_memory_reserved_bytes") == 0)


def test_bundles_count_as_their_messages_and_come_back_only_to_those_who_send_them(channel):
    stub = ShutterlineStub(channel)
    requests = [pb.Request(settings=settings()), *[frame()] * 40]
    plain = list(stub.Denoise(iter(requests)))
    packed = list(stub.Denoise(iter([pb.Request(bundle=requests)])))
    assert len(packed) < len(plain) == 41
    assert [reply for message in packed for reply in message.bundle or [message]] == plain
    for bad in (
        pb.Request(bundle=[frame()] * 257),
        pb.Request(bundle=[frame()], more=True),
        pb.Request(bundle=[pb.Request(bundle=[frame()])]),
    ):
        with pytest.raises(grpc.RpcError) as failure:
            list(stub.Denoise(iter([requests[0], bad])))
        assert failure.value.code() == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("size", [0, 1, 127, 128, 16_384, PIECE_BYTES, 2 * PIECE_BYTES + 1])
@pytest.mark.parametrize("together", [1, 3])
def test_our_encoder_and_parser_agree_with_protobufs(size, together):
    data, header = np.random.default_rng(size).bytes(size), {"gain": 2, "notes": ["x" * 200]}
    pieces = [piece for _ in range(2) for piece in split(pb.Reply(result=header), data)]
    ours = list(bundled(pieces, together))
    parsed = list(map(pb.Reply.FromString, ours))
    theirs = [message.SerializeToString() for message in parsed]
    for replies in (
        [(reply, reply.data) for message in parsed for reply in message.bundle or [message]],
        *(
            [pair for wire in sent for pair in replies_in(memoryview(wire))]
            for sent in (ours, theirs)
        ),
    ):
        wholes = filter(None, itertools.starmap(Joiner(size).add, replies))
        found = [(first.result, b"".join(parts)) for first, parts in wholes]
        assert found == [(pb.Result(**header), data)] * 2


def test_fields_of_a_later_release_are_skipped_as_protobuf_skips_them():
    unknown = bytes.fromhex("a106" + "ff" * 8 + "a506" + "ff" * 4 + "a006ff01" + "a2060161")
    reply = pb.Reply(result=pb.Result(gain=2), data=b"pixels")
    for message in (reply, pb.Reply(bundle=[reply])):
        wire = unknown + message.SerializeToString() + unknown
        assert pb.Reply.FromString(wire).ListFields() == message.ListFields()
        ((found, data),) = replies_in(memoryview(wire))
        assert (found.result.gain, data) == (2, b"pixels")
