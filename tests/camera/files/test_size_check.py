"""A bare file's stated size is held against its pixels, even when it fills the file."""

import numpy as np
import pytest

from shutterline.client import Camera, InputError, open_clip
from tests.scenes import expose, scene, sensed


def opened(folder, frames, width, height, pattern, **facts):
    frames.tofile(path := folder / "a.raw")
    return open_clip(path, Camera(width=width, height=height, bits=12, pattern=pattern, **facts))


@pytest.mark.parametrize("pattern", ["mono", "GRBG"])
@pytest.mark.parametrize("peak_dn", [150, 3000])
@pytest.mark.parametrize(
    ("width", "height", "cause"),
    [
        (240, 320, "look 320 pixels wide"),
        (400, 192, "look 320 pixels wide"),
        (256, 300, "look 320 pixels wide"),
        (322, 240, "look 320 pixels wide"),
        (320, 120, "look 240 rows high"),
        (320, 288, "look 240 rows high"),
    ],
)
def test_a_wrong_size_is_refused(pattern, peak_dn, width, height, cause, tmp_path):
    light = sensed(scene(240, 320) * [0.5, 1, 0.6], pattern) * np.linspace(1, 0.3, 240)[:, None]
    frames = expose(np.stack([light * peak_dn] * 6))
    assert len(opened(tmp_path, frames, 320, 240, pattern)) == 6
    with pytest.raises(InputError, match=cause):
        opened(tmp_path, frames, width, height, pattern)
    assert opened(tmp_path, frames, width, height, pattern, stride=2 * width).camera.width == width


@pytest.mark.parametrize("width", [160, 640])
def test_half_or_twice_the_width_is_refused(width, tmp_path):
    frames = expose(np.stack([sensed(scene(240, 320), "mono") * 3000] * 2))
    with pytest.raises(InputError, match="look 320 pixels wide"):
        opened(tmp_path, frames, width, 240, "mono")


def target(rng, height, width):
    """(H, W) in 0..1: what could pass for another size."""
    y, x = np.indices((height, width))
    across, down = rng.choice([2, 4, 8, 16, 20, 32, width // 2], 2)
    slant = rng.uniform(-1, 1, 2) * rng.choice([0.1, 1, 3])
    tile = sensed(scene(height, width, rng.integers(99)), "mono")
    kinds = [
        tile,
        tile[y % (height // 2), x % (width // rng.choice([2, 4]))],
        (x % across == 0) & (y % down == 0),
        (x // across + y // down) % 2,
        ((x + slant[0] * y) % across < across / 2),
        0.5 + np.sin(slant[0] * x + slant[1] * y) / 2,
        0.5 + np.sin(slant[0] * (x + width * y)) / 2,
        np.abs(y - height / 2 - slant[0] * x / 10) < 1,
        y % down == 0,
        y > height / 2,
        rng.random((height, width)) < rng.choice([0.001, 0.02, 0.5]),
        np.zeros((height, width)),
    ]
    return np.asarray(kinds[rng.integers(len(kinds))], float)


def test_the_right_size_is_never_refused(tmp_path):
    rng = np.random.default_rng(0)
    for trial in range(400):
        height, width = rng.choice([32, 48, 64, 96, 128, 160], 2).tolist()
        picture, step = target(rng, height, width), rng.integers(-16, 17, 2) * rng.integers(2)
        flicker = (np.arange(rng.choice([1, 2, 6, 20])) // rng.integers(1, 4)) % 2 * rng.integers(2)
        light = [np.roll(picture, at * step, (0, 1)) / (1 + dim) for at, dim in enumerate(flicker)]
        frames = expose(np.stack(light) * rng.choice([30, 3000]), trial)
        assert len(opened(tmp_path, frames, width, height, rng.choice(["mono", "RGGB"]))) == len(
            frames
        )
