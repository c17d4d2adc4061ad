"""`client calibrate`."""

import json
import warnings
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.calibration.darks import DarkMeasurement, measure_darks
from shutterline.camera.calibration.flats import PhotonTransfer, photon_transfer
from shutterline.camera.calibration.report import draw_report
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import format_camera
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.output import check_free, staging
from shutterline.camera.plausibility import check_description, check_range
from shutterline.client.commands.arguments import clip_of, progress

ENOUGH_DARKS = 32
OF_THE_CAPTURE = ("shutter_s", "fps", "header_bytes")
"""Facts about the darks' file that would be wrong for the camera's other files."""


def frames_of(clip: Clip) -> Iterator[Array]:
    if clip.shortfall:
        raise InputError(clip.shortfall)
    check_description(clip.read(0).data, clip.camera.layout)
    for at in progress(range(len(clip)), len(clip)):
        check_range(pixels := clip.pixels(at), clip.camera.layout)
        yield pixels


def calibrated(
    clip: Clip, darks: DarkMeasurement, transfer: PhotonTransfer | None, dark_map: Path
) -> Camera:
    noise = darks.noise.updated(shot_dn=transfer and transfer.shot_dn)
    measured = {
        "dark_frames": darks.frames,
        "temporal_noise_dn": darks.temporal_dn,
        **darks.fixed,
        "hot_pixels": int(np.isnan(darks.dark_map).sum()),
    }
    layout = clip.camera.layout
    return clip.camera.updated(
        **{field: None for field in OF_THE_CAPTURE if clip.origins.get(field) == "the input"},
        bits=layout.bits,
        offset_x=None,  # regions are placed on the calibrated frames
        offset_y=None,
        black_level_dn=np.round(darks.black_dn, 3),
        noise={key: value and round(value, 5) for key, value in noise},
        measured={key: round(value, 3) for key, value in measured.items()},
        dark_map=dark_map.name,
    )


def run(arguments: Namespace) -> None:
    out: Path = arguments.out
    if out.suffix.lower() != ".toml" or not out.parent.is_dir():
        raise InputError(f"-o must name a .toml file in a folder that exists, unlike {out}.")
    dark_map, report = out.with_suffix(".dark.npy"), out.with_suffix(".pdf")
    clips = [clip_of(arguments, source) for source in (arguments.darks, arguments.flats) if source]
    # An earlier calibration may describe the new frames, and still be replaced.
    inputs = [
        path
        for clip in clips
        for path in clip.files
        if path.resolve() not in (out.resolve(), dark_map.resolve())
    ]
    check_free([out, dark_map, report], inputs, force=arguments.force)
    camera = clips[0].camera
    camera.require("pattern")
    if camera.pattern == "rgb" or clips[-1].camera.layout.shape != camera.layout.shape:
        raise InputError("Darks and flats must be raw frames of one size.")
    if camera.dark_map:
        camera = camera.updated(black_level_dn=None)
    darks = measure_darks(
        frames_of(clips[0]), len(clips[0]), camera, keep_shading=arguments.keep_shading
    )
    camera = camera.updated(black_level_dn=darks.black_dn)
    transfer = photon_transfer(frames_of(clips[1]), darks, camera) if arguments.flats else None
    camera = calibrated(clips[0], darks, transfer, dark_map)

    notes = (
        transfer.notes
        if transfer
        else ["With no flats, the system gain is estimated from each clip."]
    )
    if darks.frames < ENOUGH_DARKS:
        notes = [
            *notes,
            f"With so few darks, the map adds {(1 + 1 / darks.frames) ** 0.5 - 1:.0%} to the "
            "noise.",
        ]
    figures: dict[str, Any] = {
        "black_level_dn": round(float(np.mean(darks.black_dn)), 3),
        **dict(camera.noise or {}),
        **(camera.measured or {}),
    }
    lines = [
        *(f"{key:<18} {value:g}" for key, value in figures.items() if value is not None),
        *notes,
    ]
    with (
        staging(out) as folder,
        warnings.catch_warnings(action="ignore"),
    ):  # a font may lack a letter
        np.save(folder / dark_map.name, darks.dark_map)
        draw_report(camera, darks, transfer, lines).savefig(folder / report.name)
        (folder / out.name).write_text(format_camera(camera), "utf-8")
    files = {"camera": str(out), "dark_map": str(dark_map), "report": str(report)}
    print(
        json.dumps({**figures, "notes": notes, **files})
        if arguments.json
        else "\n".join([*lines, f"Wrote {', '.join(files.values())}."])
    )
