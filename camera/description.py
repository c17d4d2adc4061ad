"""What is known about a camera. Flags, camera files, file headers and the wire all say it so."""

import math
import re
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import InputError, UndescribedError, validating
from shutterline.camera.layout import MAX_SIDE, MIN_SIDE, Layout, channels_of
from shutterline.camera.mosaic import Pattern, shifted
from shutterline.camera.packing import Packing
from shutterline.camera.units import parse_seconds


def key_of(field: str) -> str:
    """A field's name in camera files and flags, which leave the unit out."""
    return re.sub(r"_(dn|s|bytes)$", "", field)


def flag_of(field: str) -> str:
    return f"--{key_of(field).replace('_', '-')}"


def any_case(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = value.strip()
    return text.upper() if re.fullmatch("[RGB]{4}", text.upper()) else text.lower()


def numbers(value: Any) -> Any:
    """One number, nested lists, or text with commas, as a flat list."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return np.ravel(np.array(value, object)).tolist()


def one_or_four(levels: tuple[float, ...]) -> tuple[float, ...]:
    if len(levels) not in (1, 4):
        raise ValueError("give one level, or four in the order of the pattern's letters")
    return levels[:1] if len(set(levels)) == 1 else levels


AnyCase = BeforeValidator(any_case)
Numbers = BeforeValidator(numbers)
Typed = BeforeValidator(lambda value: parse_seconds(value) if isinstance(value, str) else value)
MIN_S = 1e-9
MAX_S = 1e4
MAX_RATIO = 1e5
"""Far beyond any camera: these catch only a wrong unit."""
ROUNDING_DN = 12**-0.5
"""The standard deviation of rounding to whole DN, which even a perfect sensor has."""
Seconds = Annotated[float, Field(ge=MIN_S, le=MAX_S), Typed]
Level = Annotated[float, Field(ge=0, le=65_535)]
BlackLevels = Annotated[
    tuple[Annotated[float, Field(ge=-65_535, le=65_535)], ...], Numbers, AfterValidator(one_or_four)
]
Side = Annotated[int, Field(ge=MIN_SIDE, le=MAX_SIDE)]
Position = Annotated[int, Field(ge=0, le=MAX_SIDE)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Balance = Annotated[
    tuple[Annotated[float, Field(ge=0.01, le=100)], ...], Field(min_length=3, max_length=3), Numbers
]
Matrix = Annotated[
    tuple[Annotated[float, Field(ge=-100, le=100)], ...], Field(min_length=9, max_length=9), Numbers
]


layout_of = lru_cache(maxsize=64)(Layout)
"""It is asked for several times for every frame."""


class Facts(BaseModel):
    """Validated once, then frozen."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, populate_by_name=True, defer_build=True
    )

    def updated(self, **changes: Any) -> Self:
        """A validated copy."""
        return self.model_validate({**dict(self), **changes})


class UsersFacts(Facts):
    """Users' programs build these, and are promised an InputError for a mistake."""

    def __init__(self, /, **facts: Any) -> None:
        with validating(f"the {type(self).__name__}"):
            super().__init__(**facts)

    # Without this mark, pydantic would also come through here to validate files and messages.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    def updated(self, **changes: Any) -> Self:
        with validating(f"the {type(self).__name__}"):
            return super().updated(**changes)


class NoiseFigures(NamedTuple):
    """A `NoiseModel` for computing with."""

    read_dn: np.float32
    shot_dn: np.float32
    row_dn: np.float32
    column_dn: np.float32

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        return cls(*np.asarray(values, np.float32))

    def for_graph(self, count: int = 1) -> Floats:
        """(count, 4), as the networks take them."""
        return np.array([self] * count, np.float32)


class NoiseModel(UsersFacts):
    """A pixel's variance is read² + shot × signal. Each row and column adds one offset to it."""

    read_dn: Level
    shot_dn: Level | None = None
    """The system gain, in DN per electron. Estimated from the frames if unknown."""
    row_dn: Level = 0.0
    column_dn: Level = 0.0

    @property
    def figures(self) -> NoiseFigures:
        """Rounding to whole DN is noise too, so there is always some."""
        read_dn = max(self.read_dn, ROUNDING_DN)
        return NoiseFigures.of([read_dn, self.shot_dn or 0, self.row_dn, self.column_dn])

    def deviation_dn(self, signal_dn: Array | float) -> Array:
        """One standard deviation of a pixel with this much light, streaks included."""
        noise = self.figures
        dark = noise.read_dn**2 + noise.row_dn**2 + noise.column_dn**2
        deviation: Array = np.sqrt(dark + noise.shot_dn * np.maximum(signal_dn, 0))
        return deviation


