"""Has Compose read its file, and runs the two services' programs with its tokens and settings."""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

import pytest
from harness import PATIENCE, ROOT, Client, Daemon

PROMETHEUS = ROOT / "build/promtool/usr/bin"


def output(*command):
    return subprocess.check_output(command, text=True, timeout=PATIENCE).strip()


@pytest.fixture
def folder(tmp_path):
    copy = tmp_path / "compose"
    shutil.copytree(ROOT / "deploy/compose", copy, ignore=shutil.ignore_patterns("secrets"))
    output(copy / "make-tokens.sh")
    return copy


@pytest.fixture
def project(folder):
    compose = ROOT / "build/compose/bin/docker-compose"
    return json.loads(output(compose, "-f", folder / "compose.yaml", "config", "--format=json"))


def outside(project, service, text):
    """Replaces the paths of a service's secrets by those of their files."""
    for secret in project["services"][service]["secrets"]:
        text = text.replace(secret["target"], project["secrets"][secret["source"]]["file"])
    return text


@pytest.fixture
def daemon(project):
    variables = project["services"]["tensord"]["environment"]
    with Daemon(**{k: outside(project, "tensord", v) for k, v in variables.items()}) as started:
        yield started


def test_tokens_are_made_once_and_only_the_printed_one_writes(folder, daemon):
    token = output(folder / "make-tokens.sh")
    assert (folder / "secrets").stat().st_mode & 0o077 == 0
    scraper = (folder / "secrets/prometheus-token").read_text()
    with daemon.client() as api:
        api.put("/v1/tensors/x", "1", {"Authorization": f"Bearer {token}"}).ok()
        assert api.put("/v1/tensors/x", "1", {"Authorization": f"Bearer {scraper}"}).status == 403


def first_sample(port, query):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        time.sleep(0.1)
        try:
            with Client(port) as api:
                reply = api.get(f"/api/v1/query?query={quote(query)}")
        except ConnectionError:
            continue
        if reply.status == 200 and (samples := reply.json()["data"]["result"]):
            return samples[0]["value"][1]
    raise AssertionError(f"Prometheus never had {query}")


def test_prometheus_scrapes_with_its_token(project, daemon, tmp_path):
    (port,) = project["services"]["tensord"]["ports"]
    source = Path(project["services"]["prometheus"]["volumes"][0]["source"])
    text = outside(project, "prometheus", source.read_text()).replace("15s", "200ms")
    assert f"tensord:{port['target']}" in text
    config = tmp_path / "prometheus.yml"
    config.write_text(text.replace(f"tensord:{port['target']}", f"127.0.0.1:{daemon.port}"))
    output(PROMETHEUS / "promtool", "check", "config", config)
    if not (PROMETHEUS / "prometheus").exists():
        pytest.skip("this distribution packages promtool without the server")

    with socket.create_server(("127.0.0.1", 0)) as free:
        web = free.getsockname()[1]
    flags = [f"--config.file={config}", f"--web.listen-address=127.0.0.1:{web}"]
    command = [PROMETHEUS / "prometheus", *flags, f"--storage.tsdb.path={tmp_path / 'metrics'}"]
    with subprocess.Popen(command) as prometheus:
        try:
            assert first_sample(web, "up") == "1"
            assert first_sample(web, "tensord_build_info") == "1"
        finally:
            prometheus.kill()
