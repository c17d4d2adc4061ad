"""A frame and its aligned neighbours, as one frame with less noise."""

from typing import NamedTuple

import numpy as np

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.correction.streaks import without_streaks
from shutterline.camera.mosaic import period
from shutterline.camera.stream.settings import WINDOWS, ResolvedSettings
from shutterline.server.pipeline.denoise import Noisy
from shutterline.server.pipeline.motion import grid, resized, sample
from shutterline.server.pipeline.parallel import each
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.temporal.fixed_pattern import fixed_share, pattern_left
from shutterline.server.pipeline.temporal.grids import CELL
from shutterline.server.pipeline.temporal.short.align import cells, chained, seen_by, warp
from shutterline.server.pipeline.tiling import Strip, Tiling

NEIGHBOURS = WINDOWS["temporal"].span - 1


class Source(NamedTuple):
    """What a frame gives to those around it."""

    colours: Floats
    """Its signal, `by_colour`."""
    streaks: Floats
    blank: Array | None


class Neighbour(NamedTuple):
    colours: Floats
    streaks: Floats
    offsets: Floats
    unmasked: Array | None
    """Marks the cells that those offsets do not take into a mask, if it has one."""

    @classmethod
    def of(cls, source: Source, offsets: Floats) -> "Neighbour":
        unmasked = None
        size = offsets.shape[:2]
        if source.blank is not None:
            masked = resized(source.blank.astype(np.float32), *size)
            unmasked = sample(masked, grid(*size) + offsets) == 0
        return cls(source.colours, source.streaks, offsets, unmasked)


def neighbours_of(
    at: int, frames: list[Source], steps: list[tuple[Floats, Floats]]
) -> list[Neighbour]:
    """Of one of a window's frames. `steps` lead to each next one."""
    backwards = [back for _, back in reversed(steps[:at])]
    forwards = [on for on, _ in steps[at:]]
    offsets = chained(backwards) + chained(forwards)
    others = frames[:at][::-1] + frames[at + 1 :]
    return [Neighbour.of(frame, way) for frame, way in zip(others, offsets, strict=True)]


def stack(
    neighbours: list[Neighbour], rows: slice, shape: tuple[int, ...]
) -> tuple[Floats, Floats]:
    """The fuser's aligned `rows`, which have this shape, and what each neighbour has seen."""
    aligned = np.empty((NEIGHBOURS, *shape), np.float32)
    seen = np.zeros((NEIGHBOURS, *(side // CELL for side in shape)), np.float32)
    aligned[len(neighbours) :] = 0
    for (colours, _, offsets, unmasked), out, view in zip(neighbours, aligned, seen, strict=False):
        warp(colours, offsets, rows, out)
        view[...] = seen_by(offsets, cells(rows))
        if unmasked is not None:
            view *= unmasked[cells(rows)]
    return aligned, seen


def mean_streaks(own: Floats, neighbours: list[Neighbour], weights: Floats) -> Floats:
    """(H,): what was taken from the rows of a mean that has these (K, h) weights."""
    rows = np.arange(len(own))
    weights = weights.repeat(CELL, 1)
    mean = (1 - weights.sum(0)) * own
    for (_, streaks, offsets, _), weight in zip(neighbours, weights, strict=False):
        drop = 2 * np.rint(offsets[:, ::8, 1].mean(1) * CELL / 2).astype(int).repeat(CELL)
        mean += weight * streaks.take(rows + drop, mode="clip")
    # Rows that found no partners have the streaks of one frame, which are best left removed.
    averaged: Floats = (
        mean * (weights.sum(0) * (len(neighbours) + 1) / len(neighbours)).clip(0, 1) ** 2
    )
    return averaged


def keep_light(own: Floats, fused: Floats, read_dn: float) -> None:
    """Give `fused` the frame's own total light, in place, so that flicker comes through."""
    wanted, found = (float(x.mean(1).mean(dtype=float)) for x in (own, fused))
    # A lamp scales the scene. In the dark there is no scene to scale, so the rest is an offset.
    gain = (wanted - found) * max(found, 0) / (found**2 + (read_dn / 4) ** 2)
    fused *= 1 + gain
    fused += wanted - found * (1 + gain)


def fuse(
    own: Noisy, neighbours: list[Neighbour], settings: ResolvedSettings, model: Model
) -> Noisy:
    if not neighbours:
        return own
    camera = settings.camera
    noise = camera.noise.figures
    step = period(camera.pattern)
    signal = own.signal[0, 0]
    fused = np.empty_like(signal)
    share = np.empty([side // CELL for side in signal.shape], np.float32)
    row_weights = np.empty((NEIGHBOURS, len(share)), np.float32)

    def run(strip: Strip) -> None:
        part = signal[strip.source]
        keep = strip.keep[0]
        aligned, seen = stack(neighbours, strip.source, part.shape)
        mean, left, weights = model.outputs(
            signal=part[None, None],
            neighbours=aligned[None],
            seen=seen[None],
            noise=noise.for_graph(),
        )
        fused[strip.target] = mean[0, 0, keep]
        share[cells(strip.target)] = left[0, 0, cells(keep)]
        row_weights[:, cells(strip.target)] = weights[0, :, cells(keep)].mean(2)

    each(run, Tiling(signal.shape, "mono", model.manifest.size_rules))
    fixed = fixed_share(signal[::step, ::step], neighbours[0].colours[..., 0], 1, noise)
    moves_px = CELL * np.array([other.offsets[::8, ::8] for other in neighbours])
    share += fixed * pattern_left(moves_px).mean() * (1 - share)
    # Removing one frame's streaks takes a little of the scene too, the same in every frame. The
    # mean has far weaker streaks, so they are put back and removed with a lighter hand.
    fused += mean_streaks(own.streaks[0], neighbours, row_weights)[:, None]
    weaker = noise._replace(
        read_dn=noise.read_dn * np.sqrt(share.mean()),
        row_dn=noise.row_dn * np.sqrt(np.float32(1 / (len(neighbours) + 1))),
        column_dn=np.float32(0),
    )
    (fused,), _ = without_streaks(fused[None], weaker, camera.span_dn, step, own.blank)
    keep_light(signal, fused, float(noise.read_dn))
    return own._replace(signal=fused[None, None], share=share[None, None])
