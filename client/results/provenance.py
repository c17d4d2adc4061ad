"""What a result records about where it came from."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shutterline.camera.description import Camera
from shutterline.camera.stream.frames import Stamp

FORMAT_VERSION = 1


def provenance(source: Path, **facts: Any) -> str:
    return json.dumps(
        {
            "format_version": FORMAT_VERSION,
            "shutterline": version("shutterline"),
            "source": str(source),
            **facts,
        }
    )


def frame_record(stamp: Stamp, camera: Camera) -> dict[str, Any]:
    time_s = stamp.index / camera.fps if stamp.time_s is None and camera.fps else stamp.time_s
    return {
        "index": stamp.index,
        "number": stamp.frame_id,
        "time_s": time_s,
        "shutter_s": stamp.shutter_s or camera.shutter_s,
    }
