"""Frames that failed alone. Each keeps its place in the result, and is named."""

from collections.abc import Iterable
from typing import Any

from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip

MOST_NAMED = 8
GIVE_UP_AFTER = 64
"""If so many fail before any succeeds, the fault is not the frames'."""


class Failures:
    def __init__(self, clip: Clip, wanted: range) -> None:
        self.clip = clip
        self.wanted = wanted
        self.positions: list[int] = []
        self.first_cause = ""
        self.seen = 0

    def add(self, records: Iterable[dict[str, Any]]) -> None:
        """Of the next frames."""
        for record in records:
            if "error" in record:
                self.positions.append(self.wanted[self.seen])
                self.first_cause = self.first_cause or record["error"]
            self.seen += 1

    @property
    def hopeless(self) -> bool:
        return len(self.positions) == self.seen >= min(len(self.wanted), GIVE_UP_AFTER)

    def first(self) -> InputError:
        return InputError(f"{self.clip.name_of(self.positions[0])}: {self.first_cause}")

    def check(self) -> None:
        """Once the result is written: raise whatever it lacks."""
        faults = [self.clip.shortfall] if self.wanted.stop == len(self.clip) else []
        if count := len(self.positions):
            named = ", ".join(map(str, self.positions[:MOST_NAMED]))
            more = f" and {count - MOST_NAMED:,} more" if count > MOST_NAMED else ""
            blank = f"Frames {named}{more} are" if count > 1 else "It is"
            faults.append(f"{self.first()} {blank} blank in the result, and marked in its .json.")
        if any(faults):
            raise InputError(" ".join(faults).strip())
