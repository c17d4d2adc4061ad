"""`models evaluate`. It prints JSON."""

import json
from argparse import Namespace

from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import camera_from
from shutterline.camera.files.opening import open_clip
from shutterline.export.folder import record_scores
from shutterline.models.data.footage import Footage
from shutterline.models.data.photos import Photos
from shutterline.models.scoring.denoising import score_general
from shutterline.models.scoring.developing import score_isp
from shutterline.models.scoring.exposures import score_exposures
from shutterline.models.scoring.restoring import RATIOS, score_restorers
from shutterline.server.pipeline.library import Library
from shutterline.server.pipeline.runtime import Model


def on_exposures(arguments: Namespace, models: list[Model]) -> dict[str, float]:
    long = open_clip(arguments.long, camera_file=arguments.camera)
    typed = {
        "shutter": arguments.shutter,
        "reference_shutter": arguments.reference_shutter
        or (long.recorded.shutter_s and f"{long.recorded.shutter_s}s"),
    }
    flags = camera_from({key: value for key, value in typed.items() if value}, "the flags")
    return score_exposures(open_clip(arguments.short, flags, arguments.camera), long, models)


def on_photos(arguments: Namespace, model: Model, models: list[Model]) -> dict[str, float]:
    photos = Photos.under(arguments.photos)
    if model.manifest.task == "denoise":
        return score_general(photos, model)
    if model.manifest.task == "isp":
        return score_isp(photos, model)
    low, high = model.manifest.ratio_range or (0, max(RATIOS))
    rest = [other for other in models if other.manifest.task != "restore"]
    footage = Footage(arguments.video) if arguments.video else None
    return score_restorers(
        photos,
        footage,
        [*rest, model],
        [ratio for ratio in RATIOS if low <= ratio <= high] or [high],
    )


def run(arguments: Namespace) -> None:
    models = Library(arguments.models).models
    if unknown := set(arguments.names) - {model.name for model in models}:
        raise InputError(f"There is no model {unknown.pop()!r}; `client models` lists them.")
    if arguments.short and arguments.long:
        print(
            json.dumps(
                {key: round(value, 4) for key, value in on_exposures(arguments, models).items()},
                indent=2,
            )
        )
        return
    if not arguments.photos:
        raise InputError("Give --photos, or both --short and --long.")
    scores = {}
    for model in models:
        if model.name in arguments.names or not (arguments.names or model.manifest.camera):
            scores[model.name] = {
                key: round(value, 2) for key, value in on_photos(arguments, model, models).items()
            }
            if arguments.record:
                record_scores(model.folder, scores[model.name])
    print(json.dumps(scores, indent=2))
