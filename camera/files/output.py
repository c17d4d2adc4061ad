"""Where results go. One appears under its name only when it is whole."""

import glob
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.files.formats import module_for
from shutterline.camera.files.product import Product

KINDS = {
    ".npy": ("u1", "u2", "f4"),
    ".tif": ("u1", "u2", "f4"),
    ".tiff": ("u1", "u2", "f4"),
    ".png": ("u1", "u2"),
    ".mp4": ("u1",),
    ".dng": ("f4",),
}
ONE_FRAME = (".png", ".dng")
DIGITS = 6
WRITERS = min(os.cpu_count() or 1, 8)


def check_free(paths: Iterable[Path], inputs: Iterable[Path], *, force: bool) -> None:
    """Refuse to overwrite an input ever, and anything else unless forced."""
    taken = [path for path in paths if path.exists()]
    identities = {(stat.st_dev, stat.st_ino) for stat in map(Path.stat, inputs)} if taken else set()
    for path in taken:
        if (path.stat().st_dev, path.stat().st_ino) in identities or path.is_dir():
            raise InputError(
                f"{path} is an input or a folder, and is never overwritten; choose another name "
                "with -o."
            )
    if taken and not force:
        raise InputError(
            f"{taken[0]} exists; give --force to replace it, or choose another name with -o."
        )


@contextmanager
def staging(path: Path) -> Iterator[Path]:
    """A folder to write in. If all goes well, its files move next to `path`, which comes last."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".shutterline-") as folder:
        yield Path(folder)
        for staged in sorted(Path(folder).iterdir(), key=lambda staged: staged.name == path.name):
            staged.replace(path.with_name(staged.name))


@dataclass(frozen=True)
class Output:
    path: Path
    count: int

    @property
    def numbered(self) -> bool:
        return self.count > 1 and self.path.suffix.lower() in ONE_FRAME

    @property
    def record(self) -> Path:
        """The JSON file with the provenance, and each frame's number, time and exposure."""
        return self.path.with_name(f"{self.path.name}.json")

    def name_of(self, number: int | str) -> str:
        return (
            f"{self.path.stem}_{number:0>{DIGITS}}{self.path.suffix}"
            if self.numbered
            else self.path.name
        )

    def __str__(self) -> str:
        return str(self.path.with_name(self.name_of("N" * DIGITS)))

    def existing(self) -> list[Path]:
        """What an earlier result of this name left, however many frames it had."""
        pattern = (
            glob.escape(self.path.stem) + "_" + "[0-9]" * DIGITS + glob.escape(self.path.suffix)
        )
        return sorted(self.path.parent.glob(pattern)) if self.numbered else [self.path]

    def check(
        self,
        shape: tuple[int, ...],
        kind: np.dtype[np.generic],
        inputs: Iterable[Path],
        *,
        force: bool,
    ) -> None:
        """Refuse now what could not be written at the end."""
        suffix = self.path.suffix.lower()
        if suffix not in KINDS:
            raise InputError(
                f"The extension picks the format, and {self.path.name} has none of "
                f"{', '.join(KINDS)}."
            )
        if suffix == ".dng" and (len(shape) > 2 or kind.kind != "f"):
            raise InputError("A DNG holds the denoised mosaic; give --output raw.")
        if kind.str[1:] not in KINDS[suffix]:
            raise InputError(f"{suffix} cannot hold {kind} pixels; write .tif or .npy.")
        if not self.path.parent.is_dir():
            raise InputError(f"The folder {self.path.parent} does not exist.")
        module_for(self.path)
        check_free(self.existing(), inputs, force=force)

    def write(
        self, frames: Iterable[Array] | Path, product: Product, records: Iterable[dict[str, Any]]
    ) -> None:
        """`frames` may be a finished file of the right format, which is moved into place."""
        module = module_for(self.path)
        with staging(self.path) as folder:
            with (folder / self.record.name).open("w") as file:
                # Written a frame at a time, so that memory stays flat.
                file.write(f'{product.provenance[:-1]}, "frames": [')
                file.writelines(
                    f"{',' * bool(at)}\n{json.dumps(record)}" for at, record in enumerate(records)
                )
                file.write("\n]}\n")
            if isinstance(frames, Path):
                frames.replace(folder / self.path.name)
            elif self.numbered:
                self.write_each(folder, frames, replace(product, count=1))
                for stale in self.existing():
                    stale.unlink()
            else:
                module.write(folder / self.path.name, frames, product)

    def write_each(self, folder: Path, frames: Iterable[Array], product: Product) -> None:
        """A file a frame, a few at a time: compressing one can take longer than denoising it."""
        module, numbered = module_for(self.path), enumerate(frames)

        def write(number: int, frame: Array) -> None:
            module.write(folder / self.name_of(number), [frame], product)

        with ThreadPoolExecutor(WRITERS) as pool:
            while group := list(islice(numbered, WRITERS)):
                list(pool.map(write, *zip(*group, strict=True)))
