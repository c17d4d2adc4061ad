"""The account of a stream's frames. Each ends as one result, error or drop, in order."""

from collections import deque
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from shutterline.camera.errors import ServerError, ShutterlineError
from shutterline.camera.stream.frames import Flush, Frame, Result, Stamp, Window
from shutterline.camera.stream.settings import Settings

QUEUE_BYTES = 64 << 20
"""Of frames that wait to be sent, so that a slow server cannot fill the client's memory."""
MAX_QUEUED = 512
"""Small frames travel in bundles, and this many keep two of the largest on their way."""


class QueueLimits(NamedTuple):
    capacity: int
    """Frames that may wait for their results."""
    ahead: int
    """Those that are sent beyond what the oldest window needs."""

    @classmethod
    def of(cls, settings: Settings, *, live: bool) -> Self:
        window = settings.window
        # Two blocks may have begun to travel while a third is filling.
        least = max(2 * window.span + 2, 3 * window.block)
        if settings.long_window:  # its frames take too much memory to hold twice
            least = window.after + 4 * window.block
        if live:  # what has been sent can no longer be dropped
            return cls(least, ahead=1 if window.block == 1 else 0)
        capacity = max(least, min(QUEUE_BYTES // settings.camera.layout.frame_bytes, MAX_QUEUED))
        return cls(capacity, ahead=capacity)


@dataclass(eq=False)
class Entry:
    frame: Frame
    fault: ShutterlineError | None = None
    """Why the client refused it. It is still sent, empty, to keep its place in the order."""
    flushed: bool = False
    """A flush follows it."""
    sent: bool = False
    """On any connection. From then on its window cannot be dropped."""
    stand_in: Result | None = None
    """A result that was cut short, for if no server comes back to do better."""


class PendingFrames:
    """Knows nothing of threads or gRPC."""

    def __init__(self, window: Window) -> None:
        self.window = window
        self.open: deque[Entry] = deque()
        self.contexts = 0
        """How many of those get no result."""
        self.done: deque[Entry] = deque(maxlen=window.reach)
        """The answered frames that a new connection needs as context."""
        self.dropped: deque[Stamp] = deque()
        self.replay: deque[Frame | Flush] = deque()
        self.cursor = 0
        """How many open entries this connection has been sent."""
        self.owed = 0
        """How many of those get a result."""
        self.untold_drops = 0

    def block_of(self, entry: Entry) -> int:
        return entry.frame.stamp.index // self.window.block

    @property
    def wanted(self) -> int:
        """How many frames wait for a result."""
        return len(self.open) - self.contexts

    def add(self, entry: Entry) -> None:
        self.open.append(entry)
        self.contexts += entry.frame.context

    def flush(self) -> None:
        if last := self.open or self.done:
            last[-1].flushed = True
            if self.all_sent:
                self.replay.append(Flush())

    @property
    def all_sent(self) -> bool:
        return self.cursor == len(self.open)

    def drop_down_to(self, capacity: int) -> None:
        while len(self.open) > capacity and self.drop_oldest_window():
            pass

    def drop_oldest_window(self) -> bool:
        """Drop the oldest block that is complete and unsent, if there is one."""
        keep = {self.block_of(entry) for entry in (*self.done, *self.open) if entry.sent}
        keep.add(self.block_of(self.open[-1]))
        block = next((block for block in map(self.block_of, self.open) if block not in keep), None)
        stamps = [entry.frame.stamp for entry in self.open if self.block_of(entry) == block]
        self.dropped.extend(stamps)
        self.untold_drops += len(stamps)
        self.open = deque(entry for entry in self.open if self.block_of(entry) != block)
        return block is not None

    def rewind(self) -> None:
        """Start a new connection."""
        self.cursor = self.owed = 0
        self.replay.clear()
        for entry in self.done:
            self.replay.append(replace(entry.frame, context=True))
            if entry.flushed:
                self.replay.append(Flush())

    def next_to_send(self, limit: int) -> Frame | Flush | None:
        """With at most `limit` frames sent and unanswered."""
        if self.replay:
            return self.replay.popleft()
        if self.all_sent or self.owed >= limit:
            return None
        entry = self.open[self.cursor]
        entry.sent = True
        self.cursor += 1
        if entry.flushed:
            self.replay.append(Flush())
        if not entry.frame.context:
            self.owed += 1
        drops = self.untold_drops
        self.untold_drops = 0
        return replace(entry.frame, drops=drops) if drops else entry.frame

    @property
    def answerable(self) -> bool:
        """Whether the server has been sent enough to owe a result."""
        sent = [self.open[at] for at in range(self.cursor)]
        if not (owed := [entry for entry in sent if not entry.frame.context]):
            return False
        last_needed = (self.block_of(owed[0]) + 1) * self.window.block - 1 + self.window.after
        return sent[-1].frame.stamp.index >= last_needed or any(entry.flushed for entry in owed)

    def settle(self, result: Result) -> list[Result]:
        """What can be handed over, now that the oldest frame has this result."""
        if result.cut_short:
            (entry,) = (one for one in self.open if one.frame.stamp.index == result.stamp.index)
            entry.stand_in = result
            return []
        while (entry := self.close_oldest()).frame.context:
            pass
        if entry.frame.stamp.index != result.stamp.index:
            self.open.appendleft(entry)
            raise ServerError(
                f"The server answered frame {result.stamp.index} in place of "
                f"{entry.frame.stamp.index}."
            )
        result = Result(entry.frame.stamp, error=entry.fault) if entry.fault else result
        earlier = self.drops_before(entry.frame.stamp.index)
        return [
            *earlier,
            result,
            *self.drops_before(self.open[0].frame.stamp.index if self.open else None),
        ]

    def settle_all(self, results: list[Result]) -> list[Result]:
        return [settled for result in results for settled in self.settle(result)]

    def fail(self, error: ShutterlineError, *, everything: bool) -> list[Result]:
        """Give up on the oldest block, or on every frame."""
        results = []
        blocks = [self.block_of(entry) for entry in self.open if not entry.frame.context]
        while self.open and (everything or self.block_of(self.open[0]) <= blocks[0]):
            entry = self.close_oldest()
            results += self.drops_before(entry.frame.stamp.index)
            if not entry.frame.context:
                results.append(
                    entry.stand_in or Result(entry.frame.stamp, error=entry.fault or error)
                )
        self.done.clear()
        return results

    def close_oldest(self) -> Entry:
        self.done.append(entry := self.open.popleft())
        self.contexts -= entry.frame.context
        if self.cursor:
            self.cursor -= 1
            if not entry.frame.context:
                self.owed -= 1
        return entry

    def drops_before(self, index: int | None) -> list[Result]:
        results = []
        while self.dropped and (index is None or self.dropped[0].index < index):
            results.append(Result(self.dropped.popleft(), dropped=True))
        return results
