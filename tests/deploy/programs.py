"""Other people's programs, which `.ci/run` installs."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.running import ROOT, eventually

DEPLOY = ROOT / "deploy"


def found(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed; see .ci/run")


def accepted(program, *arguments, **options):
    done = subprocess.run([found(program), *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def serving(port, program, *arguments):
    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port))

    with subprocess.Popen([found(program), *map(str, arguments)]) as process:
        try:
            eventually(listening)
            yield
        finally:
            process.kill()
