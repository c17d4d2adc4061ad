"""What lies still behind moving things, from the blocks in which it is uncovered."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import NoiseFigures
from shutterline.server.pipeline.temporal.areas import Area, Piece, pieces_of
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


def backgrounds_of(
    at: int,
    blocks: Sequence[Block],
    noise: NoiseFigures,
    alignment: int,
    denoised: Callable[[Picture], Picture],
) -> list[Background]:
    """Around what moves in one of a window's blocks."""
    streaks = 4 * noise.row_dn**2 / len(blocks[at].offsets)

    def background(piece: Piece) -> Background:
        pictures = [block.mean.within(piece.source) for block in blocks]
        still = np.stack([block.still[piece.source] for block in blocks])
        mean, parts = consensus(pictures, still, streaks, noise)
        picture = denoised(mean).within(piece.keep)
        return Background(piece.cells, picture, parts[at].agreed[piece.keep])

    uncovered = np.add.reduce([block.still * block.mean.count for block in blocks])
    wanted = ~blocks[at].still & (uncovered >= MIN_FRAMES)
    return [background(piece) for piece in pieces_of(wanted, alignment)]
