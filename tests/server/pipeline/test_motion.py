import numpy as np
import pytest

from shutterline.server.pipeline.motion import flow
from tests.scenes import scene, sensed


@pytest.mark.parametrize("shift", [(0, 0), (3, -2), (80, 0), (-60, 25), (0, 70)])
def test_pans_of_up_to_half_a_frame_are_found(shift):
    world, (x, y) = sensed(scene(400, 400), "mono"), shift
    found = flow(world[100:260, 100:260].copy(), world[100 - y : 260 - y, 100 - x : 260 - x].copy())
    assert np.abs(found.offsets - shift).mean() < 0.2


def test_an_object_keeps_its_own_motion():
    first, second = (sensed(scene(160, 160), "mono") for _ in range(2))
    first[50:110, 20:80] = second[50:110, 50:110] = sensed(scene(60, 60, seed=1), "mono")
    offsets = flow(first, second).offsets
    assert np.median(offsets[60:100, 30:70], (0, 1)) == pytest.approx((30, 0), abs=0.5)
    assert np.abs(offsets[:30]).mean() < 0.2


def test_noise_has_no_motion():
    first, second = np.random.default_rng(0).random((2, 160, 160), np.float32)
    assert flow(first, second) is None
