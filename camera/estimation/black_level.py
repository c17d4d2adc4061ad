"""Catches a black level that the frames contradict. One that the user gave is believed."""

import numpy as np

from shutterline.camera.arrays import Floats
from shutterline.camera.description import NoiseModel
from shutterline.camera.errors import InputError
from shutterline.camera.stream.settings import Settings

BLACK_LEVEL_ADVICE = "give --black-level"
GREY = 0.08
"""Of white. A picture whose darkest part is lifted above this has lost its blacks."""
PALE = 0.4
"""The same, for a level that a file took care to state: a scene lit from behind has no blacks."""
BELOW_BLACK = 3
"""Standard deviations of one pixel's noise. No area has less light than none."""


def check_black_level(
    settings: Settings, floor_dn: float, blocks: Floats, gain: float, noise: NoiseModel
) -> None:
    """`floor_dn` and `blocks` are the samples' darkest part and their light, above that level."""
    camera = settings.camera
    if settings.dark_map or (camera.black_level_dn and not settings.check_black_level):
        return
    black_dn = float(np.mean(camera.black_level_dn or 0))
    claim = f"The file gives a black level of {black_dn:g}, but"
    if not camera.black_level_dn:
        claim = "The black level is unknown and"
    # Files state 0 when their writer did not know. Automatic gain lifts any pale scene to white.
    limit = GREY if not black_dn else np.inf if settings.needs_gain else PALE
    if gain > 2 and floor_dn * gain > limit * camera.span_dn:
        raise InputError(
            f"{claim} the frames never go below {black_dn + floor_dn:.0f} DN, which a gain of "
            f"{gain:.3g} would lift to grey; {BLACK_LEVEL_ADVICE} ({black_dn:g} if that is right)."
        )
    dark_dn = float(np.quantile(blocks, 0.05))
    if dark_dn < -BELOW_BLACK * max(float(noise.deviation_dn(0)), 1):
        raise InputError(
            f"{claim} parts of the frames lie at {black_dn + dark_dn:.0f} DN; {BLACK_LEVEL_ADVICE} "
            f"({black_dn:g} if that is right)."
        )
