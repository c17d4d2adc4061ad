"""Camera files: a description in TOML, with the same keys as the flags."""

from pathlib import Path
from typing import Any

import tomli_w

from shutterline.camera.description import Camera, NoiseModel, key_of
from shutterline.camera.errors import InputError, validating
from shutterline.camera.files.clip import decoding
from shutterline.camera.files.genicam import expand
from shutterline.camera.files.sidecars import named
from shutterline.camera.files.toml import check_keys, read_toml

FORMAT_VERSION = 1
KEYS = [*map(key_of, Camera.model_fields), "pixel_format"]
TIMES = [key_of(field) for field in Camera.model_fields if field.endswith("_s")]


def camera_from(typed: dict[str, Any], source: str) -> Camera:
    """From keys as users type them."""
    facts = dict(typed)
    if flags := [key for key, value in facts.items() if isinstance(value, bool)]:
        raise InputError(f"In {source}, {flags[0]} cannot be true or false.")
    # As text, a bare 100 is refused as ambiguous, not taken for 100 seconds.
    facts |= {key: str(facts[key]) for key in TIMES if key in facts}
    name = facts.pop("pixel_format", None)
    if str(facts.get("packing", "")).lower().startswith(("mono", "bayer")):
        name = facts.pop("packing")
    with validating(source):
        return Camera.model_validate((expand(str(name)) if name else {}) | facts)


def read_camera(path: Path | str) -> Camera:
    with decoding(path):
        table = read_toml(path := Path(path))
    version = table.pop("format_version", FORMAT_VERSION)
    if str(version) != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has format version {version!r}, but this release reads {FORMAT_VERSION}; "
            "upgrade it."
        )
    check_keys(table, KEYS, path)
    if isinstance(table.get("noise"), dict):
        check_keys(table["noise"], NoiseModel.model_fields, path)
    camera = camera_from(table, str(path))
    # The file's pattern is that of the sensor's corner, from which its own offsets move too.
    camera = camera.updated(offset_x=None, offset_y=None).region(camera.offset_x, camera.offset_y)
    return camera.updated(dark_map=path.parent / camera.dark_map) if camera.dark_map else camera


def find_camera_file(source: Path, first_file: Path) -> Path | None:
    """`file.toml`, then `camera.toml`; for a folder, `folder.toml`, then inside it, then beside."""
    if source.is_dir():
        folder = source.resolve()
        places = [
            (folder.parent, f"{folder.name}.toml"),
            (folder, "camera.toml"),
            (folder.parent, "camera.toml"),
        ]
    else:
        places = [(first_file.parent, f"{source.stem}.toml"), (first_file.parent, "camera.toml")]
    return next(filter(None, (named(*place) for place in places)), None)


def format_camera(camera: Camera) -> str:
    facts = camera.model_dump(mode="json", by_alias=True, exclude_none=True)
    facts |= {key: f"{facts[key]!r}s" for key in TIMES if key in facts}
    if len(facts.get("black_level", ())) == 1:
        facts["black_level"] = facts["black_level"][0]
    return tomli_w.dumps({"format_version": FORMAT_VERSION, **facts})
