"""Opens any input, described by flags, then a camera file, then its own metadata."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError, UnreadableError, check_type
from shutterline.camera.files.camera_file import find_camera_file, read_camera
from shutterline.camera.files.clip import Clip, decoding
from shutterline.camera.files.decoded import clip_of_frames
from shutterline.camera.files.formats import format_of, load
from shutterline.camera.files.formats.npy import as_stack
from shutterline.camera.files.formats.photron import header_beside, with_header
from shutterline.camera.files.names import Ordered, check_one_series
from shutterline.camera.files.sequence import files_of, join
from shutterline.camera.files.size_check import check_frame_size

TIMINGS = ("readout_ratio", "readout_time_s", "line_time_s")


def read_file(path: Path, stated: Camera) -> Clip:
    with decoding(path):
        size = path.stat().st_size
        reader = load(format_of(path, has_header=stated.header_bytes is not None))
        clip: Clip = reader.read(path, stated)

    def load_frame(position: int) -> bytes:
        """A frame is to blame only if its file is still as it was."""
        try:
            with decoding(path):
                return clip.load(position)
        except InputError:
            if path.stat().st_size != size:
                raise UnreadableError(f"{path} changed while it was being read.") from None
            raise

    return replace(clip, load=load_frame, files=clip.files or (path,))


def read_files(ordered: Ordered, stated: Camera) -> Clip:
    first = ordered.files[0]
    if len(ordered.files) > 1:
        clip = join(ordered, lambda path: read_file(path, stated))
    else:
        clip = read_file(first, stated)
    kind = format_of(first, has_header=stated.header_bytes is not None)
    if kind == "raw":
        check_frame_size(first, clip.camera)
    if kind in ("tiff", "picture", "video") and (header := header_beside(ordered.files)):
        return with_header(clip, header, stated)
    return clip


def overridden(saved: Camera, flags: Camera) -> Camera:
    """The camera file under the flags. One way of giving the readout replaces the others."""
    if any(getattr(flags, field) is not None for field in TIMINGS):
        saved = saved.updated(**dict.fromkeys(TIMINGS))
    return flags.over(saved.region(flags.offset_x, flags.offset_y))


def open_clip(
    source: Path | str,
    camera: Camera | None = None,
    camera_file: Path | None = None,
    *,
    alone: bool = False,
    mixed: bool = False,
) -> Clip:
    """A file, folder or glob. `camera` overrides the camera file, looked for unless `alone`.

    A folder must hold one series of frames, unless it may be `mixed`.
    """
    check_type("camera", camera, Camera | None)
    with decoding(source):
        source = Path(source)
        flags = camera or Camera()
        ordered = files_of(source)
        if source.is_dir() and not mixed:
            check_one_series(source, ordered.files)
        camera_file = camera_file or (None if alone else find_camera_file(source, ordered.files[0]))
        saved = read_camera(camera_file) if camera_file else Camera()
        clip = read_files(ordered, overridden(saved, flags))
    if saved.dark_map and saved.bits not in (None, clip.camera.layout.bits):
        raise InputError(
            f"The calibration was made at {saved.bits} bits, so it does not fit these frames."
        )
    clip.camera.check_levels()
    layers = {"the input": clip.recorded, str(camera_file): saved, "given": flags}
    origins = {
        field: next(
            (
                origin
                for origin, layer in reversed(layers.items())
                if getattr(layer, field) == value
            ),
            "derived",
        )
        for field, value in clip.camera.known.items()
    }
    return replace(
        clip,
        origins=origins,
        files=(*clip.files, *map(Path, filter(None, [camera_file, clip.camera.dark_map]))),
    )


def clip_of_array(frames: Array, camera: Camera) -> Clip:
    check_type("frames", frames, np.ndarray)
    check_type("camera", camera, Camera)
    stack = as_stack(np.asarray(frames), camera)
    with decoding("The array"):
        return clip_of_frames(stack.__getitem__, len(stack), camera)
