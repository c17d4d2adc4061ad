"""What a stream does with its frames: as it is requested, and once it is resolved."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, field_validator

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.colour import decode
from shutterline.camera.correction.hot_pixels import mend
from shutterline.camera.description import (
    AnyCase,
    Camera,
    DescribedCamera,
    Facts,
    MeasuredCamera,
    Name,
)
from shutterline.camera.errors import InputError, check_type, validating
from shutterline.camera.files.dark_map import read_dark_map
from shutterline.camera.mosaic import BAYER, period
from shutterline.camera.stream.frames import Stamp, Window

Task = Literal["denoise", "restore"]
OutputKind = Literal["rgb", "linear", "raw"]
Tier = Literal["quality", "fast"]
WINDOWS = {
    "denoise": Window(block=1, before=0, after=0),
    "temporal": Window(block=1, before=3, after=3),
    "restore": Window(block=8, before=1, after=1),
}
SHORT_WINDOW = WINDOWS["temporal"].span
"""Frames. Up to so many, each frame is answered alone; beyond, a `LONG_BLOCK` at a time."""
LONG_BLOCK = 8
LONG_WINDOW = 120
"""Frames, for a clip whose frames are all there."""
LONG_WINDOW_PIXELS = 200_000_000
"""In all its frames. Larger frames get a shorter window, to bound a stream's memory."""
MIN_WINDOW = 3
MAX_WINDOW = 500
MAX_GAIN = 1e6
MAX_WINDOWED_SAMPLES = 25_000_000
"""4K RGB, whose window takes tens of gigabytes to restore."""
MAX_DEFECTS = 262_144
"""Their list must fit into one message."""


class Defects(Facts):
    pixels: Annotated[tuple[NonNegativeInt, ...], Field(max_length=MAX_DEFECTS)] = ()
    """Each is row × width + column."""


