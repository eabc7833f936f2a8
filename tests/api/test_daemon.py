"""The command line, the status, and the memory limit."""

import itertools
import json
import re

import numpy as np
import pytest
from harness import run_to_end, to_npy


def test_help_and_version(api):
    assert run_to_end("--version").stdout == f"tensord {api.get('/v1/status').json()['version']}\n"
    shown = run_to_end("--help")
    assert shown.returncode == 0
    for flag in "host", "port", "workers", "isa", "max-memory", "max-body", "max-queue", "timeout":
        assert f"--{flag} " in shown.stdout


def test_a_bad_setting_is_named():
    for refused, words in [
        (run_to_end("--wrokers", "2"), 'did you mean "workers"'),
        (run_to_end(TENSORD_MAX_MEMORY="lots"), "TENSORD_MAX_MEMORY"),
    ]:
        assert (refused.returncode, refused.stdout) == (2, "")
        assert words in refused.stderr


def test_a_port_in_use(daemon):
    refused = run_to_end("--port", str(daemon.port))
    assert refused.returncode == 1 and "in use" in refused.stderr


def test_listening_beyond_loopback_must_be_asked_for():
    refused = run_to_end("--host", "0.0.0.0", "--port", "0")
    assert refused.returncode == 1 and "--no-auth" in refused.stderr
    assert "TENSORD_TOKEN" in refused.stderr


def test_the_status_shows_the_settings(start):
    daemon = start("--isa=portable", "--max-memory", "1G", TENSORD_WORKERS="5", TENSORD_ISA="neon")
    with daemon.client() as api:
        status = api.get("/v1/status").json()
    assert (status["isa"], status["workers"]) == ("portable", 5)
    assert 0 < status["memory"]["used"] < status["memory"]["limit"] == 2**30
    assert status["limits"]["body_bytes"] == 2**31


def test_the_line_to_try_works(start):
    daemon = start()
    line = daemon.process.stdout.readline()
    port, path, body = re.fullmatch(r"try: curl http://\S+:(\d+)(\S+) -d '(.*)'\n", line).groups()
    assert int(port) == daemon.port
    with daemon.client() as api:
        x = json.loads(body)["inputs"]["x"]
        assert api.post(path, body).ok().json()["grads"]["x"]["data"] == [2 * v for v in x]


def test_a_full_daemon_can_still_delete(start):
    with start("--max-memory", "8M", "--workers", "1").client() as api:
        api.put("/v1/tensors/x", to_npy(np.zeros(2**21))).fails(507, "out_of_memory")
        names = (f"/v1/tensors/x{i}" for i in itertools.count())
        for count in 100_000, 1000, 1:
            while (reply := api.put(next(names), to_npy(np.zeros(count)))).status == 201:
                pass
            reply.fails(507, "out_of_memory")
        assert api.get("/v1/tensors?prefix=x").ok().json()["tensors"]
        api.delete("/v1/tensors?prefix=x").ok()
        api.store("x", np.zeros(100_000))


@pytest.mark.parametrize("body", [np.ones(100_000), to_npy(np.ones(100_000))], ids=["json", "npy"])
def test_memory_comes_back(start, body):
    with start().client() as api:
        idle = api.memory_used()
        api.put("/v1/tensors/x", body).ok()
        assert 800_000 <= api.memory_used() - idle < 1_000_000
        api.get("/v1/tensors/x").ok()
        api.load("x")
        api.delete("/v1/tensors/x").ok()
        assert api.memory_used() - idle < 2000  # the table of workspaces stays
