"""Runs the real commands."""

import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

import psutil
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
SAMPLE = ROOT / "examples/sample.raw"
BIN = Path(sys.executable).parent


def run(command, *arguments, **options):
    words = [BIN / command, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, **options)


def succeed(command, *arguments, **options):
    done = run(command, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(command, *arguments, **options):
    """The one line that a failing command printed."""
    done = run(command, *arguments, **options)
    assert done.returncode > 0
    (line,) = done.stderr.splitlines()
    return line


def listing(folder):
    return {path.name for path in folder.iterdir()}


def eventually(condition, within_s=30):
    deadline = time.monotonic() + within_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def fetch(place):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{place}") as page:
        return page.read().decode()


def seconds(job, repeats=1):
    """The quickest of a few runs."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        job()
        times.append(time.perf_counter() - started)
    return min(times)


def peak_mb(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1e3


class Server:
    """A server process on a free loopback port. After a restart it has the same port."""

    def __init__(self, *flags, program=BIN / "server", **environment):
        self.program = program
        self.flags, self.environment, self.address = flags, environment, "127.0.0.1:0"
        self.errors = tempfile.TemporaryFile("a+")  # noqa: SIM115
        self.start()

    def start(self):
        command = [self.program, f"--listen={self.address}", *map(str, self.flags)]
        self.process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            env=os.environ | self.environment,
        )
        listening = re.match(r"Listening on (\S+),", self.process.stdout.readline())
        assert listening, self.log
        self.address = listening[1]

    def kill(self):
        with self.process:
            self.process.kill()

    @property
    def log(self):
        self.errors.seek(0)
        return self.errors.read()

    @property
    def memory_mb(self):
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    @property
    def metrics_address(self):
        return re.findall(r"Metrics on ([\d.:]+)\.", self.log)[-1]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(f"{self.metrics_address}/metrics"))
        samples = [sample for family in families for sample in family.samples]
        return sum(
            s.value for s in samples if s.name == name and labels.items() <= s.labels.items()
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.errors.close()
