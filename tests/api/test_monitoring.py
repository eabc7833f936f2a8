"""Metrics, logs and request ids."""

import contextlib
import json
import os
import re
import shlex
import shutil
import subprocess
from datetime import datetime, timezone

import pytest
from harness import BINARY, PATIENCE, ROOT, Client, environment, wait_until

GRAD = {"program": "sum(x ** 2)", "inputs": {"x": [1, 2]}, "wrt": ["x"]}


def test_resident_memory_is_the_kernel_s_figure(start):
    daemon = start()
    with daemon.client() as api, open(f"/proc/{daemon.process.pid}/status") as status:
        resident = api.metrics()["process_resident_memory_bytes"]
        kibibytes = int(re.search(r"VmRSS:\s*(\d+)", status.read())[1])
    assert resident == pytest.approx(1024 * kibibytes, rel=0.25)


def test_requests_are_counted_by_route(start):
    with start("--max-memory", "64M").client() as api:
        for name in "ab":
            api.put(f"/v1/tensors/{name}", [1]).ok()
            api.post("/v1/grad", GRAD).ok()
            api.request(f"BREW{name}", f"/{name}").fails(404, "not_found")
            api.post("/v1/grad", "{", {"Idempotency-Key": "k"}).fails(400, "bad_json")
        api.put("/v1/tensors/a", [2]).ok()
        seen = api.metrics()
    put, call = 'method="PUT",route="/v1/tensors/{name}"', 'method="POST",route="/v1/{verb}"'
    other = 'method="other",route="other"'
    assert {k: v for k, v in seen.items() if re.match("tensord_(requests|errors)_total", k)} == {
        f'tensord_requests_total{{{put},status="201"}}': 2,
        f'tensord_requests_total{{{put},status="200"}}': 1,
        f'tensord_requests_total{{{call},status="200"}}': 2,
        f'tensord_requests_total{{{call},status="400"}}': 2,
        f'tensord_requests_total{{{other},status="404"}}': 2,
        f'tensord_errors_total{{{call},code="bad_json"}}': 2,
        f'tensord_errors_total{{{other},code="not_found"}}': 2,
    }
    duration = "tensord_request_duration_seconds"
    buckets = [v for k, v in seen.items() if k.startswith(f"{duration}_bucket{{{put}")]
    assert buckets == sorted(buckets) and buckets[-2:] == [3, 3]
    assert seen[f"{duration}_count{{{put}}}"] == 3 and 0 < seen[f"{duration}_sum{{{put}}}"] < 100
    assert seen["tensord_plan_cache_hits_total"] >= 1 and seen["tensord_plan_cache_bytes"] > 0
    assert seen["tensord_plan_cache_misses_total"] >= 1
    assert 0 < seen["tensord_memory_used_bytes"] < seen["tensord_memory_limit_bytes"] == 64 << 20


def test_gauges_follow_connections_and_requests(start):
    def gauges():
        seen = api.metrics()
        return seen["tensord_connections"], seen["tensord_requests_in_flight"]

    daemon = start()
    with daemon.client() as api:
        with daemon.socket() as halfway:
            halfway.sendall(b"PUT /v1/tensors/x HTTP/1.1\r\nHost: localhost\r\n")
            halfway.sendall(b"Content-Length: 9\r\n\r\n[")
            wait_until(lambda: gauges() == (2, 2))
        wait_until(lambda: gauges() == (1, 1))
        assert [v for k, v in api.metrics().items() if 'status="499"' in k] == [1]


def test_promtool_finds_no_fault(api):
    promtool = shutil.which("promtool", path=f"{ROOT}/build/promtool/usr/bin:{os.environ['PATH']}")
    if not promtool:
        pytest.skip("there is no promtool; `make test` fetches it where there is apt")
    api.post("/v1/grad", GRAD).ok()
    api.get("/v1/tensors/absent")
    subprocess.run([promtool, "check", "metrics"], input=api.get("/metrics").ok().body, check=True)


def test_request_ids(api):
    def id_for(given):
        return api.get("/nowhere", {"X-Request-Id": given}).headers["X-Request-Id"]

    assert id_for("trace-1.A_b") == "trace-1.A_b"
    made = [id_for(odd) for odd in ("", "a b", 'a"', "é", "x" * 129)]
    made += [api.get("/healthz").headers["X-Request-Id"] for _ in range(3)]
    assert len(set(made)) == len(made) and all(re.fullmatch("[0-9a-f]{16}", each) for each in made)


