"""A block merged with those around it, as far as each place can be followed, and denoised."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from shutterline.camera.arrays import Floats
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.temporal.fixed_pattern import pattern_left
from shutterline.server.pipeline.temporal.grids import PATCH, cell_variance, spread
from shutterline.server.pipeline.temporal.long.background import Background, backgrounds_of
from shutterline.server.pipeline.temporal.long.blocks import Block, evened
from shutterline.server.pipeline.temporal.long.denoiser import Denoiser
from shutterline.server.pipeline.temporal.long.merge import Part, compared, merged, whole
from shutterline.server.pipeline.temporal.long.picture import Picture
from shutterline.server.pipeline.temporal.long.whitening import whitened
from shutterline.server.pipeline.temporal.residual import CALM_PX, Changes
from shutterline.server.pipeline.temporal.tracking import (
    Tracker,
    backwards,
    distances_px,
    moved,
    moves,
)

SLOW_PX = 1
PASSING_PX = 1.5
"""From block to block. A place that is slower than the first has no part in a later step that is
longer than the second: that is something passing in front of it."""
COLUMNS_LEFT = 0.5
"""Of their variance, by the blocks."""
SHARE_MARGIN = 1.2
"""Aligning leaves a little error beside the noise."""


class Keyframe(NamedTuple):
    clean: Picture
    pattern: Floats
    """(H, W): the noise that all its frames share, as far as it is known."""
    backgrounds: list[Background]
    changes: list[Changes]
    """Within each block of its window, and between them."""


def chained(steps: Sequence[Floats]) -> list[Floats]:
    """The offsets to each block that these steps lead to, in turn."""
    if not steps:
        return []
    totals = [steps[0]]
    shape = steps[0].shape[:2]
    travels = distances_px(steps[0][None], shape) > SLOW_PX
    for step in steps[1:]:
        step = moved(step, totals[-1])
        short = distances_px(step[None], shape) < PASSING_PX
        totals.append(totals[-1] + step * (travels | short)[..., None])
    return totals


def ways_from(at: int, blocks: Sequence[Block], steps: Sequence[Floats]) -> Floats:
    """(blocks, h, w, 2): the offsets from one block to each."""
    earlier = chained([backwards(step) for step in reversed(steps[:at])])
    ways = np.stack([*reversed(earlier), 0 * blocks[at].offsets[0], *chained(steps[at:])])
    if (marks := np.asarray(moves(ways).any(0))).any():
        Tracker([block.thumbnails for block in blocks], marks).refine(ways, at)
    return ways


def changes_between(
    blocks: Sequence[Block], own_steps: Sequence[Floats], variance: Floats, noise: NoiseFigures
) -> Changes:
    """Those that are too slow to show within a block."""
    # A short block at the end of a run is noisier than the rest.
    frames = max(len(block.offsets) for block in blocks)
    signals = [block.unaligned for block in blocks if len(block.offsets) == frames]
    calm = np.all([block.calm for block in blocks], 0)
    calm &= distances_px(np.stack(own_steps), calm.shape) < 2 * CALM_PX
    return Changes.of(signals, variance, calm, noise, blocks[0].mean.period, frames)


def keyframe_of(
    at: int,
    blocks: Sequence[Block],
    steps: Sequence[Floats],
    noise: NoiseFigures,
    denoiser: Denoiser,
    rng: Generator,
) -> Keyframe:
    """Of one of a window's blocks. `steps` lead to each next one."""
    own = blocks[at].mean
    variance = cell_variance(own.signal, noise)
    lengths = [len(block.offsets) for block in blocks]
    fixed = float(np.average([block.fixed for block in blocks], weights=lengths))
    ways = ways_from(at, blocks, steps)
    lefts = [resized(pattern_left(PATCH * way), *variance.shape) for way in ways]
    resampled = ways.any() or blocks[at].offsets.any()

    def part(number: int) -> Part:
        if number == at:
            return whole(own)
        other = blocks[number].mean.warped(ways[number]).relit(own.levels, noise.read_dn)
        # The fixed pattern cancels only where nothing has moved.
        shares = 1 / own.count + 1 / other.count.clip(1) + 2 * fixed * np.ceil(1 - lefts[number])
        streaks = 2 * noise.row_dn**2 * (1 / lengths[at] + 1 / lengths[number])
        return compared(own, other, variance * shares, streaks)

    def denoised(mean: Picture, unmoved: Floats | float = 1) -> Picture:
        changing = ((1 - fixed) * SHARE_MARGIN / mean.count).clip(max=1)
        share = (changing + fixed * unmoved).clip(max=1)
        rows = 1 / np.median(mean.count[::4, ::4]).clip(1)
        signal = evened(mean, noise, rows=rows, columns=COLUMNS_LEFT * np.mean(unmoved))
        if resampled and mean.period == 2:
            signal = whitened(signal, changing * cell_variance(signal, noise), rng)
        return Picture(denoiser.of_mean(signal, share), mean.count, mean.period, clean=True)

    parts = each(part, range(len(blocks)))
    unmoved = np.average(lefts, 0, [part.weights for part in parts])
    mean = merged(parts)
    del parts
    backgrounds = backgrounds_of(at, blocks, noise, denoiser.alignment, denoised)
    changes = [block.changes for block in blocks]
    if steps:
        changes.append(changes_between(blocks, steps[max(at - 1, 0) : at + 1], variance, noise))
    clean = denoised(mean, unmoved)
    known = blocks[at].calm & (unmoved > 0.9) & (mean.count > 1.5 * max(lengths))
    pattern = (mean.signal - clean.signal) * spread(known.astype(np.float32), mean.signal.shape)
    pattern += blocks[at].columns
    pattern -= pattern.mean()  # a frame keeps its own light
    return Keyframe(clean, pattern, backgrounds, changes)
