"""The flags that describe a camera, for every command that opens a clip. It imports little."""

import argparse
import sys
from pathlib import Path
from typing import NoReturn

from shutterline.camera.command_line.terminal import warn

CAMERA_FLAGS = {
    "width": "in pixels",
    "height": "in pixels",
    "bits": "significant bits a pixel, 8 to 16",
    "packing": "u8, u16le[-msb], u16be[-msb], pfnc, gige, mipi, msb-first, chronos or f32le",
    "pattern": "RGGB, GRBG, GBRG, BGGR, mono, or rgb for finished pictures",
    "pixel-format": "a GenICam name such as BayerRG12p, for pattern, bits and packing at once",
    "black-level": "in DN: one, or four with commas in the pattern's order",
    "white-level": "in DN (default: the file's, else where the frames saturate)",
    "stride": "bytes from one row to the next, if rows are padded",
    "header": "bytes to skip at the start of the file",
    "channel": "which to read, from 0, if a file holds several channels or slices",
    "series": "likewise, for several series or video streams",
    "geometry": "shown (default), or stored to ignore a rotation that the file asks for",
    "offset-x": "where the frames start on the calibrated sensor",
    "offset-y": "likewise",
    "name": "the camera's name, which picks its own models",
    "shutter": "such as 1/10000, 1/10k, 100us or 0.1ms",
    "reference-shutter": "the exposure that the result should be as bright as",
    "fps": "frames a second",
    "white-balance": "R,G,B gains (default: automatic)",
    "colour-matrix": "nine numbers with commas, from balanced camera RGB to linear sRGB",
}
RESET_FLAGS = {
    "scan": "down if the top row is read first, or up",
    "readout-ratio": "readout time / the first row's exposure",
    "line-time": "from one row to the next, such as 25us; needs --shutter",
    "readout-time": "from the first row to the last; needs --shutter",
    "first-row": "rows that were read before the frame's first, then cropped away",
    "gamma": "of RGB pictures (default: 2.2)",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        warn(f"{self.prog}: {message}; see `{self.prog} --help`.")
        sys.exit(2)


def add_camera(parser: argparse.ArgumentParser, flags: dict[str, str] = CAMERA_FLAGS) -> None:
    group = parser.add_argument_group(
        "camera", "Flags override the camera file, which overrides the input's own metadata."
    )
    group.add_argument(
        "--camera",
        type=Path,
        metavar="FILE",
        help="a TOML file with these keys (default: INPUT.toml, then camera.toml)",
    )
    for flag, meaning in flags.items():
        group.add_argument(
            f"--{flag}", dest=f"camera.{flag.replace('-', '_')}", metavar="X", help=meaning
        )
