"""Every error that Shutterline raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError


class ShutterlineError(Exception):
    """Its message is one sentence for the user: what was found, and what to do."""


class InputError(ShutterlineError, ValueError):
    """The frames, their description or the settings cannot be right."""


class UndescribedError(InputError):
    """A fact that cannot be guessed has not been given."""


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
