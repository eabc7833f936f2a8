"""Tokens, roles, workspaces, CORS, and the binary's hardening."""

import subprocess

import pytest
from harness import ASYNC, BINARY, Daemon

TOKENS = """
# Two teams.
ann-writes    write    ann   1M
ann-computes  compute  ann
bob-writes    write    bob
"""
PAGE = "https://app.example"


def bearer(token, **headers):
    return {"Authorization": f"Bearer {token}", **headers}


ANN, ANNS_MODEL, BOB = bearer("ann-writes"), bearer("ann-computes"), bearer("bob-writes")


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    file = tmp_path_factory.mktemp("access") / "tokens"
    file.write_text(TOKENS)
    origins = "--cors-origin", f"http://other.example:80, {PAGE}/", "--cors-origin=app://local"
    with Daemon("--tokens-file", file, *origins, TENSORD_TOKEN="root") as daemon:
        with daemon.client() as api:
            api.put("/v1/tensors/weights", [1, 2], ANN).ok()
            api.put("/v1/graphs/model", "sum(weights ** 2)", ANN).ok()
        yield daemon


@pytest.fixture
def api(guarded):
    with guarded.client() as client:
        yield client


def test_strangers_learn_nothing_of_routes(api):
    replies = [
        api.get(path).fails(401, "unauthorized")
        for path in ("/v1/status", "/metrics", "/v1/tensors/weights", "/v1/tensor", "/v1/grad?a=1")
    ]
    assert {reply.body for reply in replies} == {replies[0].body}
    for reply in replies:
        assert reply.headers["WWW-Authenticate"] == 'Bearer realm="tensord"'
        assert "Allow" not in reply.headers
    api.delete("/healthz").fails(401, "unauthorized")


def test_health_checks_are_open(api):
    for path in "/healthz", "/readyz":
        api.get(path).ok()
        api.get(path, bearer("stale")).ok()


@pytest.mark.parametrize("token", ["ann-write", "ann-writess", "ANN-WRITES", "root, Bearer root"])
def test_a_wrong_token(api, token):
    reply = api.get("/v1/status", bearer(token)).fails(401, "unauthorized")
    assert 'error="invalid_token"' in reply.headers["WWW-Authenticate"]
    assert token.encode() not in reply.body


def test_the_scheme(api):
    api.get("/v1/status", {"Authorization": "bearer   root"}).ok()
    for header in "root", "Basic root", "Bearer", "Bearerroot":
        api.get("/v1/status", {"Authorization": header}).fails(401, "unauthorized")


@pytest.mark.parametrize("framing", [("Content-Length", "9"), ("Transfer-Encoding", "chunked")])
@pytest.mark.parametrize(("token", "status"), [("wrong", 401), ("ann-computes", 403)])
def test_a_refusal_does_not_wait_for_the_body(api, framing, token, status):
    api.connection.putrequest("PUT", "/v1/tensors/x")
    api.connection.putheader(*framing)
    api.connection.putheader("Authorization", f"Bearer {token}")
    api.connection.endheaders()
    assert api.receive().status == status


def test_compute_reads_and_calls(api):
    assert api.get("/v1/status", ANNS_MODEL).json()["role"] == "compute"
    assert api.get("/v1/tensors/weights", ANNS_MODEL).json()["data"] == [1, 2]
    reply = api.post("/v1/graphs/model/grad", {"wrt": ["weights"]}, ANNS_MODEL)
    assert reply.ok().json()["grads"]["weights"]["data"] == [2, 4]
    job = api.post("/v1/graphs/model/run", {}, ANNS_MODEL | ASYNC)
    assert job.status == 202
    api.delete(job.headers["Location"], ANNS_MODEL).ok()


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/v1/tensors/new", [1]),
        ("PATCH", "/v1/tensors/weights", 0),
        ("DELETE", "/v1/tensors/weights", None),
        ("POST", "/v1/tensors", {"new": [1]}),
        ("DELETE", "/v1/tensors?prefix=w", None),
        ("PUT", "/v1/graphs/model", "1"),
        ("DELETE", "/v1/graphs/model", None),
        # These would fail otherwise too, but only once they were read or planned.
        ("POST", "/v1/train", "{"),
        ("POST", "/v1/graphs/model/train", {"wrt": ["absent"]}),
        ("POST", "/v1/ops/add", {"inputs": ["absent", 1], "store": "weights"}),
        ("POST", "/v1/run", {"program": "absent", "store": {"outputs/out": "new"}}),
    ],
)
def test_compute_stores_nothing(api, method, path, body):
    def contents():
        return [api.get(f"/v1/{shelf}", ANN).ok().json() for shelf in ("tensors", "graphs")]

    before = contents()
    for how in {}, ASYNC, {"Idempotency-Key": path}:
        api.request(method, path, body, ANNS_MODEL | how).fails(403, "forbidden", "compute")
    assert contents() == before


