"""`models export`."""

import json
from argparse import Namespace
from pathlib import Path

import torch
from pydantic import TypeAdapter

from shutterline.camera.command_line.terminal import say
from shutterline.camera.files.clip import decoding
from shutterline.export.folder import write_model
from shutterline.export.graph import HALF_TOLERANCE, to_onnx
from shutterline.models.training.recipes.presets import AnyRecipe
from shutterline.models.training.recipes.recipe import Recipe

CHECKPOINT = "checkpoint.pt"
HISTORY = "history.json"
"""The commands that led to a run, in order."""


def export_run(run: Path, out: Path) -> Path:
    """The run's name becomes the model's."""
    with decoding(run / CHECKPOINT):
        state = torch.load(run / CHECKPOINT, map_location="cpu")
        recipe: Recipe = TypeAdapter(AnyRecipe).validate_python(state["recipe"])
    model = recipe.build()
    model.load_state_dict(state["model"])
    training = {
        "commands": json.loads((run / HISTORY).read_bytes()),
        "steps_done": state["step"],
        "recipe": recipe.model_dump(mode="json"),
    }
    folder = out / run.resolve().name
    rules = recipe.size_rules()
    graph = to_onnx(model, recipe.examples, rules.alignment)
    half = recipe.in_half_precision(model)
    half_graph = to_onnx(half, recipe.examples, rules.alignment, HALF_TOLERANCE) if half else None
    write_model(folder, model, graph, recipe.role(), rules, training, half_graph)
    return folder


def run(arguments: Namespace) -> None:
    say(f"Exported {export_run(arguments.run, arguments.out)}.")
