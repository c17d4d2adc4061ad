"""`client inspect`."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import numpy as np

from shutterline.camera.command_line.flags import add_camera
from shutterline.camera.command_line.open_clip import clip_of, flags_of
from shutterline.camera.command_line.terminal import say
from shutterline.camera.description import Camera, key_of
from shutterline.camera.errors import InputError, UndescribedError
from shutterline.camera.estimation.automatic import Survey
from shutterline.camera.estimation.description_check import check_greens
from shutterline.camera.estimation.sample_frames import with_neighbours
from shutterline.camera.files.camera_file import format_camera
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.guess_layout import propose
from shutterline.camera.stream.settings import Settings
from shutterline.client.commands.arguments import add_input
from shutterline.client.commands.table import print_table
from shutterline.client.results.provenance import frame_record

SAMPLES = 6


def fitting_pattern(clip: Clip) -> str:
    try:
        check_greens(clip.pixels(len(clip) // 2).astype(np.float32), "RGGB")
    except InputError:
        return "GRBG"
    return "RGGB"


def measure(clip: Clip) -> dict[str, Any]:
    """Levels and noise of a few frames from throughout the clip."""
    # With the pattern unknown, a Bayer order whose greens fit measures a mono frame well too.
    camera = clip.camera.updated(noise=None, pattern=clip.camera.pattern or fitting_pattern(clip))
    survey = Survey(Settings(camera=camera))
    levels = []
    problem = clip.shortfall
    for at in sorted(with_neighbours(range(len(clip)), SAMPLES)):
        try:
            frame = clip.read(at)
        except InputError as error:
            problem = f"Frame {at}: {error}"
            continue
        pixels = np.nan_to_num(camera.layout.unpack(frame.data), posinf=0, neginf=0)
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
    if not levels:
        return {"measured": {}, "problem": problem}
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
        say(found["problem"])


def guess(path: Path, given: Camera, *, as_json: bool) -> None:
    if given.header_bytes or given.stride_bytes or not (proposals := propose(path, given)):
        raise InputError(
            f"No frame size fits {path}; if it has a header or padded rows, describe it by hand."
        )
    cameras = [
        given.over(
            Camera(
                width=layout.width,
                height=layout.height,
                bits=layout.bits,
                packing=layout.packing,
                pattern=None if bayer else "mono",
            )
        )
        for layout, bayer in proposals
    ]
    counts = [path.stat().st_size // layout.frame_bytes for layout, _ in proposals]
    saved = format_camera(cameras[0])
    if not cameras[0].pattern:
        saved += '# pattern = "RGGB"  # looks like Bayer; the order cannot be told from the data\n'
    if not cameras[0].black_level_dn:
        saved += "# black_level = 0  # see the camera's manual, or use client calibrate\n"
    if as_json:
        listed = [
            camera.known | {"frames": count} for camera, count in zip(cameras, counts, strict=True)
        ]
        print(json.dumps({"proposals": listed, "camera_file": saved}))
        return
    say(f"{path} has no description. Likeliest first:")
    for (layout, _), count in zip(proposals, counts, strict=True):
        say(f"  {count:,} × {layout}")
    print()
    say(f"If the first is right, save this as {path.with_suffix('.toml')}:")
    for line in ["", *saved.splitlines()]:
        say(line)


def add_flags(parser: ArgumentParser) -> None:
    add_input(parser)
    add_camera(parser)


def run(arguments: Namespace) -> None:
    try:
        clip = clip_of(arguments, arguments.input)
    except UndescribedError:
        if not arguments.input.is_file():
            raise
        guess(arguments.input, flags_of(arguments), as_json=arguments.json)
    else:
        describe(clip, as_json=arguments.json)
