"""One stream, for files and grab loops alike. It outlives its connections."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import Self

import grpc

from shutterline.camera.errors import (
    CapacityError,
    InputError,
    ServerError,
    ShutterlineError,
    UnavailableError,
)
from shutterline.camera.stream.frames import Frame, Result, Stamp
from shutterline.camera.stream.settings import Settings
from shutterline.client.connection import Connection
from shutterline.client.streaming.buffers import Buffer, copy_of
from shutterline.client.streaming.frame_ids import frames_between
from shutterline.client.streaming.pending import Entry, PendingFrames, QueueLimits
from shutterline.client.streaming.transport import Batch, Call
from shutterline.proto.convert import stamp_message

POLL_S = 0.1
MAX_CRASHES = 4
"""A window that is the server's only work when it dies this often in a row is failed."""


class State(Enum):
    OPENING = auto()
    """No server has admitted it yet, so any refusal is final."""
    CONNECTED = auto()
    RECONNECTING = auto()
    FAILING = auto()
    """It has a `failure`, and its frames are getting their errors."""
    FINISHED = auto()


NEXT_STATES = {
    State.OPENING: {State.CONNECTED, State.FAILING, State.FINISHED},
    State.CONNECTED: {State.RECONNECTING, State.FAILING, State.FINISHED},
    State.RECONNECTING: {State.CONNECTED, State.FAILING, State.FINISHED},
    State.FAILING: {State.FINISHED},
    State.FINISHED: set(),
}


