"""The frames of a block as one picture, and the way from each block to the next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.temporal.fixed_pattern import fixed_share
from shutterline.server.pipeline.temporal.grids import (
    cell_variance,
    dilated,
    mean_of,
    spread,
)
from shutterline.server.pipeline.temporal.long.denoiser import Denoiser
from shutterline.server.pipeline.temporal.long.exposures import Exposure, signals_of
from shutterline.server.pipeline.temporal.long.merge import consensus
from shutterline.server.pipeline.temporal.long.picture import Picture
from shutterline.server.pipeline.temporal.residual import CALM_PX, Changes
from shutterline.server.pipeline.temporal.tracking import (
    Thumbnails,
    Tracker,
    backwards,
    distances_px,
    followed,
    moves,
)

STRONG_PATTERN = 0.3
"""Of the noise variance. A stronger fixed pattern would hold tracking back, and smear."""
TRAVEL_PX = 3
"""What moves further than this from a block's middle frame does not stay to show a mode."""
CALM_SHARE = 0.7
CALM_CELLS = 7
"""A cell is calm only if this share of the frames agrees in a square of so many around it."""


class Block(NamedTuple):
    mean: Picture
    """Aligned with its middle frame."""
    unaligned: Floats
    """The plain mean of its frames."""
    columns: Floats
    """(W,): the streaks that were taken from all its frames."""
    thumbnails: Thumbnails
    offsets: Floats
    """(frames, h, w, 2): from there to each frame."""
    fixed: float
    """The fixed pattern's share of a frame's noise variance."""
    still: Array
    """Marks the cells in which nothing moves."""
    calm: Array
    """Marks those in which nothing travels, and nothing changes much."""
    changes: Changes

    @property
    def middle(self) -> int:
        return len(self.offsets) // 2


def evened(mean: Picture, noise: NoiseFigures, *, rows: float, columns: float) -> Floats:
    """Its signal less its streaks, which have these shares of their variance in one frame."""
    frames = float(np.median(mean.count[::4, ::4]).clip(1))
    weaker = NoiseFigures.of(np.sqrt([1 / frames, 1, rows, columns]) * noise)
    even: Floats = without_streaks(mean.signal[None], weaker, np.inf, mean.period)[0][0]
    return even


def fixed_share_of(signals: Sequence[Floats], noise: NoiseFigures, period: int) -> float:
    if not (pairs := len(signals) // 2):
        return 0.0
    planes = [signal[::period, ::period] for signal in signals[: 2 * pairs]]
    return fixed_share(mean_of(planes[::2]), mean_of(planes[1::2]), pairs, noise)


def block_of(frames: Sequence[Exposure], denoiser: Denoiser) -> Block:
    noise = denoiser.noise.figures
    count = len(frames)
    middle = count // 2
    period = frames[0].picture.period
    signals = [frame.picture.signal for frame in frames]
    unaligned = mean_of(signals)
    variance = cell_variance(unaligned, noise)
    # Columns stay put while the scene moves, so they must go before aligning.
    plain = Picture(unaligned, np.full_like(variance, count), period)
    columns = unaligned[0] - evened(plain, noise, rows=0, columns=1)[0]
    fixed = fixed_share_of(signals, noise, period)
    pattern = columns
    if strong := fixed > STRONG_PATTERN:
        share = np.full_like(variance, fixed + (1 - fixed) / count)
        pattern = unaligned - denoiser.of_mean(unaligned - columns, share)

    def prepared(frame: Exposure, signal: Floats) -> tuple[Picture, Thumbnails]:
        signal -= pattern
        picture = Picture(signal, frame.picture.count, period)
        return picture, Thumbnails.of(signal, variance / picture.count)

    even = signals_of(frames, [unaligned] * count, noise)
    pictures, thumbnails = zip(*each(prepared, frames, even), strict=True)
    offsets = Tracker(thumbnails).offsets_from(middle)
    aligned = each(Picture.warped, pictures, offsets)
    # What tracking misses shows in these. They keep their streaks, which may be stripes' motion.
    missed = [
        signal if moved is picture else signal + (moved.signal - picture.signal)
        for signal, picture, moved in zip(signals, pictures, aligned, strict=True)
    ]
    del even, pictures, thumbnails  # with their split mosaics, they outweigh the rest
    in_view = np.stack([picture.count > 0.5 for picture in aligned])
    mean, _ = consensus(aligned, in_view, 2 * noise.row_dn**2, noise)
    distances = distances_px(offsets, variance.shape)
    if strong:  # where nothing moves it does not smear, and is better left to the keyframe
        mean.signal[...] += (pattern - columns) * spread(
            (distances == 0).astype(np.float32), pattern.shape
        )
    signal = evened(mean, noise, rows=1 / count, columns=0)
    calm = ~dilated((distances >= CALM_PX) | (mean.count < CALM_SHARE * count), CALM_CELLS)
    return Block(
        mean=Picture(signal, mean.count, period),
        unaligned=unaligned,
        columns=columns,
        thumbnails=Thumbnails.of(signal, cell_variance(signal, noise) * (1 / mean.count + fixed)),
        offsets=offsets,
        fixed=fixed,
        still=(distances == 0) & (mean.count > count / 2),
        calm=calm,
        changes=Changes.of(missed, variance, distances < TRAVEL_PX, noise, period),
    )


def step_between(first: Block, second: Block, noise: NoiseFigures) -> Floats:
    """The offsets from one block's mean to the next one's."""
    # Removing their streaks took a little of the scene from each, which would pass for motion.
    count = first.mean.count
    difference = Picture(second.mean.signal - first.mean.signal, count / 2, first.mean.period)
    even = first.mean.signal + evened(difference, noise, rows=2 / len(first.offsets), columns=1)
    thumbnails = Thumbnails.of(even, count)._replace(variance=second.thumbnails.variance)
    # The step between their outer frames is guessed to be like the last one before it.
    before, last = first.offsets[-2:][0], first.offsets[-1]
    guess = followed(2 * last - before, backwards(second.offsets[0]))
    marks = moves(guess)
    everything = marks if marks.all() else None
    step: Floats = Tracker([first.thumbnails, thumbnails], everything).steps(guess)[0]
    return step
