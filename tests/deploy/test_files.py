import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from tests.deploy.programs import DEPLOY, accepted
from tests.running import BIN, ROOT, SAMPLE, Server, succeed

TOKEN = "a token of some length"


def test_the_kubernetes_manifests_fit_their_schemas():
    printed = succeed("kubernetes-validate", "--strict", *sorted((DEPLOY / "kubernetes").iterdir()))
    assert printed.count("INFO") == 4, printed


def test_compose_accepts_its_file_and_mounts_what_exists():
    secrets = os.environ | {"SHUTTERLINE_TOKEN": TOKEN, "GRAFANA_PASSWORD": "secret"}
    accepted("docker-compose", "-f", DEPLOY / "compose.yaml", "config", env=secrets)
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    mounts = [volume.split(":")[0] for service in services for volume in service.get("volumes", [])]
    assert [(DEPLOY / mount).is_dir() for mount in mounts if mount[0] == "."] == [True] * 3


def test_systemd_accepts_the_unit(tmp_path):
    text = (DEPLOY / "shutterline.service").read_text().replace("/opt/shutterline/bin", str(BIN))
    (unit := tmp_path / "shutterline.service").write_text(text)
    assert "shutterline.service" not in accepted("systemd-analyze", "verify", unit)


@pytest.mark.timeout(1200)
@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_an_images_commands_work_in_a_clean_environment(target, long, tmp_path):
    if not long:
        pytest.skip("needs --long")
    text = (DEPLOY / "Dockerfile").read_text()
    install = re.search(rf"AS {target}\nRUN .*&& (pip .*)", text)[1]
    (start,), (check, *flags) = (
        json.loads(re.search(rf"{word} (\[.*)", text)[1]) for word in ("ENTRYPOINT", "CMD")
    )
    subprocess.run([sys.executable, "-m", "venv", tmp_path], check=True)
    subprocess.run(f"{tmp_path}/bin/{install}", shell=True, cwd=ROOT, check=True)
    succeed(tmp_path / "bin/client", "denoise", SAMPLE, "-o", tmp_path / "private.png")
    with Server(program=tmp_path / "bin" / start, SHUTTERLINE_TOKEN=TOKEN) as server:
        options = {"env": os.environ | {"SHUTTERLINE_TOKEN": TOKEN}}
        flags = [flag.replace("127.0.0.1:50051", server.address) for flag in flags]
        assert "denoise-bayer" in succeed(tmp_path / "bin" / check, *flags, **options)
        succeed(
            tmp_path / "bin/client",
            "denoise",
            SAMPLE,
            "-o",
            tmp_path / "a.png",
            "--server",
            server.address,
            **options,
        )
        print(server.log[:1500])
