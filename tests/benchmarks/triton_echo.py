"""Times a pass-through model on Triton, on loopback. It needs nvidia-pytriton."""

import json
import socket
import sys
import threading
import time

import numpy as np
from pytriton.decorators import batch
from pytriton.model_config import ModelConfig, Tensor
from pytriton.triton import Triton, TritonConfig
from tritonclient import grpc

IN_FLIGHT = 8


@batch
def echo(frame):
    return {"result": frame.astype(np.float32)}


def seconds_a_frame(port, size):
    width, height = map(int, size.split("x"))
    frame, room = np.ones((1, height, width), np.uint16), threading.Semaphore(IN_FLIGHT)

    def on_result(result, error):
        assert not error and result.as_numpy("result").shape == frame.shape
        room.release()

    def stream(seconds):
        count, started = 0, time.perf_counter()
        client.start_stream(on_result)
        while time.perf_counter() < started + seconds:
            assert room.acquire(timeout=60)
            request = grpc.InferInput("frame", frame.shape, "UINT16").set_data_from_numpy(frame)
            client.async_stream_infer("echo", [request])
            count += 1
        client.stop_stream()
        return (time.perf_counter() - started) / count

    with grpc.InferenceServerClient(f"127.0.0.1:{port}") as client:
        stream(1)
        return stream(3)


with socket.create_server(("127.0.0.1", 0)) as held:
    port = held.getsockname()[1]
config = TritonConfig(
    grpc_address="127.0.0.1", grpc_port=port, allow_http=False, allow_metrics=False
)
with Triton(config=config) as triton:
    ports = [
        [Tensor(name=name, dtype=kind, shape=(-1, -1))]
        for name, kind in (("frame", np.uint16), ("result", np.float32))
    ]
    triton.bind("echo", echo, *ports, config=ModelConfig(max_batch_size=IN_FLIGHT))
    triton.run()
    times = {size: seconds_a_frame(port, size) for size in sys.argv[1:]}
print(json.dumps(times))
