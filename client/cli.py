"""The `client` command. It imports only the command that is asked for, so --help is instant."""

import logging
import os
import signal
import sys
import warnings
from argparse import Namespace
from importlib import import_module

from shutterline.camera.command_line.flags import Parser
from shutterline.camera.command_line.terminal import one_sentence_errors
from shutterline.proto.channel import reuse_memory

COMMANDS = {
    "denoise": (
        "denoise underexposed raw frames",
        "clip.raw --width 1280 --height 1024 --pixel-format BayerRG12 --black-level 129",
    ),
    "restore": (
        "undo a rolling shutter with global reset",
        "frames/ --scan down --shutter 1ms --line-time 25us --fps 30",
    ),
    "calibrate": (
        "measure a camera from dark frames and flats",
        "--darks darks.tif --flats flats.tif --pattern mono --bits 12 -o camera.toml",
    ),
    "inspect": ("show what a file holds, or guess at an undescribed one", "clip.cine"),
    "convert": ("write the decoded pixels unchanged", "clip.cine --frames 0:100 -o clip.tif"),
    "models": ("list the server's models", "--server lab-pc:50051"),
    "status": ("watch a running server", "--server lab-pc:50051"),
    "benchmark": (
        "measure a server and the link to it",
        "--server lab-pc:50051 --size 1280x1024 --tier fast",
    ),
}
"""A summary and an example of each. Its module in `commands` has `add_flags` and `run`."""


def joined_ranges(arguments: list[str]) -> list[str]:
    """argparse would take the -3: of `--frames -3:` for a flag."""
    if "--frames" not in arguments[:-1]:
        return arguments
    at = arguments.index("--frames")
    return [*arguments[:at], f"--frames={arguments[at + 1]}", *arguments[at + 2 :]]


def parse(words: list[str]) -> Namespace:
    parser = Parser(
        "client", description="Denoise raw high-speed frames, and restore global-shutter video."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, example) in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary.capitalize()}.",
            epilog=f"Example: client {name} {example}",
        )
        if words[:1] == [name]:
            module = import_module(f"shutterline.client.commands.{name}")
            command.add_argument("--json", action="store_true", help="print JSON")
            module.add_flags(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(joined_ranges(words))


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.disable()  # libraries log what we report ourselves
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    reuse_memory()
    with one_sentence_errors():
        arguments = parse(sys.argv[1:])
        arguments.run(arguments)
