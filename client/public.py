"""Everything that `shutterline.client` offers."""

from shutterline.camera.description import Camera, NoiseModel
from shutterline.camera.errors import (
    AccessError,
    CapacityError,
    InputError,
    ModelError,
    ServerError,
    ShutterlineError,
    UnavailableError,
)
from shutterline.camera.files.camera_file import read_camera
from shutterline.camera.files.clip import Clip
from shutterline.camera.files.opening import open_clip
from shutterline.camera.stream.frames import Result, Stamp
from shutterline.client.api import Client
from shutterline.client.connection import Credentials
from shutterline.client.streaming.stream import Stream

__all__ = [
    "AccessError",
    "Camera",
    "CapacityError",
    "Client",
    "Clip",
    "Credentials",
    "InputError",
    "ModelError",
    "NoiseModel",
    "Result",
    "ServerError",
    "ShutterlineError",
    "Stamp",
    "Stream",
    "UnavailableError",
    "open_clip",
    "read_camera",
]
