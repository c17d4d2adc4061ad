"""Messages to and from `camera` types. Fields have the same names on both sides."""

from dataclasses import fields
from typing import Any, TypeVar

import numpy as np
from google.protobuf.message import Message

from shutterline.camera.errors import InputError, validating
from shutterline.camera.stream.frames import Frame, Result, Stamp
from shutterline.camera.stream.settings import Settings, Task
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.encoding import Data
from shutterline.proto.errors import error_of, status_of

M = TypeVar("M", bound=Message)
STAMP_FIELDS = [field.name for field in fields(Stamp)]


def to_dict(message: Message) -> dict[str, Any]:
    """The fields that are set. An enum such as PACKING_MSB_FIRST becomes "msb-first"."""
    facts: dict[str, Any] = {}
    for field, value in message.ListFields():
        if field.enum_type:
            if value not in field.enum_type.values_by_number:
                raise InputError(f"{value} is not a known {field.name}.")
            name = field.enum_type.values_by_number[value].name
            facts[field.name] = name.partition("_")[2].lower().replace("_", "-")
        elif field.message_type:
            facts[field.name] = to_dict(value)
        else:
            facts[field.name] = list(value) if field.is_repeated else value
    return facts


def from_dict(kind: type[M], facts: dict[str, Any]) -> M:
    """The inverse of `to_dict`. Facts that the message has no field for are left out."""

    def spelt(descriptor: Any, facts: Any) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for field in descriptor.fields:
            if (value := facts.get(field.name)) is None:
                continue
            if field.enum_type:
                value = f"{field.enum_type.name}_{value}".upper().replace("-", "_")
            values[field.name] = spelt(field.message_type, value) if field.message_type else value
        return values

    return kind(**spelt(kind.DESCRIPTOR, facts))


def settings_message(settings: Settings) -> pb.Settings:
    return from_dict(pb.Settings, settings.model_dump())


def settings_from(message: pb.Settings, task: Task, dark_map: bytes = b"") -> Settings:
    with validating("the settings"):
        return Settings(**to_dict(message), task=task, dark_map=dark_map)


def stamp_message(stamp: Stamp) -> pb.Stamp:
    return pb.Stamp(**{name: getattr(stamp, name) for name in STAMP_FIELDS})


def stamp_from(message: pb.Stamp, default_index: int = 0) -> Stamp:
    return Stamp(**{"index": default_index, **to_dict(message)})


def frame_message(frame: Frame) -> pb.Frame:
    return pb.Frame(
        stamp=stamp_message(frame.stamp),
        context=frame.context,
        sample=frame.sample,
        drops=frame.drops,
    )


def frame_from(message: pb.Frame, data: bytes, default_index: int) -> Frame:
    return Frame(
        stamp_from(message.stamp, default_index),
        data,
        message.context,
        message.sample,
        message.drops,
    )


def result_message(result: Result) -> pb.Result:
    fault = result.error
    error = pb.Error(code=status_of(fault).value[0], message=str(fault)) if fault else None
    return pb.Result(
        stamp=stamp_message(result.stamp),
        error=error,
        models=result.models,
        gain=result.gain,
        clipped_share=result.clipped_share,
        notes=result.notes,
        cut_short=result.cut_short,
    )


def result_from(message: pb.Result, pieces: list[Data], settings: Settings) -> Result:
    stamp = stamp_from(message.stamp)
    if message.HasField("error"):
        return Result(stamp, error=error_of(message.error.code, message.error.message))
    return Result(
        stamp,
        np.frombuffer(bytearray().join(pieces), settings.result_type).reshape(
            settings.result_shape
        ),
        models=tuple(message.models),
        gain=message.gain,
        clipped_share=message.clipped_share,
        notes=tuple(message.notes),
        cut_short=message.cut_short,
    )


def pixel_bytes(result: Result) -> memoryview:
    return memoryview(b"") if result.pixels is None else result.pixels.data.cast("B")
