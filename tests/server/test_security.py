import os
import subprocess
import sys

import psutil
import pytest
import trustme

from shutterline.client import AccessError, Client, Credentials, UnavailableError
from tests.running import eventually, refusal
from tests.scenes import camera, panning

TOKEN = "a-token-of-sixteen-or-more"
FRAME = panning(1, 16, 16)[0]


def denoise(address, **credentials):
    with Client(address, credentials=Credentials(**credentials)) as client:
        return client.denoise(FRAME, camera("mono")).shape


def test_a_token_is_required_once_set(start_server):
    server = start_server(SHUTTERLINE_TOKEN=f"{TOKEN}\r\n")
    assert denoise(server.address, token=TOKEN) == denoise(server.address, token=f"{TOKEN}\n")
    for token in (None, TOKEN + "x"):
        with pytest.raises(AccessError):
            denoise(server.address, token=token)
    assert "token" in refusal("client", "models", "--server", server.address)
    assert server.log.count("Refused a call without the token") == 3
    assert TOKEN not in server.log


def test_mutual_tls_admits_only_certificates_of_its_authority(start_server, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    for name, signer in (("server", authority), ("friend", authority), ("stranger", trustme.CA())):
        signer.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / name)

    def identity(name):
        return {"tls_ca": ca, "tls_cert": tmp_path / name, "tls_key": tmp_path / name}

    tls = ("--tls-cert", tmp_path / "server", "--tls-key", tmp_path / "server")
    assert denoise(start_server(*tls).address, tls_ca=ca) == (16, 16)
    server = start_server(*tls, "--tls-client-ca", ca)
    assert denoise(server.address, **identity("friend")) == (16, 16)
    for credentials in ({}, {"tls_ca": ca}, identity("stranger")):
        with pytest.raises(UnavailableError):
            denoise(server.address, **credentials)


def test_unsafe_or_wrong_settings_are_refused_before_listening(tmp_path):
    (config := tmp_path / "server.toml").write_text("max-stream = 3")
    assert "--allow-unauthenticated" in refusal("server", "--listen", "0.0.0.0:0")
    assert "did you mean max_streams" in refusal("server", "--config", config)
    assert "HOST:PORT" in refusal("server", "--listen", "50051")
    assert "hunter2" not in refusal("server", "--token", "hunter2")


def test_flags_override_the_environment_which_overrides_the_file(tmp_path):
    (config := tmp_path / "server.toml").write_text('device = "file"')
    environment = os.environ | {"SHUTTERLINE_DEVICE": "environment"}
    assert "'file'" in refusal("server", "--config", config)
    assert "'environment'" in refusal("server", "--config", config, env=environment)
    assert "'flag'" in refusal("server", "--config", config, "--device=flag", env=environment)


def test_a_private_server_admits_only_its_owner_and_dies_with_it():
    script = (
        "from shutterline.client import Client; s = Client().connection.private; "
        "print(s.address, s.process.pid); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-uc", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as owner:
        address, pid = owner.stdout.readline().split()
        private = psutil.Process(int(pid))
        assert address.startswith("127.0.0.1:")
        with pytest.raises(AccessError):
            denoise(address)
        owner.kill()

    def gone():
        try:
            return private.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(gone)
