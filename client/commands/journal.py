"""Results so far, kept beside the output, so that the same command resumes after any break."""

import hashlib
import io
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError, ModelError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.npy import write_header
from shutterline.camera.settings import Settings


def fingerprint(clip: Clip, settings: Settings, wanted: range) -> str:
    """Changes with anything that could change a result."""
    files = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in clip.files
    ]
    return hashlib.sha256(repr((files, settings.model_dump_json(), wanted)).encode()).hexdigest()


class Journal:
    """The pixels grow into a `.npy` file. A frame counts once its line of facts follows them."""

    def __init__(self, folder: Path, key: str, settings: Settings, total: int) -> None:
        self.settings, self.pixels, self.lines = (
            settings,
            folder / "pixels.npy",
            folder / "frames.jsonl",
        )
        self.saved = folder / f"{key}.json"
        self.frame_bytes = settings.result_bytes
        header = io.BytesIO()
        write_header(header, (total, *settings.result_shape), settings.result_type)
        self.start, self.count = header.tell(), 0
        if not (self.saved.exists() and self.pixels.exists()):
            for stale in folder.glob("*.json"):
                stale.unlink()
            self.pixels.write_bytes(header.getvalue())
            self.lines.write_bytes(b"")
            return
        self.settings = Settings.model_validate_json(self.saved.read_bytes()).updated(
            dark_map=settings.dark_map
        )
        whole, end = (self.pixels.stat().st_size - self.start) // self.frame_bytes, 0
        with self.lines.open("r+b") as lines, self.pixels.open("r+b") as pixels:
            for line in lines:
                if line.endswith(b"\n") and self.count < whole:
                    self.count, end = self.count + 1, end + len(line)
            lines.truncate(end)
            pixels.truncate(self.start + self.count * self.frame_bytes)

    def extend(self, entries: Iterable[tuple[Settings, Array, dict[str, Any]]]) -> None:
        with self.pixels.open("ab") as frames, self.lines.open("ab") as lines:
            for settings, pixels, record in entries:
                if not self.count:
                    self.settings = settings
                    self.saved.with_suffix(".tmp").write_bytes(settings.model_dump_json().encode())
                    self.saved.with_suffix(".tmp").replace(self.saved)
                for file, data in (
                    (frames, pixels.data),
                    (lines, f"{json.dumps(record)}\n".encode()),
                ):
                    file.write(data)
                    file.flush()
                self.count += 1

    def frame(self, number: int) -> Array:
        data = read_bytes(self.pixels, self.start + number * self.frame_bytes, self.frame_bytes)
        return np.frombuffer(data, self.settings.result_type).reshape(self.settings.result_shape)

    def records(self) -> Iterator[dict[str, Any]]:
        with self.lines.open() as lines:
            yield from map(json.loads, lines)


@contextmanager
def journal_for(out: Path, clip: Clip, settings: Settings, wanted: range) -> Iterator[Journal]:
    """It is kept only after a break that running again can get past."""
    folder, journal = out.with_name(f".{out.name}.partial"), None
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        try:
            lock = stack.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise InputError(f"Another run is writing {out}.") from None
        keep = False
        try:
            yield (
                journal := Journal(
                    folder, fingerprint(clip, settings, wanted), settings, len(wanted)
                )
            )
        except BaseException as error:
            # A full disk is not made better by what it already holds.
            keep = bool(journal and journal.count) and not isinstance(
                error, InputError | ModelError | OSError
            )
            raise
        finally:
            lock.release()
            if not keep:
                shutil.rmtree(folder)
