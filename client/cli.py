"""The `client` command. It imports little until it knows what to do, so --help is instant."""

import argparse
import logging
import os
import signal
import sys
import warnings
from importlib import import_module
from pathlib import Path

from shutterline.camera.flags import CAMERA_FLAGS, RESET_FLAGS, Parser, add_camera
from shutterline.camera.terminal import one_sentence_errors
from shutterline.proto.channel import DEFAULT_ADDRESS

INPUT_HELP = (
    "a .raw, .npy, .cine, .mraw, .seq, .dng, .tif, .png, .pgm or video file, a folder, or a "
    "quoted glob"
)


def add_server(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    group = parser.add_argument_group("server", "A token comes from SHUTTERLINE_TOKEN.")
    group.add_argument(
        "--server",
        metavar="HOST:PORT",
        default=default,
        help=f"default: {default or 'start a private one'}",
    )
    group.add_argument(
        "--models", type=Path, metavar="DIR", help="more models, for the private server"
    )
    group.add_argument(
        "--timeout",
        type=float,
        default=60,
        metavar="S",
        help="give up on a silent server after this long (default: 60)",
    )
    group.add_argument(
        "--tls-ca", type=Path, metavar="PEM", help="use TLS, trusting this authority"
    )
    group.add_argument(
        "--tls-cert", type=Path, metavar="PEM", help="the client's certificate, for mutual TLS"
    )
    group.add_argument("--tls-key", type=Path, metavar="PEM", help="its private key")


def add_files(parser: argparse.ArgumentParser, formats: str, *, required: bool = False) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help=INPUT_HELP)
    parser.add_argument("-o", "--out", type=Path, required=required, help=formats)
    parser.add_argument(
        "--frames",
        metavar="A:B",
        help="positions A up to but not B, from 0; negative ones count from the end",
    )
    parser.add_argument("--force", action="store_true", help="replace an existing result")


def add_tier(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tier",
        type=str.lower,
        choices=["quality", "fast"],
        default="quality",
        help="default: quality",
    )


def add_temporal(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--temporal",
        action="store_true",
        help="also use the 3 frames on either side, where they agree",
    )


def add_benchmark(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size",
        nargs="+",
        default=["128x64", "640x640", "1280x1024", "2560x1920"],
        metavar="WxH",
        help="default: 128x64 to 2560x1920",
    )
    parser.add_argument("--task", type=str.lower, choices=["denoise", "restore"], default="denoise")
    parser.add_argument("--pattern", default="RGGB", help="RGGB (default), mono, or rgb to restore")
    parser.add_argument("--output", type=str.lower, choices=["rgb", "linear", "raw"], default="rgb")
    add_tier(parser)
    add_temporal(parser)
    parser.add_argument("--seconds", type=float, default=3, help="for each size (default: 3)")
    parser.add_argument(
        "--fps",
        type=float,
        help="send at this rate, to see the delay at it (default: as fast as it goes)",
    )
    add_server(parser)


def add_processing(parser: argparse.ArgumentParser) -> None:
    add_files(parser, ".png, .tif, .npy, .dng or .mp4 (default: beside the input)")
    parser.add_argument(
        "--output",
        type=str.lower,
        choices=["rgb", "linear", "raw"],
        help="the picture (default), linear camera RGB, or the mosaic",
    )
    parser.add_argument(
        "--output-bits", type=int, choices=[8, 16], help="of the picture (default: 8)"
    )
    parser.add_argument(
        "--gain",
        type=float,
        help="default: reference shutter / shutter, else automatic for rgb, else 1",
    )
    add_tier(parser)
    parser.add_argument(
        "--streams",
        type=int,
        default=1,
        metavar="N",
        help="share a long clip between replicas (default: 1)",
    )
    parser.add_argument("--model", metavar="NAME", help="use this model, not the best match")
    parser.add_argument(
        "--compare",
        action="store_true",
        help="also write the gained input, the result and what was removed, side by side",
    )
    add_server(parser)


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        "client", description="Denoise raw high-speed frames, and restore global-shutter video."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str, example: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog=f"Example: client {name} {example}",
        )
        sub.set_defaults(module=module)
        sub.add_argument("--json", action="store_true", help="print JSON")
        return sub

    denoise = command(
        "denoise",
        "process",
        "denoise underexposed raw frames",
        "clip.raw --width 1280 --height 1024 --pixel-format BayerRG12 --black-level 129",
    )
    add_processing(denoise)
    add_temporal(denoise)
    add_camera(denoise)
    restore = command(
        "restore",
        "process",
        "undo a rolling shutter with global reset",
        "frames/ --scan down --shutter 1ms --line-time 25us --fps 30",
    )
    add_processing(restore)
    add_camera(restore, CAMERA_FLAGS | RESET_FLAGS)
    calibrate = command(
        "calibrate",
        "calibrate",
        "measure a camera from dark frames and flats",
        "--darks darks.tif --flats flats.tif --pattern mono --bits 12 -o camera.toml",
    )
    calibrate.add_argument(
        "--darks",
        type=Path,
        required=True,
        metavar="INPUT",
        help="frames taken with the lens capped",
    )
    calibrate.add_argument(
        "--flats",
        type=Path,
        metavar="INPUT",
        help="an even light, two or more frames at each brightness",
    )
    calibrate.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="CAMERA.toml",
        help="its dark map and report go beside it",
    )
    calibrate.add_argument("--force", action="store_true", help="replace an existing calibration")
    calibrate.add_argument(
        "--keep-shading",
        action="store_true",
        help="uneven darks are the sensor's own, not a light leak",
    )
    add_camera(calibrate)
    inspect = command(
        "inspect", "inspect", "show what a file holds, or guess at an undescribed one", "clip.cine"
    )
    inspect.add_argument("input", type=Path, metavar="INPUT", help=INPUT_HELP)
    add_camera(inspect)
    convert = command(
        "convert",
        "convert",
        "write the decoded pixels unchanged",
        "clip.cine --frames 0:100 -o clip.tif",
    )
    add_files(convert, ".tif, .npy, .png or .mp4", required=True)
    add_camera(convert)
    add_server(command("models", "models", "list the server's models", "--server lab-pc:50051"))
    status = command("status", "status", "watch a running server", "--server lab-pc:50051")
    status.add_argument("--once", action="store_true", help="print one reading, as in a pipe")
    status.add_argument(
        "--interval", type=float, default=2, metavar="S", help="between readings (default: 2)"
    )
    add_server(status, DEFAULT_ADDRESS)
    add_benchmark(
        command(
            "benchmark",
            "benchmark",
            "measure a server and the link to it",
            "--server lab-pc:50051 --size 1280x1024 --tier fast",
        )
    )
    return parser


def joined_ranges(arguments: list[str]) -> list[str]:
    """argparse would take the -3: of `--frames -3:` for a flag."""
    if "--frames" not in arguments[:-1]:
        return arguments
    at = arguments.index("--frames")
    return [*arguments[:at], f"--frames={arguments[at + 1]}", *arguments[at + 2 :]]


def main() -> None:
    arguments = build_parser().parse_args(joined_ranges(sys.argv[1:]))
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.disable()  # libraries log what we report ourselves
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.simplefilter("ignore")
    with one_sentence_errors():
        import_module(f"shutterline.client.commands.{arguments.module}").run(arguments)
