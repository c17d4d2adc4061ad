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
from pathlib import Path
from typing import TYPE_CHECKING

from shutterline.camera.errors import validating
from shutterline.camera.files.text import check_keys, read_toml
from shutterline.camera.flags import Parser
from shutterline.camera.terminal import one_sentence_errors
from shutterline.server.logs import start_logging

if TYPE_CHECKING:
    from shutterline.server.config import Config


def read_config() -> tuple["Config", int | None]:
    """The settings, and the id of the client's process if this is its private server."""
    from shutterline.server.config import Config

    parser = Parser(
        "server",
        description="Serve denoising and restoring over gRPC.",
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument(
        "--config",
        type=Path,
        help="a TOML file of these settings; SHUTTERLINE_* variables override it, and flags both",
    )
    parser.add_argument("--owner", type=int, help=argparse.SUPPRESS)
    for name, field in Config.model_fields.items():
        default = (
            f" (default: {field.default})" if field.default and not field.default_factory else ""
        )
        action = "store_true" if field.annotation is bool else "store"
        parser.add_argument(
            f"--{name.replace('_', '-')}", action=action, help=f"{field.description}{default}"
        )
    flags = vars(parser.parse_args())
    owner, saved = flags.pop("owner", None), {}
    if path := flags.pop("config", None):
        check_keys(saved := read_toml(path), Config.model_fields, path)
    saved = {
        key: value
        for key, value in saved.items()
        if not os.environ.get(f"SHUTTERLINE_{key.upper()}")
    }
    with validating("the server's settings"):
        return Config(**saved | flags), owner


def exit_with(owner: int) -> None:
    """Not by reading a pipe from it: on Windows, that would block the loading of libraries."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        psutil.Process(owner).wait()
    os._exit(0)


async def run(config: "Config", *, private: bool) -> None:
    from shutterline.server.app import serve
    from shutterline.server.pipeline.devices import choose_device
    from shutterline.server.pipeline.faults import TELL_CAUSES
    from shutterline.server.pipeline.library import PROBE, Library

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
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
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
