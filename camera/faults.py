"""What is removed before a network sees a frame: hot pixels and streaks.

A lens spreads even a point of light onto the pixels beside it, and a hot pixel has no such glow.
Those that are too faint to tell from a spark are left to the network.
Needs OpenCV, which comes with the server.
"""

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.signal import around, remove_streaks

STANDS_OUT = 10
"""Standard deviations above every neighbour of its colour."""
GLOW = 0.04
"""The least share of a point's peak that falls on the pixels that touch it."""
RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], bool)
ROWS = 128
"""At a time: they stay in the cache."""


def suspects(signal: Floats, read_dn: Floats, period: int) -> Array:
    """(N, H, W): whether each pixel is well above all its neighbours of one colour."""
    ring = np.zeros((2 * period + 1,) * 2, np.uint8)
    ring[::period, ::period] = RING
    found = np.empty(signal.shape, bool)
    for start in range(0, signal.shape[1], ROWS):
        first = max(start - period, 0)
        bands = signal[:, first : start + ROWS + period]
        limit = np.empty(bands.shape, np.float32)
        for band, out in zip(bands, limit, strict=True):
            cv2.dilate(band, ring, out)
        np.maximum(limit, 0, out=limit)
        limit *= 1.3
        limit += STANDS_OUT * read_dn[:, None, None]
        found[:, start : start + ROWS] = (bands > limit)[:, start - first :][:, :ROWS]
    return found


def mend_hot_pixels(signal: Floats, suspect: Array, noise: Floats, period: int) -> None:
    """Replace them in (H, W) `signal` by their neighbours' mean, in place."""
    rows, columns = np.divmod(np.flatnonzero(suspect), signal.shape[1])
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
    suspect = suspects(signal, noise[:, 0], period)
    for at in np.flatnonzero(suspect.any((1, 2))):
        mend_hot_pixels(signal[at], suspect[at], noise[at], period)
    return remove_streaks(signal, noise, ceiling_dn, period)
