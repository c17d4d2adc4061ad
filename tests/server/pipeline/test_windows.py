import numpy as np
import pytest

from shutterline.camera.stream.frames import Frame, Stamp, Window
from shutterline.server.pipeline.windows import WindowBuffer

RESTORE = Window(8, 1, 1)


def windows(stamps, window=RESTORE):
    """The indices in each window, and those that it answers."""
    buffer, jobs = WindowBuffer(window), []
    for stamp in stamps:
        jobs += buffer.flush() if stamp is None else buffer.push(Frame(stamp, b""))
        assert len(buffer.frames) <= window.span
    jobs += buffer.flush()
    return [
        ([f.stamp.index for f in job.frames], [job.frames[at].stamp.index for at in job.wanted])
        for job in jobs
    ]


def test_blocks_follow_the_index_with_one_neighbour_each_side():
    assert windows(map(Stamp, range(5, 18))) == [
        ([5, 6, 7, 8], [5, 6, 7]),
        (list(range(7, 17)), list(range(8, 16))),
        ([15, 16, 17], [16, 17]),
    ]


def test_a_block_waits_for_exactly_one_more_frame():
    buffer = WindowBuffer(RESTORE)
    assert [len(buffer.push(Frame(Stamp(index), b""))) for index in range(10)] == [0] * 8 + [1, 0]


@pytest.mark.parametrize(
    "later",
    [[Stamp(4)], [None, Stamp(3)], [Stamp(3, readout_ratio=2)], [Stamp(3, shutter_s=1e-3)]],
    ids=["gap", "flush", "ratio", "shutter"],
)
def test_unrelated_frames_never_share_a_window(later):
    last = [later[-1].index]
    assert windows([*map(Stamp, range(3)), *later]) == [([0, 1, 2], [0, 1, 2]), (last, last)]


@pytest.mark.parametrize("window", [Window(1, 0, 0), RESTORE, Window(1, 2, 2)])
def test_every_frame_is_answered_once_in_order_with_all_of_its_neighbours(window):
    rng = np.random.default_rng(0)
    for _ in range(100):
        indices = np.cumsum(rng.choice([1, 2, 9], rng.integers(40), p=[0.9, 0.05, 0.05])).tolist()
        found = windows(map(Stamp, indices), window)
        assert [index for _, wanted in found for index in wanted] == indices
        for held, wanted in found:
            assert held == list(range(held[0], held[-1] + 1))
            assert wanted[0] - held[0] == window.before or held[0] - 1 not in indices
            assert held[-1] - wanted[-1] == window.after or held[-1] + 1 not in indices
