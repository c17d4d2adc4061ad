"""How both ends set up their channels."""

import re

SERVICE = "shutterline.v1.Shutterline"
DEFAULT_ADDRESS = "127.0.0.1:50051"
LISTENING = re.compile(r"Listening on (\S+), using ")
"""What a server prints once it accepts calls."""

KEEPALIVE = [
    # A peer that vanishes without closing its socket is noticed within 30 s.
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
]

ADMITTED = ("shutterline-stream", "admitted")
"""The server's initial metadata, once it has accepted a stream's settings."""
STREAM_KEY = "shutterline-stream-id"
"""In the same metadata: what the server's log calls the stream."""


def reuse_memory() -> None:
    """Halve the cost of a message on Linux, where each one's buffers would be fresh pages.

    glibc keeps freed memory in proportion to the largest block that it has seen, up to 32 MiB.
    That holds for the whole process, so only our own commands call this.
    """
    bytes(31 << 20)
