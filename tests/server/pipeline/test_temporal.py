import json

import numpy as np
import pytest

from shutterline.client import InputError
from shutterline.models.data.simulation.sensor import Sensor
from tests.running import eventually, succeed
from tests.scenes import camera, expose, psnr, scene, sensed

CALIBRATED = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=8, row_dn=2.5)
PATTERNS = pytest.mark.parametrize("pattern", ["GBRG", "mono"])


def sliding(pattern, step, count=9, side=160):
    world = scene(side, side) * 50
    return np.stack(
        [sensed(np.roll(world, np.multiply(step, n), (0, 1)), pattern) for n in range(count)]
    )


@pytest.fixture(params=[7, 120], ids=["short", "long"])
def both(client, request):
    """Temporal, then single frames."""
    return lambda frames, pattern, **options: (
        client.denoise(frames, camera(pattern), output="raw", **mode, **options)
        for mode in ({"temporal": True, "window": request.param}, {})
    )


@PATTERNS
@pytest.mark.parametrize(
    ("step", "gain_db"), [((0, 0), 3), ((0, 1), 2), ((-3, 4), 1.5), ((0, 40), 0)]
)
def test_neighbours_help_whatever_the_motion(both, pattern, step, gain_db):
    light = sliding(pattern, step)
    together, alone = both(expose(light, sensor=CALIBRATED), pattern)
    assert psnr(together, light) > psnr(alone, light) + gain_db


@PATTERNS
def test_unrelated_frames_leave_no_ghosts(both, pattern):
    light = np.stack([sensed(scene(128, 128, seed), pattern) * 150 for seed in range(7)])
    together, alone = both(expose(light, sensor=CALIBRATED), pattern)
    assert psnr(together, light) > psnr(alone, light) - 0.3


@PATTERNS
@pytest.mark.parametrize("speed", [0, 1, 3])
def test_a_strong_fixed_pattern_is_not_taken_for_the_scene(both, pattern, speed):
    light = sliding(pattern, (0, speed))
    fixed = np.random.default_rng(1).normal(0, 10, light.shape[1:]).round().astype(np.int16)
    frames = (expose(light, sensor=CALIBRATED) + fixed).astype(np.uint16)
    together, alone = both(frames, pattern)
    assert psnr(together, light) > psnr(alone, light) + 0.5


@PATTERNS
@pytest.mark.parametrize(("side", "level_dn"), [(20, 10), (16, 40), (4, 60), (2, 60), (2, 400)])
def test_light_that_lasts_one_frame_stays_in_it(both, pattern, side, level_dn):
    light, (y, x) = np.full((9, 192, 192), 8.0), np.indices((192, 192))
    lit = (np.maximum(y % 47, x % 47) < 20 + side) & (np.minimum(y % 47, x % 47) >= 20)
    light[4] += level_dn * lit
    frames = next(both(expose(light, sensor=CALIBRATED), pattern))
    together = (frames[:, lit].mean(1) - 8) / level_dn
    # On a mosaic, the faintest of these are near what one frame can show.
    least = {("GBRG", 20, 10): 0.83, ("GBRG", 2, 60): 0.77}.get((pattern, side, level_dn), 0.85)
    assert least < together[4] < 1.15
    assert np.abs(np.delete(together, 4)).max() < 0.1


@PATTERNS
def test_flicker_comes_through(both, pattern):
    light = sliding(pattern, (0, 0)) * (1 + 0.05 * (-1) ** np.arange(9))[:, None, None]
    frames = expose(light, sensor=CALIBRATED)
    together, _ = both(frames, pattern, tier="fast")
    assert together.mean((1, 2)) == pytest.approx(frames.mean((1, 2)) - 200, abs=0.1)


def test_the_delay_is_three_frames_and_a_gap_is_never_blended_across(client, server):
    frames, results = expose(sliding("mono", (0, 0), 8, 64)), []
    described = camera("mono", width=64, height=64, noise={"read_dn": 8, "shot_dn": 0.3})
    with client.stream(described, results.append, temporal=True, output="raw") as stream:
        for number in range(4):
            stream.submit(frames[number], frame_id=number)
        eventually(lambda: len(results) == 1)
        eventually(lambda: server.metric("shutterline_buffered_frames") == 3)
        assert len(results) == 1
        for number in range(4, 8):
            stream.submit(frames[number], frame_id=number + 1)
    apart = [
        client.denoise(half, described, temporal=True, window=7, output="raw")
        for half in np.split(frames, 2)
    ]
    assert np.array_equal([result.pixels for result in results], np.concatenate(apart))
    assert results[0].models == ("fuse", "denoise-mono")


def test_the_command_records_it_and_a_range_equals_that_part_of_the_clip(server, tmp_path):
    np.save(tmp_path / "a.npy", expose(sliding("mono", (0, 1), 12, 64)))
    (tmp_path / "a.toml").write_text(
        'bits = 12\npattern = "mono"\nblack_level = 200\n[noise]\nread_dn = 8\nshot_dn = 0.3'
    )
    command = (
        "client",
        "denoise",
        "a.npy",
        "--temporal",
        "--output=raw",
        "--server",
        server.address,
    )
    succeed(*command, "-o", "all.npy", cwd=tmp_path)
    succeed(*command, "-o", "part.npy", "--frames=5:7", cwd=tmp_path)
    assert np.array_equal(np.load(tmp_path / "all.npy")[5:7], np.load(tmp_path / "part.npy"))
    assert '"temporal": true' in json.dumps(json.loads((tmp_path / "part.npy.json").read_text()))


def test_restoring_refuses_it(client):
    with pytest.raises(InputError, match="--temporal"):
        client.restore(
            expose(np.zeros((2, 32, 32))), camera(scan="down", readout_ratio=1), temporal=True
        )
