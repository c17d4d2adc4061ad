"""Whether measurements survive a denoiser, beside no filter and Gaussian filters.

All noise and motion are simulated.
"""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.models.data.sources.photos import open_photo
from shutterline.models.scoring.bench import SENSOR, SIDE, Bench, Table
from shutterline.models.scoring.correlation import displacements, window_centres
from shutterline.models.scoring.vibration import vibrations
from shutterline.server.pipeline.motion import resized
from shutterline.server.pipeline.registry.model import Model

FRAMES = 16
LEVELS_DN = (0, 0.5, 2, 8, 30, 120, 500, 2000)
SPOT_PEAKS = (3, 10, 30)
"""In units of the read noise."""
SPOT_RADIUS_PX = 1.2
SPOT_PITCH_PX = 24
BACKGROUND_DN = 10
PATTERNS = {"particles": (0.02, 1.0), "speckle": (0.06, 1.6)}
"""Spots for each pixel, and their radius."""
PATTERN_PEAKS = (3, 10)
SPECKLE_DRAWS = 4
"""On bright speckle the methods differ by 1%, which is less than one draw's chance."""
PICTURE_CONTRASTS = (0.5, 3)
"""Their standard deviation, in units of the read noise."""
DRIFT_PX = 0.35 + 0.2j


def flat(bench: Bench, level_dn: float) -> dict[str, Array]:
    return bench.views(np.full((FRAMES, *bench.settings.result_shape), level_dn, np.float32))


def bias(bench: Bench) -> Table:
    """Against the noisy frames' own mean, which is free of the chance in so few of them."""
    flats = {level: flat(bench, level) for level in LEVELS_DN}
    return {
        f"bias_dn_at_{level:g}": {
            name: float(frames.mean(dtype=float) - views["none"].mean())
            for name, frames in views.items()
        }
        for level, views in flats.items()
    }


def photometry(frames: Array, truth: Array) -> dict[str, float]:
    """Of the spots in the middle of each square of the pitch, against its border."""
    count = SIDE // SPOT_PITCH_PX
    half = SPOT_PITCH_PX // 2
    y, x = np.indices((SPOT_PITCH_PX, SPOT_PITCH_PX)) - half
    radius = np.hypot(x, y)

    def measured(frames: Array) -> tuple[Array, Array, Array]:
        squares = frames.reshape(-1, count, SPOT_PITCH_PX, count, SPOT_PITCH_PX).swapaxes(2, 3)
        squares = squares - squares[..., radius > 8].mean(-1)[..., None, None]
        core = (squares * (radius < 3.5)).clip(0)
        centres = (core * (x + 1j * y)).sum((3, 4)) / (core.sum((3, 4)) + 1e-9)
        return squares[..., radius < 5].sum(-1), centres, squares[..., half, half]

    flux, centres, peaks = measured(frames)
    true_flux, true_centres, _ = measured(truth)
    return {
        "flux_kept": float(flux.sum() / true_flux.sum()),
        "flux_error": float(np.sqrt(np.mean((flux / true_flux - 1) ** 2))),
        "centroid_error_px": float(np.sqrt(np.mean(abs(centres - true_centres) ** 2))),
        "peak_dn": float(np.median(peaks)),
    }


