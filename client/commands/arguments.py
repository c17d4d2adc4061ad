"""From parsed flags to ranges and clients."""

import re
from argparse import Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

from tqdm import tqdm

from shutterline.camera.errors import InputError

if TYPE_CHECKING:
    from shutterline.client.api import Client

T = TypeVar("T")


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
