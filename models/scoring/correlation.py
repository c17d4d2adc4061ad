"""Displacements as PIV and DIC software finds them."""

from itertools import product

import cv2
import numpy as np

from shutterline.camera.arrays import Array

WINDOW_PX = 32
"""The usual interrogation window of PIV."""
SEARCH_PX = 4


def vertex(before: float, peak: float, after: float) -> float:
    """Of the Gaussian through three samples."""
    a, b, c = np.log(np.maximum([before, peak, after], 1e-3))
    return float(np.clip((a - c) / (2 * min(a - 2 * b + c, -1e-9)), -1, 1))


def corners(side: int) -> list[tuple[int, ...]]:
    return list(product(range(SEARCH_PX, side - WINDOW_PX - SEARCH_PX + 1, WINDOW_PX), repeat=2))


def window_centres(side: int) -> Array:
    """x + iy."""
    centres: Array = (np.array(corners(side)) + (WINDOW_PX - 1) / 2) @ [1j, 1]
    return centres


def displacements(first: Array, second: Array) -> Array:
    """x + iy for each window of a square pair, by normalised cross-correlation."""
    found = []
    reach = WINDOW_PX + SEARCH_PX
    first = first.astype(np.float32)
    second = second.astype(np.float32)
    for top, left in corners(len(first)):
        area = second[top - SEARCH_PX : top + reach, left - SEARCH_PX : left + reach]
        window = first[top : top + WINDOW_PX, left : left + WINDOW_PX]
        score = cv2.matchTemplate(area, window, cv2.TM_CCOEFF_NORMED)
        x, y = np.add(cv2.minMaxLoc(score[1:-1, 1:-1])[3], 1)
        across, down = vertex(*score[y, x - 1 : x + 2]), vertex(*score[y - 1 : y + 2, x])
        found.append(complex(x + across - SEARCH_PX, y + down - SEARCH_PX))
    return np.array(found)
