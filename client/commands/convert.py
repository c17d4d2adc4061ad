"""`client convert`."""

import json
from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from shutterline.camera.arrays import Array
from shutterline.camera.errors import InputError
from shutterline.camera.files.output import Output
from shutterline.camera.files.product import Product
from shutterline.camera.plausibility import check_range
from shutterline.client.commands.arguments import clip_of, progress, range_of
from shutterline.client.commands.provenance import frame_record, provenance


def run(arguments: Namespace) -> None:
    clip = clip_of(arguments, arguments.input)
    wanted, camera, layout = range_of(arguments.frames, len(clip)), clip.camera, clip.camera.layout
    kind = np.dtype("u1" if layout.packing == "u8" else "<u2")
    output = Output(arguments.out, len(wanted))
    output.check(layout.shape, kind, clip.files, force=arguments.force)

    def frames() -> Iterator[Array]:
        for at in progress(wanted, len(wanted)):
            check_range(pixels := clip.pixels(at), layout)
            yield pixels

    made = provenance(arguments.input, camera=camera.model_dump(mode="json", exclude_none=True))
    records = (frame_record(clip.stamp(at), camera) for at in wanted)
    output.write(frames(), Product(len(wanted), layout.shape, kind, camera, made), records)
    summary = f"Converted {len(wanted):,} × {layout}: {output}"
    print(json.dumps({"frames": len(wanted), "output": str(output)}) if arguments.json else summary)
    if clip.shortfall and wanted.stop == len(clip):
        raise InputError(clip.shortfall)
