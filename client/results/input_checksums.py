"""A checksum of each frame that a run reads, so that no result ever mixes two clips.

Sizes and times cannot tell: copying keeps them for another clip, and changes them for the same.
"""

import re
from array import array
from collections import deque
from dataclasses import replace
from pathlib import Path

import imagecodecs

from shutterline.camera.errors import InputError, UnreadableError
from shutterline.camera.files.clip import Clip

UNREAD = -1
DAMAGED = -2
ENTRY = re.compile(rb"(\d+) (-?\d+) \.\n?")
"""A position and its checksum. The full stop shows that the line is whole."""


def marks_of(clip: Clip) -> list[tuple[int, ...]]:
    stats = map(Path.stat, filter(Path.exists, clip.files))
    return [(stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]


class InputChecksums:
    def __init__(self, log: Path, clip: Clip) -> None:
        self.log = log
        self.clip = clip
        self.marks = marks_of(clip)
        self.watched = replace(clip, load=self.load)
        self.known = array("q", [UNREAD]) * len(clip)
        self.unlogged: deque[int] = deque()

    def load(self, position: int) -> bytes:
        try:
            data = self.clip.load(position)
        except UnreadableError:
            raise
        except InputError:
            self.note(position, DAMAGED)
            raise
        self.note(position, imagecodecs.deflate_crc32(data))
        return data

    def note(self, position: int, checksum: int) -> None:
        if self.known[position] == UNREAD:
            self.known[position] = checksum
            self.unlogged.append(position)

    def new_lines(self) -> bytes:
        """For the log. Each starts afresh, in case the last one was cut off."""
        positions = [self.unlogged.popleft() for _ in range(len(self.unlogged))]
        return "".join(f"\n{at} {self.known[at]} ." for at in positions).encode()

    def still_hold(self) -> bool:
        """Whether the frames in the log read the same now."""
        now = InputChecksums(self.log, self.clip)
        with self.log.open("rb") as lines:
            for entry in filter(None, map(ENTRY.fullmatch, lines)):
                position = int(entry[1])
                checksum = int(entry[2])
                if now.known[position] == UNREAD:
                    now.watched.frame_or_fault(position)
                if now.known[position] != checksum:
                    return False
        return True

    def files_changed(self) -> bool:
        return marks_of(self.clip) != self.marks