def test_a_token_has_one_workspace(api):
    api.get("/v1/tensors/weights", ANN | {"Tensord-Workspace": "ann"}).ok()
    api.get("/v1/tensors/weights", BOB | {"Tensord-Workspace": "ann"}).fails(403, "forbidden")
    api.get("/v1/status", bearer("root") | {"Tensord-Workspace": "default"}).ok()
    api.get("/v1/status", bearer("root") | {"Tensord-Workspace": "ann"}).fails(403, "forbidden")


def test_nothing_names_what_another_workspace_holds(api):
    assert b"weights" in api.get("/v1/tensors/weight", ANN).body
    job = api.post("/v1/graphs/model/run", {}, ANN | ASYNC).ok()
    api.get(job.headers["Location"], BOB).fails(404, "not_found")
    paths = "/v1/tensors/weight", "/v1/graphs/mode", "/v1/tensors", "/v1/graphs", "/v1/jobs"
    replies = [api.get(path, BOB) for path in (*paths, "/v1/status", "/metrics")]
    replies += [api.post("/v1/run", {"program": p}, BOB) for p in ("weight", 'call("mode")')]
    for reply in replies:
        assert not any(word in reply.body for word in (b"weights", b"model", b'"ann"'))


def test_the_files_quota_is_the_workspaces(api):
    raw = "/v1/tensors/large?format=raw&dtype=uint8&shape=2000000"
    api.put(raw, bytes(2_000_000), ANN).fails(413, "too_large", "quota")
    api.put(raw, bytes(2_000_000), BOB).ok()


def test_tokens_stand_in_for_the_host_check(api):
    api.get("/v1/status", ANN | {"Host": "tensord.example"}).ok()
    api.get("/v1/status", ANN | {"Origin": "https://evil.example"}).fails(403, "forbidden")


def test_a_preflight_needs_no_token(api):
    asking = {"Origin": PAGE, "Access-Control-Request-Method": "PUT"}
    for path in "/v1/tensors/x?dtype=int8", "/nowhere":
        reply = api.request("OPTIONS", path, None, asking)
        assert (reply.status, reply.headers["Access-Control-Allow-Origin"]) == (204, PAGE)
        assert "PUT" in reply.headers["Access-Control-Allow-Methods"]
        allowed = reply.headers["Access-Control-Allow-Headers"].split(", ")
        assert {"Authorization", "Content-Type", "If-Match", "*"} <= set(allowed)
    api.request("OPTIONS", "/v1/status", None, {"Origin": PAGE}).fails(401, "unauthorized")
    api.request("OPTIONS", "/", None, asking | {"Origin": "null"}).fails(403, "forbidden")


@pytest.mark.parametrize("origin", [PAGE, "http://other.example", "app://local"])
def test_allowed_pages_may_read_replies_and_errors(api, origin):
    for path, token, status in ("weights", ANN, 200), ("x", ANN, 404), ("x", {}, 401):
        reply = api.get(f"/v1/tensors/{path}", token | {"Origin": origin})
        assert reply.status == status and "Origin" in reply.headers.get_all("Vary")
        assert reply.headers.get_all("Access-Control-Allow-Origin") == [origin]
        exposed = reply.headers["Access-Control-Expose-Headers"].split(", ")
        assert {"ETag", "Server-Timing", "Location", "Retry-After"} <= set(exposed)


@pytest.mark.parametrize("origin", ["http://app.example", f"{PAGE}.evil.example", f"{PAGE}:1"])
def test_other_pages_may_not(api, origin):
    reply = api.get("/v1/status", ANN | {"Origin": origin}).fails(403, "forbidden", "Origin")
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_any_origin(start):
    with start("--cors-origin", "*").client() as api:
        reply = api.get("/v1/status", {"Origin": PAGE}).ok()
        assert reply.headers["Access-Control-Allow-Origin"] == "*"
        api.get("/v1/status", {"Host": "evil.example"}).fails(403, "forbidden", "Host")


def readelf(*flags):
    return subprocess.check_output(["readelf", "-W", *flags, BINARY], text=True)


def test_the_binary_is_hardened():
    segments = {line.split()[0]: line for line in readelf("-l").splitlines() if line.strip()}
    assert "GNU_RELRO" in segments and " RW " in segments["GNU_STACK"]
    assert "BIND_NOW" in readelf("-d") and " PIE" in readelf("-d")
    symbols = readelf("--dyn-syms")
    if "san_" in symbols:
        return  # a sanitizer takes the place of the rest
    assert "__stack_chk_fail" in symbols
    switches = readelf("-p", ".GCC.command.line")
    assert "-fstack-clash-protection" in switches
    assert "printf_chk" in symbols or " -O" not in switches.replace(" -O0", "")
