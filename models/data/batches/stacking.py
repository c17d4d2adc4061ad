"""Examples, as one batch."""

from collections.abc import Iterable

import numpy as np

from shutterline.camera.arrays import Array


def stacked(examples: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Each part of the examples, stacked along a new first axis."""
    return tuple(map(np.stack, zip(*examples, strict=True)))
