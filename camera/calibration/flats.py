"""The system gain by photon transfer: shot noise's variance is the gain times the signal.

Only the difference of two frames at one brightness is used, so the light need not be even.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.calibration.darks import DarkMeasurement
from shutterline.camera.description import DescribedCamera
from shutterline.camera.errors import InputError
from shutterline.camera.mosaic import planes

STEADY = 0.005
"""Frames whose brightness differs by less than this share belong to one group."""
MAX_SATURATED = 0.002
"""Room for stuck pixels. Clipping beyond that lowers the variance that gives the gain."""
LINEAR_RANGE = 0.7
"""Of full scale. Sensors bend above it, so EMVA 1288 fits below."""
MIN_EXPONENT = 0.7
"""Variance grows as the signal to the power 1; under a gamma of 1.5 or more, to 0.5 or less."""


@dataclass
class Group:
    """Consecutive flats at one brightness."""

    first: int
    last: int
    saturated: bool
    pairs: list[Array] = field(default_factory=list)
    """For each pair, (colours, 2): the signal, and the variance above the darks'."""

    def name(self, frame_names: Sequence[str]) -> str:
        ends = dict.fromkeys([self.first, self.last])
        if frame_names:
            return " to ".join(frame_names[at] for at in ends)
        return "-".join(map(str, ends))

    @property
    def points(self) -> Array:
        """(colours, 2): the pairs' mean."""
        return np.asarray(np.mean(self.pairs, axis=0))


@dataclass(frozen=True)
class PhotonTransfer:
    shot_dn: float
    points: Array
    """(N, 2): signal in DN, and variance in DN² above the darks'."""
    notes: list[str]


def groups_of(
    frames: Iterable[Array], darks: DarkMeasurement, camera: DescribedCamera
) -> Iterator[Group]:
    pattern = camera.pattern
    good = np.isfinite(darks.dark_map)
    masks = planes(good, pattern)
    group = None
    last = None
    for position, frame in enumerate(frames):
        readings = frame[good]
        # A pile at the top shows saturation even where the white level was never stated.
        saturated = (
            readings >= min(camera.white_dn, readings.max())
        ).mean() > MAX_SATURATED + 1 / readings.size
        signal = [
            plane[mask]
            for plane, mask in zip(planes(frame - darks.dark_map, pattern), masks, strict=True)
        ]
        level = np.mean([plane.mean(dtype=float) for plane in signal])
        saturated = bool(saturated and level > 20 * darks.temporal_dn)
        if group and last and abs(level - last[0]) < STEADY * abs(level) + 0.2 * darks.temporal_dn:
            # Scaling takes out what little flicker is left; in the dark there is nothing to scale.
            ratio = level / last[0] if level > 20 * darks.temporal_dn else 1
            pairs = zip(signal, last[1], strict=True)
            group.pairs.append(
                np.array(
                    [
                        (
                            a.mean(dtype=float),
                            np.var(a - ratio * b, dtype=float) / (1 + ratio**2)
                            - darks.temporal_dn**2,
                        )
                        for a, b in pairs
                    ]
                )
            )
            group.last = position
            group.saturated = group.saturated or saturated
        else:
            yield from filter(None, [group])
            group = Group(position, position, saturated)
        last = (level, signal)
    yield from filter(None, [group])


def photon_transfer(
    frames: Iterable[Array],
    darks: DarkMeasurement,
    camera: DescribedCamera,
    frame_names: Sequence[str] = (),
) -> PhotonTransfer:
    def names(groups: list[Group]) -> str:
        listed = ", ".join(group.name(frame_names) for group in groups[:12])
        return f"{listed} and {len(groups) - 12} more" if len(groups) > 12 else listed

    groups = list(groups_of(frames, darks, camera))
    notes = []
    if saturated := [group for group in groups if group.saturated]:
        notes.append(f"Skipped saturated flats {names(saturated)}.")
    lone = [group for group in groups if not (group.saturated or group.pairs)]
    usable = [group for group in groups if group.pairs and not group.saturated]
    if len(lone) > sum(len(group.pairs) + 1 for group in usable):
        raise InputError(
            f"Flats {names(lone)} match neither neighbour in brightness: the light flickers, or "
            "there are "
            "too few frames; use a steady (DC) light and two or more frames at each brightness."
        )
    if lone:
        notes.append(
            f"Skipped flats {names(lone)}: flicker, or the only frame at their brightness."
        )
    points = np.concatenate([group.points for group in usable] or [np.empty((0, 2))])
    least_dn = 5 * darks.temporal_dn
    most_dn = LINEAR_RANGE * camera.span_dn
    if np.count_nonzero(points[:, 0] < most_dn) < 2:
        most_dn = np.inf
    if bright := [group for group in usable if group.points[:, 0].min() >= most_dn]:
        notes.append(f"Skipped flats {names(bright)}: above {LINEAR_RANGE:.0%} of full scale.")
    if dark := [group for group in usable if group.points[:, 0].max() <= least_dn]:
        notes.append(f"Skipped flats {names(dark)}: nearly dark.")
    points = points[points[:, 0] < most_dn]
    signal, variance = points[points[:, 0] > least_dn].T
    if not len(signal):
        raise InputError(
            "Every flat is saturated or nearly dark; record some between 10% and 70% of full scale."
        )
    telling = signal > 0.1 * signal.max()
    exponent = 1.0
    if signal[telling].max() < 1.5 * signal[telling].min():
        notes.append("The flats have only one brightness, so their linearity could not be checked.")
    elif (variance[telling] > 0).all():
        exponent = np.polyfit(np.log(signal[telling]), np.log(variance[telling]), 1)[0]
    if exponent < MIN_EXPONENT or (variance[telling] <= 0).any():
        raise InputError(
            "The flats' noise does not grow with their light, so they look gamma-encoded or "
            "filtered; record linear raw frames."
        )
    return PhotonTransfer(float(signal @ variance / (signal @ signal)), points, notes)
