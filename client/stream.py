"""One stream, for files and grab loops alike. It outlives its connections."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from types import TracebackType
from typing import Any, Self

import grpc

from shutterline.camera.errors import (
    CapacityError,
    InputError,
    ServerError,
    ShutterlineError,
    UnavailableError,
)
from shutterline.camera.frames import Flush, Frame, Result, Stamp
from shutterline.camera.settings import Settings
from shutterline.client.buffers import Buffer, copy_of
from shutterline.client.connection import Connection
from shutterline.client.ledger import Entry, Ledger
from shutterline.client.numbering import frames_between
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.channel import ADMITTED
from shutterline.proto.convert import (
    frame_message,
    result_from,
    settings_from,
    settings_message,
    stamp_message,
)
from shutterline.proto.pieces import Joiner, split

POLL_S = 0.1
STRIKES = 4
"""A window that is the server's only work when it dies this often in a row is failed."""
QUEUE_BYTES = 64 << 20


class Stream:
    """Hands every submitted frame's result to `on_result`: in order, on the stream's own thread.

    Lossless, `submit` waits while the queue is full. Live, it never waits: the oldest window
    that has not been sent is dropped. Get one from `Client.stream`.
    """

    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        on_result: Callable[[Result], None],
        *,
        timeout_s: float,
        live: bool = False,
        samples: Sequence[Frame] = (),
    ) -> None:
        settings.check()
        self.connection, self.on_result, self.timeout_s, self.live = (
            connection,
            on_result,
            timeout_s,
            live,
        )
        self.settings, self.samples = settings, samples
        """The settings are replaced by the resolved ones before the first pixels come."""
        self.layout, window = settings.camera.layout, settings.window
        self.capacity = 2 * window.span + 2
        if not live:
            self.capacity = max(self.capacity, min(QUEUE_BYTES // self.layout.frame_bytes, 32))
        self.counts: Counter[str] = Counter()
        """Frames so far, under "submitted", "ok", "error" and "dropped"."""
        self.ledger, self.last = Ledger(window), Stamp(-1)
        self.changed = threading.Condition()
        self.failure: BaseException | None = None
        self.call: Any = None
        self.attempt = self.strikes = 0
        self.connected = self.opened = self.closing = self.delivering = self.finished = False
        self.heard_s = time.monotonic()
        self.stub = connection.stub
        for target in (self.run, self.watch):
            threading.Thread(
                target=target, name=f"shutterline-{target.__name__}", daemon=True
            ).start()
        self.wait_for(lambda: self.opened)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if kind:
            self.cancel()
        else:
            self.close()

    def submit(
        self,
        buffer: Buffer,
        *,
        frame_id: int | None = None,
        timestamp: int | None = None,
        time_s: float | None = None,
        shutter_s: float | None = None,
        readout_ratio: float | None = None,
    ) -> int:
        """Copy and queue a frame, and return its index. A jump in `frame_id` marks lost frames."""
        frame_id = None if frame_id is None else int(frame_id)
        index = self.last.index + frames_between(self.last.frame_id, frame_id)
        stamp = Stamp(index, frame_id, timestamp, time_s, shutter_s, readout_ratio)
        try:
            stamp_message(stamp)
        except (TypeError, ValueError):
            raise InputError(
                f"Ids and timestamps must be 64-bit integers, and the rest numbers, unlike {stamp}."
            ) from None
        try:
            self.put(Entry(Frame(stamp, copy_of(buffer, self.layout))))
        except InputError as fault:
            if self.failure or self.closing:
                raise
            self.put(Entry(Frame(stamp, b""), InputError(str(fault))))
        return index

    def put(self, entry: Entry) -> None:
        with self.changed:
            self.wait_for(lambda: self.live or len(self.ledger.open) < self.capacity)
            if self.closing:
                raise InputError("The stream is closed.")
            self.ledger.open.append(entry)
            self.last = entry.frame.stamp
            self.counts["submitted"] += not entry.frame.context
            while len(self.ledger.open) > self.capacity and self.ledger.drop_oldest_window():
                pass
            self.changed.notify_all()

    def flush(self) -> None:
        """Have every frame so far answered, without waiting. Later ones are unrelated to them."""
        with self.changed:
            self.ledger.flush()
            self.changed.notify_all()

    def end(self) -> None:
        """Submit no more."""
        with self.changed:
            self.closing = True
            self.flush()

    def close(self) -> None:
        """Wait for every result. Raises if the stream failed."""
        self.end()
        self.wait_for(lambda: self.finished)

    def cancel(self) -> None:
        """Stop now. Frames that have no result yet get an error."""
        self.abort(UnavailableError("The stream was cancelled."))
        with self.changed:
            self.changed.wait_for(lambda: self.finished)

    def wait_for(self, condition: Callable[[], bool]) -> None:
        with self.changed:
            self.changed.wait_for(lambda: self.finished or (not self.failure and condition()))
            if self.failure:
                raise self.failure

    def abort(self, failure: BaseException) -> None:
        with self.changed:
            if not self.finished:
                self.failure = self.failure or failure
            if self.call:
                self.call.cancel()
            self.changed.notify_all()

    def watch(self) -> None:
        """Give up once the server has been away, or has owed a result, for too long."""
        while not self.finished:
            with self.changed:
                if self.delivering or (self.connected and not self.ledger.answerable):
                    self.heard_s = time.monotonic()
            if time.monotonic() - self.heard_s > self.timeout_s:
                self.abort(
                    UnavailableError(
                        f"The server has not answered for {self.timeout_s:g} s, so the stream "
                        "gave up."
                    )
                )
            time.sleep(POLL_S)

    def run(self) -> None:
        try:
            while not self.failure and not self.converse():
                time.sleep(POLL_S)
        except BaseException as failure:  # the caller's thread raises it
            self.abort(failure)
        try:
            if isinstance(self.failure, ShutterlineError):
                self.deliver(lambda: self.ledger.fail(self.failure, everything=True))  # type: ignore[arg-type]
        finally:
            with self.changed:
                self.finished = True
                self.changed.notify_all()

    def converse(self) -> bool:
        """Use one connection for as long as it lasts. Whether the stream is complete."""
        with self.changed:
            self.ledger.rewind()
            method = getattr(self.stub, self.settings.task.title())
            self.call = method(self.requests(self.attempt), metadata=self.connection.metadata)
        try:
            if ADMITTED in (self.call.initial_metadata() or ()):
                with self.changed:
                    self.connected = self.opened = True
                    self.heard_s = time.monotonic()
                    self.changed.notify_all()
            self.receive()
            if any(not entry.frame.context for entry in self.ledger.open):
                raise ServerError("The server ended the stream without answering every frame.")
        except grpc.RpcError as failure:
            self.recover(self.connection.explain(failure))
            return False
        finally:
            with self.changed:
                self.connected, self.attempt = False, self.attempt + 1
                self.changed.notify_all()
        return True

    def recover(self, error: ShutterlineError) -> None:
        """Raise unless another connection may do better."""
        if self.connection.private and isinstance(error, UnavailableError):
            time.sleep(POLL_S)  # its socket closes a moment before it can be seen to have exited
            self.connection.private.check()
        # A server may still count the broken connection against its limits.
        if not (self.opened and isinstance(error, UnavailableError | CapacityError)):
            raise error
        with self.changed:
            self.strikes += self.connected and self.ledger.answerable
        if self.strikes >= STRIKES:
            fault = ServerError(
                f"The server was lost {STRIKES} times in a row while it worked on this frame."
            )
            self.deliver(lambda: self.ledger.fail(fault, everything=False))

    def requests(self, attempt: int) -> Iterator[pb.Request]:
        settings = self.settings
        yield from split(pb.Request(settings=settings_message(settings)), settings.dark_map)
        for item in chain(self.samples, iter(lambda: self.next_to_send(attempt), None)):
            if isinstance(item, Flush):
                yield pb.Request(flush=pb.Flush())
                continue
            for piece in split(pb.Request(frame=frame_message(item)), item.data):
                if self.connected:  # a slow upload is progress too
                    self.heard_s = time.monotonic()
                yield piece

    def next_to_send(self, attempt: int) -> Frame | Flush | None:
        """Waits for something to send. None once the stream or this connection is over."""
        window = self.ledger.window
        with self.changed:
            while attempt == self.attempt:
                # After a crash, send one window alone, so that the blame falls on the right one.
                spare = 0 if self.strikes else 1 if self.live else self.capacity
                if item := self.ledger.next_to_send(window.block + window.after + spare):
                    return item
                if self.closing and self.ledger.cursor == len(self.ledger.open):
                    break
                self.changed.wait()
        return None

    def receive(self) -> None:
        joiner = Joiner[pb.Reply](limit_bytes=2**31)
        for message in self.call:
            self.heard_s = time.monotonic()
            if not (whole := joiner.add(message)):
                continue
            reply, pieces = whole
            if reply.HasField("settings"):
                self.settings = settings_from(
                    reply.settings, self.settings.task, self.settings.dark_map
                )
                self.samples = ()
            else:
                result = result_from(reply.result, pieces, self.settings)
                self.deliver(lambda: self.ledger.settle(result))  # noqa: B023

    def deliver(self, settle: Callable[[], list[Result]]) -> None:
        with self.changed:
            results, self.strikes, self.delivering = settle(), 0, True
            self.changed.notify_all()
        try:
            for result in results:
                self.counts["dropped" if result.dropped else "error" if result.error else "ok"] += 1
                self.on_result(result)
        finally:
            self.heard_s, self.delivering = time.monotonic(), False
