"""The channel to one server."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import grpc

from shutterline.camera.errors import InputError, ShutterlineError, UnavailableError
from shutterline.camera.files.clip import decoding
from shutterline.client.local_server import LocalServer
from shutterline.proto.channel import KEEPALIVE, SERVICE
from shutterline.proto.errors import error_of
from shutterline.proto.shutterline_pb2_grpc import ShutterlineStub

OPTIONS = [
    *KEEPALIVE,
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    # Frames go straight to the server, whatever proxy the environment names for the web.
    ("grpc.enable_http_proxy", 0),
    # A shared subchannel would hand one client's failure to connect on to the next.
    ("grpc.use_local_subchannel_pool", 1),
]
BROKEN = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED, grpc.StatusCode.DEADLINE_EXCEEDED)


@dataclass(frozen=True)
class Credentials:
    token: str | None = field(
        default_factory=lambda: os.environ.get("SHUTTERLINE_TOKEN"), repr=False
    )
    tls_ca: Path | None = None
    """The authority that signed the server's certificate. Giving it turns TLS on."""
    tls_cert: Path | None = None
    tls_key: Path | None = None

    def channel(self, address: str, options: list[tuple[str, Any]]) -> grpc.Channel:
        files = (self.tls_ca, self.tls_key, self.tls_cert)
        if bool(self.tls_key) != bool(self.tls_cert):
            raise InputError("A client certificate needs both --tls-cert and --tls-key.")
        if not any(files):
            return grpc.insecure_channel(address, options)
        with decoding("A TLS file"):
            contents = [Path(path).read_bytes() if path else None for path in files]
        tls = grpc.ssl_channel_credentials(*contents)
        return grpc.secure_channel(address, tls, options)


class Connection:
    def __init__(
        self,
        address: str | None,
        credentials: Credentials,
        models: Path | None,
        *,
        balance: bool = True,
    ) -> None:
        if address and models:
            raise InputError(
                "--models is for the client's own server; give it to the running server instead."
            )
        if not address and (credentials.tls_ca or credentials.tls_cert or credentials.tls_key):
            raise InputError("TLS is for a running server; give --server too.")
        self.closed = False
        self.private = None if address else LocalServer(models)
        self.credentials = Credentials(self.private.token) if self.private else credentials
        self.address = address or ""
        self.options = [
            *OPTIONS,
            ("grpc.lb_policy_name", "round_robin" if balance else "pick_first"),
        ]
        token = (self.credentials.token or "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("The token must be printable ASCII.")
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()

    @cached_property
    def channel(self) -> grpc.Channel:
        return self.credentials.channel(
            self.private.address if self.private else self.address, self.options
        )

    @cached_property
    def stub(self) -> Any:
        return ShutterlineStub(self.channel)  # type: ignore[no-untyped-call]

    def check_open(self) -> None:
        if self.closed:
            raise UnavailableError("The client is closed.")

    def streaming(self, method: str) -> Any:
        """Its messages are bytes, both ways."""
        self.check_open()
        return self.channel.stream_stream(f"/{SERVICE}/{method}")

    def call(self, method: str, request: Any, timeout_s: float) -> Any:
        self.check_open()
        try:
            return getattr(self.stub, method)(request, metadata=self.metadata, timeout=timeout_s)
        except grpc.RpcError as failure:
            raise self.explain(failure) from None

    def explain(self, failure: grpc.RpcError) -> ShutterlineError:
        # A proxy that loses its server may end the call with no status at all.
        cut_off = (failure.details() or "").startswith("Stream removed")
        if failure.code() not in BROKEN and not cut_off:
            return error_of(failure.code().value[0], failure.details() or "The call failed.")
        return UnavailableError(
            f"Cannot reach the server at {self.address}; check that it runs, and that both ends "
            "use TLS or neither does."
            if self.address
            else "The private server stopped answering."
        )

    def close(self) -> None:
        self.closed = True
        if "channel" in vars(self):
            self.channel.close()
        if self.private:
            self.private.close()
