"""`client status`."""

import json
import sys
import time
from argparse import ArgumentParser, Namespace
from typing import Any

from colorama import just_fix_windows_console

from shutterline.camera.command_line.terminal import say
from shutterline.camera.errors import InputError, UnavailableError
from shutterline.client.commands.arguments import add_server, client_of
from shutterline.client.commands.server_metrics import Metrics
from shutterline.client.commands.table import print_table
from shutterline.proto.channel import DEFAULT_ADDRESS

CLEAR = "\x1b[H\x1b[2J"
TOTALS = {"refused": "REFUSED", "failed": "FAILED", "dropped": "DROPPED", "fallbacks": "FALLBACKS"}


def task_row(task: str, now: Metrics, change: Metrics, seconds: float) -> dict[str, Any]:
    """Rates and percentiles are of the last interval; faults count from the server's start."""
    frames = change.total("frames_total", task=task, outcome="ok")
    pixels = change.total("pixels_total", task=task)
    return {
        "frames_per_s": frames / seconds,
        "megapixels_per_s": pixels / seconds / 1e6,
        **{
            f"p{rank}_ms": 1e3 * change.quantile(rank / 100, "frame_seconds", task=task)
            if frames
            else None
            for rank in (50, 95, 99)
        },
        "clipped_share": change.total("clipped_pixels_total", task=task) / (pixels or 1),
        "refused": now.total("frames_total", task=task, outcome="refused"),
        "failed": now.total("frames_total", task=task, outcome="failed"),
        "dropped": now.total("dropped_frames_total", task=task),
        "fallbacks": now.total("fallback_frames_total", task=task),
    }


def summary(now: Metrics, earlier: Metrics, seconds: float) -> dict[str, Any]:
    change = now.since(earlier)
    gauges = (
        "streams_open",
        "streams_limit",
        "queued_frames",
        "buffered_frames",
        "memory_reserved_bytes",
        "memory_budget_bytes",
        "workers",
    )
    return {
        "device": next(iter(now.by("device", "device_info"))),
        "busy_share": min(change.total("busy_seconds_total") / seconds / now.total("workers"), 1),
        **{name: int(now.total(name)) for name in gauges},
        "tasks": {
            task: task_row(task, now, change, seconds) for task in now.by("task", "frames_total")
        },
    }


def show(address: str, facts: dict[str, Any]) -> None:
    say(
        f"{address} on {facts['device']}: {facts['busy_share']:.0%} busy, {facts['streams_open']} "
        f"of {facts['streams_limit']} streams, "
        f"{facts['memory_reserved_bytes'] / 1e6:,.0f} of "
        f"{facts['memory_budget_bytes'] / 1e6:,.0f} MB, "
        f"{facts['queued_frames']} frames queued, {facts['buffered_frames']} buffered"
    )
    print()
    rows = [
        (
            task,
            f"{row['frames_per_s']:,.1f}",
            f"{row['megapixels_per_s']:,.1f}",
            *(
                "-" if row[key] is None else f"{row[key]:,.1f}"
                for key in ("p50_ms", "p95_ms", "p99_ms")
            ),
            f"{row['clipped_share']:.1%}",
            *(f"{row[key]:,.0f}" for key in TOTALS),
        )
        for task, row in facts["tasks"].items()
    ]
    print_table(
        [
            (
                "TASK",
                "FRAMES/S",
                "MPIXEL/S",
                "P50 MS",
                "P95 MS",
                "P99 MS",
                "CLIPPED",
                *TOTALS.values(),
            ),
            *rows,
        ]
    )


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="print one reading, as in a pipe")
    parser.add_argument(
        "--interval", type=float, default=2, metavar="S", help="between readings (default: 2)"
    )
    add_server(parser, DEFAULT_ADDRESS)


def run(arguments: Namespace) -> None:
    if not 0.1 <= arguments.interval <= 3600:
        raise InputError(f"--interval must be 0.1 to 3600 seconds, not {arguments.interval:g}.")
    live = sys.stdout.isatty() and not (arguments.once or arguments.json)
    just_fix_windows_console()
    with client_of(arguments, balance=False) as client:
        earlier = Metrics.of(client)
        earlier_s = time.monotonic()
        while True:
            time.sleep(arguments.interval)
            try:
                now = Metrics.of(client)
                now_s = time.monotonic()
            except UnavailableError as error:
                if not live:
                    raise
                print(CLEAR, end="")
                say(str(error))
                continue
            facts = summary(now, earlier, now_s - earlier_s)
            if arguments.json:
                print(json.dumps(facts))
            else:
                print(CLEAR * live, end="")
                show(arguments.server, facts)
            if not live:
                return
            earlier = now
            earlier_s = now_s
