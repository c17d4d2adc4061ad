"""The account of a stream's frames, against a server that is only its buffer of windows."""

from collections import deque

import numpy as np
import pytest

from shutterline.camera.errors import ServerError
from shutterline.camera.stream.frames import Flush, Frame, Result, Stamp
from shutterline.camera.stream.settings import WINDOWS
from shutterline.client.streaming.pending import Entry, PendingFrames
from shutterline.server.pipeline.windows import WindowBuffer


def answers(buffer, item):
    """Each result names the frames of its window."""
    jobs = buffer.flush() if isinstance(item, Flush) else buffer.push(item)
    return [
        Result(job.frames[at].stamp, notes=tuple(frame.stamp.index for frame in job.frames))
        for job in jobs
        for at in job.wanted
    ]


def play(window, seed, *, breaks, capacity=None):
    """200 frames with gaps and flushes, while sending and answering happen at random."""
    script, rng = np.random.default_rng(seed), np.random.default_rng([seed, breaks])
    indices = np.cumsum(1 + (script.random(200) < 0.03)).tolist()
    waiting = deque(zip(indices, script.random(200) < 0.03, strict=True))
    pending, buffer, replies, results, most = (
        PendingFrames(window),
        WindowBuffer(window),
        deque(),
        [],
        0,
    )
    while waiting or pending.open:
        match rng.choice(4, p=[0.35, 0.35, 0.3 - breaks / 100, breaks / 100]):
            case 0 if waiting:
                index, flush = waiting.popleft()
                pending.add(Entry(Frame(Stamp(index), b"")))
                if flush or not waiting:
                    pending.flush()
                if capacity:
                    pending.drop_down_to(capacity)
                most = max(most, len(pending.open))
            case 1 if item := pending.next_to_send(window.block + window.after):
                replies += answers(buffer, item)
            case 2 if replies:
                results += pending.settle(replies.popleft())
            case 3:
                pending.rewind()
                buffer, replies = WindowBuffer(window), deque()
    assert [result.stamp.index for result in results] == indices
    return results, most


@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
@pytest.mark.parametrize("seed", range(8))
def test_broken_connections_change_no_frames_window(window, seed):
    assert play(window, seed, breaks=1)[0] == play(window, seed, breaks=0)[0]


@pytest.mark.parametrize(("mode", "capacity"), [("denoise", 4), ("temporal", 16), ("restore", 24)])
@pytest.mark.parametrize("seed", range(8))
def test_dropping_keeps_the_queue_short_and_the_account_whole(mode, capacity, seed):
    results, most = play(WINDOWS[mode], seed, breaks=0, capacity=capacity)
    assert most <= capacity
    assert any(result.dropped for result in results)


def test_an_answer_out_of_turn_is_an_error_and_loses_no_frame():
    pending = PendingFrames(WINDOWS["denoise"])
    pending.open += [Entry(Frame(Stamp(index), b"")) for index in range(3)]
    with pytest.raises(ServerError, match="frame 1 in place of 0") as raised:
        pending.settle(Result(Stamp(1)))
    assert [one.stamp.index for one in pending.fail(raised.value, everything=True)] == [0, 1, 2]
