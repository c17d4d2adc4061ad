"""One stream, for files and grab loops alike. It outlives its connections."""

from dataclasses import replace
from types import TracebackType
from typing import Self

from shutterline.camera.errors import (
    InputError,
    UnavailableError,
)
from shutterline.camera.frames import Frame, Stamp
from shutterline.client.buffers import Buffer, copy_of
from shutterline.client.ledger import Entry
from shutterline.client.link import Link
from shutterline.client.numbering import frames_between
from shutterline.proto.convert import (
    stamp_message,
)


class Stream(Link):
    """Hands every submitted frame's result to `on_result`: in order, on the stream's own thread.

    Lossless, `submit` waits while the queue is full. Live, it never waits: the oldest window
    that has not been sent is dropped. Get one from `Client.stream`.
    """

    cancelled = False

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if kind or self.cancelled:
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
        stamp = Stamp(0, frame_id, timestamp, time_s, shutter_s, readout_ratio)
        try:
            frame_id = None if frame_id is None else int(frame_id)
            index = self.last.index + frames_between(self.last.frame_id, frame_id)
            stamp_message(stamp := replace(stamp, index=index, frame_id=frame_id))
        except (TypeError, ValueError, OverflowError):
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
            while self.live and len(self.ledger.open) > self.capacity:
                if not self.ledger.drop_oldest_window():
                    break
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
        self.cancelled = True
        self.abort(UnavailableError("The stream was cancelled."))
        self.join()

    def join(self) -> None:
        """Wait until it has ended, in whatever way."""
        self.wait_until(lambda: self.finished)
