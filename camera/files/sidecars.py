"""Files that belong with another."""

from pathlib import Path


def named(folder: Path, name: str) -> Path | None:
    """The file of this name, in any letter case."""
    if (exact := folder / name).is_file():
        return exact
    return next(
        (
            path
            for path in sorted(folder.iterdir())
            if path.name.lower() == name.lower() and path.is_file()
        ),
        None,
    )


def sibling(path: Path, suffix: str) -> Path | None:
    return path if path.suffix.lower() == suffix else named(path.parent, path.stem + suffix)
