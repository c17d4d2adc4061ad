"""The one owner of the files that a run writes.

No file is touched unless this run made it or was told to replace it, and finished work stays
until the result has its name.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from shutterline.camera.errors import InputError


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A folder to write in. If all goes well, its files move next to `path`, which comes last."""
    # Not by tempfile: on Windows the files would keep its folder's owner-only rights.
    (folder := path.with_name(f".shutterline-{secrets.token_hex(6)}")).mkdir()
    try:
        yield folder
        for staged in sorted(folder.iterdir(), key=lambda staged: staged.name == path.name):
            staged.replace(path.with_name(staged.name))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def mark_of(path: Path) -> str:
    """Stays the same when the file is moved."""
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns}"


def identity_of(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_dev, stat.st_ino


class Destination:
    """Files that go beside `path`, under the given `names`. The last of them completes the set.

    With `force` they replace those of the same names, and also the `superseded` ones.
    """

    def __init__(
        self,
        path: Path,
        names: Sequence[str],
        inputs: Iterable[Path],
        *,
        force: bool,
        superseded: Sequence[str] = (),
    ) -> None:
        if not path.parent.is_dir():
            raise InputError(f"The folder {path.parent} does not exist.")
        self.path = path
        self.names = names
        self.force = force
        self.superseded = superseded if force else ()
        self.inputs = {identity_of(path) for path in inputs if path.exists()}
        self.work = path.with_name(f".{path.name}.partial")
        """Stays after a failure if any of its `.jsonl` files has an entry."""
        self.staged = self.work / "staged"
        """Where the files are written."""
        self.placed = self.work / "placed.jsonl"
        """What an earlier try may have moved into place before it failed."""
        self.lock = FileLock(self.work / "lock", timeout=0)
        self.published = False

    def __enter__(self) -> Self:
        self.in_the_way()
        self.work.mkdir(exist_ok=True)
        if any(self.work.iterdir()) and not any(self.work.glob("*.jsonl")):
            raise InputError(f"{self.work} is needed for unfinished work; move it away.")
        self.placed.touch()
        try:
            self.lock.acquire()
        except Timeout:
            raise InputError(f"Another run is writing {self.path}.") from None
        shutil.rmtree(self.staged, ignore_errors=True)
        self.staged.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.staged, ignore_errors=True)
        self.lock.release()
        with suppress(OSError):
            if self.published or not any(log.stat().st_size for log in self.work.glob("*.jsonl")):
                # The mark that the folder is ours goes last.
                for path in sorted(self.work.iterdir(), key=lambda path: path == self.placed):
                    path.unlink()
                self.work.rmdir()

    def in_the_way(self) -> list[Path]:
        """The files to remove, the result first. Raises if one of them may not be."""
        names = dict.fromkeys([*self.superseded, *reversed(self.names)])
        taken = [path for name in names if os.path.lexists(path := self.path.with_name(name))]
        ours = set(self.placed.read_text("ascii").splitlines()) if self.placed.is_file() else set()
        for path in filter(Path.exists, taken):
            if path.is_dir() or identity_of(path) in self.inputs:
                raise InputError(
                    f"{path} is an input or a folder, and is never overwritten; choose another "
                    "name with -o."
                )
        for path in [] if self.force else taken:
            if not path.exists() or json.dumps([path.name, mark_of(path)]) not in ours:
                raise InputError(
                    f"{path} exists; give --force to replace it, or choose another name with -o."
                )
        return taken

    def publish(self, ready: dict[str, Path] | None = None) -> None:
        """Move the staged files into place, and those that are `ready` elsewhere, by name."""
        sources = {name: self.staged / name for name in self.names} | (ready or {})
        # Removing comes first: if a viewer holds the old result open, it stays whole.
        for path in self.in_the_way():
            path.unlink()
        with self.placed.open("a", encoding="ascii") as placed:
            placed.writelines(
                f"\n{json.dumps([name, mark_of(source)])}" for name, source in sources.items()
            )
        for name, source in sources.items():
            source.replace(self.path.with_name(name))
        self.published = True
