"""Video files, through PyAV."""

import math
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import ColorRange, Colorspace, Interpolation

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.decoded import clip_of_frames, through_palette
from shutterline.camera.files.facts import measured_fps, recorded_facts
from shutterline.camera.files.formats.video_decoder import Video
from shutterline.camera.files.orientation import AS_STORED, Orientation, cannot_show
from shutterline.camera.files.result_info import ResultInfo
from shutterline.camera.stream.frames import Stamp

MAX_PLAYBACK_FPS = 120
"""Screens show no more, so a faster clip is written in slow motion."""
SLOW_MOTION_FPS = 30
UNTAGGED = 2
"""FFmpeg's number for a colour space that is not stated."""
EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


def depth_of(frame: av.VideoFrame) -> int:
    return frame.format.components[0].bits


def is_full_range(frame: av.VideoFrame) -> bool:
    return frame.color_range == ColorRange.JPEG or frame.format.name.startswith("yuvj")


def picture_of(frame: av.VideoFrame) -> Array:
    """(H, W, 3), as players show it. They take untagged HD for BT.709."""
    high_definition = frame.width >= 1280 or frame.height > 576
    guessed = frame.colorspace == UNTAGGED and high_definition
    return frame.to_ndarray(
        format="rgb48le" if depth_of(frame) > 8 else "rgb24",
        src_colorspace=Colorspace.ITU709 if guessed else None,
        src_color_range=ColorRange.JPEG if is_full_range(frame) else ColorRange.MPEG,
        dst_color_range=ColorRange.JPEG,
        interpolation=EXACT,
    )


def samples_of(plane: Any, depth: int) -> Array:
    rows = np.frombuffer(plane, "<u2" if depth > 8 else "u1").reshape(plane.height, -1)
    return rows[:, : plane.width]


def grey_of(frame: av.VideoFrame) -> Array:
    """(H, W) from YUV without colour, which is how most codecs hold grey."""
    depth = depth_of(frame)
    if not frame.format.name.startswith(("yuv4", "yuvj4")) or frame.format.is_big_endian:
        frame = frame.reformat(format=f"yuv444p{depth}le" if depth > 8 else "yuv444p")
    luma, *chroma = (samples_of(plane, depth) for plane in frame.planes)
    unit = 1 << depth - 8
    # A lossy codec leaves grey a step or two off neutral.
    if any(np.abs(plane.astype(np.int32) - 128 * unit).max() > 2 * unit for plane in chroma):
        raise InputError("The frame is a finished colour picture, not a sensor's readings.")
    if is_full_range(frame):
        return luma
    light = (luma.astype(np.float32) - 16 * unit) / (219 * unit)
    return np.asarray((light.clip(0, 1) * ((1 << depth) - 1)).round(), luma.dtype)


def has_one_channel(frame: av.VideoFrame) -> bool:
    return frame.format.is_bayer or frame.format.name.startswith("gray")


def is_grey_in_yuv(frame: av.VideoFrame, stated: Camera) -> bool:
    """Only the user can say so, by a pattern."""
    yuv = len(frame.format.components) > 2 and not frame.format.is_rgb
    return yuv and stated.pattern not in (None, "rgb") and stated.channel is None


def pixels_of(frame: av.VideoFrame, stated: Camera) -> Array:
    if frame.format.name == "pal8":
        indices, argb = frame.to_ndarray()
        return through_palette(indices, argb[:, 1:])
    if has_one_channel(frame):
        return frame.to_ndarray()
    return grey_of(frame) if is_grey_in_yuv(frame, stated) else picture_of(frame)


def orientation_of(frame: av.VideoFrame, video: Video) -> Orientation:
    if abs(video.aspect - 1) > 0.01:
        raise cannot_show(f"with pixels {video.aspect:.3g} times as wide as high")
    if frame.interlaced_frame:
        raise cannot_show("as two interlaced fields each")
    if (matrix := frame.side_data.get(Type.DISPLAYMATRIX)) is None:
        return AS_STORED
    (x_from_x, y_from_x, _), (x_from_y, y_from_y, _), _ = (
        np.frombuffer(bytes(matrix), "i4").reshape(3, 3).tolist()
    )
    if x_from_x and y_from_x:
        raise cannot_show(f"turned by {-math.degrees(math.atan2(y_from_x, x_from_x)):.3g}°")
    if x_from_x:
        return Orientation(y_from_y < 0, x_from_x < 0)
    return Orientation(x_from_y < 0, y_from_x < 0, transposed=True)


def read(path: Path, stated: Camera) -> Clip:
    video = Video(path, stated.series)
    if not len(video):
        raise InputError(f"{path} holds no frames.")
    first = video.frame(0)
    times_s = np.array(video.times_s)
    fps = measured_fps(video.times_s, video.tick_s, video.fps)
    # A clock that is too coarse for the rate only rounds an even one.
    even_s = times_s[0] + np.arange(len(times_s)) / (fps or 1)
    if np.abs(times_s - even_s).max() < 0.99 * video.tick_s:
        times_s = even_s
    if stated.fps and fps:  # the file's rate may be only for playing it
        times_s *= fps / stated.fps
    name = first.format.name
    own_depth = name.startswith("gray") or is_grey_in_yuv(first, stated)
    recorded = recorded_facts(
        path,
        stated,
        fps=fps,
        series=video.series,
        bits=depth_of(first) if own_depth and 8 < depth_of(first) < 16 else None,
        pattern=name.removeprefix("bayer_")[:4] if first.format.is_bayer else None,
    )
    clip = clip_of_frames(
        lambda position: pixels_of(video.frame(position), stated),
        len(video),
        stated,
        recorded,
        AS_STORED if stated.geometry == "stored" else orientation_of(first, video),
    )
    return replace(
        clip,
        stamp=lambda position: Stamp(position, time_s=float(times_s[position])),
        shortfall=""
        if video.whole
        else f"{path} ends early or is damaged: only {len(video):,} frames were found.",
    )


def write(path: Path, frames: Iterable[Array], info: ResultInfo) -> None:
    """H.264 that any player takes, so an odd side gains a repeated row or column."""
    fps = info.camera.fps or SLOW_MOTION_FPS
    rate = Fraction(fps if fps <= MAX_PLAYBACK_FPS else SLOW_MOTION_FPS).limit_denominator(1001)
    height, width = info.shape[:2]
    with av.open(str(path.resolve()), "w", format="mp4") as container:
        container.metadata["comment"] = info.provenance
        stream = container.add_stream("libx264", rate, {"crf": "12", "preset": "veryfast"})
        codec = stream.codec_context
        codec.height, codec.width = height + height % 2, width + width % 2
        codec.pix_fmt = "yuv420p"
        codec.colorspace = 6  # BT.601, which the conversion from RGB uses
        for pixels in frames:
            even = np.pad(
                np.atleast_3d(pixels),
                ((0, height % 2), (0, width % 2), (0, 3 - np.atleast_3d(pixels).shape[2])),
                "edge",
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())
