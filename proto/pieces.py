"""Long data travels in pieces, so that a stock stub with its 4 MB limit can carry any frame.

Short data travels in bundles, because each message has a cost of its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Generic, TypeVar

from shutterline.camera.errors import InputError
from shutterline.proto.encoding import BUNDLE, DATA, Data, Encoded, as_field
from shutterline.proto.shutterline_pb2 import Reply, Request

M = TypeVar("M", Request, Reply)
PIECE_BYTES = 3 << 20
"""Under gRPC's default limit of 4 MiB a message, so that stock stubs need no options."""
MAX_PIECES = 1 << 17
"""Bounds the work that a peer can cause with tiny pieces."""
MAX_BUNDLE = 256
UNARY_BYTES = 4_000_000
"""A single call cannot be split, so its frame must fit in gRPC's default limit."""


def split(first: M, data: Data = b"") -> Iterator[Encoded]:
    """The messages that carry `data`, starting with the one that has the header."""
    for start in range(0, len(data) or 1, PIECE_BYTES):
        message = type(first)() if start else first
        message.more = start + PIECE_BYTES < len(data)
        piece: Data = memoryview(data)[start : start + PIECE_BYTES]
        yield [message.SerializeToString(), *as_field(DATA, [piece])]


def bundle_size(data_bytes: int) -> int:
    """How many messages with this much data go into one."""
    return min(max(PIECE_BYTES // (data_bytes + 1024), 1), MAX_BUNDLE)


def bundled(messages: Iterable[Encoded], size: int = 1) -> Iterator[bytes]:
    """Ready to send, `size` at a time."""
    messages = iter(messages)
    while group := list(islice(messages, size)):
        if len(group) > 1:
            group = [as_field(BUNDLE, parts) for parts in group]
        yield b"".join(chain.from_iterable(group))


def unbundled(message: Request) -> Sequence[Request]:
    if not message.bundle:
        return [message]
    if len(message.bundle) > MAX_BUNDLE or len(message.ListFields()) > 1:
        raise InputError(f"A bundle holds up to {MAX_BUNDLE} messages, and nothing else.")
    return message.bundle


class Joiner(Generic[M]):
    """Collects pieces, and refuses to hold more than `limit_bytes`."""

    def __init__(self, limit_bytes: int) -> None:
        self.limit_bytes = limit_bytes
        self.first: M | None = None
        self.pieces: list[Data] = []
        self.size_bytes = 0

    def add(self, message: M, data: Data) -> tuple[M, list[Data]] | None:
        """Once the last piece is in: the message with the header, and all of the data."""
        if (message.WhichOneof("header") is None) == (self.first is None):
            raise InputError(
                "A message needs a header unless the one before it set `more`, and then it must "
                "have none."
            )
        first = message if self.first is None else self.first
        self.pieces.append(data)
        self.size_bytes += len(data)
        if self.size_bytes > self.limit_bytes or len(self.pieces) > MAX_PIECES:
            raise InputError(
                f"The data goes on past {self.limit_bytes:,} bytes or {MAX_PIECES:,} pieces, more "
                "than these settings allow."
            )
        if message.more:
            self.first = first
            return None
        pieces = self.pieces
        self.first = None
        self.pieces = []
        self.size_bytes = 0
        return first, pieces
