"""What every reader gives: a description, a length, and random access to packed frames."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError, ShutterlineError, UnreadableError, validating
from shutterline.camera.estimation.description_check import check_data
from shutterline.camera.stream.frames import Frame, Stamp


@contextmanager
def decoding(source: object) -> Iterator[None]:
    """Libraries report a damaged file in every way there is; users get one sentence."""
    try:
        with validating(str(source)):
            yield
    except ShutterlineError:
        raise
    except Exception as error:
        # Seeking to where a damaged header points is the file's fault, and not the disk's.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise UnreadableError(f"{error.filename or source}: {error.strerror}.") from None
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
    frame_names: tuple[str, ...] = ()
    """Of their files, if each frame has its own."""
    sideways: bool = False
    """The frames are turned for viewing, so that the sensor's rows are their columns."""

    def __len__(self) -> int:
        return self.length

    def name_of(self, position: int) -> str:
        return f"Frame {position}" + (
            f" ({self.frame_names[position]})" if self.frame_names else ""
        )

    def read(self, position: int) -> Frame:
        with decoding(self.files[0] if self.files else "The array"):
            return Frame(self.stamp(position), self.load(position))

    def pixels(self, position: int) -> Array:
        return self.camera.layout.unpack(self.read(position).data)

    def frame_or_fault(self, position: int) -> Frame | InputError:
        """A fault of this frame alone is returned. One that would stop every frame is raised."""
        try:
            check_data((frame := self.read(position)).data, self.camera.layout)
        except UnreadableError:
            raise
        except InputError as fault:
            return InputError(str(fault))  # without the traceback, which holds the frame
        return frame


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
