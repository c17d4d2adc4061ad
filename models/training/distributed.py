"""Training in several processes under torchrun. Alone, all of this does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from shutterline.camera.errors import InputError


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def joined(device: str) -> Iterator[str]:
    """Join torchrun's other processes, if any. Gives this process's device."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        if not torch.cuda.is_available():
            raise InputError("This torch sees no CUDA device; use --device cpu.")
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if "WORLD_SIZE" not in os.environ:
        yield device
        return
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        yield device
    finally:
        distributed.destroy_process_group()


def shared(model: nn.Module) -> nn.Module:
    """One whose gradients are averaged over the processes."""
    if not distributed.is_initialized():
        return model
    return DistributedDataParallel(model, broadcast_buffers=False)
