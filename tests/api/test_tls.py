"""HTTPS, with certificates made on the spot."""

import http.client
import os
import re
import socket
import ssl
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import (
    PATIENCE,
    Client,
    Daemon,
    make_certificate,
    run_to_end,
    wait_until,
)
from numpy.testing import assert_array_equal


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    make_certificate(folder)
    make_certificate(folder, "other-")
    lock = "openssl pkey -in key -aes128 -passout pass:word -out locked-key"
    subprocess.run(lock.split(), cwd=folder, check=True, capture_output=True)
    (folder / "cut-cert").write_text((folder / "cert").read_text()[:200])
    return folder


@pytest.fixture(scope="module")
def secure(files):
    with Daemon("--tls-cert", files / "cert", "--tls-key", files / "key", "--workers=1") as daemon:
        yield daemon


@pytest.fixture
def connect(secure, files):
    def connect():
        trust = ssl.create_default_context(cafile=files / "cert")
        client = Client(secure.port)
        client.connection = http.client.HTTPSConnection(
            "127.0.0.1", secure.port, timeout=PATIENCE, context=trust
        )
        return client

    return connect


def test_the_ready_line_says_https(secure):
    assert f"curl https://127.0.0.1:{secure.port}/" in secure.process.stdout.readline()


def test_large_bodies_both_ways(connect, rng):
    x = rng.normal(size=500_000)
    with connect() as api:
        api.store("x", x)
        assert_array_equal(api.load("x"), x)
        assert_array_equal(api.run("x * 2"), x * 2)
        api.put("/v1/nowhere", bytes(4 << 20)).fails(404, "not_found")


def test_its_own_origin_is_https(secure, connect):
    with connect() as api:
        api.get("/v1/status", {"Origin": f"https://127.0.0.1:{secure.port}"}).ok()
        api.get("/v1/status", {"Origin": f"http://127.0.0.1:{secure.port}"}).fails(403, "forbidden")


def test_plain_http_gets_no_answer(secure):
    with secure.client() as api, pytest.raises((http.client.HTTPException, ConnectionError)):
        api.get("/healthz")


def test_a_hang_up_stops_the_work(connect):
    def count(pattern):
        return sum(value for series, value in api.metrics().items() if re.match(pattern, series))

    with connect() as api:
        api.store("A", np.eye(1024))
        with connect() as leaver:
            leaver.send("POST", "/v1/run", {"program": "a = A\n" + "a = a @ A\n" * 20_000})
            wait_until(lambda: count("tensord_requests_in_flight") == 2)
            time.sleep(0.1)  # several patrols, none of which may take it for gone
            assert count("tensord_requests_in_flight") == 2
        wait_until(lambda: count('tensord_errors_total.*code="cancelled"}') == 1)


def test_a_stalled_handshake_costs_no_cpu(secure, connect):
    def cpu_seconds():
        fields = Path(f"/proc/{secure.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    with socket.create_connection(("127.0.0.1", secure.port)) as stalled, connect() as api:
        stalled.sendall(b"\x16\x03\x01")
        api.get("/healthz").ok()
        before = cpu_seconds()
        time.sleep(0.4)
        assert cpu_seconds() - before < 0.05
        api.store("x", np.ones(100_000))
        assert api.load("x").sum() == 100_000


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--tls-cert cert", "needs --tls-key"),
        ("--tls-key key", "needs --tls-cert"),
        ("--tls-cert cert --tls-key absent", "--tls-key: cannot read absent: No such file"),
        ("--tls-cert cert --tls-key other-key", "other-key does not match"),
        ("--tls-cert key --tls-key cert", "--tls-cert: key holds no CERTIFICATE"),
        ("--tls-cert cert --tls-key locked-key", "passphrase"),
        ("--tls-cert cut-cert --tls-key key", "cannot use cut-cert"),
    ],
)
def test_a_bad_pair_is_explained(files, flags, words):
    refused = run_to_end("--port=0", *flags.split(), cwd=files)
    assert (refused.returncode, refused.stdout) == (1, "") and words in refused.stderr
