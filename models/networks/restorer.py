"""The network of "Neural Global Shutter" (Wang et al., 2022), sized for CPUs.

It takes the physics' candidates and returns how to weigh them, plus the paper's global residual.
"""

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn import functional

from shutterline.server.pipeline.restore.candidates import CANDIDATES, DECONVOLUTION

CELL = 8
"""Pixels to a cell of the temporal features."""
CONDITIONS = 8
"""Maps that describe the frame: its exposure encoding, motion, noise and clipping."""
GROUPS = 4


class RestorerSize(BaseModel, frozen=True):
    fine: int
    """Channels at half resolution."""
    width: int
    """Channels at a quarter and an eighth."""


def conv(inputs: int, outputs: int, side: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, side, stride, padding=(side - stride + 1) // 2)


def resized(x: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(x, like.shape[-2:], mode="bilinear")


def doubled(x: Tensor) -> Tensor:
    """With a fixed factor, ONNX Runtime resizes in its blocked layout."""
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")


def softsign(x: Tensor) -> Tensor:
    """The exporter would otherwise spell it out in three passes over the largest tensor."""
    if torch.compiler.is_exporting():
        return torch.onnx.ops.symbolic("Softsign", [x], dtype=x.dtype, shape=x.shape)
    return functional.softsign(x)


def warp(x: Tensor, offsets: Tensor) -> Tensor:
    """(N, C, H, W) `x`, sampled (N, 2, H, W) cells away; zero outside the frame."""
    height, width = x.shape[-2:]
    across = (offsets[:, 0] + torch.arange(width, device=x.device) + 0.5) / width
    down = (offsets[:, 1] + torch.arange(height, device=x.device)[:, None] + 0.5) / height
    return functional.grid_sample(x, 2 * torch.stack([across, down], -1) - 1, align_corners=False)


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = conv(width, width)
        self.gate = conv(width, width, 1)
        self.out = conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.mix(x)
        result: Tensor = x + self.out(y * self.gate(y).sigmoid())
        return result


class ResidualDenseBlock(nn.Module):
    def __init__(self, width: int, growth: int = 16) -> None:
        super().__init__()
        self.layers = nn.ModuleList(conv(width + growth * at, growth) for at in range(2))
        self.out = conv(width + 2 * growth, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        seen = x
        for layer in self.layers:
            seen = torch.cat([seen, layer(seen).relu()], 1)
        result: Tensor = x + self.out(seen)
        return result


class CoordinateAttention(nn.Module):
    """Gates each row and each column by its own mean (Hou et al., 2021)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.squeeze = nn.Sequential(conv(width, 8, 1), nn.ReLU())
        self.rows, self.columns = conv(8, width, 1), conv(8, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        rows: Tensor = self.rows(self.squeeze(x.mean(3, keepdim=True))).sigmoid()
        columns: Tensor = self.columns(self.squeeze(x.mean(2, keepdim=True))).sigmoid()
        return x * (4 * rows) * columns


class Recurrence(nn.Module):
    """One pass along the frames. The state starts at zero, and moves with the scene."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.fuse = nn.Sequential(conv(width + 16, width, 1), ResidualDenseBlock(width))
        self.remember = nn.Sequential(conv(width, 16, 1), ResidualBlock(16), nn.Tanh())

    def forward(self, frames: list[Tensor], offsets_back: list[Tensor]) -> list[Tensor]:
        outputs: list[Tensor] = []
        for frame, offsets in zip(frames, offsets_back, strict=True):
            state = (
                warp(self.remember(outputs[-1]), offsets)
                if outputs
                else torch.zeros_like(frame[:, :16])
            )
            outputs.append(frame + self.fuse(torch.cat([frame, state], 1)))
        return outputs


class Alignment(nn.Module):
    """Deformable alignment of both neighbours, fused under channel attention.

    Each group of channels is sampled at its own learned offset from the measured motion.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.narrow = conv(width, 16, 1)
        self.offsets = conv(width + 16, 2 * GROUPS)
        self.attention = nn.Sequential(
            conv(width + 32, 16, 1), nn.ReLU(), conv(16, width + 32, 1), nn.Sigmoid()
        )
        self.fuse = conv(width + 32, width)
        nn.init.zeros_(self.offsets.weight)

    def align(self, centre: Tensor, neighbour: Tensor, offsets: Tensor) -> Tensor:
        extra = self.offsets(torch.cat([centre, warp(neighbour, offsets)], 1))
        grouped = (extra.unflatten(1, (GROUPS, 2)) + offsets[:, None]).flatten(0, 1)
        aligned = warp(neighbour.unflatten(1, (GROUPS, -1)).flatten(0, 1), grouped)
        return aligned.reshape(neighbour.shape)

    def forward(self, centre: Tensor, offsets: Tensor, frames: int) -> Tensor:
        narrow = self.narrow(centre).unflatten(0, (-1, frames))
        padded = functional.pad(narrow, (0, 0, 0, 0, 0, 0, 1, 1))
        earlier = self.align(centre, padded[:, :-2].flatten(0, 1), offsets[:, :2])
        later = self.align(centre, padded[:, 2:].flatten(0, 1), offsets[:, 2:])
        stack = torch.cat([earlier, centre, later], 1)
        result: Tensor = centre + self.fuse(
            stack * self.attention(stack.mean((2, 3), keepdim=True))
        )
        return result


class Restorer(nn.Module):
    def __init__(self, size: RestorerSize) -> None:
        super().__init__()
        fine = size.fine
        width = size.width
        self.stem = nn.Sequential(conv(len(CANDIDATES), fine, 4, 2), nn.ReLU())
        self.to_quarter = conv(fine, width, 2, 2)
        self.conditions = conv(CONDITIONS, width, 1)
        self.encoder = ResidualBlock(width)
        self.to_eighth = nn.Sequential(
            conv(width, width, 2, 2), ResidualBlock(width), CoordinateAttention(width)
        )
        self.forwards = Recurrence(width)
        self.backwards = Recurrence(width)
        self.alignment = Alignment(width)
        self.decoder = nn.Sequential(ResidualBlock(width), conv(width, 2 * fine, 1))
        self.detail = conv(fine, fine)
        self.head = conv(fine, len(CANDIDATES) + 4, 1)
        with torch.no_grad():
            self.head.weight.zero_()
            self.head.get_parameter("bias").zero_()[: len(CANDIDATES)] = torch.from_numpy(
                DECONVOLUTION
            )

    def forward(self, features: Tensor, maps: Tensor) -> Tensor:
        """(N, T, 8, H, W) `features` and (N, T, 12, h, w) `maps` to (N, T, 12, H/2, W/2)."""
        frames = features.shape[1]
        maps = maps.flatten(0, 1)
        half = self.stem(2 * softsign(features.flatten(0, 1)))
        quarter = self.to_quarter(half)
        quarter = self.encoder(quarter + self.conditions(resized(maps[:, :CONDITIONS], quarter)))
        eighth = self.to_eighth(quarter)
        offsets = resized(maps[:, CONDITIONS:], eighth) / CELL
        sequence, links = (list(x.unflatten(0, (-1, frames)).unbind(1)) for x in (eighth, offsets))
        sequence = self.forwards(sequence, [link[:, :2] for link in links])
        sequence = self.backwards(sequence[::-1], [link[:, 2:] for link in links[::-1]])[::-1]
        eighth = self.alignment(torch.stack(sequence, 1).flatten(0, 1), offsets, frames)
        context = self.decoder[0](quarter + doubled(eighth))
        last = self.decoder[1]
        # Splitting the weights is free, and splitting the result is not.
        halves = zip(
            last.get_parameter("weight").chunk(2), last.get_parameter("bias").chunk(2), strict=True
        )
        shift, scale = (doubled(functional.conv2d(context, *part)) for part in halves)
        choice: Tensor = self.head(shift + self.detail(half) * scale.sigmoid())
        return choice.reshape(-1, frames, *choice.shape[1:])
