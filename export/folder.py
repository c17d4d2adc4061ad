"""Model folders, written so that a running server never sees half of one."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

import torch
from torch import nn

from shutterline.camera.files.destination import staging
from shutterline.server.pipeline.registry.manifest import (
    GRAPH,
    HALF_GRAPH,
    MANIFEST,
    Manifest,
    Role,
    SizeRules,
)

WEIGHTS = "weights.pt"


def write_manifest(folder: Path, manifest: Manifest) -> None:
    with staging(folder / MANIFEST) as staged:
        (staged / MANIFEST).write_text(f"{manifest.model_dump_json(indent=2)}\n", "utf-8")


def write_model(
    folder: Path,
    module: nn.Module,
    graph: bytes,
    role: Role,
    rules: SizeRules,
    training: dict[str, Any],
    half_graph: bytes | None = None,
) -> None:
    """The folder's name is the model's. The manifest comes last: it makes the others count."""
    checksum = hashlib.sha256(graph).hexdigest()
    manifest = Manifest(
        **dict(role),
        name=folder.name,
        size_rules=rules,
        checksum=checksum,
        half_checksum=hashlib.sha256(half_graph).hexdigest() if half_graph else None,
        training=training,
    )
    folder.mkdir(parents=True, exist_ok=True)
    with staging(folder / GRAPH) as staged:
        torch.save(module.state_dict(), staged / WEIGHTS)
        (staged / GRAPH).write_bytes(graph)
        if half_graph:
            (staged / HALF_GRAPH).write_bytes(half_graph)
    write_manifest(folder, manifest)


def record_scores(folder: Path, scores: dict[str, float]) -> None:
    manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    write_manifest(
        folder,
        manifest.model_copy(
            update={"scores": {key: round(value, 3) for key, value in scores.items()}}
        ),
    )


def install(folder: Path, models: Path) -> None:
    """Copy a model into a folder of models."""
    (target := models / folder.name).mkdir(parents=True, exist_ok=True)
    with staging(target / MANIFEST) as staged:
        shutil.copytree(folder, staged, dirs_exist_ok=True)
