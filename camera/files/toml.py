"""TOML files that people type."""

import difflib
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

from shutterline.camera.errors import InputError

MAX_BYTES = 1 << 20


def read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES:,} bytes, too large for a description.")
    return path.read_text("utf-8-sig").replace("\N{NO-BREAK SPACE}", " ")


def normal_keys(table: dict[str, Any], path: Path) -> dict[str, Any]:
    """Letter case, and hyphens or underscores, change nothing."""
    normal = {
        key.lower().replace("-", "_").replace(" ", "_"): normal_keys(value, path)
        if isinstance(value, dict)
        else value
        for key, value in table.items()
    }
    if len(normal) < len(table):
        raise InputError(f"{path} gives a key twice, in different spellings.")
    return normal


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return normal_keys(tomllib.loads(read_text(path)), path)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8; save it with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}; text and fractions need straight quotes, as in "
            'shutter = "1/10000".'
        ) from None


def check_keys(table: Collection[str], known: Collection[str], path: Path) -> None:
    for key in table:
        if key not in known:
            near = difflib.get_close_matches(key, known, 1)
            hint = f"did you mean {near[0]}?" if near else f"the keys are {', '.join(known)}."
            raise InputError(f"{path} has the unknown key {key!r}; {hint}")
