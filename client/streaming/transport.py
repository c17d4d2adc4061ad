"""One gRPC call of a stream: its frames as messages, and its replies as results."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain

from shutterline.camera.errors import InputError
from shutterline.camera.stream.frames import Flush, Frame, Result, Stamp
from shutterline.camera.stream.readout import check_exposure
from shutterline.camera.stream.settings import Settings
from shutterline.client.connection import Connection
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.channel import ADMITTED, STREAM_KEY
from shutterline.proto.convert import frame_message, result_from, settings_from, settings_message
from shutterline.proto.encoding import Encoded, replies_in
from shutterline.proto.pieces import Joiner, bundle_size, bundled, split

Batch = Sequence[Frame | Flush]
MAX_RESULT_BYTES = 2**31


def requests_for(item: Frame | Flush) -> Iterator[Encoded]:
    if isinstance(item, Flush):
        return split(pb.Request(flush=pb.Flush()))
    return split(pb.Request(frame=frame_message(item)), item.data)


def with_samples(
    settings: Settings, samples: Sequence[Frame], batches: Iterator[Batch]
) -> Iterator[Batch]:
    """Where each frame brings its own exposure, the samples wait for that of the first."""
    with suppress(InputError):
        for sample in samples:
            check_exposure(settings, sample.stamp)
        return chain([samples], batches)
    if not (first := next(batches, [])):
        return iter([])
    stamp = next((item.stamp for item in first if isinstance(item, Frame)), Stamp(0))
    stamped = [replace(one, stamp=replace(stamp, index=one.stamp.index)) for one in samples]
    return chain([stamped, first], batches)


class Call:
    """Sends whatever `take` gives, until that is nothing. `take` is told how many items fit.

    `on_progress` is called for every message that goes or comes.
    """

    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        samples: Sequence[Frame],
        take: Callable[[int], Batch],
        on_progress: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._on_progress = on_progress
        method = connection.streaming(settings.task.title())
        self._call = method(self._requests(samples, take), metadata=connection.metadata)

    def _requests(self, samples: Sequence[Frame], take: Callable[[int], Batch]) -> Iterator[bytes]:
        settings = self._settings
        opening = pb.Request(settings=settings_message(settings))
        yield from bundled(split(opening, settings.dark_map))
        size = bundle_size(settings.camera.layout.frame_bytes)
        for batch in with_samples(settings, samples, iter(lambda: take(size), [])):
            for message in bundled(chain.from_iterable(map(requests_for, batch)), size):
                self._on_progress()
                yield message

    def admission(self) -> str | None:
        """Waits for the server to accept the settings, and gives what its log calls the stream."""
        metadata = self._call.initial_metadata() or ()
        return dict(metadata).get(STREAM_KEY, "") if ADMITTED in metadata else None

    def replies(self) -> Iterator[Settings | list[Result]]:
        """The resolved settings, and then results as they were bundled."""
        joiner = Joiner[pb.Reply](MAX_RESULT_BYTES)
        settings = self._settings
        for message in self._call:
            self._on_progress()
            results = []
            for piece in replies_in(memoryview(message)):
                if not (whole := joiner.add(*piece)):
                    continue
                reply, data = whole
                if reply.HasField("settings"):
                    yield settings_from(reply.settings, settings.task, settings.dark_map)
                else:
                    results.append(result_from(reply.result, data, settings))
            if results:
                yield results

    def cancel(self) -> None:
        self._call.cancel()
