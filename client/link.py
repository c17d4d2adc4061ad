"""Carries a stream's frames to a server and their results back, over as many calls as it takes."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, islice, starmap
from typing import Any

import grpc

from shutterline.camera.errors import (
    CapacityError,
    InputError,
    ServerError,
    ShutterlineError,
    UnavailableError,
)
from shutterline.camera.frames import Flush, Frame, Result, Stamp
from shutterline.camera.ramp import check_exposure
from shutterline.camera.settings import Settings
from shutterline.client.connection import Connection
from shutterline.client.ledger import Ledger
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.channel import ADMITTED, STREAM_KEY
from shutterline.proto.convert import (
    frame_message,
    result_from,
    settings_from,
    settings_message,
)
from shutterline.proto.encoding import Encoded, replies_in
from shutterline.proto.pieces import Joiner, bundle_size, bundled, split

Batch = Sequence[Frame | Flush]
POLL_S = 0.1
STRIKES = 4
"""A window that is the server's only work when it dies this often in a row is failed."""
QUEUE_BYTES = 64 << 20


def requests_for(item: Frame | Flush) -> Iterator[Encoded]:
    if isinstance(item, Flush):
        return split(pb.Request(flush=pb.Flush()))
    return split(pb.Request(frame=frame_message(item)), item.data)


class Link:
    """Its threads run from its creation until the stream is finished."""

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
        # Live, two blocks may have begun to travel while a third is filling.
        self.capacity = max(2 * window.span + 2, 3 * window.block)
        self.spare = 1 if window.block == 1 else 0
        """Frames that are sent beyond what the oldest window needs."""
        if not live:
            self.capacity = max(self.capacity, min(QUEUE_BYTES // self.layout.frame_bytes, 512))
            self.spare = self.capacity
        self.counts: Counter[str] = Counter()
        """Frames so far, under "submitted", "ok", "error" and "dropped"."""
        self.ledger, self.last = Ledger(window), Stamp(-1)
        self.changed = threading.Condition()
        self.failure: BaseException | None = None
        self.call: Any = None
        self.server_id: str | None = None
        """What the server's log calls the stream, since it last connected."""
        self.attempt = self.strikes = 0
        self.connected = self.opened = self.closing = self.delivering = self.finished = False
        self.heard_s = time.monotonic()
        self.method = connection.streaming(settings.task.title())
        self.thread = threading.Thread(target=self.run, name="shutterline-run", daemon=True)
        self.thread.start()
        threading.Thread(target=self.watch, name="shutterline-watch", daemon=True).start()
        self.wait_for(lambda: self.opened)

    def wait_until(self, condition: Callable[[], bool]) -> None:
        """Not inside `on_result`, where nothing could change meanwhile."""
        with self.changed:
            while not condition() and threading.current_thread() is not self.thread:
                self.changed.wait(POLL_S)  # on Windows, Ctrl-C cannot break an endless wait

    def wait_for(self, condition: Callable[[], bool]) -> None:
        """Raises if the stream has failed."""
        with self.changed:
            self.wait_until(lambda: self.finished or (not self.failure and condition()))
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
            self.call = self.method(self.requests(self.attempt), metadata=self.connection.metadata)
        try:
            if ADMITTED in (metadata := self.call.initial_metadata() or ()):
                with self.changed:
                    self.server_id = dict(metadata).get(STREAM_KEY)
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

    def requests(self, attempt: int) -> Iterator[bytes]:
        settings, size = self.settings, bundle_size(self.layout.frame_bytes)
        yield from bundled(
            split(pb.Request(settings=settings_message(settings)), settings.dark_map)
        )
        batches = iter(lambda: self.next_to_send(attempt, size), [])
        for items in chain(self.samples_first(batches), batches):
            for message in bundled(chain.from_iterable(map(requests_for, items)), size):
                if self.connected:  # a slow upload is progress too
                    self.heard_s = time.monotonic()
                yield message

    def samples_first(self, batches: Iterator[Batch]) -> list[Batch]:
        """Where each frame brings its own exposure, the samples wait for that of the first."""
        samples = self.samples
        with suppress(InputError):
            for sample in samples:
                check_exposure(self.settings, sample.stamp)
            return [samples]
        first = next(batches, [])
        stamp = next((item.stamp for item in first if isinstance(item, Frame)), Stamp(0))
        stamped = [replace(one, stamp=replace(stamp, index=one.stamp.index)) for one in samples]
        return [stamped, first] if first else []

    def next_to_send(self, attempt: int, most: int) -> Batch:
        """Waits for something to send. Nothing, once the stream or this connection is over."""
        window = self.ledger.window
        with self.changed:
            while attempt == self.attempt:
                # After a crash, send one window alone, so that the blame falls on the right one.
                spare = 0 if self.strikes else self.spare
                take = partial(self.ledger.next_to_send, window.block + window.after + spare)
                if items := list(islice(iter(take, None), most)):
                    return items
                if self.closing and self.ledger.cursor == len(self.ledger.open):
                    break
                self.changed.wait()
        return []

    def receive(self) -> None:
        joiner = Joiner[pb.Reply](limit_bytes=2**31)
        for message in self.call:
            self.heard_s, results = time.monotonic(), []
            for reply, pieces in filter(None, starmap(joiner.add, replies_in(memoryview(message)))):
                if reply.HasField("settings"):
                    self.adopt(reply.settings)
                else:
                    results.append(result_from(reply.result, pieces, self.settings))
            if results:
                self.deliver(lambda: [*chain(*map(self.ledger.settle, results))])  # noqa: B023

    def adopt(self, resolved: pb.Settings) -> None:
        with self.changed:
            self.settings = settings_from(resolved, self.settings.task, self.settings.dark_map)
            self.samples = ()
            self.changed.notify_all()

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