class CancelledError(UnavailableError):
    """By the stream's own user."""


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
        self.settings = settings
        """Replaced by the resolved ones before the first pixels come."""
        self.state = State.OPENING
        self.failure: BaseException | None = None
        self.counts: Counter[str] = Counter()
        """Frames so far, under "submitted", "ok", "error" and "dropped"."""
        self.server_id: str | None = None
        """What the server's log calls the stream, since it last connected."""
        self.limits = QueueLimits.of(settings, live=live)

        self._connection = connection
        self._on_result = on_result
        self._timeout_s = timeout_s
        self._live = live
        self._samples = samples
        self._pending = PendingFrames(settings.window)
        self._last = Stamp(-1)
        self._input_ended = False
        self._call: Call | None = None
        self._calls_ended = 0
        self._crashes = 0
        self._heard_s = time.monotonic()
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name="shutterline-run", daemon=True)
        self._thread.start()
        threading.Thread(target=self._watch, name="shutterline-watch", daemon=True).start()
        self._wait_or_raise(lambda: self.state is not State.OPENING)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind or isinstance(self.failure, CancelledError):
            self.cancel()
        else:
            self.close()

    @property
    def finished(self) -> bool:
        return self.state is State.FINISHED

    @property
    def waiting(self) -> int:
        """How many frames are queued or on their way."""
        return len(self._pending.open)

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
        stamp = Stamp(0, frame_id, timestamp, time_s, shutter_s, readout_ratio)
        try:
            frame_id = None if frame_id is None else int(frame_id)
            index = self._last.index + frames_between(self._last.frame_id, frame_id)
            stamp = replace(stamp, index=index, frame_id=frame_id)
            stamp_message(stamp)
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"Ids and timestamps must be 64-bit integers, and the rest numbers, unlike {stamp}."
            ) from None
        try:
            entry = Entry(Frame(stamp, copy_of(buffer, self.settings.camera.layout)))
        except InputError as fault:
            entry = Entry(Frame(stamp, b""), InputError(str(fault)))
        self.put(entry)
        return index

    def put(self, entry: Entry) -> None:
        """Queue a frame that has its stamp already."""
        capacity = self.limits.capacity
        with self._changed:
            self._wait_or_raise(lambda: self._live or self._pending.wanted < capacity)
            if self._input_ended:
                raise InputError("The stream is closed.")
            self._pending.add(entry)
            self._last = entry.frame.stamp
            if not entry.frame.context:
                self.counts["submitted"] += 1
            if self._live:
                self._pending.drop_down_to(capacity)
            self._changed.notify_all()

    def flush(self) -> None:
        """Have every frame so far answered, without waiting. Later ones are unrelated to them."""
        with self._changed:
            self._pending.flush()
            self._changed.notify_all()

    def drain(self) -> None:
        """Flush, and wait for the answers."""
        self.flush()
        self._wait_or_raise(lambda: not self.waiting)

    def end(self) -> None:
        """Submit no more."""
        with self._changed:
            self._input_ended = True
            self.flush()

    def join(self) -> None:
        """Wait until it has finished, in whatever way."""
        self._wait(lambda: self.finished)

    def close(self) -> None:
        """Wait for every result. Raises if the stream failed."""
        self.end()
        self._wait_or_raise(lambda: self.finished)

    def cancel(self) -> None:
        """Stop now. Frames that have no result yet get an error."""
        self.abort(CancelledError("The stream was cancelled."))
        self.join()

    def abort(self, failure: BaseException) -> None:
        """Start to fail, unless it has already."""
        with self._changed:
            if self._enter(State.FAILING):
                self.failure = failure
            if self._call:
                self._call.cancel()

    def _enter(self, state: State) -> bool:
        """Whether that is a step from the present state."""
        with self._changed:
            if allowed := state in NEXT_STATES[self.state]:
                self.state = state
                self._changed.notify_all()
        return allowed

    def _wait(self, condition: Callable[[], bool]) -> None:
        """Not inside `on_result`, where nothing could change meanwhile."""
        with self._changed:
            while not condition() and threading.current_thread() is not self._thread:
                self._changed.wait(POLL_S)  # on Windows, Ctrl-C cannot break an endless wait

    def _wait_or_raise(self, condition: Callable[[], bool]) -> None:
        """A failure is raised only once every frame has its error."""
        with self._changed:
            self._wait(lambda: self.finished or (self.state is not State.FAILING and condition()))
            if self.failure:
                raise self.failure

    def _note_progress(self) -> None:
        if self.state is State.CONNECTED:
            self._heard_s = max(self._heard_s, time.monotonic())

    def _watch(self) -> None:
        """Give up once the server has been away, or has owed a result, for too long."""
        while not self.finished:
            with self._changed:
                if not self._pending.answerable:
                    self._note_progress()
            if time.monotonic() - self._heard_s > self._timeout_s:
                silence = f"The server has not answered for {self._timeout_s:g} s"
                self.abort(UnavailableError(f"{silence}, so the stream gave up."))
            time.sleep(POLL_S)

    def _run(self) -> None:
        try:
            while self.state is not State.FAILING and not self._converse():
                time.sleep(POLL_S)
        except BaseException as failure:  # the caller's thread raises it
            self.abort(failure)
        try:
            if isinstance(self.failure, ShutterlineError):
                self._deliver(partial(self._pending.fail, self.failure, everything=True))
        finally:
            self._enter(State.FINISHED)

    def _converse(self) -> bool:
        """Use one call for as long as it lasts. Whether the stream is complete."""
        with self._changed:
            self._pending.rewind()
            take = partial(self._take, self._calls_ended)
            call = Call(self._connection, self.settings, self._samples, take, self._note_progress)
            self._call = call
        try:
            if (server_id := call.admission()) is not None:
                self.server_id = server_id
                self._enter(State.CONNECTED)
                self._note_progress()
            for reply in call.replies():
                if isinstance(reply, Settings):
                    self.settings = reply
                    self._samples = ()
                else:
                    self._deliver(partial(self._pending.settle_all, reply))
            if self._pending.wanted:
                raise ServerError("The server ended the stream without answering every frame.")
        except grpc.RpcError as failure:
            self._recover(self._connection.explain(failure))
            return False
        finally:
            with self._changed:
                self._calls_ended += 1
                self._changed.notify_all()
        return True

    def _recover(self, error: ShutterlineError) -> None:
        """Raise unless another call may do better."""
        if self._connection.private and isinstance(error, UnavailableError):
            time.sleep(POLL_S)  # its socket closes a moment before it can be seen to have exited
            self._connection.private.check()
        # A server may still count the broken call against its limits.
        if self.state is State.OPENING or not isinstance(error, UnavailableError | CapacityError):
            raise error
        with self._changed:
            if self._enter(State.RECONNECTING) and self._pending.answerable:
                self._crashes += 1
        if self._crashes >= MAX_CRASHES:
            fault = ServerError(
                f"The server was lost {MAX_CRASHES} times in a row while it worked on this frame."
            )
            self._deliver(partial(self._pending.fail, fault, everything=False))

    def _take(self, call_number: int, most: int) -> Batch:
        """Waits for something to send. Nothing, once the input or this call is over."""
        window = self.settings.window
        with self._changed:
            while call_number == self._calls_ended:
                # After a crash, send one window alone, so that the blame falls on the right one.
                ahead = 0 if self._crashes else self.limits.ahead
                next_item = partial(self._pending.next_to_send, window.block + window.after + ahead)
                if batch := list(islice(iter(next_item, None), most)):
                    return batch
                if self._input_ended and self._pending.all_sent:
                    break
                self._changed.wait()
        return []

    def _deliver(self, settle: Callable[[], list[Result]]) -> None:
        with self._changed:
            results = settle()
            self._crashes = 0
            self._heard_s = math.inf  # the time that `on_result` takes is not the server's
            self._changed.notify_all()
        try:
            for result in results:
                self.counts["dropped" if result.dropped else "error" if result.error else "ok"] += 1
                self._on_result(result)
        finally:
            with self._changed:
                self._heard_s = time.monotonic()
