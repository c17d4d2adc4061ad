"""From parsed flags to clips, ranges and clients."""

import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import camera_from
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.opening import open_clip

if TYPE_CHECKING:
    from shutterline.client.api import Client

T = TypeVar("T")


def flags_of(arguments: Namespace) -> Camera:
    given = {key: value for key, value in vars(arguments).items() if value is not None}
    return camera_from(
        {key[7:]: value for key, value in given.items() if key.startswith("camera.")}, "the flags"
    )


def clip_of(arguments: Namespace, source: Path) -> Clip:
    return open_clip(source, flags_of(arguments), arguments.camera)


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
