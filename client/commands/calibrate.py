"""`client calibrate`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.calibration.darks import DarkMeasurement, measure_darks
from shutterline.camera.calibration.flats import PhotonTransfer, photon_transfer
from shutterline.camera.calibration.report import draw_report
from shutterline.camera.command_line.flags import add_camera
from shutterline.camera.command_line.open_clip import clip_of
from shutterline.camera.command_line.terminal import say
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.description_check import check_description
from shutterline.camera.files.camera_file import format_camera
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.destination import Destination
from shutterline.client.commands.arguments import progress

ENOUGH_DARKS = 32
"""The dark map of fewer adds over 3% to the variance of each frame that it corrects."""
OF_THE_CAPTURE = ("shutter_s", "fps", "header_bytes", "channel", "series")
"""Facts about the darks' file that would be wrong for the camera's other files."""


class Files(NamedTuple):
    camera: Path
    dark_map: Path
    report: Path

    @classmethod
    def beside(cls, camera: Path) -> Self:
        return cls(camera, camera.with_suffix(".dark.npy"), camera.with_suffix(".pdf"))


def frames_of(clip: Clip) -> Iterator[Array]:
    if clip.shortfall:
        raise InputError(clip.shortfall)
    check_description(clip.read(0).data, clip.camera.layout, clip.camera.black_dn)
    for at in progress(range(len(clip)), len(clip)):
        if isinstance(frame := clip.frame_or_fault(at), InputError):
            raise InputError(f"{clip.name_of(at)}: {frame}")
        yield clip.camera.layout.unpack(frame.data)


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


def calibrate(
    clips: list[Clip], staged: Files, *, keep_shading: bool
) -> tuple[dict[str, Any], list[str]]:
    """From darks and any flats. Writes the files, and gives the figures and the notes."""
    camera = clips[0].camera.described()
    if camera.pattern == "rgb" or clips[-1].camera.layout.shape != camera.layout.shape:
        raise InputError("Darks and flats must be raw frames of one size.")
    if camera.dark_map:
        camera = camera.updated(black_level_dn=None)
    darks = measure_darks(frames_of(clips[0]), len(clips[0]), camera, keep_shading=keep_shading)
    camera = camera.updated(black_level_dn=darks.black_dn)
    transfer = None
    if len(clips) > 1:
        transfer = photon_transfer(frames_of(clips[1]), darks, camera, clips[1].frame_names)
    saved = calibrated(clips[0], darks, transfer, staged.dark_map)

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
        **dict(saved.noise or {}),
        **(saved.measured or {}),
    }
    np.save(staged.dark_map, darks.dark_map)
    draw_report(saved, darks, transfer, lines_of(figures, notes)).savefig(staged.report)
    staged.camera.write_text(format_camera(saved), "utf-8")
    return figures, notes


def lines_of(figures: dict[str, Any], notes: list[str]) -> list[str]:
    return [
        *(f"{key:<18} {value:g}" for key, value in figures.items() if value is not None),
        *notes,
    ]


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--darks",
        type=Path,
        required=True,
        metavar="INPUT",
        help="frames taken with the lens capped",
    )
    parser.add_argument(
        "--flats",
        type=Path,
        metavar="INPUT",
        help="an even light, two or more frames at each brightness",
    )
    parser.add_argument(
        "-o",
        "--out",
        type=Path,
        required=True,
        metavar="CAMERA.toml",
        help="its dark map and report go beside it",
    )
    parser.add_argument("--force", action="store_true", help="replace an existing calibration")
    parser.add_argument(
        "--keep-shading",
        action="store_true",
        help="uneven darks are the sensor's own, not a light leak",
    )
    add_camera(parser)


def run(arguments: Namespace) -> None:
    out: Path = arguments.out
    if out.suffix.lower() != ".toml":
        raise InputError(f"-o must name a .toml file, unlike {out}.")
    files = Files.beside(out)
    sources = filter(None, [arguments.darks, arguments.flats])
    clips = [clip_of(arguments, source, mixed=True) for source in sources]
    # An earlier calibration may describe the new frames, and still be replaced.
    inputs = [
        path
        for clip in clips
        for path in clip.files
        if path.suffix.lower() != ".toml" and path != clip.camera.dark_map
    ]
    inputs += [clip.files[0] for clip in clips]
    names = [path.name for path in reversed(files)]
    with Destination(out, names, inputs, force=arguments.force) as destination:
        staged = Files.beside(destination.staged / out.name)
        figures, notes = calibrate(clips, staged, keep_shading=arguments.keep_shading)
        destination.publish()
    written = {role: str(path) for role, path in files._asdict().items()}
    if arguments.json:
        print(json.dumps({**figures, "notes": notes, **written}))
    else:
        for line in [*lines_of(figures, notes), f"Wrote {', '.join(written.values())}."]:
            say(line)
