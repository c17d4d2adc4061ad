"""Flips and quarter turns that a file asks its viewer for."""

from typing import NamedTuple, Self

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.description import Camera
from shutterline.camera.errors import InputError
from shutterline.camera.mosaic import BAYER


class Orientation(NamedTuple):
    """From stored to shown: the flips first, and then rows and columns change places."""

    flip_down: bool = False
    flip_across: bool = False
    transposed: bool = False

    @classmethod
    def of_tag(cls, tag: int) -> Self:
        """From TIFF's and Exif's Orientation."""
        return cls(tag in (3, 4, 6, 7), tag in (2, 3, 7, 8), tag in (5, 6, 7, 8))

    @classmethod
    def of_turn(cls, degrees: float) -> Self:
        """Anticlockwise."""
        quarters, rest = divmod(degrees % 360, 90)
        if rest:
            raise cannot_show(f"turned by {degrees:g}°")
        return cls(quarters in (2, 3), quarters in (1, 2), quarters in (1, 3))

    def after_flips(self, down: bool, across: bool) -> Self:
        return type(self)(self.flip_down != down, self.flip_across != across, self.transposed)

    def apply(self, pixels: Array) -> Array:
        """A view of (H, W[, channels]) `pixels`."""
        flipped = pixels[:: -1 if self.flip_down else 1, :: -1 if self.flip_across else 1]
        return flipped.swapaxes(0, 1) if self.transposed else flipped

    def shown(self, stored: Camera) -> Camera:
        """The pattern and the black levels move with the pixels."""
        if not any(self):
            return stored
        height, width = stored.layout.shape[:2]
        # A small frame whose sides are odd or even as the real one's are.
        places = np.tile([[0, 1], [2, 3]], (2, 2))[: 2 + height % 2, : 2 + width % 2]
        cell = self.apply(places)[:2, :2].ravel()
        if self.transposed:
            stored = stored.updated(width=height, height=width)
        if stored.pattern and stored.pattern in BAYER:
            stored = stored.updated(pattern="".join(stored.pattern[at] for at in cell))
        if stored.black_level_dn and len(stored.black_level_dn) == 4:
            stored = stored.updated(black_level_dn=np.take(stored.black_level_dn, cell))
        return stored


AS_STORED = Orientation()


def cannot_show(how: str) -> InputError:
    return InputError(
        f"The file asks for its frames to be shown {how}, which cannot be done exactly; give "
        "--geometry stored to take the pixels as they are stored."
    )
