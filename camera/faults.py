"""What is removed before a network sees a frame: hot pixels and streaks.

A lens spreads even a point of light onto the pixels beside it, and a hot pixel has no such glow.
Those that are too faint to tell from a spark are left to the network.
Needs OpenCV, which comes with the server.
"""

from functools import cache

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.signal import around, remove_streaks

STANDS_OUT = 10
"""Standard deviations above every neighbour of its colour."""
GLOW = 0.04
"""The least share of a point's peak that falls on the pixels that touch it."""
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
CACHED_PIXELS = 100_000
"""At a time."""


@cache
def ring_of(period: int) -> Array:
    ring = np.zeros((2 * period + 1,) * 2, np.uint8)
    ring[::period, ::period] = RING
    return ring


def suspects(signal: Floats, read_dn: float, period: int) -> Array:
    """The flat positions in (H, W) `signal` that are well above all neighbours of their colour."""
    height, width = signal.shape
    rows, found = max(CACHED_PIXELS // width, 16), []
    for start in range(0, height, rows):
        first = max(start - period, 0)
        band = signal[first : start + rows + period]
        excess = cv2.dilate(band, ring_of(period))
        cv2.threshold(excess, 0, 0, cv2.THRESH_TOZERO, excess)
        own = cv2.scaleAdd(excess, -1.3, band, excess)[start - first :][:rows]
        found.append(start * width + np.flatnonzero(own > STANDS_OUT * read_dn))
    return np.concatenate(found)


def mend_hot_pixels(signal: Floats, noise: Floats, period: int) -> None:
    """Replace them in (H, W) `signal` by their neighbours' mean, in place."""
    if not len(places := suspects(signal, noise[0], period)):
        return
    rows, columns = np.divmod(places, signal.shape[1])
    read_dn, shot_dn = noise[:2]
    same = around(signal, rows, columns, period)[RING]
    background, brightest = same.mean(0), same.max(0)
    sigma = np.sqrt(read_dn**2 + shot_dn * brightest.clip(0))
    # Each touching pixel, against the next of its own colour further out.
    glow = (around(signal, rows, columns, 1) - around(signal, rows, columns, 3))[RING].mean(0)
    peak = signal[rows, columns]
    hot = (peak > brightest + STANDS_OUT * sigma) & (abs(glow) + sigma < GLOW * (peak - background))
    signal[rows[hot], columns[hot]] = background[hot]


def remove_faults(signal: Floats, noise: Floats, ceiling_dn: Array | float, period: int) -> Floats:
    """As `remove_streaks`, with (N, 4) `noise`, after mending hot pixels."""
    for frame, own in zip(signal, noise, strict=True):
        mend_hot_pixels(frame, own, period)
    return remove_streaks(signal, noise, ceiling_dn, period)
