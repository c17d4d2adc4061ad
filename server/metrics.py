"""Prometheus metrics. Every label comes from a fixed set, never from a client."""

from prometheus_client import Counter, Gauge, Histogram

BUCKETS_S = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 2, 5, 10, 30)

STAGE_SECONDS = Histogram(
    "shutterline_stage_seconds",
    "Time in each stage of serving.",
    ["task", "stage"],
    buckets=BUCKETS_S,
)
FRAMES = Counter("shutterline_frames", "Frames answered.", ["task", "outcome"])
STREAMS = Gauge("shutterline_streams_open", "Streams that have been admitted and are still open.")
MEMORY_BYTES = Gauge("shutterline_memory_reserved_bytes", "How much of the memory budget is taken.")