@contextlib.contextmanager
def logging_to(stderr, *flags, **options):
    """A client of a daemon that must outlast whatever becomes of its standard error."""
    command = [BINARY, "--port=0", *flags]
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.PIPE, stderr=stderr, **options
    ) as daemon:
        try:
            with Client(int(daemon.stdout.readline().rsplit(b":", 1)[1])) as api:
                yield api
            daemon.terminate()
            assert daemon.wait(PATIENCE) == 0
        finally:
            daemon.kill()


def test_a_json_log(tmp_path):
    odd = b'/"\\\x1b[2J\xff\xc2\x9b\xe2\x80\xa8\xc3\xa9'
    flags = "--log-level=info", "--log-format=json", "--token=s3cret"
    with (tmp_path / "log").open("wb") as log, logging_to(log, *flags) as api:
        token = {"Authorization": "Bearer s3cret"}
        api.put("/v1/tensors/x", [1], token | {"X-Request-Id": "first"}).ok()
        api.get("/healthz").ok()
        api.get("/v1/status?token=s3cret", token | {"X-Request-Id": "s3cret"})
        api.get("/" + "x" * 5000, {"Authorization": "Bearer s3cre"})
        api.connection.sock.sendall(b"GET " + odd + b" HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert api.connection.sock.recv(4096).startswith(b"HTTP/1.1 401")
    text = (tmp_path / "log").read_text("utf-8")
    assert "s3cre" not in text and text.replace("\n", "").isprintable()
    lines = [json.loads(line) for line in text.splitlines()]
    assert "listening" in lines[0]["msg"] and "shutting down" in lines[-1]["msg"]
    put, query, long, strange = lines[1:-1]
    when = datetime.strptime(put.pop("time"), "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs((datetime.now(timezone.utc) - when).total_seconds()) < PATIENCE
    assert put.pop("duration_ms") > 0
    assert put == {
        "level": "info",
        "msg": "request",
        "request_id": "first",
        "status": 201,
        "peer": "127.0.0.1",
        "method": "PUT",
        "path": "/v1/tensors/x",
        "workspace": "default",
    }
    assert (query["path"], query["code"]) == ("/v1/status", "bad_request")
    assert long["path"].endswith("x...") and "workspace" not in long
    assert strange["path"] == odd.decode(errors="replace")


def test_by_default_only_the_daemons_own_failures_are_logged(tmp_path):
    with (tmp_path / "log").open("wb") as log, logging_to(log, "--max-memory=8M") as api:
        api.post("/v1/grad", GRAD).ok()
        api.get("/nowhere").fails(404, "not_found")
        large = {"program": "zeros([10000000])", "store": {"outputs/out": "x"}}
        reply = api.post("/v1/run", large, {"Tensord-Workspace": 'a "b" level=error'})
    (line,) = (tmp_path / "log").read_text().splitlines()
    fields = dict(field.split("=", 1) for field in shlex.split(line))
    assert (fields["level"], fields["status"], fields["code"]) == ("warn", "507", "out_of_memory")
    assert fields["request_id"] == reply.headers["X-Request-Id"]
    assert fields["workspace"] == 'a "b" level=error'


@pytest.mark.parametrize("fate", ["stalled", "broken"])
def test_a_reader_of_the_log_cannot_stop_the_daemon(fate):
    ends = os.pipe()
    with open(ends[0], "rb") as reader, open(ends[1], "wb") as writer:
        if fate == "broken":
            reader.close()
        with logging_to(writer, "--log-level=info") as api:
            for _ in range(700 if fate == "stalled" else 2):  # past the pipe and both buffers
                api.get("/" + "x" * 1000).fails(404, "not_found")
            wait_until(lambda: api.metrics()["tensord_log_lines_dropped_total"] > 0)


def test_standard_error_may_be_closed_from_the_start():
    with logging_to(None, "--log-level=debug", preexec_fn=lambda: os.close(2)) as api:
        api.post("/v1/grad", GRAD).ok()
        assert api.metrics()["tensord_log_lines_dropped_total"] == 0
