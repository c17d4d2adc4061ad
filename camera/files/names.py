"""The numbers in files' names, as a person reads them."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shutterline.camera.errors import InputError

WHOLE = re.compile(r"(-*\d{1,18})")
DECIMAL = re.compile(r"(-*\d{1,18}(?:[.,]\d{1,18})?(?:e[-+]\d\d)?)")
BEFORE_A_SIGN = tuple("_ (/\\")


class Ordered(NamedTuple):
    files: list[Path]
    numbers: list[int] | None
    """The frames' own, if that is all that differs between the names."""


def names_of(files: Sequence[Path]) -> list[str]:
    """Where some have a dash and the others a digit, a number starts: `take1-003`, `take10000`."""
    names = [str(path.with_suffix("")).lower() for path in files]
    shared = len(os.path.commonprefix(names))  # noqa: RUF071
    if any(name[shared:].startswith("-") for name in names):
        return [f"{name[:shared]}_{name[shared:]}" for name in names]
    return names


def values_of(texts: Sequence[str], before: str) -> list[float]:
    """Of one number in every name. A dash that all have is a hyphen, unless none is needed."""
    digits = [text.lstrip("-").replace(",", ".") for text in texts]
    dashes = [len(text) - len(bare) for text, bare in zip(texts, digits, strict=True)]
    hyphens = 0 if before.endswith(BEFORE_A_SIGN) else min(*dashes, 1)
    sizes = [int(text) if text.isdecimal() else float(text) for text in digits]
    return [-size if count > hyphens else size for size, count in zip(sizes, dashes, strict=True)]


def has_fractions(files: Sequence[Path]) -> bool:
    """0.25 comes before 0.5, but take 1.9 before take 1.10."""
    stems = [path.stem.lower() for path in files]
    if any(re.search(r"\de[-+]\d\d(?!\d)", stem) for stem in stems):
        return True
    found = [re.findall(r"\d[.,](\d+)", stem) for stem in stems]
    fractions = [all_in_one[-1] for all_in_one in found if all_in_one]
    if not fractions or any(len(text) > 1 and text.endswith("0") for text in fractions):
        return False
    counts = sorted(map(int, fractions))
    if counts == list(range(counts[0], counts[0] + len(stems))):
        return False
    uneven = len(set(map(len, fractions))) > 1 or len(fractions) < len(stems)
    return uneven or any("-" in stem for stem in stems)


def varying_numbers(files: Sequence[Path]) -> list[list[float]]:
    """Each number that differs between the names, or none if their words differ too."""
    number = DECIMAL if has_fractions(files) else WHOLE
    parts = [number.split(f"/{name}") for name in names_of(files)]
    if len({tuple(part[::2]) for part in parts}) > 1:
        return []
    return [
        values_of(texts, parts[0][at - 1])
        for at in range(1, len(parts[0]), 2)
        if len(set(texts := [part[at] for part in parts])) > 1
    ]


def unwrapped(numbers: list[float]) -> list[float]:
    """A camera's counter starts again after 9999."""
    first = min(numbers)
    last = max(numbers)
    wraps = first in (0, 1) and last in (999, 9999, 99_999) and len(numbers) < last / 2
    if not wraps or first + 1 not in numbers or last - 1 not in numbers:
        return numbers
    return [number + last + 1 - first if number < last / 2 else number for number in numbers]


def in_order(files: list[Path]) -> Ordered:
    if not (columns := varying_numbers(files)):
        keys = [
            [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name))]
            for name in names_of(files)
        ]
        return Ordered([path for _, path in sorted(zip(keys, files, strict=True))], None)
    rows = sorted(zip(unwrapped(columns[0]), *columns[1:], files, strict=True))
    numbers = [row[0] for row in rows]
    counted = len(columns) == 1 and len(set(numbers)) == len(rows)
    whole = all(isinstance(number, int) for number in numbers)
    return Ordered([row[-1] for row in rows], numbers if counted and whole else None)


def part_in_order(part: list[Path], beside: list[Path]) -> Ordered:
    """Some of a series. The files `beside` them may show that their dashes are signs."""
    words = DECIMAL.sub("", part[0].stem)
    series = {path for path in beside if DECIMAL.sub("", path.stem) == words} | set(part)
    whole = in_order(list(series))
    wanted = set(part)
    if not whole.numbers or whole.numbers[0] >= 0:
        return in_order(part)
    kept = [at for at, path in enumerate(whole.files) if path in wanted]
    return Ordered([whole.files[at] for at in kept], [whole.numbers[at] for at in kept])


def check_one_series(folder: Path, files: list[Path]) -> None:
    """Refuse strays, and names that count twice through the same numbers, as two cameras' do."""
    if len(columns := varying_numbers(files)) == 1:
        return
    if columns:
        counters = set(columns[-1])
        series = set(zip(*columns[:-1], strict=True))
        if len(files) < max(1.5 * len(counters), 2 * len(series)):
            return
        globs = Counter(re.sub(r"-*\d+(?=\D*$)", "*", path.stem) for path in files)
    else:
        globs = Counter(DECIMAL.sub("*", path.stem) for path in files)
    if 1 < len(globs) < len(files):
        first, second = (f"{glob}{files[0].suffix}" for glob, _ in globs.most_common(2))
        raise InputError(
            f"{folder} holds several series, such as '{first}' and '{second}'; pick one with a "
            f"quoted glob, or give '*{files[0].suffix}' to take them all as one clip."
        )
