"""Photron `.mraw`: bare frames, described by a `.cihx` or `.cih` file beside them."""

from dataclasses import replace
from pathlib import Path

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.facts import described
from shutterline.camera.files.formats import raw
from shutterline.camera.files.formats.photron import PhotronHeader
from shutterline.camera.files.sidecars import sibling
from shutterline.camera.files.size_check import check_frame_size


def read(path: Path, stated: Camera) -> Clip:
    pixels = sibling(path, ".mraw")
    described_in = path if path != pixels else sibling(path, ".cihx") or sibling(path, ".cih")
    if not pixels:
        raise InputError(
            f"No .mraw file lies beside {path}; for an exported clip, give its file or folder."
        )
    if not described_in:
        if not stated.width:
            raise InputError(
                f"{path} needs its .cihx or .cih file beside it, or a full description."
            )
        clip = raw.read(pixels, stated)
        check_frame_size(pixels, clip.camera)
        return clip
    header = PhotronHeader.read(described_in)
    recorded = header.storage().over(header.capture(stated))
    clip = raw.back_to_back(pixels, described(recorded, stated))
    count = header.whole("total frame")
    if len(clip) > count or (len(clip) == count and clip.shortfall):
        raise InputError(
            f"{pixels} is larger than the {count:,} {clip.camera.layout} frames that "
            f"{described_in.name} describes."
        )
    shortfall = (
        clip.shortfall or f"{pixels} ends early, after {len(clip):,} of its {count:,} frames."
    )
    return replace(
        clip,
        stamp=header.numbered(clip.stamp, recorded.fps or stated.fps),
        recorded=recorded,
        files=(pixels, described_in),
        shortfall=shortfall if len(clip) < count else "",
    )
