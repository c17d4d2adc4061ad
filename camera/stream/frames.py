"""Frames going in, results coming out, and the windows that tie one to the other."""

from dataclasses import dataclass
from typing import NamedTuple

from shutterline.camera.arrays import Array
from shutterline.camera.errors import ShutterlineError


@dataclass(frozen=True, slots=True)
class Stamp:
    """What identifies a frame. Its result carries the same stamp."""

    index: int
    """Counts up by one, with a gap where frames were lost."""
    frame_id: int | None = None
    """The camera's own number. Only echoed."""
    timestamp: int | None = None
    """In the camera's own unit. Only echoed."""
    time_s: float | None = None
    """When the exposure started, from any fixed moment such as the trigger."""
    shutter_s: float | None = None
    readout_ratio: float | None = None


@dataclass(frozen=True, slots=True)
class Frame:
    stamp: Stamp
    data: bytes
    """The pixels, still packed."""
    context: bool = False
    """There only to help its neighbours: it gets no result."""
    sample: bool = False
    """There only to resolve automatic settings: it gets no result."""
    drops: int = 0
    """How many frames the client has dropped since it last said so."""


@dataclass(frozen=True, slots=True)
class Result:
    """Exactly one of: `pixels`, an `error`, or `dropped`."""

    stamp: Stamp
    pixels: Array | None = None
    error: ShutterlineError | None = None
    dropped: bool = False
    models: tuple[str, ...] = ()
    gain: float = 1.0
    clipped_share: float = 0.0
    notes: tuple[str, ...] = ()
    cut_short: bool = False
    """The server was shutting down, and answered without waiting for the rest of the window."""

    def unwrap(self) -> Array:
        """The pixels, or else raise what became of the frame."""
        if self.pixels is None:
            error = self.error or ShutterlineError("It was dropped.")
            raise type(error)(f"Frame {self.stamp.index}: {error}")
        return self.pixels


@dataclass(frozen=True, slots=True)
class Flush:
    """Answer every frame so far. Later frames are unrelated to them."""


class Window(NamedTuple):
    """Frames are answered a `block` at a time, with the help of some `before` and `after` it."""

    block: int
    before: int
    after: int

    @property
    def span(self) -> int:
        return self.before + self.block + self.after

    @property
    def reach(self) -> int:
        """How many frames away another can still change a frame's result."""
        return self.block - 1 + max(self.before, self.after)
