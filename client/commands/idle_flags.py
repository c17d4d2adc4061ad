"""Flags that state something true, but cannot change this result. The user is told."""

from shutterline.camera.description import Camera, flag_of
from shutterline.camera.files.clip import Clip
from shutterline.camera.mosaic import BAYER
from shutterline.camera.stream.settings import Settings


def idle_flags(flags: Camera, clip: Clip, settings: Settings) -> list[str]:
    camera = settings.camera
    reasons = {}
    if camera.pattern not in BAYER:
        reasons["white_balance"] = reasons["colour_matrix"] = "the frames are no mosaic"
    elif settings.output != "rgb":
        reasons["colour_matrix"] = f"{settings.output} output is in the camera's own colours"
        if settings.output == "raw":
            reasons["white_balance"] = reasons["colour_matrix"]
    if settings.gain:
        reasons["reference_shutter_s"] = "--gain is given"
    if camera.dark_map:
        reasons["black_level_dn"] = "the calibration's dark map is subtracted"
    elif flags.pattern or clip.origins.get("pattern") == "the input":
        reasons["offset_x"] = reasons["offset_y"] = "there is no calibration to place the frames on"
    timed = (
        clip.recorded.fps
        and clip.stamp(0).frame_id is not None
        and clip.stamp(0).time_s is not None
    )
    if timed and flags.fps != clip.recorded.fps and settings.task == "restore":
        reasons["fps"] = "the frames' recorded times are used"
    return [
        f"{flag_of(field)} does not change the pixels, since {reason}."
        for field, reason in reasons.items()
        if field in flags.known
    ]
