"""How strong a sensor's streaks are shown to be.

Streaks are what a frame's two halves share, in most segments, on most lines and at all
frequencies alike. So neither a horizon, a ruled target nor a spectrum is taken for them.
"""

from typing import NamedTuple, Self

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.streaks import segment_means

MIN_LINES = 12
"""Fewer rows or columns agree with each other too often by chance."""
LOWEST_THIRD = 0.43
"""A third of a Gaussian's values lie within this many standard deviations of its mean."""
TRAVELLING = 0.5
"""Lines travel if a move leaves less than this of their change. Streaks match nowhere."""
STEEPNESS = 0.5
"""How far a scene's power may fall on, for each step that it is seen to fall."""


def known_median(values: Floats) -> Floats:
    """Along the last axis, leaving out NaN. numpy's own is slow on short rows."""
    counts = np.isfinite(values).sum(-1, keepdims=True)
    middle = np.hstack([(counts - 1) // 2, counts // 2]).clip(0)
    median: Floats = np.take_along_axis(np.sort(values), middle, -1).mean(-1)
    return median


class LineMeans(NamedTuple):
    means: Floats
    """(lines, segments), with NaN for a segment that knows nothing of the streak."""
    period: int

    @classmethod
    def of(cls, signal: Floats, lost: Array, period: int) -> Self:
        unmasked = np.where(lost, np.float32(np.nan), signal) if lost.any() else signal
        return cls(segment_means(unmasked[None])[0][0], period)

    def steps(self) -> Floats:
        """From each line to the next of its colour, in each segment."""
        return self.means[self.period :] - self.means[: -self.period]

    def median_steps(self) -> Floats:
        """With 0 where no segment knows."""
        return np.nan_to_num(known_median(self.steps()))

    def moved_onto(self, other: Self) -> Floats:
        """These means, moved to where `other` has their lines, if those travel as a scene's do."""
        own = self.median_steps()
        wanted = other.median_steps()
        match = np.fft.irfft(np.fft.rfft(wanted) * np.fft.rfft(own).conj(), len(own))
        best = (match.argmax() + len(own) // 2) % len(own) - len(own) // 2
        moves = best + np.arange(-self.period, self.period + 1)
        candidates = np.stack([np.roll(own, move) for move in moves], 1)
        whole_moves = np.stack([np.roll(self.means, move, 0) for move in moves], 2)
        moved = np.empty_like(self.means)
        # A blend of whole moves stands for a move by part of a line. Each colour has its own.
        for first in range(self.period):
            lines = slice(first, None, self.period)
            blend = np.linalg.lstsq(candidates[lines], wanted[lines])[0]
            moved[lines] = whole_moves[lines] @ blend
        left = (wanted - self._replace(means=moved).median_steps()).var()
        travels = left < TRAVELLING * min((wanted - own).var(), wanted.var())
        return moved if travels else self.means

    def less(self, other: Self) -> Self:
        """What changed between two frames, scaled to the streaks of one."""
        return self._replace(means=(self.means - other.moved_onto(self)) / np.float32(2**0.5))

    def streak_dn(self) -> float:
        """The standard deviation of the lines' offsets."""
        steps = self.steps()
        steps = steps[:, np.isfinite(steps).any(0)]
        if steps.shape[1] < 2:
            return 0.0
        left, right = map(known_median, np.array_split(steps, 2, axis=1))
        known = np.isfinite(left + right)
        together = (left + right)[known] / 2
        apart = (left - right)[known] / 2
        if (count := len(together)) < MIN_LINES:
            return 0.0
        # Lines of the scene leave gaps between them, where only the sensor's own are seen.
        in_gaps = np.quantile(np.abs(together), 1 / 3) / LOWEST_THIRD / 2**0.5
        return float(min(self.white_power(together, apart) ** 0.5, in_gaps * (1 + 3 / count**0.5)))

    def white_power(self, together: Floats, apart: Floats) -> float:
        """The variance that the halves share at all frequencies alike."""
        response = 4 * np.sin(np.pi * self.period * np.fft.rfftfreq(len(together))) ** 2
        passed = response > 1

        def spectrum(series: Floats) -> Array:
            limit = 5 * np.median(np.abs(series))
            power = np.abs(np.fft.rfft(series.clip(-limit, limit), norm="ortho")) ** 2
            scaled: Array = power[passed] / response[passed] / np.log(2)
            return scaled

        shared = spectrum(together)
        own = float(np.median(spectrum(apart)))
        coarse, fine = map(np.median, np.array_split(shared, 2))
        # The median of n powers is uncertain by 1.44 ÷ √n, and this allows 2.5 times as much.
        sampling_error = np.exp(2.5 * 1.44 * (4 / len(shared)) ** 0.5)
        if coarse > sampling_error * fine:
            return max(float(fine - STEEPNESS * (coarse - fine)) - own, 0)
        return max(float(np.median(shared)) - own, 0)
