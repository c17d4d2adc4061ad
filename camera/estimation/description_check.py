"""Catches data that contradicts its description.

A wrong unpacking looks like noise, and a denoiser would tidy it into a plausible wrong picture.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.gain_balance import block_means
from shutterline.camera.layout import Layout
from shutterline.camera.mosaic import planes, shifted
from shutterline.camera.packing import DEPTHS, packed_size

FAR_WORSE = 2.0
"""Wrong packings of real frames are about ten times as rough as the right one."""
TELLING_BLACK_DN = 32
"""A lower black level is met by chance."""
NORMALISED = 1.5
"""Floats that stay under this were divided by full scale."""
UNEQUAL = 5
"""Times the difference between red and blue. No filter's two greens differ by so much."""
STRAY_BLOCKS = 8
"""So many hot pixels may all lie on greens by chance, and outweigh a dark scene."""


def check_range(readings: Array, layout: Layout) -> None:
    peak = float(np.abs(readings).max() if layout.packing == "f32le" else readings.max())
    if not np.isfinite(peak):
        raise InputError("The frame holds NaN or infinity; set a masked area to one finite value.")
    if peak >= 1 << layout.bits:
        advice = "check --bits and --packing (u16le-msb is for data aligned to the top of 16 bits)"
        if layout.packing == "f32le":
            advice = "check --bits, or scale the values to 16 bits"
        raise InputError(f"The frame holds {peak:g}, more than {layout.bits} bits can; {advice}.")


def check_data(data: bytes, layout: Layout) -> None:
    layout.check_size(len(data))
    if layout.packing in ("u16le", "u16be", "f32le"):  # no other has room for a value too large
        check_range(layout.unpack(data), layout)


def roughness(readings: Array) -> float:
    """The mean step in DN between pixels of one colour along a row."""
    return float(np.abs(readings[:, 2:].astype(np.int32) - readings[:, :-2]).mean())


def twins(layout: Layout) -> Iterator[Layout]:
    """The same frame in each other packing of the same size."""
    size = packed_size(layout.width, layout.packing, layout.bits)
    for packing, depths in DEPTHS.items():
        other = packing != layout.packing and layout.bits in depths
        if other and packed_size(layout.width, packing, layout.bits) == size:
            yield replace(layout, packing=packing)  # type: ignore[arg-type]


def unused_bits_are_zero(data: bytes, layout: Layout) -> bool:
    """Whether 16-bit words leave empty the bits that this layout says they do."""
    if not layout.packing.startswith("u16"):
        return True
    words = replace(layout, bits=16).unpack(data)
    spare = (1 << 16 - layout.bits) - 1
    return not (words & (spare if layout.packing.endswith("-msb") else spare << layout.bits)).any()


def only_rescaled(readings: Array, twin: Array, black_dn: float) -> bool:
    """Whether a twin shows the same picture, as it does for 8 bits that were scaled up.

    Then only a black level can tell that the twin is right.
    """
    scale = int(readings.max()) // max(int(twin.max()), 1)
    if not np.array_equal(readings, scale * twin.astype(np.int32)):
        return False
    # A twin with no odd reading has itself been scaled up.
    telling = black_dn > TELLING_BLACK_DN and (twin % 2).any()
    return not (telling and 0.7 < np.quantile(twin, 0.01) / black_dn < 2)


def check_packing(data: bytes, layout: Layout, black_dn: float = 0) -> None:
    """Refuse a frame that another packing explains far better."""
    readings = layout.unpack(data)
    rows = slice(None, None, max(1, layout.height // 64))
    # Some cameras fill the spare low bits of a word, so only a better fit proves the packing wrong.
    suspect = not unused_bits_are_zero(data, layout)
    # A test chart with a few exact levels can be read in many ways.
    if suspect or len(np.unique(readings[rows])) > 4:
        views = {
            twin.packing: twin.unpack(data)[rows]
            for twin in twins(layout)
            if unused_bits_are_zero(data, twin)
        }
        fits = {
            packing: roughness(view)
            for packing, view in views.items()
            if suspect or not only_rescaled(readings[rows], view, black_dn)
        }
        best = min(fits, key=fits.__getitem__, default=None)
        if best and (suspect or roughness(readings[rows]) > FAR_WORSE * fits[best]):
            raise InputError(
                f"The data does not look like {layout.bits}-bit {layout.packing} but fits {best}; "
                f"give --packing {best}."
            )


def check_description(data: bytes, layout: Layout, black_dn: float = 0) -> None:
    check_packing(data, layout, black_dn)
    check_range(readings := layout.unpack(data), layout)
    if layout.packing == "f32le" and np.abs(readings).max() <= NORMALISED and (readings % 1).any():
        raise InputError(
            "The values are fractions of 1, but must be in DN; multiply them by the camera's "
            "full scale."
        )


def check_greens(signal: Floats, pattern: str) -> None:
    """Refuse a mosaic whose two greens differ, while its red and blue agree as greens do."""
    top = signal.shape[0] // 2 // 16 * 16
    middle = signal[max(top - 128, 0) : top + 128]
    red, green, other_green, blue = (
        block_means([plane], None) for plane in planes(middle, pattern)
    )
    apart = np.abs(green - other_green).ravel()
    if len(apart) < 8:
        return
    strays = min(STRAY_BLOCKS, len(apart) // 4)
    apart_dn = np.sort(apart)[:-strays].sum() / len(apart)
    together_dn = np.abs(red - blue).mean()
    light_dn = np.abs(green + other_green).mean() / 2
    if apart_dn > max(UNEQUAL * together_dn, light_dn / 10, 1):
        others = " or ".join(shifted(pattern, *step) for step in ((0, 1), (1, 0)))  # type: ignore[arg-type]
        raise InputError(
            f"The greens of these frames do not lie where {pattern} has them; give --pattern "
            f"{others}."
        )
