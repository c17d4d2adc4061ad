"""ONNX Runtime sessions."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime as ort

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import ModelError, validating
from shutterline.server.pipeline.cores import CORES
from shutterline.server.pipeline.manifest import GRAPH, MANIFEST, Manifest

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(int8)": np.int8}
WARM_UP_SIDE = 64


def choose_device(wanted: str) -> str:
    available = ort.get_available_providers()
    if wanted == "auto":
        return "cuda" if PROVIDERS["cuda"] in available else "cpu"
    if PROVIDERS[wanted] not in available:
        raise ModelError(
            f"This onnxruntime has no {wanted} support; install the gpu extra in place of cpu."
        )
    return wanted


# One arena for all, or every session would keep its own peak of memory.
ort.create_and_register_allocator(
    ort.OrtMemoryInfo("Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT),
    ort.OrtArenaCfg({}),
)


def session_options(threads: int) -> ort.SessionOptions:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.use_env_allocators", "1")
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.enable_mem_pattern = False  # it would keep a plan for every frame size ever seen
    options.log_severity_level = 4  # failures are raised, and reported by whoever catches them
    return options


def open_session(graph: bytes, device: str = "cpu", threads: int = 1) -> ort.InferenceSession:
    if device != "cpu":
        ort.preload_dlls()
    session = ort.InferenceSession(
        graph, session_options(threads), [PROVIDERS[device]], enable_fallback=False
    )
    if PROVIDERS[device] not in session.get_providers():
        raise ModelError(
            f"onnxruntime could not start {device}; check the driver, or use --device cpu."
        )
    return session


class Model:
    """Holds its graph in memory, so that it outlives any change to its folder."""

    def __init__(self, folder: Path, device: str) -> None:
        with validating(str(folder / MANIFEST)):
            self.manifest = Manifest.model_validate_json(
                (folder / MANIFEST).read_text("utf-8-sig", "replace")
            )
        self.name, self.folder, self.device = self.manifest.name, folder, device
        self.graph = (folder / GRAPH).read_bytes()
        if hashlib.sha256(self.graph).hexdigest() != self.manifest.checksum:
            raise ModelError(f"{folder / GRAPH} does not match the checksum in its manifest.")

    @cached_property
    def session(self) -> ort.InferenceSession:
        # A restorer takes its whole window at once; the rest run a strip on each core.
        return open_session(
            self.graph, self.device, CORES if self.manifest.task == "restore" else 1
        )

    def run(self, **inputs: Array) -> Floats:
        result: Floats = self.session.run(None, inputs)[0]
        return result

    def warm(self) -> None:
        """Run once, so that a broken graph shows now and the first frame does not wait."""

        def example(port: ort.NodeArg) -> Array:
            shape = [
                size if isinstance(size, int) else WARM_UP_SIDE if axis > 1 else 1
                for axis, size in enumerate(port.shape)
            ]
            return np.ones(shape, INPUT_TYPES[port.type])

        try:
            self.run(**{port.name: example(port) for port in self.session.get_inputs()})
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(
                f"Model {self.name} does not run: {' '.join(str(error).split())}"
            ) from error
