"""Shutterline's Python API. Names load on first use, so that `client --help` is quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shutterline.client.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name[0].isupper() or name in ("open_clip", "read_camera", "__all__"):
        return getattr(import_module("shutterline.client.public"), name)
    raise AttributeError(name)
