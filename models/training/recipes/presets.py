"""The recipes that `models train` knows by name."""

from typing import Annotated, Any

from pydantic import Field

from shutterline.models.networks.denoiser import DenoiserSize
from shutterline.models.networks.mini_isp import MiniIspSize
from shutterline.models.networks.restorer import RestorerSize
from shutterline.models.training.recipes.camera import CameraRecipe
from shutterline.models.training.recipes.denoising import DenoiserRecipe
from shutterline.models.training.recipes.look import LookRecipe
from shutterline.models.training.recipes.mini_isp import MiniIspRecipe
from shutterline.models.training.recipes.restoring import RestorerRecipe
from shutterline.models.training.recipes.temporal import FuserRecipe

AnyRecipe = Annotated[
    DenoiserRecipe | FuserRecipe | MiniIspRecipe | RestorerRecipe | CameraRecipe | LookRecipe,
    Field(discriminator="task"),
]

QUALITY = DenoiserSize(
    bands=48, widths=(32, 64, 96), encoder=(1, 1), middle=3, decoder=(0, 1), lean_levels=1
)
FAST = DenoiserSize(
    bands=32, widths=(32, 48, 64), encoder=(1, 1), middle=2, decoder=(0, 1), lean_levels=3
)
# A mosaic has less fine detail than mono, and needs time for the Mini-ISP.
FAST_BAYER = FAST.model_copy(update={"widths": (16, 48, 64)})
PAPER_NAFNET = DenoiserSize(
    bands=16, cell=2, widths=(16, 32, 64, 128), encoder=(1, 1, 1), middle=1, decoder=(1, 1, 1)
)
RESTORER = RestorerSize(fine=16, width=32)
ISP = MiniIspSize(layers=4, width=32)
FAST_ISP = MiniIspSize(layers=3, width=16)
PAPER_ISP = MiniIspSize(layers=5, width=128, separable=False)

PRESETS: dict[str, AnyRecipe] = {
    "denoise-bayer": DenoiserRecipe(
        size=QUALITY, mono=False, steps=44_000, batch=4, crop=(128, 128), learning_rate=4e-3
    ),
    "denoise-mono": DenoiserRecipe(
        size=QUALITY, mono=True, steps=40_000, batch=4, crop=(128, 128), learning_rate=4e-3, seed=1
    ),
    "denoise-bayer-fast": DenoiserRecipe(
        size=FAST_BAYER,
        tier="fast",
        mono=False,
        steps=32_000,
        batch=4,
        crop=(128, 128),
        learning_rate=6e-3,
        seed=2,
    ),
    "denoise-mono-fast": DenoiserRecipe(
        size=FAST,
        tier="fast",
        mono=True,
        steps=14_000,
        batch=4,
        crop=(128, 128),
        learning_rate=4e-3,
        seed=3,
    ),
    "isp": MiniIspRecipe(size=ISP, steps=24_000, batch=8, crop=(64, 64), learning_rate=8e-3),
    "isp-fast": MiniIspRecipe(
        size=FAST_ISP, tier="fast", steps=12_000, batch=8, crop=(64, 64), learning_rate=8e-3
    ),
    "restore-high": RestorerRecipe(
        size=RESTORER,
        ratio_range=(6, 128),
        steps=16_000,
        batch=6,
        crop=(64, 64),
        learning_rate=3e-3,
    ),
    "restore-low": RestorerRecipe(
        size=RESTORER,
        ratio_range=(0, 6),
        steps=5_000,
        batch=6,
        crop=(64, 64),
        learning_rate=1.5e-3,
        seed=1,
    ),
    "fuse": FuserRecipe(steps=1_000, batch=3, crop=(128, 128), learning_rate=1e-2),
    "paper-nafnet": DenoiserRecipe(
        size=PAPER_NAFNET, mono=False, steps=300_000, batch=1, crop=(640, 640), learning_rate=2e-4
    ),
    "paper-isp": MiniIspRecipe(
        size=PAPER_ISP, steps=240_000, batch=8, crop=(64, 64), learning_rate=1e-3
    ),
}

# These two lack only what the user's camera decides.
CAMERA: dict[str, Any] = {
    "size": QUALITY,
    "steps": 1500,
    "batch": 4,
    "crop": (128, 128),
    "learning_rate": 1e-3,
}
LOOK: dict[str, Any] = {
    "size": ISP,
    "steps": 2500,
    "batch": 12,
    "crop": (48, 48),
    "learning_rate": 3e-3,
}
