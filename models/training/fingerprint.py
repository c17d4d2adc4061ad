"""Tells whether a run is being resumed with the data that it began with."""

import hashlib
from pathlib import Path

from shutterline.camera.files.camera_file import read_camera
from shutterline.camera.files.sequence import files_of
from shutterline.models.training.recipes.recipe import Sources

PROBE_BYTES = 1 << 14


def files_under(source: Path) -> list[Path]:
    """A file, a folder at any depth, or a glob."""
    if not source.is_dir():
        return files_of(source).files
    return sorted(path for path in source.rglob("[!.]*") if path.is_file())


def checksum_of(files: list[Path]) -> str:
    """Of their sizes, starts and middles: a set of photos may be too large to read whole."""
    digest = hashlib.sha256()
    for path in files:
        size = path.stat().st_size
        with path.open("rb") as file:
            digest.update(f"{size}".encode() + file.read(PROBE_BYTES))
            file.seek(size // 2)
            digest.update(file.read(PROBE_BYTES))
    return digest.hexdigest()


def fingerprint(sources: Sources, weights: Path | None) -> dict[str, str]:
    """By the name of the flag that gives each. `weights` are those that the run starts from."""
    files = {name: files_under(source) for name, source in vars(sources).items() if source}
    if sources.camera and (dark_map := read_camera(sources.camera).dark_map):
        files["camera"].append(dark_map)
    files["init"] = [weights] if weights else []
    return {name: checksum_of(paths) for name, paths in files.items()}
