import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from shutterline.camera.files.opening import clip_of_array
from shutterline.client import Client
from tests.deploy.programs import DEPLOY, free_port, serving
from tests.running import eventually
from tests.scenes import camera, panning

DESCRIBED = camera("mono", scan="down", readout_ratio=4, shutter="1ms", fps=100)
JOBS = [("denoise", {}), ("denoise", {"temporal": True}), ("restore", {})]


@contextmanager
def haproxy(replicas, folder):
    port, text = free_port(), (DEPLOY / "haproxy.cfg").read_text()
    addresses = iter(replica.address for replica in replicas)
    text = re.sub(r"replica-\d:50051", lambda _: next(addresses), text)
    (folder / "haproxy.cfg").write_text(text.replace("0.0.0.0:50051", f"127.0.0.1:{port}"))
    with serving(port, "haproxy", "-db", "-f", folder / "haproxy.cfg"):
        yield f"127.0.0.1:{port}"


@contextmanager
def round_robin(replicas, _):
    yield "ipv4:" + ",".join(replica.address for replica in replicas)


@pytest.mark.parametrize(("task", "options"), JOBS)
@pytest.mark.parametrize("streams", [2, 5])
def test_several_streams_give_what_one_does(client, task, options, streams):
    clip = clip_of_array(panning(53, 32, 48), DESCRIBED)
    one, several = (
        list(client.results(clip, task, streams=count, **options)) for count in (1, streams)
    )
    assert [result.stamp.index for result in several] == list(range(53))
    assert np.array_equal([result.pixels for result in one], [result.pixels for result in several])


# With a long window, the second stream could finish before the first had given 40 results.
@pytest.mark.parametrize(
    ("balancer", "job"),
    [(haproxy, JOBS[2]), (round_robin, ("denoise", {"temporal": True, "window": 7}))],
)
def test_killing_a_replica_in_mid_clip_loses_no_frame(
    client, start_server, tmp_path, balancer, job
):
    replicas, (task, options) = [start_server("--metrics=127.0.0.1:0") for _ in range(2)], job
    clip = clip_of_array(panning(8, 32, 32).repeat(80, 0), DESCRIBED)
    expected = [result.pixels for result in client.results(clip, task, tier="fast", **options)]
    with balancer(replicas, tmp_path) as address, Client(address) as balanced:
        results = balanced.results(clip, task, streams=2, tier="fast", **options)
        found = [next(results).unwrap() for _ in range(40)]
        eventually(
            lambda: all(replica.metric("shutterline_streams_open") == 1 for replica in replicas)
        )
        replicas[0].kill()
        found += [result.unwrap() for result in results]
    assert np.array_equal(found, expected)


def test_the_proxy_probes_an_idle_connection_within_seconds(server, tmp_path):
    with haproxy([server, server], tmp_path) as address, Client(address) as client:
        client.models()
        port = f":{int(address.split(':')[1]):04X}"

        def probes_s():
            """Linux lists each socket's timer, of kind 02 for keepalive, in hundredths."""
            rows = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
            timers = [row[5] for row in rows if row[1].endswith(port)]
            return [int(timer[3:], 16) / 100 for timer in timers if timer.startswith("02")]

        eventually(probes_s)
        assert all(seconds <= 10 for seconds in probes_s())
