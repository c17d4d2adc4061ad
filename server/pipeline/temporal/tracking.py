"""Motion through consecutive pictures, to a small part of a pixel, however faint they are.

It is Lucas and Kanade's method, from small thumbnails to larger ones. Steady motion is fitted to
all the pictures at once, and whatever noise can explain is not followed. Offsets are (h, w, 2):
for each patch, how many patches along x and y its content lies in the other picture.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import cv2
import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.server.pipeline.motion import blurred, flow, grid, resized, reverse, sample
from shutterline.server.pipeline.temporal.areas import Area, area_of, scaled
from shutterline.server.pipeline.temporal.fitting import Evidence, fit_in_time, steady
from shutterline.server.pipeline.temporal.grids import PATCH, boxed, dilated, means
from shutterline.server.pipeline.temporal.light import light_ratios

NOISE_LEFT = {2: 0.0748, 4: 0.0153, 8: 0.0037}
"""Of white noise's variance, in a thumbnail that is so many times smaller."""
CHANGE = {2: 2.6, 4: 4.8, 8: 8.4}
"""Times that variance: so much more, over 3×3 patches of two pictures, is a change."""
LEAST_CHANGE = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
CROWD = 21
CROWD_SHARE = 0.3
"""Where this share of a square of `CROWD` patches changes, all of it is taken to move."""
WHOLE_SHARE = 0.17
"""If most such squares have this share, all of the picture is."""
STEADY_CAUTION = 0.45
"""Where something is known to move, steady motion is likely, and needs less proof."""
BAND_PATCHES = 2
"""So many that show no band are added to each row of patches, in case it has few to use."""
LOST_SHARE = 0.01
"""If more of the patches still differ after tracking, large motions are searched for."""
PAN_PX = 8
PAN_SHARE = 0.07
"""Of the picture. If so much moves so far from one frame to the next, it may be a pan."""
WHOLE_FIT, LOCAL_FIT = 0.7, 0.4
"""What a search finds is used if it leaves less than this of the mismatch, overall or locally."""


