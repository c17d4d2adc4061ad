"""Photron `.mraw`: bare frames, described by a `.cihx` or `.cih` file beside them."""

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files import raw
from shutterline.camera.files.clip import Clip, described
from shutterline.camera.files.neighbours import sibling
from shutterline.camera.frames import Stamp

MAX_HEADER_BYTES = 16 << 20
CIHX_PATHS = {
    "image width": "imageDataInfo/resolution/width",
    "image height": "imageDataInfo/resolution/height",
    "color type": "imageDataInfo/colorInfo/type",
    "color bit": "imageDataInfo/colorInfo/bit",
    "effectivebit depth": "imageDataInfo/effectiveBit/depth",
    "effectivebit side": "imageDataInfo/effectiveBit/side",
    "total frame": "frameInfo/totalFrame",
    "start frame": "frameInfo/startFrame",
    "save step": "frameInfo/skipFrame",
    "record rate(fps)": "recordInfo/recordRate",
    "shutter denominator": "recordInfo/shutterSpeed",
    "shutter ns": "recordInfo/shutterSpeedNsec",
    "camera type": "deviceInfo/deviceName",
}
"""Under the names that a `.cih` has for them. Tag names repeat, so whole paths are needed."""
MONO_MODEL = re.compile(r"type ?\w+-m\d?\b")
"""As in "FASTCAM Nova S16 type 1100K-M-64GB", whose colour type says only "Raw"."""


def read_header(path: Path) -> dict[str, str]:
    """Keys and values in lower case."""
    with path.open("rb") as file:
        text = file.read(MAX_HEADER_BYTES).decode("utf-8-sig", "replace")
    if path.suffix.lower() == ".cih":
        pairs = (line.lower().partition(":") for line in text.splitlines())
        return {key.strip(): value.strip() for key, _, value in pairs if value.strip()}
    root = ElementTree.fromstring(text[text.index("<cih>") : text.index("</cih>") + 6])
    return {
        key: value.strip().lower()
        for key, where in CIHX_PATHS.items()
        if (value := root.findtext(where))
    }


def describe(header: dict[str, str]) -> Camera:
    depth, kind = int(header["color bit"]), header.get("color type")
    colour = depth in (24, 36, 48)
    depth //= 3 if colour else 1
    high = header.get("effectivebit side") == "higher"
    packing = {8: "u8", 16: "u16le-msb" if high else "u16le"}.get(depth, "msb-first")
    mono = kind == "mono" or MONO_MODEL.search(header.get("camera type", ""))
    shutter = header.get("shutter speed(s)")
    if denominator := header.get("shutter denominator"):
        shutter = f"1/{denominator}"
    return Camera.model_validate(
        {
            "width": header["image width"],
            "height": header["image height"],
            "bits": header.get("effectivebit depth", depth) if depth == 16 else depth,
            "packing": packing,
            "pattern": "rgb" if colour else "mono" if mono else None,
            "shutter": int(header.get("shutter ns", 0)) / 1e9 or shutter,
            "fps": float(header["record rate(fps)"]) / int(header.get("save step", 1)),
        }
    )


def read(path: Path, stated: Camera) -> Clip:
    pixels = sibling(path, ".mraw")
    described_in = path if path != pixels else sibling(path, ".cihx") or sibling(path, ".cih")
    if not pixels:
        raise InputError(f"{path} describes an .mraw file, but none lies beside it.")
    if not described_in:
        if not stated.width:
            raise InputError(
                f"{path} needs its .cihx or .cih file beside it, or a full description."
            )
        return raw.read(pixels, stated)
    header = read_header(described_in)
    if missing := {
        "image width",
        "image height",
        "color bit",
        "record rate(fps)",
        "total frame",
    } - set(header):
        raise InputError(f"{described_in} lacks {', '.join(sorted(missing))}.")
    recorded = describe(header)
    clip = raw.read(pixels, described(recorded, stated))
    first, step, count = (
        int(header.get("start frame", 0)),
        int(header.get("save step", 1)),
        int(header["total frame"]),
    )
    if len(clip) > count or (len(clip) == count and clip.shortfall):
        raise InputError(
            f"{pixels} is larger than the {count:,} {clip.camera.layout} frames that "
            f"{described_in.name} describes."
        )
    shortfall = (
        clip.shortfall or f"{pixels} ends early, after {len(clip):,} of its {count:,} frames."
    )

    def stamp(position: int) -> Stamp:
        number = first + position * step
        return Stamp(position, number, time_s=number / step / (clip.camera.fps or 1))

    return replace(
        clip,
        stamp=stamp,
        recorded=recorded,
        files=(pixels, described_in),
        shortfall=shortfall if len(clip) < count else "",
    )
