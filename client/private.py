"""A server of the client's own: on loopback, behind a token that only the client knows."""

import os
import secrets
import subprocess
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from shutterline.camera.errors import UnavailableError

INHERITED = ("SHUTTERLINE_MODELS", "SHUTTERLINE_DEVICE", "SHUTTERLINE_MEMORY_MB")
"""Other settings are meant for a public server on the same machine."""


class PrivateServer:
    """Starts at once, and exits when this process does."""

    def __init__(self, models: Path | None = None) -> None:
        self.token = secrets.token_urlsafe(32)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        environment = {
            key: value
            for key, value in os.environ.items()
            if key in INHERITED or not key.upper().startswith("SHUTTERLINE_")
        }
        # -P keeps a user's own files in the working folder from shadowing imports.
        command = [
            sys.executable,
            "-P",
            "-m",
            "shutterline.server",
            "--private",
            "--listen=127.0.0.1:0",
        ]
        self.process = subprocess.Popen(
            [*command, f"--models={models}"] if models else command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment | {"SHUTTERLINE_TOKEN": self.token, "PYTHONUTF8": "1"},
            start_new_session=True,  # Ctrl-C is for the client, which may want to finish first
        )

    @cached_property
    def address(self) -> str:
        """Waits until it listens."""
        assert self.process.stdout
        if not (address := self.process.stdout.readline().decode().strip()):
            self.process.wait()
            self.check()
        return address

    def check(self) -> None:
        """Raise its last words if it has exited."""
        if (status := self.process.poll()) is not None:
            self.log.seek(0)
            lines = self.log.read().decode(errors="replace").splitlines()
            raise UnavailableError(
                lines[-1] if lines and status > 0 else f"The private server died (status {status})."
            )

    def close(self) -> None:
        with self.process, self.log:
            self.process.kill()
