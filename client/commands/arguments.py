"""The flags that several commands have, and the ranges and clients that they stand for."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from shutterline.camera.errors import InputError

if TYPE_CHECKING:
    from shutterline.client.api import Client

T = TypeVar("T")
INPUT_HELP = (
    "a .raw, .npy, .cine, .mraw, .seq, .dng, .tif, .png, .pgm or video file, a folder, or a "
    "quoted glob"
)


def add_server(parser: ArgumentParser, default: str | None = None) -> None:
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


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help=INPUT_HELP)


def add_files(parser: ArgumentParser, formats: str, *, required: bool = False) -> None:
    add_input(parser)
    parser.add_argument("-o", "--out", type=Path, required=required, help=formats)
    parser.add_argument(
        "--frames",
        metavar="A:B",
        help="positions A up to but not B, from 0; negative ones count from the end",
    )
    parser.add_argument("--force", action="store_true", help="replace an existing result")


def add_tier(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--tier",
        type=str.lower,
        choices=["quality", "fast"],
        default="quality",
        help="default: quality",
    )


def add_temporal(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--temporal",
        action="store_true",
        help="also use the frames on either side, where they agree",
    )
    parser.add_argument(
        "--window",
        type=int,
        metavar="FRAMES",
        help="about how many frames --temporal uses, 3 to 500 (default: up to 120 of a file, 7 "
        "of a stream)",
    )


def range_of(text: str | None, length: int) -> range:
    """As in a Python slice, or one position."""
    if not (match := re.fullmatch(r"(-?\d{1,18})?(:)?(-?\d{1,18})?", (text or ":").strip())) or (
        match[3] and not match[2]
    ):
        raise InputError(
            f"Write --frames as A:B (up to but not B), A:, :B or one position, not {text!r}."
        )
    start, stop = (None if part is None else int(part) for part in (match[1], match[3]))
    if not match[2] and start is not None:
        stop = start + 1 or None
    wanted = range(length)[start:stop]
    if not wanted or max(abs(start or 0), abs(stop or 0)) > length:
        raise InputError(
            f"--frames {text} is empty or outside the clip, whose {length:,} frames are 0:{length}."
        )
    return wanted


def client_of(arguments: Namespace, *, balance: bool = True) -> "Client":
    from shutterline.client.api import (
        Client,  # gRPC is slow to import, and not every command needs it
    )
    from shutterline.client.connection import Credentials

    credentials = Credentials(
        tls_ca=arguments.tls_ca, tls_cert=arguments.tls_cert, tls_key=arguments.tls_key
    )
    return Client(
        arguments.server,
        credentials=credentials,
        models=arguments.models,
        timeout_s=arguments.timeout,
        balance=balance,
    )


def progress(items: Iterable[T], total: int, done: int = 0) -> Iterable[T]:
    """With rate and time left, on a terminal only."""
    return tqdm(
        items, total=total, initial=done, unit=" frames", leave=False, disable=None, delay=0.5
    )
