"""NAFNet (Chen et al., "Simple Baselines for Image Restoration", 2022), laid out for CPUs."""

from itertools import pairwise, starmap

from pydantic import BaseModel
from torch import Tensor, nn

from shutterline.models.networks.exported import blocked, doubled, mean_square, row_means, scaled
from shutterline.models.networks.shuffle import to_pixels


class NafNetSize(BaseModel, frozen=True):
    """Channels at each level, finest first, and blocks on the way down, at the bottom and up."""

    widths: tuple[int, ...]
    encoder: tuple[int, ...]
    middle: int
    decoder: tuple[int, ...]
    lean_levels: int = 0
    """The finest levels, which have gated blocks and no pixel shuffle, at a third of the cost."""

    @property
    def alignment(self) -> int:
        """What the input's height and width must be multiples of."""
        return 1 << len(self.encoder)

    def reach(self, margin: int) -> int:
        """Rows that a strip needs above and below, if the steps on each side need `margin`."""
        sides = (
            margin + sum(count << level for level, count in enumerate(counts))
            for counts in (self.encoder, self.decoder)
        )
        return sum(side + -side % self.alignment for side in sides) + self.middle * self.alignment


def normalise(x: Tensor) -> Tensor:
    """Scale each pixel's features to unit RMS. The squares would overflow in half precision."""
    return scaled(x, (mean_square(x.float()) + 0.01).rsqrt().to(x.dtype))


class SimpleGate(nn.Module):
    """The product of two linear branches. Two, because splitting one costs a copy."""

    def __init__(self, width: int, *, spatial: bool) -> None:
        super().__init__()
        self.left, self.right = (nn.Sequential(nn.Conv2d(width, width, 1)) for _ in range(2))
        if spatial:
            for branch in (self.left, self.right):
                branch.append(nn.Conv2d(width, width, 3, padding=1, groups=width))

    def forward(self, x: Tensor) -> Tensor:
        product: Tensor = self.left(x) * self.right(x)
        return product


class NafBlock(nn.Module):
    """Channel attention pools along each row, not over the frame, so strips equal whole frames."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.spatial_gate = SimpleGate(width, spatial=True)
        self.attention = nn.Conv2d(width, width, 1)
        self.spatial_out = nn.Conv2d(width, width, 1)
        self.channel_gate = SimpleGate(width, spatial=False)
        self.channel_out = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.spatial_gate(normalise(x))
        x = x + self.spatial_out(y * (1 + self.attention(row_means(y))))
        result: Tensor = x + self.channel_out(self.channel_gate(normalise(x)))
        return result


class GatedBlock(nn.Module):
    """No normalisation and no attention, which are what make NAFNet slow on a CPU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(
            nn.Conv2d(width, width, 1), nn.Conv2d(width, width, 3, padding=1, groups=width)
        )
        self.gate = nn.Conv2d(width, width, 1)
        self.out = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        y = self.mix(x)
        result: Tensor = x + self.out(y * self.gate(y).sigmoid())
        return result


class NafNet(nn.Module):
    """The U-shaped body: features of the first width in, and the same out."""

    def __init__(self, size: NafNetSize) -> None:
        super().__init__()

        widths = size.widths
        self.lean_levels = size.lean_levels

        def blocks(level: int, count: int) -> nn.Sequential:
            block = GatedBlock if level < size.lean_levels else NafBlock
            return nn.Sequential(*(block(widths[level]) for _ in range(count)))

        self.encoders = nn.ModuleList(starmap(blocks, enumerate(size.encoder)))
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(widths))
        self.middle = blocks(len(size.encoder), size.middle)
        self.ups = nn.ModuleList(
            nn.Conv2d(b, a if level < size.lean_levels else 4 * a, 1)
            for level, (a, b) in enumerate(pairwise(widths))
        )
        self.decoders = nn.ModuleList(starmap(blocks, enumerate(size.decoder)))

    def enlarged(self, x: Tensor, level: int) -> Tensor:
        x = self.ups[level](x)
        lean = level < self.lean_levels
        return doubled(x) if lean else blocked(to_pixels(x))

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=True):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.middle(x)
        for level in reversed(range(len(skips))):
            x = self.decoders[level](self.enlarged(x, level) + skips[level])
        result: Tensor = x
        return result