def small_spots(bench: Bench) -> Table:
    """They wander by up to a pixel. False ones reach half the peak that the faintest keeps."""
    table: Table = {}
    lattice = (
        np.indices((SIDE // SPOT_PITCH_PX,) * 2).reshape(2, -1).T * SPOT_PITCH_PX
        + SPOT_PITCH_PX // 2
    )
    for peak in SPOT_PEAKS:
        places = lattice + bench.rng.uniform(-0.5, 0.5, (FRAMES, *lattice.shape))
        light = BACKGROUND_DN + np.stack(
            [bench.spots(centres, peak * SENSOR.read_dn, SPOT_RADIUS_PX) for centres in places]
        )
        for name, frames in bench.views(light).items():
            for measure, value in photometry(frames, bench.binned(light)).items():
                table.setdefault(f"spot_{measure}_at_{peak}_sigma", {})[name] = value
    heights = [table.pop(f"spot_peak_dn_at_{peak}_sigma") for peak in SPOT_PEAKS][0]  # noqa: RUF015

    def false_spots(name: str, frames: Array) -> float:
        blobs = [
            cv2.connectedComponents((frame > heights[name] / 2).astype(np.uint8))[0] - 1
            for frame in frames
        ]
        return 1e6 * sum(blobs) / frames.size

    return table | {
        "false_spots_per_megapixel": {
            name: false_spots(name, frames) for name, frames in flat(bench, 0).items()
        }
    }


def displacement_error(frames: Array, truth: Array) -> float:
    """In pixels, without the worst tenth: PIV software rejects such outliers."""
    errors = abs(np.array(list(map(displacements, frames, frames[1:]))) - truth)
    return float(np.sqrt(np.mean(np.sort(errors, axis=None)[: errors.size * 9 // 10] ** 2)))


def swirl(places: Array) -> Array:
    """One vortex in each quarter of the frame. Places and motions are x + iy."""
    x, y = (2 * np.pi * part / SIDE for part in (places.real, places.imag))
    motion: Array = np.sin(x) * np.cos(y) - 1j * np.cos(x) * np.sin(y)
    return motion


def motion(bench: Bench, pattern: str) -> Table:
    """A steady drift; and a vibration and vortices, both of which differ from frame to frame."""
    table = {}
    rng = bench.rng
    motions: dict[str, tuple[Array, Callable[[Array], Array]]] = {
        "steady": (np.arange(FRAMES) * DRIFT_PX, np.ones_like),
        "vibrating": (rng.normal(0, 0.3, (FRAMES, 2)) @ [1, 1j], np.ones_like),
        "swirling": (np.cumsum(rng.uniform(0, 0.8, FRAMES)), swirl),
    }
    density, radius_px = PATTERNS[pattern]
    places = rng.uniform(-8, SIDE + 8, (round(density * (SIDE + 16) ** 2), 2)) @ [1, 1j]
    strengths = SENSOR.read_dn * rng.uniform(0.5, 1, len(places))
    for name, (path, field) in motions.items():
        moved = places + np.outer(path, field(places))
        light = np.stack(
            [bench.spots(np.stack([at.imag, at.real], 1), strengths, radius_px) for at in moved]
        )
        truth = np.outer(np.diff(path), field(window_centres(SIDE)))
        for peak in PATTERN_PEAKS:
            views = bench.views(BACKGROUND_DN + peak * light)
            table[f"displacement_error_px_{pattern}_{name}_at_{peak}_sigma"] = {
                method: displacement_error(frames, truth) for method, frames in views.items()
            }
    return table


def mean_of(tables: list[Table]) -> Table:
    return {
        measure: {name: float(np.mean([table[measure][name] for table in tables])) for name in row}
        for measure, row in tables[0].items()
    }


def drifting(path: Path) -> Array:
    """(FRAMES, SIDE, SIDE) from the middle of a picture, with a standard deviation of 1."""
    picture = np.asarray(open_photo(path), np.float32).mean(2)
    if min(picture.shape) < SIDE or not picture.std():
        raise InputError(f"{path} is blank, or smaller than {SIDE}×{SIDE} pixels.")
    down, across = np.meshgrid(*map(np.fft.fftfreq, picture.shape), indexing="ij")
    turns = np.arange(FRAMES)[:, None, None] * (across * DRIFT_PX.real + down * DRIFT_PX.imag)
    frames = np.fft.ifft2(np.fft.fft2(picture) * np.exp(-2j * np.pi * turns)).real
    top, left = ((side - SIDE) // 2 for side in picture.shape)
    middle: Array = frames[:, top : top + SIDE, left : left + SIDE]
    return middle / np.float64(middle.std())


def real_picture(bench: Bench, path: Path) -> Table:
    """It is dimmed, and drifts steadily."""
    table: Table = {}
    side = SIDE * bench.zoom
    pattern = np.stack([resized(frame, side, side) for frame in drifting(path)])
    for contrast in PICTURE_CONTRASTS:
        light = (BACKGROUND_DN + contrast * SENSOR.read_dn * pattern).clip(0, SENSOR.span_dn)
        truth = bench.binned(light)
        detail = truth - truth.mean()
        for method, frames in bench.views(light).items():
            measures = {
                "error_sigma": float((frames - truth).std() / SENSOR.read_dn),
                "contrast_kept": float((frames * detail).sum() / (detail**2).sum()),
                "displacement_error_px": displacement_error(frames, np.array(DRIFT_PX)),
            }
            for measure, value in measures.items():
                table.setdefault(f"{path.stem}_{measure}_at_{contrast}_sigma", {})[method] = value
    return table


def score_fidelity(model: Model, models: list[Model], pictures: list[Path]) -> Table:
    bench = Bench(model, [other for other in models if other.manifest.task == "fuse"])
    table = bias(bench) | small_spots(bench) | motion(bench, "particles") | vibrations(bench)
    table |= mean_of([motion(bench, "speckle") for _ in range(SPECKLE_DRAWS)])
    for path in pictures:
        table |= real_picture(bench, path)
    return table
