"""Prometheus metrics. Every label comes from a fixed set or a loaded model, never from a client."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from shutterline.camera.errors import CapacityError, ServerError, UnavailableError
from shutterline.camera.stream.frames import Result
from shutterline.camera.stream.settings import WINDOWS
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.pipeline.registry.selection import Selection

BUCKETS_S = [
    round(step * 10**power, 5) for power in range(-3, 1) for step in (1, 1.5, 2.5, 4, 6.5)
] + [10, 20, 60]
STAGES = ("receive", "window_wait", "queue", "inference", "send")
disable_created_metrics()  # type: ignore[no-untyped-call]

FRAME_SECONDS = Histogram(
    "shutterline_frame_seconds",
    "From a frame's first message to its result's last.",
    ["task", "model"],
    buckets=BUCKETS_S,
)
STAGE_SECONDS = Histogram(
    "shutterline_stage_seconds",
    "The stages that make up a frame's time.",
    ["task", "model", "stage"],
    buckets=BUCKETS_S,
)
STEP_SECONDS = Counter(
    "shutterline_step_seconds",
    "Time in each step of inference, summed over threads.",
    ["task", "step"],
)
BUSY_SECONDS = Counter("shutterline_busy_seconds", "Time that workers had work, summed over them.")
FRAMES = Counter("shutterline_frames", "Frames answered.", ["task", "outcome"])
PIXELS = Counter("shutterline_pixels", "Pixels of the frames that got a result.", ["task"])
CLIPPED = Counter("shutterline_clipped_pixels", "Those of them that were saturated.", ["task"])
FALLBACKS = Counter(
    "shutterline_fallback_frames",
    "Frames that got the general model, though their camera has its own.",
    ["task"],
)
DROPS = Counter("shutterline_dropped_frames", "Frames that live clients dropped.", ["task"])
CALLS = Counter("shutterline_calls", "Streams and single-frame calls that ended.", ["outcome"])
STREAMS = Gauge("shutterline_streams_open", "Streams that have been admitted and are still open.")
STREAMS_LIMIT = Gauge("shutterline_streams_limit", "Streams that may be open at once.")
QUEUED = Gauge("shutterline_queued_frames", "Frames whose window waits for a worker.")
BUFFERED = Gauge("shutterline_buffered_frames", "Frames that wait for the rest of their window.")
MEMORY_BYTES = Gauge("shutterline_memory_reserved_bytes", "How much of the memory budget is taken.")
BUDGET_BYTES = Gauge("shutterline_memory_budget_bytes", "The memory budget for frames.")
WORKERS = Gauge("shutterline_workers", "One for the CPU, or one for each GPU.")
DEVICE = Gauge("shutterline_device_info", "What models run on.", ["device", "precision"])
MODELS = Gauge(
    "shutterline_model_info", "The loaded models.", ["model", "task", "tier", "checksum"]
)

# A rate misses the first event of a series that does not start at zero.
for task in WINDOWS:
    for counter in (PIXELS, CLIPPED, FALLBACKS, DROPS):
        counter.labels(task)
    for outcome in ("ok", "refused", "failed"):
        FRAMES.labels(task, outcome)
for outcome in ("ok", "cancelled", "refused", "full", "interrupted", "failed"):
    CALLS.labels(outcome)


def describe(library: Library) -> None:
    WORKERS.set(library.device.count)
    DEVICE.labels(library.device.kind, "half" if library.device.half else "full").set(1)
    MODELS.clear()
    for manifest in (model.manifest for model in library.models):
        MODELS.labels(manifest.name, manifest.task, manifest.tier, manifest.checksum[:12]).set(1)


@dataclass(slots=True)
class Ticket:
    """When one frame reached each stage, by `time.perf_counter`."""

    began_s: float
    received_s: float
    queued_s: float = 0
    started_s: float = 0
    done_s: float = 0


@cache
def histograms(task: str, model: str) -> list[Histogram]:
    return [
        FRAME_SECONDS.labels(task, model),
        *(STAGE_SECONDS.labels(task, model, stage) for stage in STAGES),
    ]


class Meter:
    """Counts one stream's work. A frame is labelled with its restorer, or else its denoiser."""

    def __init__(self, selection: Selection) -> None:
        settings = selection.settings
        layout = selection.settings.camera.layout
        self.task = task = settings.mode
        self.frame_pixels = layout.width * layout.height
        self.fallbacks = selection.fallbacks
        self.main_models = {model.name for model in selection.by_task[settings.task]}
        self.ok = FRAMES.labels(task, "ok")
        self.pixels = PIXELS.labels(task)
        self.clipped = CLIPPED.labels(task)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        started_s = time.perf_counter()
        yield
        STEP_SECONDS.labels(self.task, name).inc(time.perf_counter() - started_s)

    def dropped(self, count: int) -> None:
        DROPS.labels(self.task).inc(count)

    def failed(self, error: Exception) -> None:
        FRAMES.labels(self.task, outcome_of(error)).inc()

    def answered(self, result: Result, ticket: Ticket) -> None:
        if result.error:
            self.failed(result.error)
            return
        self.ok.inc()
        self.pixels.inc(self.frame_pixels)
        self.clipped.inc(self.frame_pixels * result.clipped_share)
        if self.fallbacks.intersection(result.models):
            FALLBACKS.labels(self.task).inc()
        times = (
            ticket.began_s,
            ticket.received_s,
            ticket.queued_s,
            ticket.started_s,
            ticket.done_s,
            time.perf_counter(),
        )
        whole, *stages = histograms(
            self.task, next(name for name in result.models if name in self.main_models)
        )
        whole.observe(times[-1] - times[0])
        for stage, (start, end) in zip(stages, pairwise(times), strict=True):
            stage.observe(end - start)


def outcome_of(error: Exception) -> str:
    """`refused` is the caller's fault, and `failed` the server's."""
    kinds = {ServerError: "failed", CapacityError: "full", UnavailableError: "interrupted"}
    return kinds.get(type(error), "refused")  # type: ignore[arg-type]
