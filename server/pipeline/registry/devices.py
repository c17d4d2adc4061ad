"""Where models run, and the onnxruntime sessions that run them there."""

import io
import logging
import os
from contextlib import redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime as ort

from shutterline.camera.errors import ModelError

PROVIDERS = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
WORKER = ContextVar("WORKER", default=0)
"""Which of the server's workers this is, and so which of its GPUs it has."""
MAX_GPUS = 16
log = logging.getLogger(__name__)

ort.disable_telemetry_events()  # those that go to Windows, which the variable does not cover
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


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    count: int = 1
    half: bool = False
    """Whether to run a model's half-precision graph, where it has one."""
    engine_cache: Path | None = None

    def providers(self, number: int, checksum: str) -> list[tuple[str, dict[str, Any]]]:
        if self.kind == "cpu":
            return [(PROVIDERS["cpu"], {})]
        # TF32 keeps 10 bits, and readings have up to 16.
        cuda = {"device_id": number, "cudnn_conv_algo_search": "HEURISTIC", "use_tf32": 0}
        tensorrt: dict[str, Any] = {"device_id": number}
        if self.engine_cache:
            # Engines are filed by a graph's structure, so other weights need another folder.
            (folder := self.engine_cache / checksum).mkdir(parents=True, exist_ok=True)
            tensorrt |= {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(folder)}
        chain = [(PROVIDERS["tensorrt"], tensorrt), (PROVIDERS["cuda"], cuda)]
        return chain[self.kind == "cuda" :]

    def open(
        self, graph: bytes, checksum: str = "", threads: int = 1, number: int = 0
    ) -> ort.InferenceSession:
        session = ort.InferenceSession(
            graph, session_options(threads), self.providers(number, checksum), enable_fallback=False
        )
        if PROVIDERS[self.kind] not in session.get_providers():
            raise ModelError(
                "its libraries did not load; check the driver, CUDA, cuDNN and any TensorRT"
            )
        return session


CPU = Device()


def count_gpus(kind: str, probe: bytes) -> int:
    """Raises the reason if not even one opens the `probe` graph."""
    if PROVIDERS[kind] not in ort.get_available_providers():
        raise ModelError(
            "this onnxruntime is built without it; install the gpu extra in place of cpu"
        )
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # TensorRT has no option for it
    ort.set_default_logger_severity(3)  # errors, which name a missing library
    with redirect_stdout(io.StringIO()) as printed:
        ort.preload_dlls()
    for number in range(MAX_GPUS):
        try:
            Device(kind).open(probe, number=number)
        except Exception as error:  # onnxruntime's errors share no narrower base
            if number:
                return number
            missing = printed.getvalue().partition("\n")[0].rstrip(".")
            raise ModelError(" ".join((missing or str(error)).split())[:300]) from None
    return MAX_GPUS


def choose_device(
    wanted: str, probe: bytes, *, half: bool = True, engine_cache: Path | None = None
) -> Device:
    """A GPU that was asked for must work. `auto` takes CUDA if it does, and logs why not."""
    if wanted == "cpu":
        return CPU
    kind = "cuda" if wanted == "auto" else wanted
    try:
        # TensorRT would take half precision as leave to use it everywhere.
        return Device(kind, count_gpus(kind, probe), half and kind == "cuda", engine_cache)
    except ModelError as reason:
        if wanted != "auto":
            raise ModelError(f"Cannot use {kind}: {reason}.") from None
        # Whoever installed the gpu extra expects a GPU.
        expected = PROVIDERS[kind] in ort.get_available_providers()
        log.log(
            logging.WARNING if expected else logging.INFO,
            "Using the CPU. Cannot use cuda: %s.",
            reason,
        )
        return CPU
