"""What lies still behind moving things, from the blocks in which it is uncovered."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.temporal.grids import (
    Area,
    areas_around,
)
from shutterline.server.pipeline.temporal.long.blocks import Block
from shutterline.server.pipeline.temporal.long.merge import consensus
from shutterline.server.pipeline.temporal.long.picture import Picture

MIN_FRAMES = 16
"""With fewer, it is no better than what the block itself shows."""


class Background(NamedTuple):
    cells: Area
    picture: Picture
    bare: Floats
    """For each of those cells: how far the keyframe's own block shows nothing else."""


def background_in(cells: Area, at: int, blocks: Sequence[Block], noise: NoiseFigures) -> Background:
    pictures = [block.mean.within(cells) for block in blocks]
    still = np.stack([block.still[cells] for block in blocks])
    streaks = 4 * noise.row_dn**2 / len(blocks[at].offsets)
    mean, parts = consensus(pictures, still, streaks, noise)
    return Background(cells, mean, parts[at].agreed)


def backgrounds_of(
    at: int, blocks: Sequence[Block], noise: NoiseFigures, alignment: int
) -> list[Background]:
    """Around what moves in one of a window's blocks. They are still noisy."""
    uncovered = np.add.reduce([block.still * block.mean.count for block in blocks])
    wanted = ~blocks[at].still & (uncovered >= MIN_FRAMES)
    return [background_in(cells, at, blocks, noise) for cells in areas_around(wanted, alignment)]
