"""Opens a clip as a command's flags describe it, and sees that none of them is ignored."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from shutterline.camera.description import Camera, flag_of, key_of
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.description_check import twins
from shutterline.camera.files.camera_file import camera_from
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.facts import STORAGE
from shutterline.camera.files.opening import TIMINGS, open_clip

PREFIX = "camera."


def typed_keys(arguments: Namespace) -> dict[str, str]:
    return {
        key.removeprefix(PREFIX): value
        for key, value in vars(arguments).items()
        if key.startswith(PREFIX) and value is not None
    }


def flags_of(arguments: Namespace) -> Camera:
    flags = camera_from(typed_keys(arguments), "the flags")
    if len(timings := [flag_of(field) for field in TIMINGS if field in flags.known]) > 1:
        raise InputError(f"{' and '.join(timings)} say the same; give one of them.")
    return flags


def clip_of(arguments: Namespace, source: Path, *, mixed: bool = False) -> Clip:
    """A camera file describes all of a camera's files, but a flag is about this one."""
    typed = typed_keys(arguments)
    flags = flags_of(arguments)
    clip = open_clip(source, flags, arguments.camera, mixed=mixed)
    if "packing" in typed and flags.packing in [twin.packing for twin in twins(clip.camera.layout)]:
        clip = replace(clip, camera=clip.camera.updated(packing=flags.packing))
    for field in (*STORAGE, "bits", "packing"):
        given = getattr(flags, field)
        used = getattr(clip.camera, field)
        meant = key_of(field) in typed or (field == "bits" and "pixel_format" in typed)
        if meant and given != (used or 0):
            found = f"it has {used}" if used else "it has no use for it"
            raise InputError(
                f"{flag_of(field)} {given} does not fit {source}, which says itself how its pixels "
                f"are stored ({found}); leave the flag out."
            )
    return clip
