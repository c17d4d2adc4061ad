"""The client: arrays, clips and live streams in, results out."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack
from weakref import WeakSet

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError, UnavailableError, check_type
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.opening import clip_of_array
from shutterline.camera.stream.frames import Frame, Result, Stamp
from shutterline.camera.stream.settings import OutputKind, Settings, Task, Tier
from shutterline.client.connection import Connection, Credentials
from shutterline.client.streaming.buffers import Buffer, copy_of
from shutterline.client.streaming.clip_runner import Results, run_clip
from shutterline.client.streaming.stream import Stream
from shutterline.proto import shutterline_pb2 as pb

CONNECTING_S = 0.2


class Options(TypedDict, total=False):
    output: OutputKind
    output_bits: Literal[8, 16]
    gain: float | None
    tier: Tier
    temporal: bool
    window: int | None
    model: str | None


def settings_for(camera: Camera, task: Task, options: Options) -> Settings:
    named = {"window_frames" if key == "window" else key: value for key, value in options.items()}
    settings = Settings.for_camera(camera, task=task, **named)
    if settings.output != "rgb" and settings.output_bits != 8:
        raise InputError(f"{settings.output} output is float32; leave out --output-bits.")
    return settings


class Client:
    """With no `address` it starts a server of its own, which also serves the `models` folder.

    A stream gives up when the server has been away or silent for `timeout_s`. Where the address
    names several replicas, streams go to each in turn, unless `balance` is off.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        credentials: Credentials | None = None,
        models: Path | None = None,
        timeout_s: float = 60,
        balance: bool = True,
    ) -> None:
        check_type("address", address, str | None)
        check_type("credentials", credentials, Credentials | None)
        if not (isinstance(timeout_s, int | float) and timeout_s > 0):
            raise InputError(f"The timeout must be a number of seconds above 0, not {timeout_s!r}.")
        self.connection = Connection(address, credentials or Credentials(), models, balance=balance)
        self.timeout_s = timeout_s
        self.streams: WeakSet[Stream] = WeakSet()
        self.grab_loops: WeakSet[Stream] = WeakSet()
        """Those of them whose results are taken as they come."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind:
            self.grab_loops.clear()
        self.close()

    def close(self) -> None:
        """Wait for every frame that was submitted. A clip that is still being read fails."""
        try:
            for stream in list(self.grab_loops):
                stream.end()
                stream.join()
        finally:
            for stream in list(self.streams):
                stream.abort(UnavailableError("The client is closed."))
                stream.join()
            self.connection.close()

    def open_stream(
        self, settings: Settings, on_result: Callable[[Result], None], **options: Any
    ) -> Stream:
        stream = Stream(self.connection, settings, on_result, timeout_s=self.timeout_s, **options)
        self.streams.add(stream)
        return stream

    def models(self) -> pb.ListModelsReply:
        reply: pb.ListModelsReply = self.connection.call(
            "ListModels", pb.ListModelsRequest(), self.timeout_s
        )
        return reply

    def metrics(self) -> pb.GetMetricsReply:
        reply: pb.GetMetricsReply = self.connection.call(
            "GetMetrics", pb.GetMetricsRequest(), self.timeout_s
        )
        return reply

    def denoise(self, frames: Array, camera: Camera, **options: Unpack[Options]) -> Array:
        """One (H, W) frame, or an (N, H, W) stack, and the result likewise."""
        return self.whole(frames, camera, "denoise", options)

    def restore(self, frames: Array, camera: Camera, **options: Unpack[Options]) -> Array:
        """An (N, H, W) stack of raw frames, or (N, H, W, 3) of gamma-encoded RGB."""
        return self.whole(frames, camera, "restore", options)

    def whole(self, frames: Array, camera: Camera, task: Task, options: Options) -> Array:
        clip = clip_of_array(frames, camera)
        stack = np.stack([result.unwrap() for result in self.results(clip, task, **options)])
        return stack[0] if frames.shape == clip.camera.layout.shape else stack

    def results(
        self, clip: Clip, task: Task = "denoise", *, streams: int = 1, **options: Unpack[Options]
    ) -> Generator[Result, None, None]:
        """A clip of any length, a result at a time. Several `streams` share it between replicas."""
        check_type("clip", clip, Clip)
        settings = settings_for(clip.camera, task, options).for_clip()
        return (result for _, result in self.run(clip, settings, range(len(clip)), streams))

    def run(self, clip: Clip, settings: Settings, wanted: range, streams: int = 1) -> Results:
        if streams != 1:
            # gRPC deals streams out only among the replicas that it has reached by then.
            self.models()
            time.sleep(CONNECTING_S)
        return run_clip(self.open_stream, clip, settings, wanted, streams)

    def stream(
        self,
        camera: Camera,
        on_result: Callable[[Result], None],
        task: Task = "denoise",
        *,
        live: bool = False,
        samples: Sequence[Buffer] = (),
        **options: Unpack[Options],
    ) -> Stream:
        """For a grab loop. What is automatic comes from `samples`, or else from the first frame."""
        settings = settings_for(camera, task, options)
        if not callable(on_result) or not isinstance(samples, Iterable):
            raise InputError("`on_result` must be a function, and `samples` a list of frames.")
        frames = [
            Frame(Stamp(at), copy_of(sample, camera.layout), sample=True)
            for at, sample in enumerate(samples)
        ]
        self.grab_loops.add(
            stream := self.open_stream(settings, on_result, live=live, samples=frames)
        )
        return stream
