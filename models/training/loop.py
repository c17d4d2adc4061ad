"""The training loop. A batch depends only on the seed and the step, so resuming changes nothing."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from tqdm import trange

from shutterline.camera.errors import InputError
from shutterline.camera.files.destination import staging
from shutterline.models.networks.nafnet import NafNet
from shutterline.models.training.distributed import rank, shared
from shutterline.models.training.muon import Muon, is_matrix
from shutterline.models.training.recipes.recipe import Batches, Recipe

SAVE_EVERY_S = 30
"""The most work that a killed run loses."""
WARM_UP_STEPS = 100
"""The rate rises while the optimiser's averages fill."""


class Trainer:
    def __init__(
        self,
        recipe: Recipe,
        checkpoint: Path,
        device: str,
        *,
        bfloat16: bool = False,
        data: dict[str, str] | None = None,
    ) -> None:
        """`data` has a checksum for each flag that names some."""
        self.data = data or {}
        torch.manual_seed(recipe.seed)
        self.recipe = recipe
        self.checkpoint = checkpoint
        self.device = device
        self.step = 0
        self.model = recipe.build().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if bfloat16:
            # A NAFNet sees only features in units of the noise. Readings need more bits.
            for body in filter(lambda part: isinstance(part, NafNet), self.model.modules()):
                body.forward = torch.autocast(device.partition(":")[0], torch.bfloat16)(
                    body.forward
                )
        parameters = list(self.model.parameters())
        others = [parameter for parameter in parameters if not is_matrix(parameter)]
        self.optimisers = [
            Muon(filter(is_matrix, parameters), torch.bfloat16 if bfloat16 else torch.float32),
            torch.optim.AdamW([{"params": others}], betas=(0.9, 0.98), weight_decay=0, fused=True),
        ]

    def resume(self) -> None:
        state = torch.load(self.checkpoint, map_location=self.device)
        if state["recipe"] != self.recipe.model_dump():
            raise InputError(
                f"{self.checkpoint} was trained with other settings; repeat them, or choose other "
                "--runs."
            )
        if changed := sorted(dict(state.get("data", {}).items() ^ self.data.items())):
            raise InputError(
                f"{self.checkpoint} was trained with another --{changed[0]}, or its files have "
                "changed; to train anew, choose other --runs."
            )
        self.step = state["step"]
        self.model.load_state_dict(state["model"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)

    def save(self) -> None:
        if rank():
            return
        state: dict[str, Any] = {
            "recipe": self.recipe.model_dump(),
            "data": self.data,
            "step": self.step,
            "model": self.model.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
        }
        with staging(self.checkpoint) as folder:
            torch.save(state, folder / self.checkpoint.name)

    def advance(self, model: nn.Module, batches: Batches) -> float:
        """Take one step, and return its loss."""
        recipe = self.recipe
        batch = batches(np.random.default_rng([recipe.seed, self.step, rank()]), self.step)
        loss = recipe.loss(model, *(torch.from_numpy(array).to(self.device) for array in batch))
        self.model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 5.0, error_if_nonfinite=True)
        share = min((self.step + 1) / WARM_UP_STEPS, 1 - self.step / recipe.steps)
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = share * recipe.learning_rate
            optimiser.step()
        self.step += 1
        return loss.item()

    def run(self, batches: Batches, *, compiled: bool = False) -> None:
        torch.set_flush_denormal(True)
        model: Any = shared(self.model)
        model = torch.compile(model) if compiled else model
        saved = time.monotonic()
        losses = []
        steps = self.recipe.steps
        bar = trange(
            self.step, steps, initial=self.step, total=steps, mininterval=1, disable=rank() > 0
        )
        for _ in bar:
            losses.append(self.advance(model, batches))
            if time.monotonic() - saved > SAVE_EVERY_S:
                self.save()
                bar.set_postfix_str(f"loss {np.mean(losses):.2f} dB")
                saved = time.monotonic()
                losses = []
        self.save()
