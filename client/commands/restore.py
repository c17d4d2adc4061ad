"""`client restore`."""

from argparse import ArgumentParser

from shutterline.camera.command_line.flags import CAMERA_FLAGS, RESET_FLAGS, add_camera
from shutterline.client.commands import process

run = process.run


def add_flags(parser: ArgumentParser) -> None:
    process.add_flags(parser)
    add_camera(parser, CAMERA_FLAGS | RESET_FLAGS)
