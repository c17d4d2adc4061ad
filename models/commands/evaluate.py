"""`models evaluate`. It prints JSON."""

import json
from argparse import Namespace
from dataclasses import replace

from shutterline.camera.command_line.open_clip import clip_of, flags_of
from shutterline.camera.description import flag_of
from shutterline.camera.errors import InputError
from shutterline.export.folder import record_scores
from shutterline.models.data.sources.photos import Photos
from shutterline.models.data.sources.video import Videos
from shutterline.models.scoring.denoising import score_fuser, score_general
from shutterline.models.scoring.developing import score_isp
from shutterline.models.scoring.exposures import score_exposures
from shutterline.models.scoring.fidelity import score_fidelity
from shutterline.models.scoring.restoring import RATIOS, score_restorers
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.pipeline.registry.model import Model


def rounded(scores: dict[str, float], digits: int) -> dict[str, float]:
    return {key: round(value, digits) for key, value in scores.items()}


def on_exposures(arguments: Namespace, models: list[Model]) -> dict[str, float]:
    """The flags describe both clips, but --shutter is the short one's."""
    short = clip_of(arguments, arguments.short)
    long = clip_of(arguments, arguments.long)
    if long.recorded.shutter_s and not flags_of(arguments).reference_shutter_s:
        camera = short.camera.updated(reference_shutter_s=long.recorded.shutter_s)
        short = replace(short, camera=camera)
    return score_exposures(short, long, models, arguments.tier or "quality")


def check_flags(arguments: Namespace) -> None:
    """There are three ways to score, and each has its own flags."""
    given = {name for name, value in vars(arguments).items() if value and name != "command"}
    if given & {"short", "long"}:
        if not given >= {"short", "long"}:
            raise InputError("Give both --short and --long.")
        way = "--short"
        used = {"short", "long", "tier"}
        used |= {name for name in given if name.startswith("camera")}
    elif arguments.fidelity:
        way = "--fidelity"
        used = {"fidelity", "names", "pictures"}
    elif arguments.photos:
        way = "--photos"
        used = {"photos", "names", "video", "tier", "record"}
    else:
        raise InputError("Give --photos, --fidelity, or both --short and --long.")
    if idle := sorted(given - used - {"models"}):
        flag = "A model's name" if idle[0] == "names" else flag_of(idle[0].rpartition(".")[2])
        raise InputError(f"{flag} has no use with {way}; leave it out.")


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
    videos = Videos(arguments.video) if arguments.video else None
    return score_restorers(
        photos,
        videos,
        [*rest, model],
        [ratio for ratio in RATIOS if low <= ratio <= high] or [high],
        arguments.tier or "quality",
    )


def run(arguments: Namespace) -> None:
    check_flags(arguments)
    models = Library(arguments.models).models
    if unknown := set(arguments.names) - {model.name for model in models}:
        raise InputError(f"There is no model {unknown.pop()!r}; `client models` lists them.")
    if arguments.short:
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
    restoring = any(model.manifest.task == "restore" for model in chosen)
    if (arguments.video or arguments.tier) and not restoring:
        raise InputError("--video and --tier are for restorers; name the fast models instead.")
    scores = {}
    for model in chosen:
        scores[model.name] = rounded(on_photos(arguments, model, models), 2)
        if arguments.record:
            record_scores(model.folder, scores[model.name])
    print(json.dumps(scores, indent=2))
