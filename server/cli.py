"""The `server` command."""

import argparse
import asyncio
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from shutterline.camera.command_line.flags import Parser
from shutterline.camera.command_line.terminal import one_sentence_errors
from shutterline.camera.errors import validating
from shutterline.server.logs import start_logging

if TYPE_CHECKING:
    from shutterline.server.config import Config


def read_config() -> tuple["Config", int | None]:
    """The settings, and the id of the client's process if this is its private server."""
    from pydantic_settings import CliSettingsSource

    from shutterline.server.config import Config

    parser = Parser("server", description="Serve denoising and restoring over gRPC.")
    parser.add_argument("--owner", type=int, help=argparse.SUPPRESS)
    flags: CliSettingsSource[Parser] = CliSettingsSource(Config, root_parser=parser)
    arguments = parser.parse_args()
    with validating("the server's settings"):
        return Config(**flags(parsed_args=arguments)()), arguments.owner


def exit_with(owner: int) -> None:
    """Not by reading a pipe from it: on Windows, that would block the loading of libraries."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        psutil.Process(owner).wait()
    os._exit(0)


async def run(config: "Config", *, private: bool) -> None:
    from shutterline.server.app import serve
    from shutterline.server.pipeline.faults import TELL_CAUSES
    from shutterline.server.pipeline.registry.devices import choose_device
    from shutterline.server.pipeline.registry.library import PROBE, Library

    def announce(address: str) -> None:
        print(f"Listening on {address}, using {device.kind}.", flush=True)

    TELL_CAUSES.set(private)
    device = choose_device(
        config.device,
        PROBE.read_bytes(),
        half=config.precision == "half",
        engine_cache=config.engine_cache,
    )
    # A private server runs one job, so it loads only the models that the job needs.
    library = Library(config.models, device, warm=not private)
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    await serve(config, library, stop, announce)


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # The arrays here are small for BLAS, and its idle threads would spin against onnxruntime's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if not find_spec("onnxruntime"):
        sys.exit(
            "Running a server needs the cpu or gpu extra: install it, or give --server HOST:PORT."
        )
    with one_sentence_errors():
        config, owner = read_config()
        start_logging(logging.WARNING if owner else logging.INFO)
        if owner:
            threading.Thread(target=exit_with, args=[owner], daemon=True).start()
        asyncio.run(run(config, private=bool(owner)))