class Settings(Facts):
    """As requested. Whatever is left open will be measured from sample frames."""

    camera: DescribedCamera
    task: Task = "denoise"
    output: Annotated[OutputKind, AnyCase] = "rgb"
    output_bits: Literal[8, 16] = 8
    tier: Annotated[Tier, AnyCase] = "quality"
    temporal: bool = False
    window_frames: int | None = None
    """About how many frames `temporal` averages, if not a `SHORT_WINDOW`."""
    model: Name | None = None
    gain: Annotated[float, Field(ge=1 / MAX_GAIN, le=MAX_GAIN)] | None = None
    model_checksums: Annotated[tuple[Name, ...], Field(max_length=256)] = ()
    """The only models that may serve; the server fills this in."""
    defects: Defects | None = None
    """The only pixels that are replaced, with those of the dark map."""
    noise_in_doubt: bool = False
    """The samples could not tell noise from scene, so less is removed; the server fills this in."""
    check_black_level: bool = False
    """It comes from a file's header, which may hold a mere default."""
    dark_map: bytes = Field(b"", repr=False, exclude=True)
    """(H, W) float32: what each pixel reads in the dark. NaN marks a defective one."""

    @field_validator("camera", mode="before")
    @classmethod
    def facts_of(cls, camera: Any) -> Any:
        """Any `Camera` will do that knows enough."""
        return camera.known if isinstance(camera, Camera) else camera

    @classmethod
    def for_camera(cls, camera: Camera, **options: Any) -> Self:
        """With its dark map read, and checked."""
        check_type("camera", camera, Camera)
        facts = {"camera": camera.described(), "dark_map": read_dark_map(camera)}
        with validating("the options"):
            settings = cls.model_validate(options | facts)
        settings.check()
        return settings

    @property
    def mode(self) -> str:
        """denoise, temporal or restore."""
        return "temporal" if self.temporal else self.task

    @property
    def long_window(self) -> bool:
        return (self.window_frames or 0) > SHORT_WINDOW

    @property
    def window(self) -> Window:
        if not self.window_frames:
            return WINDOWS[self.mode]
        if not self.long_window:
            reach = (self.window_frames - 1) // 2
            return Window(block=1, before=reach, after=reach)
        # So many blocks on either side make a keyframe, and a frame needs the next keyframe too.
        blocks = self.window_frames // (2 * LONG_BLOCK)
        reach = (blocks + 1) * LONG_BLOCK
        return Window(block=LONG_BLOCK, before=reach, after=reach)

    def for_clip(self) -> Self:
        """No one waits for the next frame of a clip, so it gets a long window unless told."""
        if not self.temporal or self.window_frames:
            return self
        affordable = LONG_WINDOW_PIXELS // self.camera.layout.pixels
        fits = affordable >= 2 * LONG_BLOCK
        return self.updated(window_frames=min(LONG_WINDOW, affordable) if fits else SHORT_WINDOW)

    @property
    def colour(self) -> bool:
        return self.camera.pattern != "mono"

    @property
    def needs_gain(self) -> bool:
        return self.gain is None and self.camera.reference_shutter_s is None

    @property
    def needs_balance(self) -> bool:
        return (
            self.camera.pattern in BAYER and self.output != "raw" and not self.camera.white_balance
        )

    @property
    def needs_noise(self) -> bool:
        return self.camera.noise is None or self.camera.noise.shot_dn is None

    @property
    def is_resolved(self) -> bool:
        """Whether a server has resolved them already, so that they need no samples."""
        known = self.camera.black_level_dn is not None and self.defects is not None
        automatic = self.needs_gain or self.needs_balance or self.needs_noise
        return bool(self.model_checksums) and known and not automatic

    @property
    def defective(self) -> Array:
        """The flat positions of the pixels that are replaced."""
        listed = np.array(self.defects.pixels if self.defects else (), np.intp)
        if not self.dark_map:
            return listed
        return np.union1d(listed, np.flatnonzero(np.isnan(np.frombuffer(self.dark_map, "<f4"))))

    @property
    def result_shape(self) -> tuple[int, ...]:
        size = self.camera.layout.shape[:2]
        return (*size, 3) if self.colour and self.output != "raw" else size

    @property
    def result_type(self) -> np.dtype[np.generic]:
        return np.dtype(f"<u{self.output_bits // 8}" if self.output == "rgb" else "<f4")

    @property
    def result_bytes(self) -> int:
        return math.prod(self.result_shape) * self.result_type.itemsize

    def check(self) -> None:
        """Refuse settings whose parts do not fit together."""
        camera = self.camera
        camera.check_levels()
        if camera.pattern == "rgb" and (self.task == "denoise" or self.output == "raw"):
            raise InputError(
                "These frames are finished RGB pictures, but this needs the camera's raw mosaic."
            )
        if camera.pattern != "rgb" and (camera.gamma or 1) != 1:
            raise InputError(
                "Raw frames are linear; for gamma-encoded pictures give --pattern rgb."
            )
        layout = camera.layout
        if camera.pattern == "rgb" and layout.packing == "f32le":
            raise InputError("Finished RGB pictures must be whole numbers, not f32le.")
        if self.window_frames is not None and not MIN_WINDOW <= self.window_frames <= MAX_WINDOW:
            raise InputError(
                f"--window must be {MIN_WINDOW} to {MAX_WINDOW} frames, not {self.window_frames}."
            )
        if self.window_frames and not self.temporal:
            raise InputError("A window is for denoising across frames; give --temporal too.")
        if self.task == "restore":
            if self.temporal:
                raise InputError("Restoring always uses neighbouring frames; leave out --temporal.")
            camera.require("scan")
            if math.prod(layout.shape) > MAX_WINDOWED_SAMPLES:
                raise InputError(
                    f"Restoring takes frames of up to {MAX_WINDOWED_SAMPLES:,} samples (4K RGB)."
                )
        raw_pixels = layout.pixels if layout.channels == 1 else 0
        if self.dark_map and len(self.dark_map) != 4 * raw_pixels:
            raise InputError(f"The dark map does not fit {layout.width}×{layout.height} frames.")
        if self.defects and max(self.defects.pixels, default=-1) >= raw_pixels:
            raise InputError(
                f"The defective pixels do not fit {layout.width}×{layout.height} raw frames."
            )
        dark = np.frombuffer(self.dark_map, "<f4")
        lowest = -65_535 if layout.packing == "f32le" else 0
        if ((dark < lowest) | (dark > 65_535)).any():
            raise InputError(f"The dark map must hold readings from {lowest} to 65535, or NaN.")

    def shutter_of(self, stamp: Stamp) -> float | None:
        return stamp.shutter_s or self.camera.shutter_s

    def gain_of(self, stamp: Stamp) -> float:
        reference_s = self.camera.reference_shutter_s
        shutter_s = self.shutter_of(stamp)
        if self.gain or not reference_s:
            return self.gain or 1.0
        if not shutter_s:
            raise InputError(
                "A reference shutter needs the frames' own shutter too; give --shutter."
            )
        return reference_s / shutter_s

    def signal(self, readings: Array) -> Floats:
        """A frame's readings, or a stack of raw frames', in DN above black with defects mended."""
        signal = readings.astype(np.float32)
        levels = self.camera.black_level_dn or (0,)
        if self.dark_map:
            signal -= np.frombuffer(self.dark_map, "<f4").reshape(readings.shape[-2:])
        elif len(levels) == 1:
            signal -= levels[0]
        else:
            for (y, x), level in zip(np.ndindex(2, 2), levels, strict=True):
                signal[..., y::2, x::2] -= level
        if len(places := self.defective):
            for frame in signal.reshape(-1, *readings.shape[-2:]):
                mend(frame, places, period(self.camera.pattern))
        return signal

    def light(self, readings: Array) -> Floats:
        """The signal, with any gamma undone."""
        camera = self.camera
        if not camera.picture_gamma:
            return self.signal(readings)
        return decode(
            readings, camera.white_dn - camera.span_dn, camera.span_dn, camera.picture_gamma
        )


class ResolvedSettings(Settings):
    """Nothing is left open, and they never change. With a window's frames they fix its results."""

    camera: MeasuredCamera
    defects: Defects

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls.model_validate(dict(settings))
