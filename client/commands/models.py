"""`client models`."""

import json
from argparse import ArgumentParser, Namespace

from shutterline.camera.units import format_seconds
from shutterline.client.commands.arguments import add_server, client_of
from shutterline.client.commands.table import print_table
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.convert import to_dict


def coverage(model: pb.Model) -> str:
    if model.ratio_range:
        return "ratios {:g} to {:g}".format(*model.ratio_range)
    return " to ".join(map(format_seconds, model.shutter_range_s)) or "any shutter"


def add_flags(parser: ArgumentParser) -> None:
    add_server(parser)


def run(arguments: Namespace) -> None:
    with client_of(arguments) as client:
        reply = client.models()
    listed = [to_dict(model) for model in reply.models]
    if arguments.json:
        print(json.dumps({"device": reply.device, "models": listed}))
        return
    rows = [
        (
            model.name,
            model.task,
            "both" if model.task in ("restore", "fuse") else facts["tier"],
            model.sensor,
            model.camera or "any",
            coverage(model),
            model.checksum[:12],
        )
        for model, facts in zip(reply.models, listed, strict=True)
    ]
    print_table([("NAME", "TASK", "TIER", "SENSOR", "CAMERA", "COVERS", "CHECKSUM"), *rows])
