"""Random draws that numpy lacks."""

import math

from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
