"""A camera's buffer, copied before the camera can reuse it."""

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.layout import Layout

Buffer = Array | bytes | bytearray | memoryview


def copy_of(buffer: Buffer, layout: Layout) -> bytes:
    """An array is taken as the camera delivered it: its bytes are in the layout's packing."""
    if isinstance(buffer, np.ndarray):
        kinds = "f" if layout.packing == "f32le" else "ui"
        rows = buffer.squeeze().shape
        if buffer.dtype.kind not in kinds or (len(rows) > 1 and rows[0] != layout.height):
            raise InputError(
                f"The frame is {buffer.dtype} of shape {buffer.shape}, which is no {layout} frame."
            )
        if layout.packing.startswith(("u16le", "f32le")):
            buffer = buffer.astype(buffer.dtype.newbyteorder("<"), copy=False)
    try:
        data = buffer.tobytes() if isinstance(buffer, np.ndarray) else bytes(memoryview(buffer))
    except TypeError:
        raise InputError(f"A frame is an array or bytes, not {type(buffer).__name__}.") from None
    layout.check_size(len(data))
    return data
