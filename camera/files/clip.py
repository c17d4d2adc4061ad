"""What every reader gives: a description, a length, and random access to packed frames."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError, ShutterlineError, validating
from shutterline.camera.frames import Frame, Stamp


@contextmanager
def decoding(source: object) -> Iterator[None]:
    """Libraries report a damaged file in every way there is; users get one sentence."""
    try:
        with validating(str(source)):
            yield
    except (ShutterlineError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        reason = " ".join(str(error).split())[:150].rstrip(".") or type(error).__name__
        raise InputError(
            f"{source} is damaged, or is not what its extension says ({reason})."
        ) from error


@dataclass(frozen=True)
class Clip:
    camera: Camera
    length: int
    load: Callable[[int], bytes]
    stamp: Callable[[int], Stamp] = Stamp
    recorded: Camera = field(default_factory=Camera)
    """What the file itself says."""
    files: tuple[Path, ...] = ()
    shortfall: str = ""
    """Says what is missing, if the file ends early."""
    origins: dict[str, str] = field(default_factory=dict)
    """Where each fact of `camera` came from."""

    def __len__(self) -> int:
        return self.length

    def read(self, position: int) -> Frame:
        with decoding(self.files[0] if self.files else "The array"):
            return Frame(self.stamp(position), self.load(position))

    def pixels(self, position: int) -> Array:
        return self.camera.layout.unpack(self.read(position).data)


def read_bytes(path: Path, offset: int, count: int) -> bytes:
    """Read rather than mapped, so that memory stays flat along a clip."""
    with path.open("rb") as file:
        file.seek(offset)
        data = file.read(count)
    if len(data) < count:
        raise InputError(
            f"{path} ends at byte {offset + len(data):,}, but should go on to {offset + count:,}."
        )
    return data


def described(recorded: Camera, stated: Camera) -> Camera:
    """The user's facts over the file's, except for how the file stores its pixels."""
    if stated.offset_x is None and stated.offset_y is None:
        size = (stated.width or recorded.width, stated.height or recorded.height)
        if size != (recorded.width, recorded.height):
            raise InputError(
                f"The frames are {recorded.width}×{recorded.height}, but are described as "
                f"{size[0]}×{size[1]}; "
                "correct that, or for a region of the sensor give --offset-x and --offset-y."
            )
    packing = recorded.packing
    if packing == "u16le" and stated.packing in ("u16le-msb", "u16be-msb"):
        packing = "u16le-msb"
    elif packing == "u16le-msb" and stated.packing == "u16le":
        packing = "u16le"
    storage = {
        "width": recorded.width,
        "height": recorded.height,
        "packing": packing,
        "stride_bytes": recorded.stride_bytes,
    }
    if packing and packing[0] != "u":
        storage["bits"] = recorded.bits
    return stated.over(recorded).updated(**storage, header_bytes=None)


def clip_of_frames(
    load: Callable[[int], Array], length: int, stated: Camera, recorded: Camera | None = None
) -> Clip:
    """For formats that a library decodes. `load` gives (H, W) or (H, W, channels) integers."""
    if not length:
        raise InputError("The input holds no frames.")
    first = load(0)
    if (
        first.dtype.kind not in "ui"
        or first.ndim not in (2, 3)
        or np.atleast_3d(first).shape[2] > 4
    ):
        raise InputError(
            f"Frames must be the camera's integer readings, rows by columns, not {first.dtype} of "
            f"shape {first.shape}."
        )
    colour, narrow = np.atleast_3d(first).shape[2] >= 3, first.dtype == np.uint8
    seen = Camera(
        width=first.shape[1],
        height=first.shape[0],
        bits=8 if narrow else 16,
        packing="u8" if narrow else "u16le",
        pattern="rgb" if colour else None,
    )
    recorded = recorded.over(seen) if recorded else seen
    camera, kind = described(recorded, stated), (first.shape, first.dtype)

    def packed(position: int) -> bytes:
        pixels = load(position)
        if (pixels.shape, pixels.dtype) != kind:
            raise InputError(
                f"Frame {position} is {pixels.dtype} {pixels.shape}, unlike the first, {kind[1]} "
                f"{kind[0]}."
            )
        if (
            not np.can_cast(pixels.dtype, np.uint16)
            and not 0 <= pixels.min() <= pixels.max() <= 65_535
        ):
            raise InputError(f"Frame {position} holds values outside 0 to 65535.")
        pixels = np.atleast_3d(pixels)[..., : 3 if colour else 1]
        if colour and camera.pattern != "rgb":
            if (pixels != pixels[..., :1]).any():
                raise InputError(
                    f"Frame {position} is a finished colour picture, not {camera.pattern} readings."
                )
            pixels = pixels[..., :1]
        elif not colour and camera.pattern == "rgb":
            pixels = pixels.repeat(3, axis=2)
        return pixels.astype("u1" if narrow else "<u2", copy=False).tobytes()

    return Clip(camera, length, packed, recorded=recorded)
