"""A model folder, loaded and ready to run."""

import hashlib
import threading
from pathlib import Path

import numpy as np
import onnxruntime as ort

from shutterline.camera.arrays import Array, Floats
from shutterline.camera.errors import ModelError, validating
from shutterline.server.pipeline.parallel import CORES
from shutterline.server.pipeline.registry.devices import CPU, WORKER, Device
from shutterline.server.pipeline.registry.manifest import GRAPH, HALF_GRAPH, MANIFEST, Manifest

INPUT_TYPES = {"tensor(float)": np.float32, "tensor(int8)": np.int8}


def run_bound(session: ort.InferenceSession, inputs: dict[str, Array]) -> list[Floats]:
    """Inputs go to the device before the run, so one thread's copy overlaps another's run."""
    binding = session.io_binding()
    held = {name: np.ascontiguousarray(array) for name, array in inputs.items()}
    for name, array in held.items():
        binding.bind_cpu_input(name, array)
    for port in session.get_outputs():
        binding.bind_output(port.name)
    session.run_with_iobinding(binding)
    return list(binding.copy_outputs_to_cpu())


def example_size(axis: int | str | None) -> int:
    """A frame's sides are named at export. Other free axes count cells."""
    if isinstance(axis, int):
        return axis
    return 64 if str(axis).endswith(("rows", "columns")) else 16


class Model:
    """Holds its graph in memory, so that it outlives any change to its folder."""

    def __init__(self, folder: Path, device: Device = CPU) -> None:
        with validating(str(folder / MANIFEST)):
            text = (folder / MANIFEST).read_text("utf-8-sig", "replace")
            self.manifest = manifest = Manifest.model_validate_json(text)
        self.name = manifest.name
        self.folder = folder
        self.device = device
        half = device.half and manifest.half_checksum
        path = folder / (HALF_GRAPH if half else GRAPH)
        self.graph = path.read_bytes()
        if hashlib.sha256(self.graph).hexdigest() != (half or manifest.checksum):
            raise ModelError(f"{path} does not match the checksum in its manifest.")
        self.sessions: dict[int, ort.InferenceSession] = {}
        self.opening = threading.Lock()

    def session(self, worker: int) -> ort.InferenceSession:
        # A restorer takes its whole window at once; the rest run a strip on each core.
        threads = CORES if self.manifest.task == "restore" else 1
        with self.opening:
            if worker not in self.sessions:
                self.sessions[worker] = self.device.open(
                    self.graph, self.manifest.checksum, threads, worker
                )
        return self.sessions[worker]

    def outputs(self, **inputs: Array) -> list[Floats]:
        session = self.session(WORKER.get())
        if self.device.kind != "cpu":
            return run_bound(session, inputs)
        return list(session.run(None, inputs))

    def run(self, **inputs: Array) -> Floats:
        return self.outputs(**inputs)[0]

    def warm(self) -> None:
        """Run once, so that a broken graph shows now and the first frame does not wait."""

        def example(port: ort.NodeArg) -> Array:
            return np.ones([1, *map(example_size, port.shape[1:])], INPUT_TYPES[port.type])

        try:
            for session in map(self.session, range(self.device.count)):
                session.run(None, {port.name: example(port) for port in session.get_inputs()})
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(
                f"Model {self.name} does not run: {' '.join(str(error).split())}"
            ) from error
