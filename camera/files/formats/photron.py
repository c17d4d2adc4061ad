"""Photron's `.cih` and `.cihx` headers, which lie beside an `.mraw` file or an exported clip."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, decoding
from shutterline.camera.files.facts import recorded_facts
from shutterline.camera.files.orientation import cannot_show
from shutterline.camera.files.record import results_in
from shutterline.camera.files.sidecars import sibling
from shutterline.camera.stream.frames import Stamp

SUFFIXES = (".cihx", ".cih")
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
    "shutter speed(s)": "recordInfo/shutterSpeed",
    "shutter ns": "recordInfo/shutterSpeedNsec",
    "camera type": "deviceInfo/deviceName",
    "rotate": "plugin/geometry/rotate",
    "flip across": "plugin/geometry/flipH",
    "flip down": "plugin/geometry/flipV",
}
"""Under the names that a `.cih` has for them. Tag names repeat, so whole paths are needed."""
MONO_MODEL = re.compile(r"type ?\w+-m\d?\b")
"""As in "FASTCAM Nova S16 type 1100K-M-64GB", whose colour type says only "Raw"."""
NUMBER = re.compile(r"-?\d{1,18}(\.\d*)?")


@dataclass(frozen=True)
class PhotronHeader:
    path: Path
    values: dict[str, str]
    """Keys and values in lower case."""

    @classmethod
    def read(cls, path: Path) -> Self:
        with decoding(path), path.open("rb") as file:
            text = file.read(MAX_HEADER_BYTES).decode("utf-8-sig", "replace")
            if path.suffix.lower() == ".cih":
                pairs = [line.partition(":")[::2] for line in text.splitlines()]
            else:
                root = ElementTree.fromstring(text[text.index("<cih>") : text.index("</cih>") + 6])
                pairs = [(key, root.findtext(where, "")) for key, where in CIHX_PATHS.items()]
        tidy = {" ".join(key.lower().split()): value.strip().lower() for key, value in pairs}
        return cls(path, {key: value for key, value in tidy.items() if value})

    def whole(self, key: str, default: int | None = None) -> int:
        text = self.values.get(key)
        if text is None and default is not None:
            return default
        if text is None or not NUMBER.fullmatch(text) or float(text) % 1:
            raise InputError(
                f"{self.path} needs a whole number for {key}, not {text or 'nothing'}."
            )
        return int(float(text))

    @property
    def step(self) -> int:
        """Frames that were recorded for each one that was saved."""
        return max(self.whole("save step", 1), 1)

    def shutter(self) -> float | str | None:
        if nanoseconds := self.whole("shutter ns", 0):
            return nanoseconds / 1e9
        text = self.values.get("shutter speed(s)", "")
        # No such camera exposes for seconds, so a bare 20000 is the denominator.
        return f"1/{text}" if NUMBER.fullmatch(text) and float(text) > 1 else text or None

    def storage(self) -> Camera:
        """How an `.mraw` file holds its pixels."""
        depth = self.whole("color bit")
        colour = depth in (24, 36, 48)
        depth //= 3 if colour else 1
        high = self.values.get("effectivebit side") == "higher"
        return Camera.model_validate(
            {
                "width": self.whole("image width"),
                "height": self.whole("image height"),
                "bits": self.whole("effectivebit depth", depth) if depth == 16 else depth,
                "packing": {8: "u8", 16: "u16le-msb" if high else "u16le"}.get(depth, "msb-first"),
                "pattern": "rgb" if colour else None,
            }
        )

    def capture(self, stated: Camera) -> Camera:
        """What holds for the frames in any kind of file."""
        values = self.values
        flipped = "true" in (values.get("flip across"), values.get("flip down"))
        if stated.geometry != "stored" and (flipped or float(values.get("rotate", 0))):
            # Whether the saved pixels already are, the header does not say.
            raise cannot_show(f"turned or flipped, in {self.path.name}")
        mono = values.get("color type") == "mono" or MONO_MODEL.search(
            values.get("camera type", "")
        )
        facts = recorded_facts(
            self.path,
            stated,
            pattern="mono" if mono else None,
            shutter_s=self.shutter(),
            fps=values.get("record rate(fps)"),
        )
        return facts.updated(fps=facts.fps and facts.fps / self.step)

    def numbered(
        self, stamp: Callable[[int], Stamp], fps: float | None, skipped: int = 0
    ) -> Callable[[int], Stamp]:
        """With the camera's own frame numbers, and times from the trigger."""
        first = self.whole("start frame", 0)
        step = self.step

        def numbered_stamp(position: int) -> Stamp:
            own = stamp(position)
            number = first + (skipped + own.index) * step
            return replace(own, frame_id=number, time_s=number / step / fps if fps else None)

        return numbered_stamp


def header_beside(files: list[Path]) -> PhotronHeader | None:
    """That of `shot.avi` or `shot000001.tif` is `shot.cih`. A series may also take the only one."""
    first = files[0]
    headers = [
        path for path in first.parent.glob("*.[cC][iI][hH]*") if path.suffix.lower() in SUFFIXES
    ]
    # One that has its .mraw describes that, and a result of ours has been unpacked already.
    headers = [path for path in sorted(headers, reverse=True) if not sibling(path, ".mraw")]
    if not headers or first in results_in(first.parent):
        return None
    number = r"[-_]*\d+" if len(files) > 1 else r"([-_]*\d{4,})?"
    for path in headers:
        if re.fullmatch(re.escape(path.stem) + number, first.stem, re.IGNORECASE):
            return PhotronHeader.read(path)
    if len(files) > 1 and len({path.stem for path in headers}) == 1:
        header = PhotronHeader.read(headers[0])
        return header if header.whole("total frame", 0) == len(files) else None
    return None


def with_header(clip: Clip, header: PhotronHeader, stated: Camera) -> Clip:
    """An exported clip, whose own rate is only for playing it."""
    storage = header.storage()
    facts = header.capture(stated)
    if clip.recorded.packing == "u16le" and storage.packing in ("u16le", "u16le-msb"):
        facts = facts.updated(bits=storage.bits, packing=storage.packing)
    if clip.recorded.pattern == "rgb":  # it has been through a tone curve
        facts = facts.updated(pattern=None)
    unstated = {field: value for field, value in facts.known.items() if field not in stated.known}
    clip = replace(
        clip,
        camera=clip.camera.updated(**unstated),
        recorded=facts.over(clip.recorded),
        files=(*clip.files, header.path),
    )
    stamp = clip.stamp
    fps = facts.fps or stated.fps
    if stamp(len(clip) - 1).index + 1 == header.whole("total frame", 0):
        return replace(clip, stamp=header.numbered(stamp, fps))
    # Its software numbers the files from 1.
    number = clip.files[0].stem.lower().removeprefix(header.path.stem.lower()).lstrip("_")
    if number.isdecimal() and int(number) > 0 and (clip.frame_names or len(clip) == 1):
        return replace(clip, stamp=header.numbered(stamp, fps, int(number) - 1))
    # Where a part of the clip lies in the whole is not known.
    return replace(clip, stamp=lambda position: replace(stamp(position), time_s=None))
