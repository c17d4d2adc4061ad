"""`OUT.json`, which lies beside every result: its provenance, and then a line for each frame."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

ONE_FRAME = (".png", ".dng")
DIGITS = 6
MAX_LINE_BYTES = 16 << 20


class EarlierResult(NamedTuple):
    names: list[str]
    """Of the files that hold its frames."""
    processed: bool
    """It was not merely converted."""


def record_of(result: Path) -> Path:
    return result.with_name(f"{result.name}.json")


def numbered_name(result: Path, number: int | str) -> str:
    return f"{result.stem}_{number:0>{DIGITS}}{result.suffix}"


def names_of(result: Path, count: int) -> list[str]:
    """Of the files that hold a result of `count` frames."""
    if count > 1 and result.suffix.lower() in ONE_FRAME:
        return [numbered_name(result, number) for number in range(count)]
    return [result.name]


def write_record(path: Path, provenance: str, frames: Iterable[dict[str, Any]]) -> None:
    """A frame at a time, so that memory stays flat."""
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(f'{provenance[:-1]}, "frames": [')
        file.writelines(f"{',' * bool(at)}\n{json.dumps(frame)}" for at, frame in enumerate(frames))
        file.write("\n]}\n")


def earlier_result(result: Path) -> EarlierResult | None:
    """What the record of this name lists, if there is one and we wrote it."""
    try:
        with record_of(result).open("rb") as file:
            head = json.loads(file.readline(MAX_LINE_BYTES) + b"]}")
            count = sum(line.startswith(b"{") for line in file)
    except (OSError, ValueError):
        return None
    if not (isinstance(head, dict) and "shutterline" in head):
        return None
    return EarlierResult(names_of(result, count), "settings" in head)


def results_in(folder: Path) -> dict[Path, bool]:
    """The files that our records there list, each with whether it was processed."""
    earlier = (earlier_result(record.with_suffix("")) for record in folder.glob("*.*.json"))
    return {folder / name: one.processed for one in filter(None, earlier) for name in one.names}
