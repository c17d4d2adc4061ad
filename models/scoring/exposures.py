"""A user's own short exposures against long ones of the same still scenes."""

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.automatic import resolve
from shutterline.camera.estimation.sample_frames import samples_of
from shutterline.camera.files.clip import Clip
from shutterline.camera.stream.settings import Settings, Tier
from shutterline.models.scoring.measures import psnr, ssim
from shutterline.server.pipeline.develop import develop
from shutterline.server.pipeline.modes import select_models
from shutterline.server.pipeline.registry.model import Model
from shutterline.server.pipeline.steps import Steps


def score_exposures(short: Clip, long: Clip, models: list[Model], tier: Tier) -> dict[str, float]:
    """Frames pair up in order, or one long frame serves for all."""
    if len(long) not in (1, len(short)) or long.camera.layout.shape != short.camera.layout.shape:
        raise InputError(
            "The long exposures must be one frame or one for each short one, and of the same size."
        )
    short.camera.require("shutter_s", "reference_shutter_s", "black_level_dn")
    requested = Settings.for_camera(short.camera, tier=tier)
    settings = resolve(requested, samples_of(short, range(len(short)), requested))
    selection = select_models(models, settings)
    steps = Steps(settings, selection)
    scores = []
    for at in range(len(short)):
        frame = short.read(at)
        isp = selection.for_shutter("isp", None)[0] if "isp" in selection.by_task else None
        readings, results = steps.read([frame])
        clean = steps.denoise(steps.prepare(readings, frame.stamp), results)[0]
        gain = settings.gain_of(frame.stamp)
        truth = settings.signal(long.pixels(at % len(long))[None])

        def views(light: Array, isp: Model | None = isp) -> dict[str, Array]:
            return {
                "raw": light / settings.camera.span_dn,
                "rgb": develop(light, [1], settings, isp) / 255,
            }

        wanted = views(truth)
        rivals = {"": views(clean * gain), "plain_gain_": views(settings.signal(readings) * gain)}
        scores.append(
            {
                f"{rival}{view}_{name}": measure(found[view], wanted[view])
                for rival, found in rivals.items()
                for view in wanted
                for name, measure in (("psnr_db", psnr), ("ssim", ssim))
            }
        )
    return {key: float(np.mean([row[key] for row in scores])) for key in scores[0]}
