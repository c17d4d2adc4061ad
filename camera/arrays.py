"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Floats = Array
"""float32. For the reader only: numpy's stubs widen it in almost every expression."""
