"""Names for the arrays that pass between modules, and indices into them."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = Array
"""float32. For the reader only: numpy's stubs widen it in almost every expression."""


@lru_cache(maxsize=256)
def mirrored(length: int, margin: int) -> Array:
    """The indices of an axis, continued by reflection at both ends."""
    return np.pad(np.arange(length), margin, "reflect")
