"""`client inspect`."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from shutterline.camera.description import Camera, key_of
from shutterline.camera.errors import InputError, UndescribedError
from shutterline.camera.files.camera_file import format_camera
from shutterline.camera.files.clip import Clip
from shutterline.camera.guessing import propose
from shutterline.camera.sampling import with_neighbours
from shutterline.camera.settings import Settings
from shutterline.camera.survey import Survey
from shutterline.client.commands.arguments import clip_of
from shutterline.client.commands.provenance import frame_record
from shutterline.client.commands.table import print_table

SAMPLES = 6


def measure(clip: Clip) -> dict[str, Any]:
    """Levels and noise of a few frames from throughout the clip."""
    # With the pattern unknown, any Bayer order measures a mono frame well too.
    camera = clip.camera.updated(noise=None, pattern=clip.camera.pattern or "RGGB")
    survey, levels, problem = Survey(Settings(camera=camera)), [], clip.shortfall
    for at in sorted(with_neighbours(range(len(clip)), SAMPLES)):
        frame = clip.read(at)
        pixels = camera.layout.unpack(frame.data)
        levels.append(
            (
                pixels.min(),
                pixels.mean(),
                pixels.max(),
                (pixels == 0).mean(),
                (pixels >= camera.white_dn).mean(),
            )
        )
        try:
            survey.add(frame)
        except InputError as error:
            problem = str(error)
    low, mean, high, zero, saturated = np.array(levels, float).T
    facts: dict[str, Any] = {
        "min_dn": low.min(),
        "mean_dn": mean.mean(),
        "max_dn": high.max(),
        "zero_share": zero.mean(),
        "saturated_share": saturated.mean(),
    }
    if survey.stamps:
        facts["floor_dn"] = survey.floor_dn + float(np.mean(camera.black_level_dn or 0))
        facts |= {f"noise_{key}": value for key, value in survey.noise().noise}
    return {"measured": facts, "problem": problem or None}


def text_of(value: Any) -> str:
    if isinstance(value, list | dict):
        return ", ".join(map(text_of, value.values() if isinstance(value, dict) else value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def describe(clip: Clip, *, as_json: bool) -> None:
    camera = clip.camera.model_dump(mode="json", by_alias=True, exclude_none=True)
    origins = {key_of(field): origin for field, origin in clip.origins.items()}
    ends = {
        "first_frame": frame_record(clip.stamp(0), clip.camera),
        "last_frame": frame_record(clip.stamp(len(clip) - 1), clip.camera),
    }
    found = measure(clip)
    if as_json:
        print(json.dumps({"frames": len(clip), **camera, "origins": origins, **ends, **found}))
        return
    rows = [("frames", f"{len(clip):,}", "the input")]
    rows += [(key, text_of(value), origins[key]) for key, value in camera.items()]
    rows += [(key, "unknown", "") for key in ("pattern", "black_level") if key not in camera]
    for key in ("number", "time_s"):
        if ends["first_frame"][key] is not None:
            rows.append((key, " to ".join(text_of(end[key]) for end in ends.values()), "the input"))
    print_table(
        rows + [(key, f"{value:.4g}", "measured") for key, value in found["measured"].items()]
    )
    if found["problem"]:
        print(found["problem"])


def guess(path: Path, *, as_json: bool) -> None:
    if not (proposals := propose(path)):
        raise InputError(
            f"No frame size fits {path}; if it has a header or padded rows, describe it by hand."
        )
    cameras = [
        Camera(
            width=layout.width,
            height=layout.height,
            bits=layout.bits,
            packing=layout.packing,
            pattern=None if bayer else "mono",
        )
        for layout, bayer in proposals
    ]
    counts = [path.stat().st_size // layout.frame_bytes for layout, _ in proposals]
    saved = format_camera(cameras[0])
    saved += (
        '# pattern = "RGGB"  # looks like Bayer; the order cannot be told from the data\n'
        * proposals[0][1]
    )
    saved += "# black_level = 0  # see the camera's manual, or use client calibrate\n"
    if as_json:
        listed = [
            camera.known | {"frames": count} for camera, count in zip(cameras, counts, strict=True)
        ]
        print(json.dumps({"proposals": listed, "camera_file": saved}))
        return
    print(f"{path} has no description. Likeliest first:")
    for (layout, _), count in zip(proposals, counts, strict=True):
        print(f"  {count:,} × {layout}")
    print(f"\nIf the first is right, save this as {path.with_suffix('.toml')}:\n\n{saved}")


def run(arguments: Namespace) -> None:
    try:
        clip = clip_of(arguments, arguments.input)
    except UndescribedError:
        if not arguments.input.is_file():
            raise
        guess(arguments.input, as_json=arguments.json)
    else:
        describe(clip, as_json=arguments.json)