class Camera(UsersFacts):
    """Every fact is optional here; `layout` says which of the needed ones are missing."""

    model_config = ConfigDict(alias_generator=key_of)

    name: Name | None = None
    width: Side | None = None
    height: Side | None = None
    bits: Annotated[int, Field(ge=8, le=16)] | None = None
    packing: Annotated[Packing, AnyCase] | None = None
    stride_bytes: Annotated[int, Field(gt=0)] | None = None
    pattern: Annotated[Pattern, AnyCase] | None = None
    black_level_dn: BlackLevels | None = None
    white_level_dn: Level | None = None
    shutter_s: Seconds | None = None
    reference_shutter_s: Seconds | None = None
    fps: Annotated[float, Field(ge=1e-4, le=1e9)] | None = None
    scan: Annotated[Literal["down", "up"], AnyCase] | None = None
    line_time_s: Seconds | None = None
    readout_time_s: Seconds | None = None
    readout_ratio: Annotated[float, Field(ge=0, le=MAX_RATIO)] | None = None
    first_row: Position | None = None
    gamma: Annotated[float, Field(ge=1, le=4)] | None = None
    white_balance: Balance | None = None
    colour_matrix: Matrix | None = None
    noise: NoiseModel | None = None
    # The rest is about files, and stays with the client.
    header_bytes: Annotated[int, Field(ge=0)] | None = None
    channel: Annotated[int, Field(ge=0)] | None = None
    series: Annotated[int, Field(ge=0)] | None = None
    geometry: Annotated[Literal["shown", "stored"], AnyCase] | None = None
    dark_map: Path | None = None
    offset_x: Position | None = None
    offset_y: Position | None = None
    measured: dict[str, int | float] | None = None
    """What else a calibration found. Kept for the record; nothing depends on it."""

    @property
    def known(self) -> dict[str, Any]:
        return {field: value for field, value in self if value is not None}

    def over(self, other: "Camera") -> "Camera":
        """These facts, with the gaps filled from `other`."""
        return other.model_copy(update=self.known)

    def region(self, offset_x: int | None, offset_y: int | None) -> "Camera":
        """For frames that start at this pixel of the sensor: an odd move changes the pattern."""
        left = self.offset_x if offset_x is None else offset_x
        top = self.offset_y if offset_y is None else offset_y
        rows = (top or 0) - (self.offset_y or 0)
        columns = (left or 0) - (self.offset_x or 0)
        levels = self.black_level_dn
        if levels and len(levels) == 4:
            levels = tuple(np.roll(np.reshape(levels, (2, 2)), (rows, columns), (0, 1)).ravel())
        pattern = self.pattern and shifted(self.pattern, rows, columns)
        return self.updated(offset_x=left, offset_y=top, pattern=pattern, black_level_dn=levels)

    def lacking(self, *fields: str) -> UndescribedError:
        flags = [flag_of(field) for field in fields if getattr(self, field) is None]
        names = ", ".join(flag.removeprefix("--") for flag in flags)
        return UndescribedError(
            f"The camera's description lacks {names}; give {' '.join(flags)} or a camera file "
            "(`client inspect` can help)."
        )

    def require(self, *fields: str) -> None:
        if any(getattr(self, field) is None for field in fields):
            raise self.lacking(*fields)

    def described(self) -> "DescribedCamera":
        self.require("pattern")
        return DescribedCamera.model_validate(self.known)

    @property
    def layout(self) -> Layout:
        bits = self.bits or (8 if self.packing == "u8" else None)
        if not (self.width and self.height and bits):
            raise self.model_copy(update={"bits": bits}).lacking("width", "height", "bits")
        packing = self.packing or ("u8" if bits == 8 else "u16le")
        return layout_of(
            self.width, self.height, bits, packing, channels_of(self.pattern), self.stride_bytes
        )

    @property
    def white_dn(self) -> float:
        return (1 << self.layout.bits) - 1 if self.white_level_dn is None else self.white_level_dn

    @property
    def saturated_dn(self) -> int:
        """The lowest reading that counts as saturated."""
        return math.ceil(self.white_dn)

    @property
    def black_dn(self) -> float:
        """The highest of the levels."""
        return max(self.black_level_dn or (0,))

    @property
    def span_dn(self) -> float:
        """From black to white."""
        return self.white_dn - self.black_dn

    @property
    def picture_gamma(self) -> float | None:
        """Of frames that are finished pictures. None for raw frames, which are linear."""
        return (self.gamma or 2.2) if self.pattern == "rgb" else None

    def check_levels(self) -> None:
        bits = self.layout.bits
        if self.white_dn >= 1 << bits:
            raise InputError(f"The white level {self.white_dn:g} does not fit in {bits} bits.")
        if min(self.black_level_dn or (0,)) < 0 and self.packing != "f32le":
            raise InputError("The black level is below 0, which these readings cannot be.")
        if self.span_dn < 1:
            raise InputError(f"The black level must be below the white level, {self.white_dn:g}.")


class DescribedCamera(Camera):
    """Its frames can be processed: the pattern, which is never guessed, is known."""

    pattern: Annotated[Pattern, AnyCase]


class MeasuredCamera(DescribedCamera):
    """With all that sample frames show."""

    black_level_dn: BlackLevels
    noise: NoiseModel
