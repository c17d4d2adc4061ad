"""A torch module as an ONNX graph that is known to compute the same."""

import logging
import warnings
from collections.abc import Callable

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from shutterline.camera.errors import ModelError
from shutterline.server.pipeline.runtime import open_session

OPSET = 19
"""TensorRT is reported to sample GridSample wrongly from 20 on."""
TOLERANCE = 2e-4
"""Of the output's largest value."""
SHAPES = [(2, 64, 96), (1, 192, 32)]
"""Batch, height and width: the first is exported, and both are checked."""
Examples = Callable[[int, int, int], dict[str, Tensor]]
"""Realistic inputs by name, for a batch size, height and width."""


def to_onnx(module: nn.Module, examples: Examples) -> bytes:
    """The batch axis is dynamic, and so are the last two axes of every image."""
    inputs = examples(*SHAPES[0])
    free = torch.export.Dim.DYNAMIC
    dynamic = {
        name: dict.fromkeys([0, x.ndim - 2, x.ndim - 1] if x.ndim > 3 else [0], free)
        for name, x in inputs.items()
    }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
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
        check(graph, module, examples(*shape))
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


def check(graph: bytes, module: nn.Module, inputs: dict[str, Tensor]) -> None:
    with torch.no_grad():
        expected = module(**inputs).numpy()
    found = open_session(graph).run(None, {name: x.numpy() for name, x in inputs.items()})[0]
    error = np.abs(found - expected).max() / np.abs(expected).max()
    if not error < TOLERANCE:
        raise ModelError(
            f"ONNX differs from torch by {error:.2g} of full scale at shape {found.shape}."
        )
