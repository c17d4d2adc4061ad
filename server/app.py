"""Puts the server together, runs it, and shuts it down."""

import asyncio
import logging
import math
from collections.abc import Callable

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection
from prometheus_client import start_http_server

from shutterline.camera.errors import InputError
from shutterline.proto.channel import KEEPALIVE, SERVICE, reuse_memory
from shutterline.server.config import Config, host_and_port
from shutterline.server.metrics import describe
from shutterline.server.pipeline.registry.library import Library
from shutterline.server.scheduling.scheduler import Scheduler
from shutterline.server.security import TokenCheck, credentials
from shutterline.server.servicer import Servicer, handlers

RESCAN_S = 2
log = logging.getLogger(__name__)


def bind(server: grpc.aio.Server, config: Config) -> str:
    """The address that it got."""
    tls = credentials(config)
    try:
        port = (
            server.add_secure_port(config.listen, tls)
            if tls
            else server.add_insecure_port(config.listen)
        )
    except RuntimeError:
        raise InputError(
            f"Cannot listen on {config.listen}: the port is in use, or the address is not this "
            "machine's."
        ) from None
    return f"{config.listen.rpartition(':')[0]}:{port}"


def serve_metrics(address: str) -> None:
    host, port = host_and_port(address)
    try:
        http, _ = start_http_server(port, host)
    except OSError as error:
        raise InputError(f"Cannot serve metrics on {address}: {error.strerror}.") from None
    log.info("Metrics on %s:%d.", host, http.server_port)


async def watch_models(library: Library) -> None:
    while True:
        await asyncio.sleep(RESCAN_S)
        earlier = library.models
        for fault in await asyncio.to_thread(library.refresh):
            log.error("%s It is not served; any earlier version still is.", fault)
        if library.models != earlier:
            describe(library)


async def serve(
    config: Config, library: Library, stop: asyncio.Event, ready: Callable[[str], None]
) -> None:
    """Run until `stop` is set. `ready` gets the address, once calls are accepted."""
    reuse_memory()
    server = grpc.aio.server(
        interceptors=[TokenCheck(config.token.get_secret_value())] if config.token else [],
        options=[
            *KEEPALIVE,
            # With port reuse, two servers would silently share a port.
            ("grpc.so_reuseport", 0),
            # A client looks its server's name up only when it reconnects. Open streams go on.
            ("grpc.max_connection_age_ms", math.ceil(1000 * config.rebalance_s)),
        ],
        # Bounds the calls that have not yet said what they want, and so are not yet admitted.
        maximum_concurrent_rpcs=4 * config.max_streams + 16,
    )
    scheduler = Scheduler(library.device.count)
    status = health.aio.HealthServicer()
    servicer = Servicer(config, library, scheduler)
    server.add_generic_rpc_handlers([handlers(servicer)])
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    reflection.enable_server_reflection(
        [SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server
    )
    await status.set(SERVICE, health_pb2.HealthCheckResponse.SERVING)
    describe(library)
    address = bind(server, config)
    if config.metrics:
        serve_metrics(config.metrics)
    await server.start()
    watcher = asyncio.create_task(watch_models(library))
    ready(address)

    await stop.wait()
    log.info("Shutting down.")
    watcher.cancel()
    await status.enter_graceful_shutdown()
    servicer.drain()
    await server.stop(config.drain_s)
    scheduler.stop()
