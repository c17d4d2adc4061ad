"""Runs a clip through one stream or several, and gives its results in order."""

import math
import queue
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice

from shutterline.camera.errors import InputError
from shutterline.camera.estimation.black_level import BLACK_LEVEL_ADVICE
from shutterline.camera.estimation.sample_frames import samples_of
from shutterline.camera.files.clip import Clip
from shutterline.camera.stream.frames import Frame, Result
from shutterline.camera.stream.settings import Settings
from shutterline.client.streaming.pending import Entry
from shutterline.client.streaming.stream import Stream
from shutterline.proto.pieces import bundle_size

Results = Generator[tuple[Settings, Result], None, None]
"""The resolved settings, and the result of each wanted position."""
MAX_STREAMS = 64
POLL_S = 0.01


def entry_of(clip: Clip, position: int, *, context: bool) -> Entry:
    """A frame that cannot be read keeps its place, and fails alone."""
    frame = clip.frame_or_fault(position)
    if isinstance(frame, InputError):
        return Entry(Frame(clip.stamp(position), b"", context), fault=frame)
    return Entry(replace(frame, context=True) if context else frame)


class ClipStream:
    """One stream and its parts of a clip. It runs only `ahead` results ahead of their reader."""

    def __init__(
        self,
        open_stream: Callable[..., Stream],
        settings: Settings,
        samples: Sequence[Frame],
        ahead: int,
    ) -> None:
        self.ready: queue.Queue[Result] = queue.Queue()
        self.room = threading.Semaphore(ahead)
        self.stream = open_stream(settings, self.hand_over, samples=samples)

    def hand_over(self, result: Result) -> None:
        while not (self.stream.failure or self.room.acquire(timeout=0.1)):
            pass
        self.ready.put(result)

    def start(self, clip: Clip, starts: range, size: int) -> None:
        """Send `size` frames from each of the `starts`, but none from their `stop` on."""

        def feed() -> None:
            # Neighbours go along as context, so that a range equals that part of the whole clip.
            reach = self.stream.settings.window.reach
            try:
                for start in starts:
                    part = range(start, min(start + size, starts.stop))
                    for at in range(max(start - reach, 0), min(part.stop + reach, len(clip))):
                        self.stream.put(entry_of(clip, at, context=at not in part))
                self.stream.end()
            except Exception as failure:
                self.stream.abort(failure)

        threading.Thread(target=feed, name="shutterline-feed", daemon=True).start()

    def resolved(self) -> Settings:
        """Waits for them, or for a frame to be refused before them."""
        stream = self.stream
        while not (stream.settings.is_resolved or stream.finished or self.ready.qsize()):
            time.sleep(POLL_S)
        return stream.settings

    def __iter__(self) -> Iterator[tuple[Settings, Result]]:
        stream = self.stream
        while not (stream.finished and self.ready.empty()):
            try:
                result = self.ready.get(timeout=POLL_S)
            except queue.Empty:
                continue
            self.room.release()
            if result.error and result.error is stream.failure:
                break
            yield stream.settings, result
        stream.close()


def run_clip(
    open_stream: Callable[..., Stream], clip: Clip, settings: Settings, wanted: range, streams: int
) -> Results:
    if not (isinstance(streams, int) and 1 <= streams <= MAX_STREAMS):
        raise InputError(f"A clip takes 1 to {MAX_STREAMS} streams, not {streams}.")
    settings.check()
    if settings.task == "restore" and clip.sideways and settings.camera.readout_ratio != 0:
        raise InputError(
            "The file asks for its frames to be shown on their side, but restoring needs the "
            "sensor's rows; give --geometry stored."
        )
    run = partial(run_streams, open_stream, clip, wanted=wanted, streams=streams)
    if settings.is_resolved:
        yield from run(settings, [])
        return
    if clip.origins.get("black_level_dn") == "the input":
        settings = settings.updated(check_black_level=True)
    try:
        yield from run(settings, samples_of(clip, wanted, settings))
    except InputError as error:
        # A part of a clip may have no dark frame to bear its black level out.
        if BLACK_LEVEL_ADVICE not in str(error) or len(wanted) == len(clip):
            raise
        yield from run(settings, samples_of(clip, range(len(clip)), settings))


def run_streams(
    open_stream: Callable[..., Stream],
    clip: Clip,
    settings: Settings,
    samples: list[Frame],
    wanted: range,
    streams: int,
) -> Results:
    # Parts this long keep one stream's contexts apart.
    size = max(2 * settings.window.reach, 1)
    streams = min(streams, math.ceil(len(wanted) / size))
    # Small results are handed over in bulk, as they arrive.
    ahead = max(bundle_size(settings.result_bytes), 2)
    if streams > 1:
        ahead = max(ahead, size)
    else:
        size = len(wanted)
    with ExitStack() as stack:
        outputs = []
        for number in range(streams):
            part_stream = ClipStream(
                open_stream, settings, [] if settings.is_resolved else samples, ahead
            )
            stack.enter_context(part_stream.stream)
            part_stream.start(clip, wanted[number * size :: streams * size], size)
            outputs.append(iter(part_stream))
            if streams > 1:  # the others must have the very settings that this one resolves
                settings = part_stream.resolved()
        for part in range(math.ceil(len(wanted) / size)):
            yield from islice(outputs[part % streams], min(size, len(wanted) - part * size))
