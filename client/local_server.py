"""A server of the client's own: on loopback, behind a token that only the client knows."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from pathlib import Path

from shutterline.camera.errors import UnavailableError
from shutterline.proto.channel import LISTENING

INHERITED = ("SHUTTERLINE_MODELS", "SHUTTERLINE_DEVICE", "SHUTTERLINE_MEMORY_MB")
"""Other settings are meant for a public server on the same machine."""
START_S = 120
"""Generous, because a virus scanner may first read every library."""
POLL_S = 0.1


class LocalServer:
    """Starts at once, and exits when this process does."""

    def __init__(self, models: Path | None = None) -> None:
        self.token = secrets.token_urlsafe(32)
        environment = {
            key: value
            for key, value in os.environ.items()
            if key in INHERITED or not key.upper().startswith("SHUTTERLINE_")
        }
        # -P keeps a user's own files in the working folder from shadowing imports.
        command = [sys.executable, "-P", "-m", "shutterline.server", "--listen=127.0.0.1:0"]
        command += [f"--owner={os.getpid()}", *([f"--models={models}"] if models else [])]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            env=environment | {"SHUTTERLINE_TOKEN": self.token, "PYTHONUTF8": "1"},
            # Ctrl-C is for the client, which may want to finish first.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self.listening = self.last_words = ""
        self.warnings: list[str] = []
        """What it has to tell the user, such as why it is not using the GPU."""
        self.settled = threading.Event()
        self.reader = threading.Thread(target=self.read, name="shutterline-server", daemon=True)
        self.reader.start()

    def read(self) -> None:
        """Libraries print too, so each line is known by what it says."""
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                if listening := LISTENING.search(line):
                    self.listening = listening[1]
                    self.settled.set()
                elif '"level": "warning"' in line and not self.listening:
                    self.warnings.append(json.loads(line[line.index("{") :])["message"])
                else:
                    self.last_words = line.strip() or self.last_words
        self.process.wait()
        self.settled.set()

    @property
    def address(self) -> str:
        """Waits until it listens."""
        deadline_s = time.monotonic() + START_S
        while not self.settled.wait(POLL_S):
            if time.monotonic() > deadline_s:
                raise UnavailableError(
                    f"The private server did not start within {START_S} s; run `server` to see "
                    "why, and then give --server."
                )
        if not self.listening:
            self.check()
        return self.listening

    def check(self) -> None:
        """Raise its last words if it has exited."""
        if (status := self.process.poll()) is not None:
            self.reader.join(1)
            gave_up = status == 1 and self.last_words
            raise UnavailableError(gave_up or f"The private server died (status {status}).")

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
