"""Who may call: bearer tokens and TLS."""

import hmac
import logging
import ssl
from collections.abc import Awaitable, Callable
from typing import Any

import grpc

from shutterline.camera.errors import InputError
from shutterline.server.config import Config
from shutterline.server.metrics import CALLS

HEALTH_CHECK = "/grpc.health.v1.Health/Check"
"""Open to all, because orchestrators' probes carry no token."""
log = logging.getLogger(__name__)


async def refuse(_: object, context: Any) -> None:
    CALLS.labels("refused").inc()
    log.warning("Refused a call without the token.", extra={"facts": {"peer": context.peer()}})
    await context.abort(
        grpc.StatusCode.UNAUTHENTICATED, "The server needs its token; set SHUTTERLINE_TOKEN."
    )


class TokenCheck(grpc.aio.ServerInterceptor):
    def __init__(self, token: str) -> None:
        self.expected = f"Bearer {token}".encode()

    async def intercept_service(
        self, continuation: Callable[[Any], Awaitable[Any]], handler_call_details: Any
    ) -> Any:
        sent = dict(handler_call_details.invocation_metadata).get("authorization", "")
        if handler_call_details.method == HEALTH_CHECK or hmac.compare_digest(
            sent.encode(), self.expected
        ):
            return await continuation(handler_call_details)
        return grpc.stream_stream_rpc_method_handler(refuse)


def credentials(config: Config) -> grpc.ServerCredentials | None:
    if not config.tls_cert or not config.tls_key:
        return None
    try:  # gRPC would only say that it cannot bind
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(config.tls_cert, config.tls_key, password="")
        if config.tls_client_ca:
            context.load_verify_locations(config.tls_client_ca)
    except ssl.SSLError as error:
        raise InputError(
            f"The TLS files are not matching, unencrypted PEM files ({error.reason or error})."
        ) from None
    authority = config.tls_client_ca.read_bytes() if config.tls_client_ca else None
    pair = (config.tls_key.read_bytes(), config.tls_cert.read_bytes())
    return grpc.ssl_server_credentials([pair], authority, require_client_auth=bool(authority))
