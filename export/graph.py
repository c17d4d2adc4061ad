"""A torch module as an ONNX graph that is known to compute the same."""

import logging
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from shutterline.camera.errors import ModelError
from shutterline.server.pipeline.registry.devices import CPU

OPSET = 19
"""TensorRT is reported to sample GridSample wrongly from 20 on."""
TOLERANCE = 2e-4
"""Of the output's largest value."""
HALF_TOLERANCE = 1e-2
"""Half precision keeps three digits, so its graph is held to a looser match."""
SHAPES = [(2, 64, 96), (1, 192, 64)]
"""Batch, height and width: the first is exported, and both are checked."""
Examples = Callable[[int, int, int], dict[str, Tensor]]
"""Realistic inputs by name, for a batch size, height and width."""


def free_axes(inputs: dict[str, Tensor], alignment: int) -> dict[str, dict[int, Any]]:
    """The batch, and the last two axes of every image.

    Saying that a frame's sides are aligned shows onnxruntime which shapes are equal, and it fuses
    only those.
    """
    free = torch.export.Dim.DYNAMIC
    size = SHAPES[0][1:]
    aligned = [alignment * torch.export.Dim(name) for name in ("rows", "columns")]
    return {
        name: {0: free}
        | dict(
            zip(
                (x.ndim - 2, x.ndim - 1),
                aligned if x.shape[-2:] == size and alignment > 1 else (free, free),
                strict=True,
            )
            if x.ndim > 3
            else ()
        )
        for name, x in inputs.items()
    }


def to_onnx(
    module: nn.Module, examples: Examples, alignment: int = 1, tolerance: float = TOLERANCE
) -> bytes:
    inputs = examples(*SHAPES[0])
    dynamic = free_axes(inputs, alignment)
    for chatty in ("torch.onnx", "onnxscript"):
        logging.getLogger(chatty).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            kwargs=inputs,
            dynamic_shapes=dynamic,
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
    assert program
    graph = without_provenance(program.model_proto).SerializeToString()
    for shape in SHAPES:
        check(graph, module, examples(*shape), tolerance)
    return bytes(graph)


def without_provenance(model: onnx.ModelProto) -> onnx.ModelProto:
    """Drop the stack traces that the exporter attaches: they hold the paths of this machine."""
    graph = model.graph
    for parts in (
        [graph],
        graph.node,
        graph.input,
        graph.output,
        graph.value_info,
        graph.initializer,
    ):
        for part in parts:
            part.ClearField("metadata_props")
    return model


def check(
    graph: bytes, module: nn.Module, inputs: dict[str, Tensor], tolerance: float = TOLERANCE
) -> None:
    with torch.no_grad():
        outputs = module(**inputs)
    results = CPU.open(graph).run(None, {name: x.numpy() for name, x in inputs.items()})
    for found, expected in zip(
        results, outputs if isinstance(outputs, tuple) else [outputs], strict=True
    ):
        error = np.abs(found - expected.numpy()).max() / float(expected.abs().max())
        if not error < tolerance:
            raise ModelError(
                f"ONNX differs from torch by {error:.2g} of full scale at shape {found.shape}."
            )
