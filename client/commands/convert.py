"""`client convert`."""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.command_line.flags import add_camera
from shutterline.camera.command_line.open_clip import clip_of
from shutterline.camera.command_line.terminal import say
from shutterline.camera.errors import InputError
from shutterline.camera.estimation.description_check import check_packing
from shutterline.camera.files.output import Output, check_format, failed_frame
from shutterline.camera.files.result_info import ResultInfo
from shutterline.client.commands.arguments import add_files, progress, range_of
from shutterline.client.results.failures import Failures
from shutterline.client.results.provenance import frame_record, provenance

KINDS = {"u8": "u1", "f32le": "<f4"}


def add_flags(parser: ArgumentParser) -> None:
    add_files(parser, ".tif, .npy, .png or .mp4", required=True)
    add_camera(parser)


def run(arguments: Namespace) -> None:
    clip = clip_of(arguments, arguments.input)
    wanted = range_of(arguments.frames, len(clip))
    camera = clip.camera
    layout = clip.camera.layout
    kind = np.dtype(KINDS.get(layout.packing, "<u2"))
    check_format(arguments.out, layout.shape, kind)
    if arguments.out.suffix.lower() == ".dng":
        raise InputError("A DNG cannot hold the pixels unchanged; write .tif or .npy.")
    if layout.packing != clip.recorded.packing:  # the file does not vouch for it
        middle = clip.read(wanted[len(wanted) // 2])
        check_packing(middle.data, layout, camera.black_dn)
    failures = Failures(clip, wanted)
    errors: dict[int, dict[str, Any]] = {}

    def frames() -> Iterator[Array]:
        for at in progress(wanted, len(wanted)):
            if isinstance(frame := clip.frame_or_fault(at), InputError):
                errors[at] = {"error": str(frame)}
                pixels = failed_frame(layout.shape, kind)
            else:
                pixels = layout.unpack(frame.data)
            failures.add([errors.get(at, {})])
            if failures.hopeless:
                raise failures.first()
            yield pixels

    made = provenance(arguments.input, camera=camera.model_dump(mode="json", exclude_none=True))
    records = (frame_record(clip.stamp(at), camera) | errors.get(at, {}) for at in wanted)
    with Output(arguments.out, len(wanted), clip.files, force=arguments.force) as output:
        output.write(frames(), ResultInfo(len(wanted), layout.shape, kind, camera, made), records)
    if arguments.json:
        facts = {"frames": len(wanted), "failed": failures.positions, "output": str(output)}
        print(json.dumps(facts))
    else:
        say(f"Converted {len(wanted):,} × {layout}: {output}")
    failures.check()
