"""Simulates the sample's camera: its dark frames, its flats, and the sample frame.

Usage: python examples/simulate.py FOLDER

Besides ordinary noise, this camera has a fixed pattern and slanted interference bands that move
from frame to frame. The general model never saw such bands, so it gains from training on them.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shutterline.camera.colour import from_srgb
from shutterline.camera.mosaic import mosaic
from shutterline.models.data.simulation.sensor import Sensor

HEIGHT, WIDTH = 384, 512
SENSOR = Sensor(bits=12, black_dn=200, shot_dn=0.3, read_dn=4, row_dn=1.5)
BAND_DN = 4
CAMERA_FROM_SRGB = np.array([[0.75, 0.2, 0.05], [0.1, 0.8, 0.1], [0.05, 0.25, 0.7]])
BALANCE = np.array([1.8, 1, 1.5])
DESCRIPTION = f"""name = "sample"
pattern = "RGGB"
bits = 12
reference_shutter = "1/100"
white_balance = {BALANCE.tolist()}
colour_matrix = {np.linalg.inv(CAMERA_FROM_SRGB).round(4).ravel().tolist()}
"""


def fixed_pattern():
    rng = np.random.default_rng(0)
    pattern = rng.normal(0, 2.5, (HEIGHT, WIDTH)) + rng.normal(0, 2.5, WIDTH)
    pattern.flat[rng.integers(pattern.size, size=12)] += rng.uniform(100, 2000, 12)
    return pattern


def expose(light_dn, rng):
    rows, columns = np.indices((HEIGHT, WIDTH))
    bands = BAND_DN * np.sin(rows / 3.1 + columns / 11 + rng.uniform(0, 2 * np.pi))
    bias = SENSOR.read_noise(rng, light_dn.shape) + bands + fixed_pattern()
    return SENSOR.expose(light_dn, rng, bias).astype("<u2")


def scene():
    """A fan, a colour chart and a rule, as (H, W, 3) linear sRGB. Drawn large, then reduced."""
    picture = Image.linear_gradient("L").point(lambda v: 190 - v // 3).convert("RGB")
    picture = picture.resize((4 * WIDTH, 4 * HEIGHT))
    draw = ImageDraw.Draw(picture)
    draw.circle((640, 640), 540, "#2b3442", "#e8e8e8", 22)
    for blade in range(7):
        turn = blade * 360 / 7
        draw.pieslice((150, 150, 1130, 1130), turn, turn + 30, "#ef8a2b", "#ffd9a8", 8)
    draw.circle((640, 640), 130, "#d8d8d8", "#404040", 14)
    colours = [
        "c0392b",
        "27ae60",
        "2e6fd1",
        "f1c40f",
        "b04fc0",
        "22b8c8",
        "f0f0f0",
        "909090",
        "303030",
    ]
    for at, colour in enumerate(colours):
        left, top = 1300 + at % 3 * 225, 330 + at // 3 * 225
        draw.rectangle((left, top, left + 205, top + 205), f"#{colour}", "#202020", 8)
    draw.text((1300, 130), "1/10000 s", "#101010", ImageFont.load_default(140))
    draw.rectangle((100, 1240, 1955, 1470), "#f4eed8")
    for tick in range(37):
        left = 128 + 50 * tick
        draw.line((left, 1240, left, 1300 + 40 * (tick % 4 == 0)), "#101010", 12)
        if tick % 4 == 0 and 0 < tick < 36:
            draw.text((left, 1350), str(tick // 4), "#101010", ImageFont.load_default(110), "ma")
    return from_srgb(np.asarray(picture.reduce(4)) / 255)


def main(folder):
    rng = np.random.default_rng(1)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "camera.toml").write_text(DESCRIPTION)
    np.save(folder / "darks.npy", [expose(np.zeros((HEIGHT, WIDTH)), rng) for _ in range(100)])
    levels = np.repeat([400, 900, 1500, 2100, 2600], 2)
    np.save(folder / "flats.npy", [expose(np.full((HEIGHT, WIDTH), dn), rng) for dn in levels])
    light = mosaic(scene() @ CAMERA_FROM_SRGB.T / BALANCE) * SENSOR.span_dn / 100
    expose(light, rng).tofile(folder / "sample.raw")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
