"""The server's settings: flags, then SHUTTERLINE_* variables, then a TOML file."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal, Self

import psutil
from platformdirs import user_cache_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    DirectoryPath,
    Field,
    FilePath,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from shutterline.camera.files.toml import check_keys, read_toml
from shutterline.proto.channel import DEFAULT_ADDRESS

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def host_and_port(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65_535:
        raise ValueError("write HOST:PORT, such as 127.0.0.1:50051")
    return host.strip("[]"), int(port)


def is_loopback(address: str) -> bool:
    host = host_and_port(address)[0]
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def half_of_the_memory() -> int:
    """In MB, of the machine's or of its container's."""
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    total: int = psutil.virtual_memory().total
    return (total if limit == "max" else min(total, int(limit))) // 2_000_000


def users_cache_folder() -> Path:
    return user_cache_path("shutterline")


def sendable(token: object) -> str:
    """As a client sends it. One that comes from a file often ends in a newline."""
    text = str(token).strip()
    if not (text.isascii() and text.isprintable()):
        raise ValueError("it must be printable ASCII")
    return text


Address = Annotated[str, AfterValidator(lambda address: host_and_port(address) and address)]


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SHUTTERLINE_",
        frozen=True,
        extra="forbid",
        env_ignore_empty=True,
        cli_kebab_case=True,
        cli_implicit_flags="toggle",
        cli_hide_none_type=True,
    )

    config: Path | None = Field(
        None,
        description="a TOML file of these settings, which SHUTTERLINE_* variables override",
    )
    listen: Address = Field(
        DEFAULT_ADDRESS, description="HOST:PORT to serve on; port 0 picks a free one"
    )
    metrics: Address | None = Field(None, description="HOST:PORT to serve Prometheus metrics on")
    models: DirectoryPath | None = Field(
        None, description="a folder of models, served beside the shipped ones"
    )
    device: Literal["auto", "cpu", "cuda", "tensorrt"] = Field(
        "auto", description="auto, cpu, cuda or tensorrt"
    )
    precision: Literal["half", "full"] = Field(
        "half", description="on cuda, of the networks' bodies: half or full"
    )
    engine_cache: Path = Field(
        default_factory=users_cache_folder,
        description="where TensorRT keeps its engines",
    )
    memory_mb: PositiveInt = Field(
        default_factory=half_of_the_memory,
        description="the budget for frames",
    )
    max_streams: PositiveInt = Field(64, description="streams that may be open at once")
    stall_s: PositiveFloat = Field(
        60, description="seconds that a client may stop reading, or stop inside a frame"
    )
    drain_s: PositiveFloat = Field(
        25, description="seconds that open streams get to finish at shutdown"
    )
    rebalance_s: PositiveFloat = Field(
        60,
        le=10**6,
        description="seconds after which clients look for replicas again, for new streams",
    )
    token: Annotated[SecretStr, Field(min_length=16), BeforeValidator(sendable)] | None = Field(
        None,
        description="a bearer token that clients must send; prefer SHUTTERLINE_TOKEN to the flag",
    )
    tls_cert: FilePath | None = Field(None, description="the server's certificate chain, PEM")
    tls_key: FilePath | None = Field(None, description="the certificate's private key, PEM")
    tls_client_ca: FilePath | None = Field(
        None, description="require client certificates signed by this authority, PEM"
    )
    allow_unauthenticated: bool = Field(
        False, description="listen beyond loopback with no token or client certificates"
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """The file is read as camera files are, so that the same habits of typing are forgiven."""
        saved = {}
        if path := (env_settings() | init_settings()).get("config"):
            saved = read_toml(Path(path))
            check_keys(saved, [key for key in cls.model_fields if key != "config"], Path(path))
        return init_settings, env_settings, InitSettingsSource(settings_cls, saved)

    @model_validator(mode="after")
    def check_security(self) -> Self:
        if bool(self.tls_cert) != bool(self.tls_key) or (self.tls_client_ca and not self.tls_cert):
            raise ValueError("TLS needs both --tls-cert and --tls-key")
        if not (
            is_loopback(self.listen)
            or self.token
            or self.tls_client_ca
            or self.allow_unauthenticated
        ):
            raise ValueError(
                f"anyone who can reach {self.listen} could use the server; set SHUTTERLINE_TOKEN "
                "or --tls-client-ca, or give --allow-unauthenticated"
            )
        return self
