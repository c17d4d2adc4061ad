"""A model folder holds `model.onnx`, and a `manifest.json` that says how to use it."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from shutterline.camera.stream.settings import Tier

MANIFEST = "manifest.json"
GRAPH = "model.onnx"
HALF_GRAPH = "model.half.onnx"


class SizeRules(BaseModel, frozen=True):
    alignment: PositiveInt
    """Pixels that a frame's height and width are padded to a multiple of."""
    halo: NonNegativeInt
    """Rows that a strip needs above and below to equal the whole frame."""
    strip_pixels: PositiveInt
    """How much of a frame to run at a time."""


class Role(BaseModel, frozen=True):
    """Which frames a model serves."""

    task: Literal["denoise", "fuse", "restore", "isp"]
    sensor: Literal["bayer", "mono", "any"]
    tier: Tier = "quality"
    camera: str | None = None
    shutter_range_s: tuple[float, float] | None = None
    ratio_range: tuple[float, float] | None = None


class Manifest(Role, frozen=True):
    format_version: Literal[1] = 1
    name: Annotated[str, Field(pattern=r"^\w[\w.-]{0,99}$")]
    size_rules: SizeRules
    checksum: str
    """SHA-256 of the ONNX file."""
    half_checksum: str | None = None
    """Of the graph that GPUs run, in half precision where that is safe, if there is one."""
    training: dict[str, Any] = {}
    """The command, recipe and data that made it."""
    scores: dict[str, float] = {}
