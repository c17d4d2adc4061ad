"""The service's calls: convert, delegate, convert back."""

import asyncio
import logging
import secrets
import time
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from operator import methodcaller
from typing import Any, TypeVar

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError
from prometheus_client import REGISTRY

from shutterline.camera.errors import (
    CapacityError,
    InputError,
    ShutterlineError,
    UnavailableError,
)
from shutterline.camera.stream.frames import Frame, Result
from shutterline.camera.stream.settings import Settings, Task
from shutterline.proto import shutterline_pb2 as pb
from shutterline.proto.channel import ADMITTED, SERVICE, STREAM_KEY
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
from shutterline.server.config import Config
from shutterline.server.logs import STREAM_ID
from shutterline.server.metrics import BUFFERED, CALLS, QUEUED, outcome_of
from shutterline.server.pipeline.faults import unexpected
from shutterline.server.pipeline.modes import select_models
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.scheduling.admission import Admission
from shutterline.server.scheduling.scheduler import Scheduler
from shutterline.server.scheduling.session import Incoming, Session
from shutterline.server.wire import SHUTTING_DOWN, Wire

T = TypeVar("T")
log = logging.getLogger(__name__)


async def with_status(call: Awaitable[T], context: Any) -> T:
    """Give the call an id, and each failure its status. Only our own sentences reach the caller."""
    STREAM_ID.set(secrets.token_hex(6))
    outcome = "cancelled"
    fault = None
    try:
        result = await call
        outcome = "ok"
        return result
    except ShutterlineError as error:
        fault = type(error)(str(error))  # without the traceback, which holds the frames
    except DecodeError:
        fault = InputError("A message is not a valid Request.")
    except Exception as error:
        if context.done():
            raise asyncio.CancelledError from None
        fault = unexpected(error, f"stream {STREAM_ID.get()}")
    finally:
        CALLS.labels(outcome := outcome_of(fault) if fault else outcome).inc()
        log.info("Ended.", extra={"facts": {"outcome": outcome, "reason": fault and str(fault)}})
    # This fails if the caller has left meanwhile, and then there is no one to tell.
    with suppress(grpc.aio.InternalError):
        await context.abort(status_of(fault), str(fault))
    raise asyncio.CancelledError


class Servicer:
    def __init__(self, config: Config, library: Library, scheduler: Scheduler) -> None:
        self.config = config
        self.library = library
        self.scheduler = scheduler
        self.admission = Admission(
            config.memory_mb * 10**6, config.max_streams, library.device.count
        )
        self.wires: set[Wire] = set()
        self.sessions: set[Session] = set()
        self.draining = False
        QUEUED.set_function(lambda: sum(session.queued for session in self.sessions.copy()))
        BUFFERED.set_function(lambda: sum(session.buffered for session in self.sessions.copy()))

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

    @contextmanager
    def session(self, settings: Settings, peer: str) -> Iterator[Session]:
        session = Session(settings, select_models(self.library.models, settings), self.scheduler)
        facts = {
            "peer": peer,
            "task": settings.mode,
            "tier": settings.tier,
            "camera": settings.camera.name,
            "layout": str(settings.camera.layout),
        }
        log.info("Opened.", extra={"facts": facts})
        self.sessions.add(session)
        try:
            yield session
        finally:
            self.sessions.remove(session)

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
                with self.session(settings, context.peer()) as session:
                    await context.send_initial_metadata([ADMITTED, (STREAM_KEY, STREAM_ID.get())])
                    await session.run(wire.frames(settings), wire.send)
        finally:
            self.wires.remove(wire)

    async def one_frame(self, request: pb.DenoiseFrameRequest, peer: str) -> pb.DenoiseFrameReply:
        settings = settings_from(request.settings, "denoise")
        reply = pb.DenoiseFrameReply()

        async def frames() -> Incoming:
            yield Frame(stamp_from(request.stamp), request.data), time.perf_counter()

        async def send(items: Sequence[Settings | Result]) -> None:
            (item,) = items
            if isinstance(item, Settings):
                reply.settings.CopyFrom(settings_message(item))
            else:
                item.unwrap()
                reply.result.CopyFrom(result_message(item))
                reply.data = bytes(pixel_bytes(item))

        with self.admit(settings):
            if max(settings.result_bytes, len(request.data)) > UNARY_BYTES:
                raise CapacityError(
                    f"This call carries up to {UNARY_BYTES:,} bytes each way; use the Denoise "
                    "stream."
                )
            with self.session(settings, peer) as session:
                await session.run(frames(), send)
        return reply

    async def Denoise(self, _: object, context: Any) -> None:
        await with_status(self.stream("denoise", context), context)

    async def Restore(self, _: object, context: Any) -> None:
        await with_status(self.stream("restore", context), context)

    async def DenoiseFrame(
        self, request: pb.DenoiseFrameRequest, context: Any
    ) -> pb.DenoiseFrameReply:
        return await with_status(self.one_frame(request, context.peer()), context)

    async def ListModels(self, _: object, context: Any) -> pb.ListModelsReply:
        models = [from_dict(pb.Model, dict(model.manifest)) for model in self.library.models]
        return pb.ListModelsReply(models=models, device=self.library.device.kind)

    async def GetMetrics(self, _: object, context: Any) -> pb.GetMetricsReply:
        return pb.GetMetricsReply(
            samples=[
                pb.Sample(
                    name=sample.name,
                    labels=[
                        pb.Label(name=key, value=value) for key, value in sample.labels.items()
                    ],
                    value=sample.value,
                )
                for family in REGISTRY.collect()
                if family.name.startswith(("shutterline_", "process_"))
                for sample in family.samples
            ]
        )


def handlers(servicer: Servicer) -> grpc.GenericRpcHandler:
    """As the generated ones, except that streams encode their own replies."""

    def handler(method: MethodDescriptor) -> Any:
        call = getattr(servicer, method.name)
        parse = getattr(pb, method.input_type.name).FromString
        if method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(call, parse)
        return grpc.unary_unary_rpc_method_handler(call, parse, methodcaller("SerializeToString"))

    methods = pb.DESCRIPTOR.services_by_name["Shutterline"].methods
    return grpc.method_handlers_generic_handler(SERVICE, {m.name: handler(m) for m in methods})
