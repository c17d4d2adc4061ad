"""A clip from frames that a library has decoded into arrays."""

from collections.abc import Callable

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.facts import chosen, described
from shutterline.camera.files.orientation import AS_STORED, Orientation
from shutterline.camera.packing import WORDS, Packing

MAX_CHANNELS = 4


def through_palette(indices: Array, palette: Array) -> Array:
    """(H, W) if the (colours, 3) `palette` has only greys, and else (H, W, 3)."""
    grey = (palette == palette[:, :1]).all()
    pixels: Array = (palette[:, 0] if grey else palette).take(indices, 0)
    return pixels


def channels_to_keep(first: Array, channel: int | None) -> slice:
    """Of (H, W, channels): one, or red, green and blue. An even last one of 2 or 4 is alpha."""
    count = first.shape[2]
    if channel is None and count % 2 == 0 and (first[..., -1] == first[0, 0, -1]).all():
        count -= 1
    if count == 1 or (count == 3 and channel is None):
        return slice(0, count)
    channel = chosen("channels", "--channel", [""] * count, channel) or 0
    return slice(channel, channel + 1)


def packing_for(kind: np.dtype[np.generic], stated: Camera, *, colour: bool) -> Packing:
    """Numbers that may be negative or have fractions travel as they are, in floats."""
    if kind == np.uint8:
        return "u8"
    if kind.kind == "u" or colour or stated.packing in ("u16le-msb", "u16be-msb"):
        return "u16le"
    return "f32le"


def clip_of_frames(
    load: Callable[[int], Array],
    length: int,
    stated: Camera,
    recorded: Camera | None = None,
    orientation: Orientation = AS_STORED,
) -> Clip:
    """`load` gives (H, W) or (H, W, channels) numbers. It and `recorded` are as stored."""
    if not length:
        raise InputError("The input holds no frames.")
    first = load(0)
    recorded = recorded or Camera()
    if (
        first.dtype.kind not in "uif"
        or first.ndim not in (2, 3)
        or not first.size
        or np.atleast_3d(first).shape[2] > MAX_CHANNELS
    ):
        raise InputError(
            f"Frames must be the camera's readings, rows by columns, not {first.dtype} of shape "
            f"{first.shape}."
        )
    # The reader may have used the choice of channel already.
    channel = stated.channel if recorded.channel is None else None
    kept = channels_to_keep(np.atleast_3d(first), channel)
    colour = kept == slice(0, 3)
    picture = stated.pattern == "rgb" or (colour and not stated.pattern)
    packing = packing_for(first.dtype, stated, colour=picture)
    seen = Camera.model_validate(
        {
            "width": first.shape[1],
            "height": first.shape[0],
            "bits": 8 if packing == "u8" else 16,
            "packing": packing,
            "pattern": "rgb" if colour else None,
            "channel": channel if np.atleast_3d(first).shape[2] > 1 else None,
        }
    )
    if stated.geometry == "stored":
        orientation = AS_STORED
    recorded = orientation.shown(recorded.over(seen))
    camera = described(recorded, stated)
    shape = first.shape
    kind = first.dtype
    word = np.dtype(WORDS[packing])

    def packed(position: int) -> bytes:
        pixels = load(position)
        if pixels.shape != shape or pixels.dtype.name != kind.name:
            raise InputError(
                f"The frame is {pixels.dtype} {pixels.shape}, unlike the first, {kind} {shape}."
            )
        pixels = orientation.apply(np.atleast_3d(pixels)[..., kept])
        if colour and not picture:
            if (pixels != pixels[..., :1]).any():
                raise InputError(
                    f"The frame is a finished colour picture, not {camera.pattern} readings; "
                    "for one of its colours give --channel."
                )
            pixels = pixels[..., :1]
        elif picture and not colour:
            pixels = pixels.repeat(3, axis=2)
        with np.errstate(all="ignore"):
            words = pixels.astype(word, copy=False)
        if word.kind == "u" and not np.can_cast(kind, word) and (words != pixels).any():
            raise InputError("The frame holds values that are not whole numbers from 0 to 65535.")
        return words.tobytes()

    return Clip(camera, length, packed, recorded=recorded, sideways=orientation.transposed)
