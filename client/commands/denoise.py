"""`client denoise`."""

from argparse import ArgumentParser

from shutterline.camera.command_line.flags import add_camera
from shutterline.client.commands import process
from shutterline.client.commands.arguments import add_temporal

run = process.run


def add_flags(parser: ArgumentParser) -> None:
    process.add_flags(parser)
    add_temporal(parser)
    add_camera(parser)
