"""Catches a width or height that fills a bare file exactly, and yet is wrong.

Targets are often periodic, so a size is refused only when another one shows in a way that no
scene could fake.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.files.clip import read_bytes
from shutterline.camera.files.guess_layout import autocorrelation
from shutterline.camera.layout import MAX_SIDE, MIN_SIDE
from shutterline.camera.mosaic import period
from shutterline.camera.packing import group_of, unpack

PROBE_PIXELS = 1 << 18
"""Dozens of rows of any camera, so that the check costs the same for any file."""
SIGNIFICANT = 8
"""Standard deviations of the correlation between unrelated pixels."""
SEAM = 3
"""Times the usual step between rows: the least between one frame's end and the next's start."""
MOST_SEAMS = 8
"""Borders between frames to look at. Each costs a seek."""
ALIKE = 0.8
"""The correlation between one frame and the next."""


def first_repeat(likeness: Array, significant: float) -> int | None:
    """After how many pixels the picture first repeats, unless it is a wave along the rows."""
    if len(likeness) <= MIN_SIDE or (top := likeness[MIN_SIDE:].max()) < significant:
        return None
    rise = MIN_SIDE + int(np.argmax(likeness[MIN_SIDE:] > top / 2))
    lag = rise + int(likeness[rise : rise + rise // 2].argmax())
    between = likeness[lag // 4 : 3 * lag // 4]
    return lag if np.abs(between).max() < likeness[lag] / 2 else None


def better_width(pixels: Array, camera: Camera, *, whole: bool) -> int | None:
    """From a run of pixels that starts a row. `whole` says that the frames fill the file."""
    height, width = camera.layout.shape[:2]
    # By signs alone, a few bright points weigh no more than faint texture does.
    slopes = np.sign(pixels[2:] - pixels[:-2])
    longest = min(len(slopes) // 4, height * width // 2, 2 * MAX_SIDE)
    likeness = autocorrelation(slopes)
    significant = SIGNIFICANT / len(slopes) ** 0.5
    if not (lag := first_repeat(likeness[:longest], significant)):
        return None
    steps = range(1, period(camera.pattern or "RGGB") + 1)
    if lag in [step * width for step in steps]:
        return None
    if lag < width:
        # If the rows are right, the end of one is no more like the next's start than its own is.
        rows = slopes[: len(slopes) // width * width].reshape(-1, width)
        across = rows[:-1, -lag:] * rows[1:, :lag]
        down = max((rows[:-step, :lag] * rows[step:, :lag]).mean() for step in steps)
        better = across.mean() > 1.1 * down + SIGNIFICANT / 2 / across.size**0.5
    else:
        lean = 2 * whole  # pixels a row, by which a slanting texture may lie off the stated width
        down = max(likeness[step * width - lean : step * width + lean + 1].max() for step in steps)
        better = likeness[lag] > (2 if whole else 1) * down + significant / 2
    # In a picture the likeness fades from row to row. In a lattice it does not.
    fades = likeness[2 * lag] < likeness[lag] - significant / 2
    return lag if better and (fades or (lag % width and width % lag)) else None


def better_height(path: Path, camera: Camera, row_count: int) -> int | None:
    """One at which the picture breaks off and starts again, if it does not at the stated one."""
    layout = camera.layout
    start = camera.header_bytes or 0
    band = replace(layout, height=4)

    def segments(row: int) -> Array:
        """(2, 8) means of the two rows before this one, and of the two from it on."""
        data = read_bytes(path, start + (row - 2) * band.frame_bytes // 4, band.frame_bytes)
        pixels = band.unpack(data)[:, : layout.width // 16 * 16]
        means: Array = pixels.reshape(2, 2, 8, -1).mean((1, 3))
        return means

    def step(row: int) -> float:
        return float(np.abs(np.subtract(*segments(row))).mean())

    anywhere = np.random.default_rng(0).random(4 * MOST_SEAMS)

    def likeness(distance: int) -> float:
        """A correlation, so that flicker does not count."""
        rows = (2 + anywhere * (row_count - distance - 4)).astype(int) // 2 * 2
        here, there = (np.array([segments(at + shift) for at in rows]) for shift in (0, distance))
        here, there = (means - means.mean((1, 2), keepdims=True) for means in (here, there))
        return float((here * there).sum() / (np.linalg.norm(here) * np.linalg.norm(there) + 1e-9))

    def seams(height: int) -> range:
        return range(height, row_count - 1, height)[:MOST_SEAMS]

    usual = [step(int(2 + share * (row_count - 4))) for share in anywhere]
    least = SEAM * np.quantile(usual, 0.75)
    if all(step(row) > least for row in seams(layout.height)):
        return None
    for height in range(
        max(layout.height // 2, MIN_SIDE), min(row_count // 3, 2 * layout.height) + 1
    ):
        breaks = row_count % height == 0 and all(step(row) > least for row in seams(height))
        if breaks and likeness(height) > ALIKE and abs(likeness(layout.height)) < ALIKE / 2:
            return height
    return None


def check_frame_size(path: Path, camera: Camera) -> None:
    """Of frames back to back. A stated stride vouches for the size."""
    layout = camera.layout
    start = camera.header_bytes or 0
    if layout.stride_bytes or layout.channels > 1:
        return
    group = group_of(layout.packing, layout.bits)
    size = path.stat().st_size - start
    total = size // group.size_bytes * group.pixels
    frames, leftover = divmod(size, layout.frame_bytes)
    # Clips often start dark. Only the first frame is sure to start on a group of pixels.
    skipped = frames // 2 * layout.frame_bytes if layout.width % group.pixels == 0 else 0
    groups = min((size - skipped) // group.size_bytes, PROBE_PIXELS // group.pixels)
    probe = np.frombuffer(read_bytes(path, start + skipped, groups * group.size_bytes), np.uint8)
    pixels = unpack(probe[None], groups * group.pixels, layout.packing, layout.bits)[0]
    width = better_width(np.nan_to_num(pixels.astype(np.float32)), camera, whole=not leftover)
    if width and (leftover or total % width == 0):
        raise InputError(
            f"{path} is described as {layout} frames, but its rows look {width} pixels wide; "
            "check --width and --height, or give --stride if they are right."
        )
    whole_rows = layout.width % group.pixels == 0 and total % layout.width == 0
    if whole_rows and (height := better_height(path, camera, total // layout.width)):
        raise InputError(
            f"{path} is described as {layout} frames, but they look {height} rows high; check "
            "--height, or give --stride if it is right."
        )
