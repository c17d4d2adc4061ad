"""How the light differs between pictures, and between the colours of a mosaic."""

import numpy as np

from shutterline.camera.arrays import Floats

SAMPLES = 4000
"""Of a picture's levels. Their median is then good to far less than the noise."""
BRIGHT = 0.98
"""The quantile of the levels, above which none counts for more."""
FAINTEST_COLOUR = 0.45
"""Of the brightest. To even out a fainter one would mostly spread its noise."""


def weighted_median(values: Floats, weights: Floats) -> Floats:
    """Along the last axis. numpy's own takes several times as long."""
    order = np.argsort(values)
    running = np.take_along_axis(weights, order, -1).cumsum(-1)
    middle = (2 * running < running[..., -1:]).sum(-1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, -1), -1)[..., 0]


def light_ratios(levels: Floats, reference: Floats, noise_dn: float) -> Floats:
    """(..., 1, 1): how much brighter the lamp is for (..., h, w) `levels` than for `reference`.

    It is a median, weighted to what is bright in both, so what moves or flashes cannot sway it.
    Levels that are within their `noise_dn` of black count for a ratio of 1.
    """
    step = 1 + int((levels.shape[-2] * levels.shape[-1] / SAMPLES) ** 0.5)
    own, other = (x[..., ::step, ::step] for x in (levels, reference))
    mean = ((own + other) / 2).reshape(*own.shape[:-2], -1)
    change = (own - other).reshape(mean.shape) * mean / (mean * mean + (3 * noise_dn) ** 2)
    # Dim levels say little: a faint band of streaks would pass for a change of the lamp.
    shared = np.minimum(own, other).reshape(mean.shape).clip(1e-6)
    bright = np.sort(shared)[..., int(BRIGHT * shared.shape[-1]), None]
    typical = weighted_median(change, np.minimum(shared, bright) ** 2).clip(-1, 1)
    ratios: Floats = ((2 + typical) / (2 - typical))[..., None, None]
    return ratios


def colour_levels(mosaic: Floats) -> Floats:
    """(2, W): divided by these, pairs of rows show grey things with no trace of the pattern."""
    levels = (
        mosaic.reshape(-1, 2, mosaic.shape[1])[::4].mean(0).reshape(2, -1, 2).mean(1).clip(1e-3)
    )
    return np.tile((levels / levels.max()).clip(FAINTEST_COLOUR), (1, mosaic.shape[1] // 2))


def times(mosaic: Floats, levels: Floats) -> Floats:
    """With each pair of rows multiplied by (2, W) `levels`."""
    return (mosaic.reshape(-1, *levels.shape) * levels).reshape(mosaic.shape)
