"""The steps around NAFNet that let one network serve any sensor at any exposure."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from shutterline.models.networks.nafnet import NafNet, NafNetSize
from shutterline.models.networks.shuffle import to_pixels, to_planes

RING = torch.tensor([[1.0, 2, 1], [2, 0, 2], [1, 2, 1]]) / 12
SLANTS = (
    torch.tensor([[[0.0, -1, 0], [1, 0, 1], [0, -1, 0]], [[1, 0, -1], [0, 0, 0], [-1, 0, 1]]]) / 2
)
CONTRAST = 1 / 8
"""Features are in units of the noise, or of this share of the brightness where that is larger."""


def on_planes(kernel: Tensor, period: int) -> Tensor:
    """A (3, 3) filter over pixels `period` apart, as a (4, 4, 3, 3) kernel on planes."""
    spread = torch.zeros(2, 2, 2, 2, 3, 3)
    for y, x, dy, dx in product((0, 1), (0, 1), (-1, 0, 1), (-1, 0, 1)):
        (down, row), (across, column) = divmod(y + period * dy, 2), divmod(x + period * dx, 2)
        spread[y, x, row, column, 1 + down, 1 + across] = kernel[1 + dy, 1 + dx]
    return spread.reshape(4, 4, 3, 3)


class Steering(nn.Module):
    """Mono has finer detail: a last look at each pixel turns its mean to follow edges."""

    slants: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.wide, self.narrow = nn.Conv2d(24, 16, 3, padding=1), nn.Conv2d(24, 16, 1)
        self.out = nn.Conv2d(16, 16, 1, bias=False)
        nn.init.zeros_(self.out.weight)
        self.register_buffer(
            "slants", torch.cat([on_planes(slant, 1) for slant in SLANTS]), persistent=False
        )

    def forward(self, padded: Tensor, features: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        """The improved choice, and what to add to the mean."""
        seen = torch.cat([features, choice], 1)
        change, weights = self.out(self.wide(seen) * self.narrow(seen).sigmoid()).chunk(2, 1)
        upright, diagonal = (weights * functional.conv2d(padded, self.slants)).chunk(2, 1)
        return choice + change, upright + diagonal


class Denoiser(nn.Module):
    """Blends each pixel with its neighbours' mean, and corrects the blend in units of the noise.

    The correction is bounded by the noise, so a clean frame passes through almost untouched.
    The mean leaves the pixel itself out, so a hot pixel can vanish without a trace.
    """

    ring: Tensor

    def __init__(self, size: NafNetSize, period: int) -> None:
        super().__init__()
        self.network = NafNet(size, inputs=16, outputs=8)
        self.steering = Steering() if period == 1 else None
        self.register_buffer("ring", on_planes(RING, period), persistent=False)

    def forward(self, signal: Tensor, clipped: Tensor, noise: Tensor) -> Tensor:
        """Denoise `signal`, (N, 1, H, W) in DN above black, mono or RGGB.

        `clipped` is -1 where the sensor read zero, 1 where it saturated, and 0 elsewhere.
        `noise` is (N, 2): the read noise in DN, and the system gain in DN per electron.
        """
        planes, clipped = to_planes(signal), to_planes(clipped.float())
        read_dn, shot_dn = noise[:, :1, None, None], noise[:, 1:, None, None]
        padded = functional.pad(planes, (1, 1, 1, 1), mode="reflect")
        mean = functional.conv2d(padded, self.ring)
        detail = planes - mean
        variance = read_dn * read_dn + shot_dn * mean.relu()
        sigma = variance.sqrt()
        unit = (variance + CONTRAST**2 * (mean * mean + detail * detail)).sqrt()
        features = torch.cat([detail / unit, mean / (2 * unit), sigma / unit, clipped], 1)
        choice = self.network(features)
        if self.steering:
            choice, turn = self.steering(padded, features, choice)
            mean, detail = mean + turn, detail - turn
        keep, correction = choice.chunk(2, 1)
        keep = (1.04 * keep.sigmoid() - 0.02).clamp(0, 1)  # stretched, to reach 0 and 1 exactly
        return to_pixels(mean + keep * detail + sigma * correction)
