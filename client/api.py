"""The client: arrays, clips and live streams in, results out."""

import queue
import threading
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, Self, TypedDict, Unpack

import grpc
import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import validating
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.dark_map import read_dark_map
from shutterline.camera.files.opening import clip_of_array
from shutterline.camera.frames import Frame, Result, Stamp
from shutterline.camera.sampling import samples_of
from shutterline.camera.settings import Settings, Task, Tier
from shutterline.client.buffers import Buffer, copy_of
from shutterline.client.connection import Connection, Credentials
from shutterline.client.ledger import Entry
from shutterline.client.stream import Stream
from shutterline.proto import shutterline_pb2 as pb


class Options(TypedDict, total=False):
    output: Literal["rgb", "linear", "raw"]
    output_bits: Literal[8, 16]
    gain: float | None
    tier: Tier
    model: str | None


def settings_for(camera: Camera, task: Task, options: Options) -> Settings:
    with validating("the options"):
        return Settings(camera=camera, task=task, dark_map=read_dark_map(camera), **options)


class Client:
    """With no `address` it starts a server of its own, which also serves the `models` folder.

    A stream gives up when the server has been away or silent for `timeout_s`.
    """

    def __init__(
        self,
        address: str | None = None,
        *,
        credentials: Credentials | None = None,
        models: Path | None = None,
        timeout_s: float = 60,
    ) -> None:
        self.connection = Connection(address, credentials or Credentials(), models)
        self.timeout_s = timeout_s

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def models(self) -> pb.ListModelsReply:
        connection = self.connection
        try:
            reply: pb.ListModelsReply = connection.stub.ListModels(
                pb.ListModelsRequest(), metadata=connection.metadata, timeout=self.timeout_s
            )
        except grpc.RpcError as failure:
            raise connection.explain(failure) from None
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
        self, clip: Clip, task: Task = "denoise", **options: Unpack[Options]
    ) -> Generator[Result, None, None]:
        """A clip of any length, a result at a time."""
        return (
            result
            for _, result in self.run(
                clip, settings_for(clip.camera, task, options), range(len(clip))
            )
        )

    def run(
        self, clip: Clip, settings: Settings, wanted: range
    ) -> Generator[tuple[Settings, Result], None, None]:
        """The resolved settings and the result of each `wanted` position."""
        settings.check()
        samples = [] if settings.model_checksums else samples_of(clip, wanted, settings)
        ready: queue.Queue[Result] = queue.Queue()
        # The callback waits for the caller to take a result, so that results cannot pile up.
        room = threading.Semaphore(2)

        def hand_over(result: Result) -> None:
            while not room.acquire(timeout=0.1) and not stream.failure:
                pass
            ready.put(result)

        def feed() -> None:
            # Neighbours go along as context, so that a range equals that part of the whole clip.
            reach = settings.window.reach
            try:
                for at in range(max(wanted.start - reach, 0), min(wanted.stop + reach, len(clip))):
                    stream.put(Entry(replace(clip.read(at), context=at not in wanted)))
                stream.end()
            except Exception as failure:
                stream.abort(failure)

        with Stream(
            self.connection, settings, hand_over, timeout_s=self.timeout_s, samples=samples
        ) as stream:
            del samples
            threading.Thread(target=feed, name="shutterline-feed", daemon=True).start()
            while not (stream.finished and ready.empty()):
                try:
                    result = ready.get(timeout=0.01)
                except queue.Empty:
                    continue
                room.release()
                if result.error and result.error is stream.failure:
                    break
                yield stream.settings, result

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
        frames = [
            Frame(Stamp(0), copy_of(sample, camera.layout), sample=True) for sample in samples
        ]
        settings = settings_for(camera, task, options)
        return Stream(
            self.connection,
            settings,
            on_result,
            timeout_s=self.timeout_s,
            live=live,
            samples=frames,
        )
