"""Routing, and HTTP itself."""

import contextlib
import resource

import numpy as np
import pytest
from harness import head_of, read_reply, to_npy, wait_until
from numpy.testing import assert_array_equal


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/v1/tensor/x", '"tensors"'),
        ("/v1/gard", '"grad"'),
        ("/v1/graphs/g/hesian", '"hessian"'),
        ("/helthz", '"healthz"'),
        ("/v1/tensors/a/b", "%2F"),
        ("/v1/graphs/g/run/on/and/on", "no route"),
        ("/v1", "no route"),
    ],
)
def test_unknown_routes(api, path, advice):
    api.post(path, {}).fails(404, "not_found", advice)


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("GET", "/v1/grad", "POST"),
        ("POST", "/v1/status", "GET, HEAD"),
        ("POST", "/v1/tensors/x", "GET, HEAD, PUT, PATCH, DELETE"),
    ],
)
def test_wrong_methods(api, method, path, allowed):
    assert api.request(method, path).fails(405, "method_not_allowed").headers["Allow"] == allowed


def test_the_query_is_checked(api):
    api.get("/v1/tensors?prefx=a").fails(400, "bad_request", 'did you mean "prefix"')
    api.put("/v1/tensors/x?slice=0", [1]).fails(400, "bad_request", "slice")
    api.get("/v1/tensors?limit=1&limit=2").fails(400, "bad_request", "twice")
    api.get("/v1/tensors?%FF%22=1").fails(400, "bad_request")
    api.get("/v1/tensors?prefix=a%00").fails(400, "bad_request", "%00")
    api.get("/v1/tensors?&%6Cimit=1&").ok()


def test_a_refusal_keeps_the_connection(api):
    api.get("/healthz").ok()
    sock = api.connection.sock
    api.put("/v1/nothing", b"1" * 100_000).fails(404, "not_found")
    api.get("/healthz").ok()
    assert api.connection.sock is sock


def test_json_ends_in_one_newline_and_files_do_not(api):
    api.store("x", np.ones(100_000))
    job = api.post("/v1/run", {"program": "x"}, {"Prefer": "respond-async"}).json()["id"]
    jobs = f"/v1/jobs/{job}?wait=60", f"/v1/jobs/{job}/result"
    for path in "/healthz", "/v1/tensors/x", "/v1/tensors/y", "/v2/models/y", "/Info", *jobs:
        body = api.get(path).body
        assert body.endswith(b"}\n") and body.count(b"\n") == 1, path
    assert len(api.get("/v1/tensors/x?format=raw").body) == 800_000


def test_head(api):
    api.store("x", np.ones(100_000))
    for path in "/v1/tensors/x", "/v1/tensors/x?format=npy", "/v1/tensors/y":
        head, get = api.request("HEAD", path), api.get(path)
        assert (head.status, head.body) == (get.status, b"")
        assert int(head.headers["Content-Length"]) == len(get.body)


@pytest.mark.parametrize("count", [3, 300_000])
def test_chunked_bodies(api, count):
    file = to_npy(np.arange(count))
    chunks = (file[at : at + 9973] for at in range(0, len(file), 9973))
    api.connection.request("PUT", "/v1/tensors/x", chunks, {"Tensord-Workspace": api.workspace})
    api.receive().ok()
    assert_array_equal(api.load("x"), np.arange(count))


def test_chunks_overrule_a_content_length(api):
    array = np.arange(300_000)
    headers = {"Transfer-Encoding": "chunked", "Content-Length": "70000"}
    headers["Tensord-Workspace"] = api.workspace
    file = to_npy(array)
    body = b"%x\r\n%b\r\n0\r\n\r\n" % (len(file), file)
    api.connection.request("PUT", "/v1/tensors/x", body, headers)
    api.receive().ok()
    assert_array_equal(api.load("x"), array)


def test_expect_continue(daemon):
    body = b'{"program": "1 + 1"}'
    expecting = "Expect: 100-continue", f"Content-Length: {len(body)}"
    with daemon.socket() as sock:
        sock.sendall(head_of("POST /v1/run", *expecting))
        assert sock.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        sock.sendall(body)
        assert read_reply(sock).json()["outputs"]["out"]["data"] == 2
        sock.sendall(head_of("POST /v1/walk", *expecting))
        assert sock.recv(100).startswith(b"HTTP/1.1 404")


def test_pipelined_requests_are_answered_in_order(daemon):
    bodies = [f'{{"program": "{n} * 1000003"}}' for n in (1, 2, 3)]
    requests = [head_of("POST /v1/run", f"Content-Length: {len(b)}") + b.encode() for b in bodies]
    with daemon.socket() as sock, sock.makefile("rb") as file:
        sock.sendall(b"".join(requests) + head_of("GET /healthz", "Connection: close"))
        replies = file.read()
    assert replies.index(b":1000003") < replies.index(b":2000006") < replies.index(b":3000009")


def test_the_body_limit(start):
    daemon = start("--max-body", "1K")
    with daemon.socket() as sock:
        sock.sendall(head_of("PUT /v1/tensors/x", "Content-Length: 1025"))
        read_reply(sock).fails(413, "too_large", "1024", "--max-body")
    with daemon.client() as api:
        api.put("/v1/tensors/x", b"1".ljust(1024)).ok()
        # This client reads nothing until it has sent it all.
        api.put("/v1/tensors/x", b"2".ljust(30_000_000)).fails(413, "too_large")
        api.connection.request("PUT", "/v1/tensors/x", iter([b"3".ljust(1000)] * 2))
        api.receive().fails(413, "too_large")
        assert api.load("x") == 1


def test_an_abandoned_upload_leaves_nothing(start):
    daemon = start()
    with daemon.client() as api:
        idle = api.memory_used()
        with daemon.socket() as sock:
            sock.sendall(head_of("PUT /v1/tensors/x", "Content-Length: 1000000") + b"1" * 100_000)
            wait_until(lambda: api.memory_used() > idle)
        wait_until(lambda: api.memory_used() == idle)
        api.get("/v1/tensors/x").fails(404, "not_found")


def test_idle_connections_make_way(start):
    daemon = start()
    with daemon.client() as api:
        limit = api.get("/v1/status").json()["limits"]["connections"]
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(daemon.socket()) for _ in range(limit + 100)]
        with daemon.client() as api:
            assert api.run("1 + 1") == 2
        assert idle[0].recv(1) == b""


@pytest.mark.parametrize("host", ["localhost", "LocalHost:1", "127.8.0.1:80", "[::1]:8470"])
def test_loopback_hosts_and_their_own_pages(api, host):
    api.get("/v1/status", {"Host": host, "Origin": f"http://{host}"}).ok()


@pytest.mark.parametrize(
    "host", ["example.org", "localhost.example.org", "127.0.0.1.example.org", "[::2]", ""]
)
def test_other_hosts(api, host):
    api.get("/v1/status", {"Host": host}).fails(403, "forbidden", "Host")


@pytest.mark.parametrize("origin", ["https://example.org", "null", "http://127.0.0.1:1", ""])
def test_other_origins(api, origin):
    api.put("/v1/tensors/x", [1], {"Origin": origin}).fails(403, "forbidden", "Origin")
    api.get("/v1/tensors/x").fails(404, "not_found")
