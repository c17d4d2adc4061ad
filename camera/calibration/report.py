"""A calibration on one page."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from shutterline.camera.calibration.darks import DarkMeasurement
from shutterline.camera.calibration.flats import PhotonTransfer
from shutterline.camera.description import Camera

SPEEDS = np.array([1, 5, 10, 50, 100])
"""The denoising paper's shutters, as multiples of the reference's speed."""
MID_GREY = 0.18


def plot_transfer(axes: Any, transfer: PhotonTransfer) -> None:
    signal, variance = transfer.points.T
    axes.plot(
        [0, signal.max()],
        [0, transfer.shot_dn * signal.max()],
        label=f"{transfer.shot_dn:.4g} DN per electron",
    )
    axes.plot(signal, variance, "o", label="measured")
    axes.set(xlabel="signal (DN)", ylabel="variance above the darks' (DN²)")
    axes.legend()


def plot_shares(
    axes: Any, camera: Camera, darks: DarkMeasurement, transfer: PhotonTransfer
) -> None:
    """Section 3.2 of the denoising paper: which noise dominates as the shutter gets faster."""
    reference_s = camera.reference_shutter_s or 0.01
    dependent = transfer.shot_dn * MID_GREY * camera.span_dn / SPEEDS
    fixed = sum(part**2 for part in darks.fixed.values())
    labels = [f"1/{speed / reference_s:.0f}" for speed in SPEEDS]
    bottom = np.zeros(len(SPEEDS))
    parts = {
        "signal-independent, changing": darks.temporal_dn**2,
        "signal-independent, fixed": fixed,
        "signal-dependent": dependent,
    }
    for label, variance in parts.items():
        share = 100 * variance / sum(parts.values())
        axes.bar(labels, share, bottom=bottom, label=label)
        bottom += share
    axes.set(
        xlabel=f"shutter (s), for a scene that is 18% grey at {labels[0]}",
        ylabel="share of the variance (%)",
    )
    axes.legend(loc="lower right", fontsize="small")


def plot_map(axes: Any, darks: DarkMeasurement) -> None:
    height, width = darks.dark_map.shape
    step = 1 + max(height, width) // 1000
    shown = darks.dark_map[::step, ::step]
    low, high = np.nanquantile(shown, [0.005, 0.995])
    image = axes.imshow(shown, cmap="gray", vmin=low, vmax=high, extent=(0, width, height, 0))
    axes.figure.colorbar(image, ax=axes, label="DN", shrink=0.7)
    rows, columns = np.nonzero(np.isnan(darks.dark_map))
    axes.plot(columns[:2000], rows[:2000], "r.", markersize=2)
    axes.set_title("Dark map, with defective pixels in red")


def draw_report(
    camera: Camera, darks: DarkMeasurement, transfer: PhotonTransfer | None, lines: list[str]
) -> Figure:
    figure = Figure(figsize=(8.27, 11.69), layout="constrained")
    figure.suptitle(
        f"Calibration of {camera.name or 'a camera'}: {camera.layout}, {camera.pattern}",
        parse_math=False,
        wrap=True,
    )
    (text, dark_map), (rows, columns), (curve, shares) = figure.subplots(3, 2)
    text.axis("off")
    text.text(
        0,
        1,
        "\n".join(textwrap.fill(line, 44) for line in lines),
        va="top",
        family="monospace",
        size=8,
        parse_math=False,
    )
    plot_map(dark_map, darks)
    for axes, profile, name in (
        (rows, darks.row_profile, "row"),
        (columns, darks.column_profile, "column"),
    ):
        axes.plot(profile, linewidth=0.5)
        axes.set(title=f"Fixed {name} streaks", xlabel=name, ylabel="offset (DN)")
    curve.set_title("Photon transfer")
    shares.set_title("Noise by shutter speed")
    if transfer:
        plot_transfer(curve, transfer)
        plot_shares(shares, camera, darks, transfer)
    else:
        for axes in (curve, shares):
            axes.text(0.5, 0.5, "needs --flats", ha="center")
    return figure
