"""Random access to a video's frames, which is cheap when they are read in order."""

import bisect
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import av
import av.logging

from shutterline.camera.errors import InputError
from shutterline.camera.files.facts import chosen
from shutterline.camera.layout import Layout

LOCAL_ONLY = {"protocol_whitelist": "file", "format_whitelist": "mov,mp4,matroska,avi"}
"""Or a playlist named like a video could make FFmpeg open other files and addresses."""

# FFmpeg only logs it when it passes over damage, and PyAV hears nothing unless it is told to.
av.logging.set_level(av.logging.get_level() or av.logging.ERROR)
av.logging.set_skip_repeated(False)


def errors_in(logs: list[tuple[int, str, str]]) -> list[str]:
    return [text.strip() for level, _, text in logs if level <= av.logging.ERROR]


def open_video(path: Path) -> av.container.InputContainer:
    return av.open(str(path.resolve()), container_options=LOCAL_ONLY)


def stated_end_s(stream: av.VideoStream) -> float:
    """When the file says that the stream ends, or 0."""
    if clock := re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", "")):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3])
    if stream.container.format.name == "avi":
        return float(stream.frames * (stream.time_base or 0))
    return 0.0


class Packet(NamedTuple):
    place: int | None
    """In the file."""
    ticks: int
    is_key: bool
    is_hidden: bool
    has_palette: bool
    is_cut: bool


def decoded(
    stream: av.VideoStream, numbers: dict[int | None, int], first: int
) -> Iterator[av.VideoFrame]:
    """From packet `first` on, in the order shown, each with its packet's number as its `pts`."""
    assert isinstance(stream.container, av.container.InputContainer)
    for packet in stream.container.demux(stream):
        if packet.size:
            if (number := numbers.get(packet.pos, -1)) < first:
                continue
            packet.pts = number
            packet.dts = None
        with av.logging.Capture() as logs:
            frames = stream.decode(packet)
        # FFV1 hides damage under the last frame's pixels. Others mark it, and log what is harmless.
        if stream.codec_context.name == "ffv1" and errors_in(logs):
            return
        yield from frames


class Cursor:
    """A decoder, and where it is."""

    def __init__(self, path: Path, stream_index: int, numbers: dict[int | None, int]) -> None:
        self.container = open_video(path)
        self.numbers = numbers
        streams = self.container.streams.video
        self.stream = next(stream for stream in streams if stream.index == stream_index)
        self.stream.codec_context.thread_count = 1  # only this thread's log is heard
        self.frames = decoded(self.stream, numbers, 0)
        self.position = 0
        """Of the frame that comes next."""

    def __del__(self) -> None:
        """Windows keeps an open file from being moved, and PyAV would wait for the collector."""
        if hasattr(self, "container"):
            self.container.close()

    def seek(self, key: int, ticks: int) -> None:
        if not self.position:
            next(self.frames, None)  # only the first packet brings the palette
        self.container.seek(ticks, stream=self.stream)
        self.frames = decoded(self.stream, self.numbers, key)


class Video:
    """Frames are known by their packet's number, since times repeat or are missing.

    Matroska counts milliseconds, and AVI has only the order of decoding.
    """

    def __init__(self, path: Path, series: int | None) -> None:
        self.path = path
        self.cursors = threading.local()
        with av.logging.Capture() as logs, open_video(path) as container:
            cover = av.stream.Disposition.attached_pic
            streams = [one for one in container.streams.video if not one.disposition & cover]
            names = [f"{one.codec_context.width}×{one.codec_context.height}" for one in streams]
            self.series = chosen("video streams", "--series", names, series)
            stream = streams[self.series or 0]
            codec = stream.codec_context
            Layout(codec.width, codec.height, 8, "u8")  # refuses an absurd size
            self.stream_index = stream.index
            self.tick_s = float(stream.time_base or 0)
            self.fps = float(stream.average_rate or 0) or None
            self.aspect = float(stream.sample_aspect_ratio or 1)
            timed = container.format.name != "avi"
            packets = [
                Packet(
                    packet.pos,
                    (packet.pts if timed else packet.dts) or 0,
                    packet.is_keyframe,
                    packet.is_discard,
                    packet.has_sidedata("palette"),
                    packet.is_corrupt,
                )
                for packet in container.demux(stream)
                if packet.size
            ]
            end_s = stated_end_s(stream)
            listed = sum(not entry.is_discard for entry in stream.index_entries)
            self.whole = not (timed and stream.frames) or listed <= len(packets)
            demuxer = container.format.name
            reordered = codec.has_b_frames
        self.whole &= not errors_in([log for log in logs if log[1] == demuxer])
        if packets and packets[-1].is_cut:
            self.whole = False
            packets = packets[:-1]
        self.numbers = {packet.place: number for number, packet in enumerate(packets)}
        self.ticks = [packet.ticks for packet in packets]
        shown = (number for number, packet in enumerate(packets) if not packet.is_hidden)
        self.order = sorted(shown, key=self.ticks.__getitem__)
        """The packet of each frame."""
        self.times_s = [self.ticks[number] * self.tick_s for number in self.order]
        if self.order and self.fps:
            self.whole &= end_s < self.times_s[-1] + 1.5 / self.fps + (self.tick_s if timed else 0)
        if reordered and (not timed or len(set(self.ticks)) < len(packets)):
            cursor = self.cursor()
            self.order = [frame.pts or 0 for frame in cursor.frames]
        self.starts = [0]
        """The positions from which frames can be decoded."""
        # Seeking would pass over a change of palette.
        if not any(packet.has_palette for packet in packets[1:]):
            self.starts += [at for at, number in enumerate(self.order) if packets[number].is_key]

    def __len__(self) -> int:
        return len(self.order)

    def frame(self, position: int) -> av.VideoFrame:
        """Each thread has a decoder of its own."""
        start = self.starts[bisect.bisect(self.starts, position) - 1]
        # Until this frame is found, the decoder is in no known place.
        cursor = getattr(self.cursors, "own", None)
        self.cursors.own = None
        with suppress(av.FFmpegError), av.logging.Capture():
            if not cursor or (start == 0 and cursor.position > position):
                cursor = self.cursor()
            if not start <= cursor.position <= position:
                key = self.order[start]
                # A tick early, in case earlier frames have the same time.
                cursor.seek(key, max(self.ticks[key] - 1, self.ticks[self.order[0]]))
            for frame in takewhile(lambda frame: not frame.is_corrupt, cursor.frames):
                if frame.pts == self.order[position]:
                    cursor.position = position + 1
                    self.cursors.own = cursor
                    return frame
        self.path.open("rb").close()  # if this fails, the fault is not the frame's
        raise InputError(f"This frame of {self.path} cannot be decoded.")

    def cursor(self) -> Cursor:
        return Cursor(self.path, self.stream_index, self.numbers)
