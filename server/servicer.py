"""The service's calls: convert, delegate, convert back."""

import asyncio
import logging
import math
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractContextManager, suppress
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError

from shutterline.camera.errors import (
    CapacityError,
    InputError,
    ServerError,
    ShutterlineError,
    UnavailableError,
)
from shutterline.camera.frames import Frame, Result
from shutterline.camera.settings import Settings, Task
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.channel import ADMITTED
from shutterline.proto.convert import (
    from_dict,
    pixel_bytes,
    result_message,
    settings_from,
    settings_message,
    stamp_from,
)
from shutterline.proto.errors import status_of
from shutterline.proto.pieces import UNARY_BYTES
from shutterline.server.admission import Admission
from shutterline.server.config import Config
from shutterline.server.pipeline.library import Library
from shutterline.server.pipeline.selection import Selection
from shutterline.server.scheduler import Scheduler
from shutterline.server.session import Session
from shutterline.server.wire import SHUTTING_DOWN, Wire

T = TypeVar("T")
log = logging.getLogger(__name__)


async def with_status(call: Awaitable[T], context: Any) -> T:
    """Give each failure its status. Only our own sentences reach the caller."""
    try:
        return await call
    except ShutterlineError as error:
        status, message = status_of(error), str(error)
    except DecodeError:
        status, message = status_of(InputError()), "A message is not a valid Request."
    except Exception:
        if not context.done():
            log.exception("A call failed.")
        status, message = status_of(ServerError()), "The server failed; its log has the cause."
    # This fails if the caller has left meanwhile, and then there is no one to tell.
    with suppress(grpc.aio.InternalError):
        await context.abort(status, message)
    raise asyncio.CancelledError


class Servicer:
    def __init__(self, config: Config, library: Library, scheduler: Scheduler) -> None:
        self.config, self.library, self.scheduler = config, library, scheduler
        self.admission = Admission(config.memory_mb * 10**6, config.max_streams)
        self.wires: set[Wire] = set()
        self.draining = False

    def drain(self) -> None:
        """Admit nothing more, and have every stream answer what it holds."""
        self.draining = True
        for wire in self.wires:
            wire.end()

    def admit(self, settings: Settings) -> AbstractContextManager[None]:
        if self.draining:
            raise UnavailableError(SHUTTING_DOWN)
        settings.check()
        return self.admission.reserve(settings)

    def session(self, settings: Settings) -> Session:
        return Session(settings, Selection(self.library.models, settings), self.scheduler)

    async def stream(self, task: Task, context: Any) -> None:
        self.wires.add(wire := Wire(context, self.config.stall_s))
        try:
            first = await wire.read()
            if first is None or not first.HasField("settings"):
                raise InputError("A stream starts with its settings.")
            settings = settings_from(first.settings, task)
            with self.admit(settings):
                layout = settings.camera.layout
                settings = settings.updated(
                    dark_map=await wire.data_of(first, 4 * layout.width * layout.height)
                )
                settings.check()
                session = self.session(settings)
                await context.send_initial_metadata([ADMITTED])
                await session.run(wire.frames(settings), wire.send)
        finally:
            self.wires.remove(wire)

    async def one_frame(self, request: pb.DenoiseFrameRequest) -> pb.DenoiseFrameReply:
        settings, reply = settings_from(request.settings, "denoise"), pb.DenoiseFrameReply()

        async def frames() -> AsyncIterator[Frame]:
            yield Frame(stamp_from(request.stamp), request.data)

        async def send(item: Settings | Result) -> None:
            if isinstance(item, Settings):
                reply.settings.CopyFrom(settings_message(item))
            else:
                item.unwrap()
                reply.result.CopyFrom(result_message(item))
                reply.data = bytes(pixel_bytes(item))

        with self.admit(settings):
            result_bytes = math.prod(settings.result_shape) * settings.result_type.itemsize
            if max(result_bytes, len(request.data)) > UNARY_BYTES:
                raise CapacityError(
                    f"This call carries up to {UNARY_BYTES:,} bytes each way; use the Denoise "
                    "stream."
                )
            await self.session(settings).run(frames(), send)
        return reply

    async def Denoise(self, _: object, context: Any) -> None:
        await with_status(self.stream("denoise", context), context)

    async def Restore(self, _: object, context: Any) -> None:
        await with_status(self.stream("restore", context), context)

    async def DenoiseFrame(
        self, request: pb.DenoiseFrameRequest, context: Any
    ) -> pb.DenoiseFrameReply:
        return await with_status(self.one_frame(request), context)

    async def ListModels(self, _: object, context: Any) -> pb.ListModelsReply:
        models = [from_dict(pb.Model, dict(model.manifest)) for model in self.library.models]
        return pb.ListModelsReply(models=models, device=self.library.device)
