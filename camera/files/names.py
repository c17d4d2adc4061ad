"""The numbers in files' names, as a person reads them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shutterline.camera.errors import InputError

WHOLE = re.compile(r"(-*\d{1,18})")
DECIMAL = re.compile(r"(-*\d{1,18}(?:\.\d{1,18})?)")
BEFORE_A_SIGN = tuple("_ (/\\")


class Ordered(NamedTuple):
    files: list[Path]
    numbers: list[int] | None
    """The frames' own, if that is all that differs between the names."""


def values_of(texts: Sequence[str], before: str) -> list[float]:
    """Of one number in every name. A dash that all have is a hyphen, unless one is not needed."""
    dashes = [text.count("-") for text in texts]
    hyphens = min(min(dashes), 0 if before.endswith(BEFORE_A_SIGN) else 1)
    digits = [text.lstrip("-") for text in texts]
    sizes = [float(text) if "." in text else int(text) for text in digits]
    return [-size if count > hyphens else size for size, count in zip(sizes, dashes, strict=True)]


def varying_numbers(names: list[str], number: re.Pattern[str]) -> list[list[float]] | None:
    """Each that differs between the names. None if their words differ too."""
    parts = [number.split(f"/{name}") for name in names]
    if len({tuple(part[::2]) for part in parts}) > 1:
        return None
    return [
        values_of(texts, parts[0][at - 1])
        for at in range(1, len(parts[0]), 2)
        if len(set(texts := [part[at] for part in parts])) > 1
    ]


def has_fractions(names: list[str]) -> bool:
    """0.25 comes before 0.5, but take 1.9 before take 1.10."""
    fractions = [re.findall(r"\d\.(\d+)", name) for name in names]
    last = [found[-1] for found in fractions if found]
    if not last or any(len(text) > 1 and text.endswith("0") for text in last):
        return False
    counts = sorted(map(int, last))
    counting = counts == list(range(counts[0], counts[0] + len(names)))
    return not counting and (
        len(set(map(len, last))) > 1 or len(last) < len(names) or "-" in "".join(names)
    )


def in_order(files: list[Path]) -> Ordered:
    names = [str(path.with_suffix("")).lower() for path in files]
    columns = varying_numbers(
        names, DECIMAL if has_fractions([path.stem for path in files]) else WHOLE
    )
    if not columns:
        keys = [
            [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]
            for name in names
        ]
        return Ordered([path for _, path in sorted(zip(keys, files, strict=True))], None)
    rows = sorted(zip(*columns, files, strict=True))
    numbers = [row[0] for row in rows]
    counted = len(columns) == 1 and len(set(numbers)) == len(rows)
    whole = all(isinstance(number, int) for number in numbers)
    return Ordered([row[-1] for row in rows], numbers if counted and whole else None)


def check_one_series(folder: Path, files: list[Path]) -> None:
    """Refuse names that count through the same numbers twice, as two cameras or channels do."""
    matches = [re.fullmatch(r"(.*?)(\d+)(\D*)", path.stem) for path in files]
    series = {f"{match[1]}*{match[3]}{files[0].suffix}" for match in matches if match}
    counters = {match[2] for match in matches if match}
    if (
        len(counters) > 1
        and len(files) >= max(1.5 * len(counters), 2 * len(series))
        and len(series) > 1
    ):
        first, second = sorted(series)[:2]
        raise InputError(
            f"{folder} holds several series, such as '{first}' and '{second}'; pick one with a "
            f"quoted glob, or give '*{files[0].suffix}' to take them all as one clip."
        )
