"""The shape of one frame in memory."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.mosaic import Pattern
from shutterline.camera.packing import DEPTHS, Packing, pack, packed_size, unpack

MIN_SIDE = 16
MAX_SIDE = 16_384
MAX_PIXELS = 130_000_000


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    bits: int
    packing: Packing
    channels: int = 1
    stride_bytes: int | None = None
    """From one row's start to the next. Without it the frame is one unbroken run of pixels."""

    def __post_init__(self) -> None:
        if self.bits not in DEPTHS[self.packing]:
            depths = ", ".join(map(str, DEPTHS[self.packing]))
            raise InputError(f"Packing {self.packing} holds {depths} bits, not {self.bits}.")
        if self.width * self.height > MAX_PIXELS:
            raise InputError(
                f"A {self.width}×{self.height} frame is over the limit of {MAX_PIXELS:,} pixels."
            )
        row_bytes = packed_size(self.width * self.channels, self.packing, self.bits)
        if self.stride_bytes and not row_bytes <= self.stride_bytes <= row_bytes + 4096:
            raise InputError(
                f"A row takes {row_bytes} bytes, so the stride must be that or up to 4096 more, "
                f"not {self.stride_bytes}."
            )

    def __str__(self) -> str:
        return f"{self.width}×{self.height} {self.bits}-bit {self.packing}"

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.height, self.width, 3) if self.channels == 3 else (self.height, self.width)

    @property
    def pixels(self) -> int:
        return self.width * self.height

    @property
    def lines(self) -> int:
        return self.height if self.stride_bytes else 1

    @cached_property
    def frame_bytes(self) -> int:
        if self.stride_bytes:
            return self.height * self.stride_bytes
        return packed_size(self.height * self.width * self.channels, self.packing, self.bits)

    def check_size(self, size_bytes: int) -> None:
        if size_bytes != self.frame_bytes:
            raise InputError(
                f"The frame has {size_bytes:,} bytes, but a {self} frame has {self.frame_bytes:,}."
            )

    def unpack(self, data: bytes) -> Array:
        """One frame's bytes as (H, W) or (H, W, 3) pixels."""
        self.check_size(len(data))
        lines = np.frombuffer(data, np.uint8).reshape(self.lines, -1)
        count = self.height * self.width * self.channels // self.lines
        return unpack(lines, count, self.packing, self.bits).reshape(self.shape)

    def pack(self, pixels: Array) -> bytes:
        lines = pack(pixels.reshape(self.lines, -1), self.packing, self.bits)
        padding = self.frame_bytes // self.lines - lines.shape[1]
        return (np.pad(lines, ((0, 0), (0, padding))) if padding else lines).tobytes()


def channels_of(pattern: Pattern | None) -> int:
    return 3 if pattern == "rgb" else 1
