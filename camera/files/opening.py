"""Opens any input, described by flags, then a camera file, then its own metadata."""

from dataclasses import replace
from pathlib import Path

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import find_camera_file, read_camera
from shutterline.camera.files.clip import Clip, clip_of_frames, decoding
from shutterline.camera.files.formats import module_for
from shutterline.camera.files.npy import as_stack
from shutterline.camera.files.sequence import files_of, join

TIMINGS = ("readout_ratio", "readout_time_s", "line_time_s")


def read_file(path: Path, stated: Camera) -> Clip:
    module = module_for(path)
    with decoding(path):
        clip: Clip = module.read(path, stated)
    return replace(clip, files=clip.files or (path,))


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
) -> Clip:
    """A file, folder or glob. `camera` overrides the camera file, looked for unless `alone`."""
    source, flags = Path(source), camera or Camera()
    files = files_of(source)
    camera_file = camera_file or (None if alone else find_camera_file(source, files[0]))
    saved = read_camera(camera_file) if camera_file else Camera()
    stated = overridden(saved, flags)
    clip = (
        read_file(files[0], stated)
        if len(files) == 1
        else join(files, lambda path: read_file(path, stated))
    )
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
        files=(*clip.files, *filter(None, [camera_file, clip.camera.dark_map])),
    )


def clip_of_array(frames: Array, camera: Camera) -> Clip:
    stack = as_stack(frames)
    with decoding("The array"):
        return clip_of_frames(stack.__getitem__, len(stack), camera)
