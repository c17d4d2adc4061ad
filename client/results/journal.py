"""Results so far, kept beside the output, so that the same command resumes after any break."""

import hashlib
import io
import json
from collections.abc import Generator, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, read_bytes
from shutterline.camera.files.formats.npy import write_header
from shutterline.camera.stream.settings import Settings
from shutterline.client.results.input_checksums import InputChecksums


def fingerprint(clip: Clip, settings: Settings, wanted: range) -> str:
    """Changes with anything but the frames themselves that could change a result."""
    facts = repr((len(clip), settings.model_dump_json(), wanted)).encode()
    return hashlib.sha256(facts + settings.dark_map).hexdigest()


def line_for(pixels: Any, facts: bytes) -> bytes:
    """Starts with a checksum of both."""
    checksum = imagecodecs.deflate_crc32(facts, imagecodecs.deflate_crc32(pixels))
    return b"%d %s\n" % (checksum, facts)


class Journal:
    """The pixels grow into a `.npy` file. A frame counts once its line of facts follows them.

    Read the input through `clip`. Another job's work stays until this one has a result.
    """

    def __init__(self, folder: Path, clip: Clip, settings: Settings, wanted: range) -> None:
        self.folder = folder
        self.settings = settings
        self.count = 0
        self.pixels = folder / "pixels.npy"
        self.lines = folder / "frames.jsonl"
        self.saved = folder / f"{fingerprint(clip, settings, wanted)}.json"
        """The resolved settings. With them the rest can be resumed."""
        self.checksums = InputChecksums(folder / "inputs.txt", clip)
        self.clip = self.checksums.watched
        self.frame_bytes = settings.result_bytes
        header = io.BytesIO()
        write_header(header, (len(wanted), *settings.result_shape), settings.result_type)
        self.header = header.getvalue()
        files = (self.saved, self.pixels, self.lines, self.checksums.log)
        if all(map(Path.exists, files)) and self.checksums.still_hold():
            self.resume()

    def resume(self) -> None:
        """Up to the first frame that is not whole. A power cut can leave zeros anywhere."""
        end = 0
        with self.lines.open("r+b") as lines, self.pixels.open("r+b") as pixels:
            pixels.write(self.header)
            pixels.flush()
            for line in lines:
                facts = line.partition(b" ")[2].removesuffix(b"\n")
                if line != line_for(pixels.read(self.frame_bytes), facts):
                    break
                self.count = self.count + 1
                end = end + len(line)
            lines.truncate(end)
            pixels.truncate(len(self.header) + self.count * self.frame_bytes)
        if self.count:
            saved = Settings.model_validate_json(self.saved.read_bytes())
            self.settings = saved.updated(dark_map=self.settings.dark_map)

    def clear(self) -> None:
        for path in (*self.folder.glob("*.json"), self.lines, self.pixels, self.checksums.log):
            path.unlink(missing_ok=True)
        self.count = 0

    def extend(self, entries: Iterable[tuple[Settings, Array, dict[str, Any]]]) -> None:
        entries = iter(entries)
        if not (first := next(entries, None)):
            return
        if not self.count:
            self.clear()
            self.pixels.write_bytes(self.header)
        with (
            self.pixels.open("ab") as frames,
            self.lines.open("ab") as lines,
            self.checksums.log.open("ab") as inputs,
        ):
            for settings, pixels, record in chain([first], entries):
                if settings.is_resolved and not self.settings.is_resolved:
                    self.save(settings)
                content = pixels.data.cast("B")
                for file, data in (
                    (inputs, self.checksums.new_lines()),
                    (frames, content),
                    (lines, line_for(content, json.dumps(record).encode())),
                ):
                    file.write(data)
                    file.flush()
                self.count += 1

    def check_input(self) -> None:
        """At the end of a run."""
        if self.checksums.files_changed() and not self.checksums.still_hold():
            self.clear()
            raise InputError("The input changed during the run; start it again.")

    def save(self, settings: Settings) -> None:
        self.settings = settings
        draft = self.saved.with_suffix(".tmp")
        draft.write_bytes(settings.model_dump_json().encode())
        draft.replace(self.saved)

    def frame(self, number: int) -> Array:
        start = len(self.header) + number * self.frame_bytes
        data = read_bytes(self.pixels, start, self.frame_bytes)
        return np.frombuffer(data, self.settings.result_type).reshape(self.settings.result_shape)

    def records(self) -> Generator[dict[str, Any], None, None]:
        with self.lines.open("rb") as lines:
            yield from (json.loads(line.partition(b" ")[2]) for line in lines)
