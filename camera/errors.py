"""Every error that Shutterline raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import UnionType
from typing import get_args

from pydantic import ValidationError


class ShutterlineError(Exception):
    """Its message is one sentence for the user: what was found, and what to do."""


class InputError(ShutterlineError, ValueError):
    """The frames, their description or the settings cannot be right."""


class UndescribedError(InputError):
    """A fact that cannot be guessed has not been given."""


class UnreadableError(InputError):
    """A file is missing, locked or changing. Another try may do better."""


class ModelError(ShutterlineError):
    """No model fits, or a model's files are damaged."""


class CapacityError(ShutterlineError):
    """The server has no room for this work."""


class AccessError(ShutterlineError):
    """The server did not accept the credentials."""


class UnavailableError(ShutterlineError):
    """The server cannot be reached, has stalled or is shutting down."""


class ServerError(ShutterlineError):
    """The server failed, through no fault of the caller."""


def check_type(name: str, value: object, kind: type | UnionType) -> None:
    """Of an argument from a user's program."""
    if not isinstance(value, kind):
        wanted = " or ".join(getattr(one, "__name__", "") for one in get_args(kind) or [kind])
        raise InputError(f"`{name}` must be {wanted}, not {type(value).__name__}.")


@contextmanager
def validating(source: str) -> Iterator[None]:
    """Turn pydantic's report on `source` into one sentence."""
    try:
        yield
    except ValidationError as report:
        fault = report.errors()[0]
        key = ".".join(part for part in fault["loc"] if isinstance(part, str)).replace("_", "-")
        reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if key and fault["type"] != "missing":
            shown = "" if key == "token" else f" = {fault['input']!r:.60}"
            reason = f"{key}{shown} is not valid: {reason[0].lower()}{reason[1:]}"
        elif key:
            reason = f"{key} is missing"
        raise InputError(f"In {source}, {reason}.") from None
