"""Video files, through PyAV."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import Clip, clip_of_frames
from shutterline.camera.files.product import Product
from shutterline.camera.frames import Stamp
from shutterline.camera.layout import Layout

MAX_PLAYBACK_FPS = 120
SLOW_MOTION_FPS = 30
LOCAL_ONLY = {"protocol_whitelist": "file", "format_whitelist": "mov,mp4,matroska,avi"}
"""Or a playlist named like a video could make FFmpeg open other files and addresses."""


class Decoder:
    """Random access that is cheap when frames are read in order."""

    def __init__(self, path: Path) -> None:
        self.container = av.open(str(path.resolve()), container_options=LOCAL_ONLY)
        self.stream = self.container.streams.video[0]
        Layout(self.stream.width, self.stream.height, 8, "u8")  # refuses an absurd size
        packets = self.container.demux(self.stream)
        self.times = sorted(
            packet.pts
            for packet in packets
            if packet.pts is not None and not (packet.is_discard or packet.is_corrupt)
        )
        self.frames: Iterator[av.VideoFrame] = iter(())
        self.position: int | None = None

    def load(self, position: int) -> Array:
        if position != self.position:
            self.container.seek(self.times[position], stream=self.stream)
            self.frames = self.container.decode(self.stream)
        self.position = position + 1
        for frame in self.frames:
            if frame.pts == self.times[position]:
                return frame.to_ndarray(format="rgb24")
        raise InputError(f"Frame {position} of the video cannot be decoded.")


def read(path: Path, stated: Camera) -> Clip:
    decoder = Decoder(path)
    stream, count = decoder.stream, len(decoder.times)
    clip = clip_of_frames(
        decoder.load, count, stated, Camera(fps=float(stream.average_rate or 0) or None)
    )

    def stamp(position: int) -> Stamp:
        return Stamp(
            position,
            time_s=None if stated.fps else float(decoder.times[position] * (stream.time_base or 0)),
        )

    listed = sum(not entry.is_discard for entry in stream.index_entries) if stream.frames else 0
    return replace(
        clip,
        stamp=stamp,
        shortfall=f"{path} ends early, after {count:,} of its {listed:,} frames."
        if count < listed
        else "",
    )


def write(path: Path, frames: Iterable[Array], product: Product) -> None:
    """H.264 that any player takes, so an odd side gains a repeated row or column."""
    fps = product.camera.fps or SLOW_MOTION_FPS
    rate = Fraction(fps if fps <= MAX_PLAYBACK_FPS else SLOW_MOTION_FPS).limit_denominator(1001)
    height, width = product.shape[:2]
    with av.open(str(path.resolve()), "w", format="mp4") as container:
        container.metadata["comment"] = product.provenance
        stream = container.add_stream("libx264", rate, {"crf": "12", "preset": "veryfast"})
        stream.height, stream.width, stream.pix_fmt = (
            height + height % 2,
            width + width % 2,
            "yuv420p",
        )
        stream.codec_context.colorspace = 6  # BT.601, which the conversion from RGB uses
        for pixels in frames:
            even = np.pad(
                np.atleast_3d(pixels),
                ((0, height % 2), (0, width % 2), (0, 3 - np.atleast_3d(pixels).shape[2])),
                "edge",
            )
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())