class Thumbnails(NamedTuple):
    """Of one picture, or of a stack."""

    images: dict[int, Floats]
    """By how many times smaller they are. Their filter also cancels a mosaic's pattern."""
    variance: Floats
    """For each patch: that of one full-size pixel."""

    @classmethod
    def of(cls, signal: Floats, cell_variance: Floats) -> Self:
        images = {}
        for zoom in NOISE_LEFT:
            images[zoom] = signal = cv2.pyrDown(signal)
        return cls(images, means(cell_variance, 2))

    @classmethod
    def stacked(cls, pictures: Sequence[Self]) -> Self:
        images = {zoom: np.stack([one.images[zoom] for one in pictures]) for zoom in NOISE_LEFT}
        return cls(images, np.stack([one.variance for one in pictures]))

    def within(self, area: Area) -> Self:
        images = {
            zoom: stack[:, *scaled(area, PATCH // zoom)] for zoom, stack in self.images.items()
        }
        return type(self)(images, self.variance[:, *area])


def positions(offsets: Floats, height: int, width: int) -> Floats:
    """Where the offsets lead each square of a finer grid."""
    return grid(height, width) + resized(offsets * (height / len(offsets)), height, width)


def moved(image: Floats, offsets: Floats) -> Floats:
    """A thumbnail or a map of the other picture, aligned with this one."""
    return sample(image, positions(offsets, *image.shape[:2])) if offsets.any() else image


def followed(first: Floats, second: Floats) -> Floats:
    """The offsets of one step after another."""
    return first + moved(second, first)


def backwards(offsets: Floats) -> Floats:
    return reverse(offsets, rounds=4) if offsets.any() else offsets


def moves(offsets: Floats) -> Array:
    """Marks the patches whose (h, w, 2) offset is not 0."""
    marks: Array = (offsets[..., 0] != 0) | (offsets[..., 1] != 0)
    return marks


def distances_px(offsets: Floats, shape: tuple[int, ...]) -> Floats:
    """For each square of a grid: the most that any (M, h, w, 2) offset goes along either axis."""
    most = np.abs(offsets).max(0)
    return resized(PATCH * np.maximum(most[..., 0], most[..., 1]), *shape)


def seen(places: Floats) -> Array:
    """Whether the other picture has a view of these (..., h, w, 2) squares of its grid."""
    height, width = places.shape[-3:-1]
    inside = cv2.inRange(places.reshape(-1, width, 2), (-0.3, -0.3), (width - 0.7, height - 0.7))
    return inside.reshape(places.shape[:-1]) > 0


def relit(images: Floats, reference: Floats, variance: Floats) -> Floats:
    """(M, H, W) thumbnails, in the light of the `reference`."""
    side = images.shape[2] // variance.shape[2]
    noise_dn = float(np.sqrt(variance.min())) / PATCH
    return images / light_ratios(means(images, side), means(reference, side), noise_dn)


def without_bands(errors: Floats, usable: Array) -> Floats:
    """(M, H, W) thumbnails less what broad bands of rows share: streaks leave that behind."""
    count, height, _ = errors.shape
    rows = usable.shape[1]
    levels = means(errors, height // rows) * usable
    bands = levels.sum(2) / (usable.sum(2, np.float32) + BAND_PATCHES)
    rest: Floats = errors - cv2.resize(bands, (height, count))[..., None]
    return rest


def evidence_of(template: Floats, errors: Floats, variance: Floats, usable: Array) -> Evidence:
    """For the shift, in pixels, that would remove (M, H, W) `errors` from a thumbnail."""
    side = errors.shape[2] // variance.shape[2]
    zoom = PATCH // side
    errors = without_bands(errors, usable)
    slopes = np.array(
        [
            [cv2.Sobel(image, -1, *axis, ksize=1, scale=0.5 / zoom) for axis in ((1, 0), (0, 1))]
            for image in template
        ]
    )
    # A patch that fits far worse than its noise holds something else, and gets less say.
    misfit = np.stack([blurred(energy, 1) for energy in means(errors * errors, side)])
    weights = usable / np.maximum(variance / zoom**2, 2.3 * misfit)
    return Evidence.of(slopes, errors, weights, side)


def moving(pictures: Thumbnails) -> Array:
    """Marks the patches that are not shown to stand still."""
    count = len(pictures.variance)
    variance = pictures.variance.mean(0, keepdims=True)
    course = steady(count)
    changed = np.zeros(variance.shape[1:], bool)
    if count == 1:
        return changed
    ratios = light_ratios(
        pictures.images[PATCH], pictures.images[PATCH].mean(0), float(np.sqrt(variance.min())) / 16
    )
    for zoom in reversed(NOISE_LEFT):
        images = pictures.images[zoom] / ratios
        mean = images.mean(0, keepdims=True)
        errors = without_bands(mean - images, ~changed[None])
        for energy, freedoms in (
            (np.einsum("mhw,mhw->hw", errors, errors), count - 1),
            (np.einsum("m,mhw->hw", course, errors) ** 2, 1),
        ):
            excess = means(energy, PATCH // zoom) / (variance[0] * NOISE_LEFT[zoom] * freedoms)
            changed |= boxed(excess, 3) > 1.1 + CHANGE[zoom] / freedoms**0.5
    density = boxed(changed.astype(np.float32), CROWD)
    # A true change spreads over its box, and a chance one seldom does.
    changed = cv2.morphologyEx(changed.view(np.uint8), cv2.MORPH_OPEN, LEAST_CHANGE) > 0
    if np.median(density) > WHOLE_SHARE:
        return np.ones_like(changed)
    # The rest may move too little to show a change in any one place.
    creep = fit_in_time(evidence_of(mean, errors, variance, ~changed[None]), [course], 1)
    marks: Array = changed | (density > CROWD_SHARE) | creep.any((0, 1))
    return marks


def as_offsets(fields: Floats) -> Floats:
    """(M, 2, h, w) pixels, as (M, h, w, 2) patches."""
    return np.ascontiguousarray(np.moveaxis(fields / PATCH, 1, -1))


class Mismatch(NamedTuple):
    """What a step leaves between two pictures, in each patch."""

    energy: Floats
    """In units of the noise."""
    in_view: Array

    @property
    def lost(self) -> Array:
        return self.in_view & (self.energy > 1 + CHANGE[4] / 2)


class Tracker:
    """Works only on the part of the pictures where something moves."""

    def __init__(self, pictures: Sequence[Thumbnails], marks: Array | None = None) -> None:
        """`marks` are the patches that move, if that is known."""
        self.whole = Thumbnails.stacked(pictures)
        self.count = len(pictures)
        self.shape = self.whole.variance.shape[1:]
        self.work_on(moving(self.whole) if marks is None else marks)

    def work_on(self, marks: Array) -> None:
        self.area = area_of(dilated(marks, 5))
        self.marks = marks[self.area]
        self.pictures = self.whole.within(self.area)
        self.pair_variance = self.pictures.variance[:-1] + self.pictures.variance[1:]

    def steps(self, guess: Floats | None = None) -> Floats:
        """(count - 1, h, w, 2): from each picture to the next."""
        steps = np.zeros((self.count - 1, *self.shape, 2), np.float32)
        if not self.marks.any():
            return steps
        part = steps[:, *self.area]
        if guess is not None:
            part += guess[self.area] * self.marks[..., None]
        for zoom in (8, 4):
            part += self.step_changes(part, zoom)
        self.search(part)
        # A pan of a sparse scene changes few patches, but moves those between them too.
        far = distances_px(steps, self.shape) > PAN_PX
        if guess is None and far.mean() > PAN_SHARE and self.marks.sum() < far.size:
            self.work_on(np.ones(self.shape, bool))
            return self.steps()
        for zoom in (4, 2):
            part += self.step_changes(part, zoom)
        return steps

    def step_changes(self, steps: Floats, zoom: int) -> Floats:
        images = self.pictures.images[zoom]
        first = images[:-1]
        second = relit(np.stack(list(map(moved, images[1:], steps))), first, self.pair_variance)
        usable = self.marks & seen(grid(*self.marks.shape) + steps)
        evidence = evidence_of((first + second) / 2, first - second, self.pair_variance, usable)
        changes = fit_in_time(evidence, [np.ones(len(steps))], STEADY_CAUTION)
        return as_offsets(changes * self.marks)

    def mismatch(self, at: int, step: Floats) -> Mismatch:
        first, second = self.pictures.images[4][at : at + 2]
        in_view = seen(grid(*step.shape[:2]) + step)
        (errors,) = without_bands((moved(second, step) - first)[None], in_view[None])
        energy = blurred(means(errors * errors, 2), 1) / (NOISE_LEFT[4] * self.pair_variance[at])
        return Mismatch(energy.clip(1), in_view)

    def search(self, steps: Floats) -> None:
        """Where steps fit badly, look for better ones that are too large to be tracked."""
        mismatches = [self.mismatch(at, step) for at, step in enumerate(steps)]
        for at in np.argsort([-one.lost.mean() for one in mismatches]).tolist():
            found = self.searched(at, steps[at], mismatches[at])
            if found is None:  # if the worst gains nothing, nor will the rest
                return
            steps[at] = found * self.marks[..., None]

    def searched(self, at: int, step: Floats, tracked: Mismatch) -> Floats | None:
        if tracked.lost.mean() < LOST_SHARE:
            return None
        first, second = self.pictures.images[4][at : at + 2]
        low, high = np.quantile(first[::4, ::4], [0.01, 0.99]).tolist()
        greys = (
            np.sqrt(((blurred(image, 0.5) - low) / (high - low + 1e-3) + 0.1).clip(0))
            for image in (first, second)
        )
        if not (found := flow(*greys)):
            return None
        offsets = resized(found.offsets / 2, *step.shape[:2])
        rival = self.mismatch(at, offsets)
        both = tracked.in_view & rival.in_view
        if rival.energy[both].sum() >= WHOLE_FIT * tracked.energy[both].sum():
            better = tracked.lost & both & (rival.energy < LOCAL_FIT * tracked.energy)
            return np.where(better[..., None], offsets, step) if better.any() else None
        worse = both & (tracked.energy < LOCAL_FIT * rival.energy)
        step = np.where(worse[..., None], step, offsets)
        return cv2.merge([cv2.medianBlur(part, 5) for part in cv2.split(step)])

    def offsets_from(self, reference: int) -> Floats:
        """(count, h, w, 2): to each picture."""
        steps = self.steps()
        offsets = np.zeros((self.count, *self.shape, 2), np.float32)
        if not self.marks.any():
            return offsets
        for at in range(reference, self.count - 1):
            offsets[at + 1] = followed(offsets[at], steps[at])
        for at in reversed(range(reference)):
            offsets[at] = followed(offsets[at + 1], backwards(steps[at]))
        for _ in range(2):
            self.refine(offsets, reference)
        return offsets

    def refine(self, offsets: Floats, reference: int) -> None:
        """Correct offsets that were added up from steps, in place, by the pictures' mean.

        That is far less noisy than a neighbour, and the ends lie further apart.
        """
        part = offsets[:, *self.area]
        changes = self.changes_to_mean(part)
        part += changes - changes[reference]

    def changes_to_mean(self, offsets: Floats) -> Floats:
        variance = self.pictures.variance
        images = np.stack(list(map(moved, self.pictures.images[2], offsets)))
        in_view = seen(grid(*self.marks.shape) + offsets)
        weights = in_view / in_view.sum(0, np.float32).clip(1)
        mean = np.add.reduce(
            [image * resized(say, *image.shape) for image, say in zip(images, weights, strict=True)]
        )[None]
        errors = mean - relit(images, mean, variance)
        evidence = evidence_of(mean, errors, variance, self.marks & in_view)
        return as_offsets(fit_in_time(evidence, [steady(self.count)], STEADY_CAUTION) * self.marks)
