import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from shutterline.client import Client
from tests.running import SHARED, Server

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ["OMP_NUM_THREADS"] = "1"


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="run the endurance tests at full length")


@pytest.fixture
def long(request):
    return request.config.getoption("--long")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data in ../shared is absent")
    return SHARED / "data"


@pytest.fixture(scope="session")
def server():
    with Server("--metrics=127.0.0.1:0") as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    with Client(server.address) as connected:
        yield connected


@pytest.fixture
def denoise(server):
    return ("client", "denoise", "--server", server.address)


@pytest.fixture
def start_server():
    """For tests that need their own flags, or that kill it."""
    with ExitStack() as stack:
        yield lambda *flags, **environment: stack.enter_context(Server(*flags, **environment))
