import json
import math
import re
import threading
import time
from contextlib import suppress
from urllib.error import HTTPError
from urllib.parse import urlencode

import numpy as np
import pytest
import yaml

from shutterline.client import Client, open_clip
from shutterline.server.metrics import BUCKETS_S, STAGES
from tests.deploy.programs import DEPLOY, accepted, free_port, serving
from tests.running import ROOT, SAMPLE, eventually, fetch, refusal, succeed
from tests.scenes import camera, panning

RULES = DEPLOY / "prometheus/alerts.yml"


def test_promtool_accepts_the_files_and_shows_each_alert_firing():
    accepted("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    accepted("promtool", "test", "rules", cases := ROOT / "tests/deploy/alerts.yml")
    alerts = set(re.findall(r"alert: (\w+)", RULES.read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", cases.read_text()))
    assert alerts == set(
        re.findall(r"`(Shutterline\w+)`", (ROOT / "docs/operations.md").read_text())
    )


def test_prometheus_feeds_the_whole_dashboard_and_agrees_with_the_server(start_server, tmp_path):
    server, port = start_server("--metrics=127.0.0.1:0"), free_port()
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"]["scrape_interval"], config["rule_files"] = "250ms", [str(RULES)]
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [server.metrics_address]
    (tmp_path / "prometheus.yml").write_text(yaml.dump(config))

    def query(text):
        text = text.replace("$__rate_interval", "2m").replace("$instance", ".*")
        with suppress(HTTPError):  # until it is ready
            reply = json.loads(fetch(f"127.0.0.1:{port}/api/v1/query?{urlencode({'query': text})}"))
            return [float(series["value"][1]) for series in reply["data"]["result"]]
        return []

    flags = (
        f"--config.file={tmp_path}/prometheus.yml",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{port}",
        "--log.level=error",
    )
    (frame,), results, started_s = panning(1, 512, 512), [], time.perf_counter()
    with (
        serving(port, "prometheus", *flags),
        Client(server.address) as client,
        client.stream(camera(width=512, height=512), results.append) as stream,
    ):
        stream.submit(frame)
        eventually(lambda: query("shutterline_frame_seconds_count") == [1])
        for number in range(2, 62):
            stream.submit(frame)
            eventually(lambda: len(results) == number)  # noqa: B023
        eventually(lambda: query("shutterline_frame_seconds_count") == [61])
        panels = json.loads((DEPLOY / "grafana/dashboards/shutterline.json").read_text())["panels"]
        for text in (target["expr"] for panel in panels for target in panel["targets"]):
            assert any(map(math.isfinite, query(text))), text
        for name in set(re.findall(r"shutterline_\w+", RULES.read_text())):
            assert query(name), name
        (p95_s,) = query(panels[0]["targets"][1]["expr"])
        (total_s,) = query("shutterline_frame_seconds_sum")
    # However busy the machine is, the server's time for a frame lies inside the run.
    assert 0 < total_s < time.perf_counter() - started_s
    buckets = [
        server.metric("shutterline_frame_seconds_bucket", le=str(float(edge))) for edge in BUCKETS_S
    ]
    lowest, highest = np.searchsorted(buckets, [0.9 * 61, 61])
    assert lowest <= np.searchsorted(BUCKETS_S, p95_s) <= highest


def test_promtool_finds_no_fault_in_the_metrics_names(server):
    accepted("promtool", "check", "metrics", input=fetch(f"{server.metrics_address}/metrics"))


def test_the_metrics_and_the_log_account_for_what_happened(start_server):
    server, results, gate = start_server("--metrics=127.0.0.1:0"), [], threading.Event()
    frames = panning(1, 64, 64).repeat(5, 0)
    frames[:, :16] = 4095
    with Client(server.address) as client:
        described = camera("mono", width=64, height=64, name='a"\n{b}')
        with client.stream(described, results.append, temporal=True) as stream:
            for frame in frames:
                stream.submit(frame)
            eventually(
                lambda: len(results) == 2 and server.metric("shutterline_buffered_frames") == 3
            )
            stream.submit(b"short")
        list(client.results(open_clip(SAMPLE, open_clip(SAMPLE).camera.updated(shutter_s=0.01))))
        with client.stream(described, lambda _: gate.wait(), live=True) as live:
            for frame in frames.repeat(8, 0):
                live.submit(frame)
            gate.set()
    # A call is counted after its last frame, which is counted after it was sent.
    eventually(lambda: server.metric("shutterline_calls_total", outcome="ok") == 3)
    temporal = {"task": "temporal", "model": "denoise-mono"}
    assert server.metric("shutterline_frame_seconds_count", **temporal) == 5
    stages_s = [
        server.metric("shutterline_stage_seconds_sum", stage=stage, **temporal) for stage in STAGES
    ]
    assert min(stages_s) > 0
    assert sum(stages_s) == pytest.approx(
        server.metric("shutterline_frame_seconds_sum", **temporal)
    )
    assert server.metric("shutterline_frames_total", outcome="refused") == 1
    assert server.metric("shutterline_clipped_pixels_total", task="temporal") == 5 * 16 * 64
    assert server.metric("shutterline_fallback_frames_total") == 1
    assert server.metric("shutterline_dropped_frames_total") == live.counts["dropped"] > 0
    assert (
        server.metric("shutterline_buffered_frames")
        == server.metric("shutterline_queued_frames")
        == 0
    )
    lines = list(map(json.loads, server.log.splitlines()))
    opened, ended = (line for line in lines if line.get("stream") == stream.server_id)
    assert (opened["camera"], ended["outcome"]) == (described.name, "ok")

    status = json.loads(
        succeed("client", "status", "--json", "--interval=0.1", "--server", server.address)
    )
    assert (status["device"], status["streams_open"]) == ("cpu", 0)
    assert status["tasks"]["denoise"]["dropped"] == live.counts["dropped"]
    assert "0 of 64 streams" in succeed(
        "client", "status", "--interval=0.1", "--server", server.address
    )
    server.kill()
    assert "Cannot reach" in refusal("client", "status", "--server", server.address)


def test_the_benchmark_reports_the_rate_that_it_was_asked_to_send_at(server):
    flags = ("--size=64x32", "--seconds=1", "--fps=16", "--server", server.address)
    (row,) = json.loads(succeed("client", "benchmark", "--json", "--tier=fast", *flags))
    assert row["frames"] in (8, 16, 24)
    assert row["frames_per_s"] <= 16 * row["frames"] / (row["frames"] - 1)
    assert row["down_mb_per_s"] == pytest.approx(row["frames_per_s"] * 64 * 32 * 3 / 1e6)
    assert row["stages_ms"].keys() == set(STAGES)
    assert "physics" in succeed("client", "benchmark", "--task=restore", "--pattern=rgb", *flags)
    assert "--size 640" in refusal("client", "benchmark", "--size=640")
