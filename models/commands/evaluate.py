"""`models evaluate`. It prints JSON."""

import json
from argparse import Namespace

from shutterline.camera.errors import InputError
from shutterline.camera.files.camera_file import camera_from
from shutterline.camera.files.opening import open_clip
from shutterline.export.folder import record_scores
from shutterline.models.data.footage import Footage
from shutterline.models.data.photos import Photos
from shutterline.models.scoring.denoising import score_fuser, score_general
from shutterline.models.scoring.developing import score_isp
from shutterline.models.scoring.exposures import score_exposures
from shutterline.models.scoring.fidelity import score_fidelity
from shutterline.models.scoring.restoring import RATIOS, score_restorers
from shutterline.server.pipeline.library import Library
from shutterline.server.pipeline.runtime import Model


def rounded(scores: dict[str, float], digits: int) -> dict[str, float]:
    return {key: round(value, digits) for key, value in scores.items()}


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
    if model.manifest.task == "fuse":
        return score_fuser(photos, model, models)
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
        arguments.tier,
    )


def run(arguments: Namespace) -> None:
    models = Library(arguments.models).models
    if unknown := set(arguments.names) - {model.name for model in models}:
        raise InputError(f"There is no model {unknown.pop()!r}; `client models` lists them.")
    if arguments.short and arguments.long:
        print(json.dumps(rounded(on_exposures(arguments, models), 4), indent=2))
        return
    chosen = [
        model
        for model in models
        if model.name in arguments.names or not (arguments.names or model.manifest.camera)
    ]
    if arguments.fidelity:
        if not (denoisers := [model for model in chosen if model.manifest.task == "denoise"]):
            raise InputError("--fidelity reports on denoisers; `client models` lists them.")
        pictures = Photos.under(arguments.pictures).paths if arguments.pictures else []
        tables = {
            model.name: {
                measure: rounded(row, 3)
                for measure, row in score_fidelity(model, models, pictures).items()
            }
            for model in denoisers
        }
        print(json.dumps(tables, indent=2))
        return
    if not arguments.photos:
        raise InputError("Give --photos, --fidelity, or both --short and --long.")
    scores = {}
    for model in chosen:
        scores[model.name] = rounded(on_photos(arguments, model, models), 2)
        if arguments.record:
            record_scores(model.folder, scores[model.name])
    print(json.dumps(scores, indent=2))
