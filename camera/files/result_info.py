"""What a writer needs to know before the first frame."""

from dataclasses import dataclass

import numpy as np

from shutterline.camera.description import Camera


@dataclass(frozen=True)
class ResultInfo:
    count: int
    shape: tuple[int, ...]
    kind: np.dtype[np.generic]
    camera: Camera
    provenance: str
    """ASCII JSON, to embed where the format has room."""
    gain: float = 1.0
