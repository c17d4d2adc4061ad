"""One streaming call's messages, as whole frames and results."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

import grpc

from shutterline.camera.errors import InputError, UnavailableError
from shutterline.camera.stream.frames import Flush, Frame, Result
from shutterline.camera.stream.settings import Settings
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.convert import frame_from, pixel_bytes, result_message, settings_message
from shutterline.proto.encoding import Encoded
from shutterline.proto.pieces import (
    PIECE_BYTES,
    Joiner,
    bundle_size,
    bundled,
    split,
    unbundled,
)

SHUTTING_DOWN = "The server is shutting down."


def replies(item: Settings | Result) -> Iterator[Encoded]:
    if isinstance(item, Settings):
        return split(pb.Reply(settings=settings_message(item)))
    return split(pb.Reply(result=result_message(item)), pixel_bytes(item))


class Wire:
    def __init__(self, context: Any, stall_s: float) -> None:
        self.context = context
        self.stall_s = stall_s
        self.ending = False
        self.deadline: asyncio.Timeout | None = None
        self.unread: deque[pb.Request] = deque()
        self.takes_bundles = False

    def end(self) -> None:
        """Read no more: the server is shutting down."""
        self.ending = True
        if self.deadline and not self.deadline.expired():
            self.deadline.reschedule(0)

    async def read(self, *, patient: bool = False) -> pb.Request | None:
        """The next message, or None at the end. Between frames a camera may idle for ever."""
        if self.unread:
            return self.unread.popleft()
        if self.ending:
            raise UnavailableError(SHUTTING_DOWN)
        try:
            async with asyncio.timeout(None if patient else self.stall_s) as self.deadline:
                message = await self.context.read()
        except TimeoutError:
            raise UnavailableError(
                SHUTTING_DOWN if self.ending else f"No data came for {self.stall_s:g} s."
            ) from None
        finally:
            self.deadline = None
        if message is grpc.aio.EOF:
            return None
        self.takes_bundles |= bool(message.bundle)
        self.unread.extend(unbundled(message))
        return self.unread.popleft()

    async def data_of(self, first: pb.Request, limit_bytes: int) -> bytes:
        joiner = Joiner[pb.Request](limit_bytes)
        message = first
        while not (whole := joiner.add(message, message.data)):
            if (following := await self.read()) is None:
                raise InputError("The stream ended while `more` was set.")
            message = following
        return b"".join(whole[1])

    async def frames(self, settings: Settings) -> AsyncIterator[tuple[Frame | Flush, float]]:
        # A frame of the wrong size fails alone, unless it is wrong by far.
        limit_bytes = 2 * settings.camera.layout.frame_bytes + PIECE_BYTES
        next_index = 0
        while (message := await self.read(patient=True)) is not None:
            if message.HasField("settings"):
                raise InputError("A stream's settings cannot change; open another stream.")
            began_s = time.perf_counter()
            data = await self.data_of(message, limit_bytes)
            if message.HasField("flush"):
                yield Flush(), began_s
            else:
                frame = frame_from(message.frame, data, next_index)
                next_index = next_index if frame.sample else min(frame.stamp.index, 2**63) + 1
                yield frame, began_s

    async def send(self, items: Sequence[Settings | Result]) -> None:
        sizes = [len(pixel_bytes(item)) for item in items if isinstance(item, Result)]
        size = bundle_size(max(sizes, default=0)) if self.takes_bundles else 1
        for message in bundled((reply for item in items for reply in replies(item)), size):
            try:
                async with asyncio.timeout(self.stall_s):
                    await self.context.write(message)
            except TimeoutError:
                raise UnavailableError(f"The client read nothing for {self.stall_s:g} s.") from None
