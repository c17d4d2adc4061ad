"""`models train`."""

import json
import re
import shlex
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import torch

from shutterline.camera.command_line.terminal import say
from shutterline.camera.errors import InputError, validating
from shutterline.camera.files.camera_file import camera_from
from shutterline.camera.files.clip import decoding
from shutterline.export.folder import WEIGHTS, install, record_scores
from shutterline.models.commands.export import CHECKPOINT, HISTORY, export_run
from shutterline.models.scoring.denoising import score_on_camera
from shutterline.models.training.distributed import joined, rank
from shutterline.models.training.fingerprint import fingerprint
from shutterline.models.training.loop import Trainer
from shutterline.models.training.recipes.camera import CameraRecipe, own_camera, split_photos
from shutterline.models.training.recipes.look import LookRecipe, open_pairs
from shutterline.models.training.recipes.presets import CAMERA, LOOK, PRESETS
from shutterline.models.training.recipes.recipe import Recipe, Sources
from shutterline.server.pipeline.registry.library import SHIPPED
from shutterline.server.pipeline.registry.model import Model

R = TypeVar("R", bound=Recipe)
OVERRIDES = ("steps", "batch", "crop", "learning_rate", "seed", "objective")
MIN_GAIN_DB = 0.02
"""A smaller lead on the few test pictures is no reason to replace a model."""


def given(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def command_of(arguments: Namespace, sources: Sources) -> str:
    """As it could be typed again, with placeholders for this machine's paths."""
    options = {name: name.upper() for name, path in vars(sources).items() if path} | given(
        arguments, ("shutters", *OVERRIDES)
    )
    if arguments.init:
        options["init"] = Path(arguments.init).name
    words = ["models", "train", arguments.recipe]
    for name, value in options.items():
        words += [
            f"--{name.replace('_', '-')}",
            *map(str, value if isinstance(value, list) else [value]),
        ]
    return shlex.join(words)


def safe_name(name: str) -> str:
    """A camera's name, as part of a folder's."""
    return re.sub(r"\W+", "-", name.lower()).strip("-")[:60] or "camera"


def folder_of(init: str) -> Path | None:
    if init == "scratch":
        return None
    for folder in (Path(init), SHIPPED / init):
        if (folder / WEIGHTS).exists():
            return folder
    raise InputError(f"--init {init} is neither scratch, a shipped model nor a model folder.")


class Training:
    def __init__(self, arguments: Namespace, device: str) -> None:
        self.arguments = arguments
        self.device = device
        self.sources = Sources(
            **{field.name: getattr(arguments, field.name) for field in fields(Sources)}
        )

    def recipe(self, kind: type[R], facts: dict[str, Any]) -> R:
        with validating("the flags"):
            return kind.model_validate(facts | given(self.arguments, OVERRIDES))

    def start_from(self, trainer: Trainer, folder: Path | None) -> list[str]:
        """Load a model's weights, and return the commands that made them."""
        if not folder:
            return []
        with decoding(folder / WEIGHTS):
            weights = torch.load(folder / WEIGHTS, map_location="cpu")
        own = trainer.model.state_dict()
        if any(
            name not in own or own[name].shape != value.shape for name, value in weights.items()
        ):
            raise InputError(f"The weights of {folder.name} do not fit this recipe's network.")
        trainer.model.load_state_dict(own | weights)
        return list(Model(folder).manifest.training.get("commands", []))

    def train(self, name: str, recipe: Recipe, init: str = "scratch") -> Path:
        """The run's folder, once it has had all its steps."""
        if idle := [
            name for name, path in vars(self.sources).items() if path and name not in recipe.sources
        ]:
            raise InputError(f"This recipe has no use for --{idle[0]}; leave it out.")
        run = Path(self.arguments.runs, name)
        batches = recipe.batches(self.sources)
        start = folder_of(self.arguments.init or init)
        trainer = Trainer(
            recipe,
            run / CHECKPOINT,
            self.device,
            bfloat16=self.arguments.bfloat16,
            data=fingerprint(self.sources, start and start / WEIGHTS),
        )
        run.mkdir(parents=True, exist_ok=True)
        if trainer.checkpoint.exists():
            trainer.resume()
        else:
            history = [
                *self.start_from(trainer, start),
                command_of(self.arguments, self.sources),
            ]
            if not rank():
                (run / HISTORY).write_text(json.dumps(history))
        trainer.run(batches, compiled=self.arguments.compile)
        return run

    def install(self, run: Path) -> None:
        if not rank():
            say(f"Installed {export_run(run, self.arguments.out)}.")

    def preset(self, name: str) -> None:
        if name not in PRESETS:
            raise InputError(
                f"There is no recipe {name!r}; choose from {', '.join(PRESETS)}, camera or look."
            )
        self.install(self.train(name, self.recipe(type(PRESETS[name]), dict(PRESETS[name]))))

    def look(self) -> None:
        name = open_pairs(self.sources.need("pairs"), self.sources.camera)[0].camera.name or ""
        self.install(
            self.train(
                f"{safe_name(name)}-look", self.recipe(LookRecipe, LOOK | {"camera": name}), "isp"
            )
        )

    def camera(self) -> None:
        own = own_camera(self.sources.need("darks"), self.sources.need("camera"))
        if not self.arguments.shutters:
            raise InputError("This needs --shutters, such as --shutters 1/1000 1/10000.")
        # So that --models can name it even if no model wins.
        self.arguments.out.mkdir(parents=True, exist_ok=True)
        name = own.camera.name or ""
        general = "denoise-mono" if own.mono else "denoise-bayer"
        height, width = (
            min(want, have // 16 * 16)
            for want, have in zip(CAMERA["crop"], own.darks.frames.shape[1:], strict=True)
        )
        for shutter_s in [
            camera_from({"shutter": text}, "--shutters").shutter_s or 0
            for text in self.arguments.shutters
        ]:
            facts = CAMERA | {
                "camera": name,
                "shutter_s": shutter_s,
                "mono": own.mono,
                "crop": (height, width),
            }
            run = self.train(
                f"{safe_name(name)}-{1e6 * shutter_s:.6g}us".replace("+", ""),
                self.recipe(CameraRecipe, facts),
                general,
            )
            if rank():
                continue
            trial = export_run(run, run)
            photos = split_photos(self.sources)[1]
            ours, theirs = (
                score_on_camera(photos, own, shutter_s, Model(folder))
                for folder in (trial, SHIPPED / general)
            )
            record_scores(trial, {"psnr_db": ours, "general_psnr_db": theirs})
            wins = ours > theirs + MIN_GAIN_DB
            if wins:
                install(trial, self.arguments.out)
            print(
                f"{run.name}: {ours:.2f} dB against the general model's {theirs:.2f}; "
                f"{'installed' if wins else 'not installed'}."
            )


def run(arguments: Namespace) -> None:
    if arguments.shutters and arguments.recipe != "camera":
        raise InputError("--shutters is for the camera recipe; leave it out.")
    with joined(arguments.device) as device:
        training = Training(arguments, device)
        if arguments.recipe == "camera":
            training.camera()
        elif arguments.recipe == "look":
            training.look()
        else:
            training.preset(arguments.recipe)
