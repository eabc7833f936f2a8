"""Where the proxy sends a request, and what it leaves as it is."""

import socket
import time

import numpy as np
import pytest
from cluster import ENDLESS, PLACEMENT, TOKENS, Cluster
from harness import ASYNC, PATIENCE, to_npy, wait_until
from numpy.testing import assert_array_equal

HOMES = {"secret-a": 0, "secret-b": 1, "secret-c": 2, "secret-e": 2}


def fill(cluster):
    for number, token in enumerate(HOMES):
        cluster.client(token).store("x", np.array([number]))


def check_filled(cluster, but=None):
    for number, (token, home) in enumerate(HOMES.items()):
        if home != but:
            assert cluster.client(token).load("x") == [number]


# ---- Routing ----


def test_each_workspace_is_on_its_replica_alone(shared):
    fill(shared)
    check_filled(shared)
    for token, home in HOMES.items():
        assert shared.holders("x", token) == [home]


def test_every_token_finds_its_workspace_on_one_connection(shared):
    fill(shared)
    api = shared.client()
    wanted = {"Bearer secret-b": 1, "Bearer secret-c": 2, "Bearer secret-b#2": 1}
    wanted |= {"Bearer secret-a": 0, "bearer   secret-b3": 1}
    for authorization, number in [*wanted.items()] * 5:
        reply = api.get("/v1/tensors/x", {"Authorization": authorization})
        assert reply.ok().json()["data"] == [number]
    assert shared.client("secret-b", "b").load("x") == [1]


def test_the_daemons_refusals_come_through(shared):
    shared.client().get("/v1/tensors").fails(401, "unauthorized", "needs a token")
    shared.client(None, "b").get("/v1/tensors").fails(401, "unauthorized")
    shared.client("wrong").get("/v1/tensors").fails(401, "unauthorized", "not one of")
    shared.client("secret-b", "c").get("/v1/tensors").fails(403, "forbidden")
    shared.client("secret-b3").put("/v1/tensors/x", [1]).fails(403, "forbidden")


def test_tokens_that_the_proxy_has_not_seen_yet_write_nowhere_else(cluster):
    cluster.tokens.write_text("secret-new write b\nsecret-a write c\n")
    for replica in range(3):
        cluster.kill(replica)
        cluster.start(replica)
    for token in ["secret-new", "secret-a"] * 3:
        cluster.client(token).put("/v1/tensors/x", [1]).fails(403, "forbidden")


def test_without_tokens_the_header_picks(tmp_path):
    with Cluster(tmp_path, None, "default 1\nc 2\n") as cluster:
        for workspace, home in {None: 1, "c": 2, "not, listed": 0}.items():
            cluster.client(None, workspace).store("x", np.array([home]))
            assert cluster.holders("x", None, workspace) == [home]
        cluster.kill(1)
        cluster.client().get("/").ok()


def test_no_token_is_logged_or_written_down(shared):
    fill(shared)
    shared.client("secret-wrong").get("/v1/status?token=secret-a")
    wait_until(lambda: "status=401" in shared.log.read_text())
    for name in ["proxy.log", "tokens.map", "placement.map", "backends.cfg"]:
        assert "secret" not in (shared.folder / name).read_text()


def test_files_are_read_as_people_save_them(cluster):
    fill(cluster)
    text = TOKENS.partition("\n")[2].replace("write ", "write\u00a0\t").strip()
    for encoding, newline in [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]:
        cluster.tokens.write_text(text, encoding, newline=newline)
        cluster.place("\ufeff" + PLACEMENT.replace("\n", " \r\n"))
        check_filled(cluster)


def test_a_bad_placement_stops_the_proxy_from_starting(cluster):
    for placement, message in {
        "b 1\n\nb 2": "placement:3: this workspace is placed twice",
        "bb 1": "placement:1: no token is for this workspace",
        "b": "placement:1: expected WORKSPACE",
        "b 1 2": "placement:1: expected WORKSPACE",
    }.items():
        cluster.start_proxy(placement)
        assert cluster.proxy.wait(PATIENCE) == 1
        assert message in cluster.log.read_text()


# ---- Replicas that come and go ----


@pytest.mark.parametrize("replica", [0, 1])
def test_a_killed_replica_is_missed_and_comes_back(cluster, replica):
    fill(cluster)
    token = next(token for token, home in HOMES.items() if home == replica)
    cluster.kill(replica)
    for _ in range(5):
        reply = cluster.client(token).get("/v1/tensors/x").fails(503, "overloaded", "is down")
        assert reply.headers["Retry-After"] == "1"
        cluster.client(token).put("/v1/tensors/lost", [1]).fails(503, "overloaded")
        check_filled(cluster, but=replica)
        cluster.client().get("/").ok()
    cluster.start(replica)
    check_filled(cluster)
    assert cluster.holders("lost", token) == []


def test_a_replica_that_dies_at_work_is_not_reported_as_having_done_nothing(cluster):
    api, direct = cluster.client("secret-b"), cluster.direct(1, "secret-b")
    api.store("w", np.ones(100_000))
    api.send("POST", "/v1/train", ENDLESS)
    wait_until(lambda: direct.metrics()["tensord_requests_in_flight"] == 2)
    cluster.kill(1)
    try:
        outcome = api.receive().status
    except ConnectionError:  # if the connection to the replica was a reused one
        outcome = "closed"
    assert outcome in (502, "closed")


def test_adding_a_replica_moves_nothing(cluster):
    fill(cluster)
    cluster.tokens.write_text(TOKENS + "secret-d write d\n")
    cluster.start(3)
    cluster.place(PLACEMENT + "d 3\n")
    cluster.client("secret-d").store("x", np.array([9]))
    assert cluster.holders("x", "secret-d") == [3]
    check_filled(cluster)


def test_a_write_whose_reply_is_lost_is_not_repeated(cluster):
    cluster.place("b 3\n")
    with socket.create_server(("127.0.0.13", cluster.daemon_port)) as replica:
        replica.settimeout(PATIENCE)
        api = cluster.client("secret-b")
        api.send("POST", "/v1/ops/add", {"inputs": ["n", 1], "store": "n"})

        def next_request():
            """Takes a request that is not a health check, and hangs up."""
            while True:
                with replica.accept()[0] as connection:
                    if (data := connection.recv(65536)).startswith(b"POST"):
                        return data

        assert b"/v1/ops/add" in next_request()
        assert api.receive().status == 502  # not 503, which tells clients to repeat it
        cluster.client("secret-b").send("POST", "/v1/ops/neg", {"inputs": [1]})
        assert b"/v1/ops/neg" in next_request()


# ---- HTTP ----


def test_a_hang_up_stops_the_work(shared):
    api, direct = shared.client("secret-c"), shared.direct(2, "secret-c")
    api.store("w", np.ones(100_000))
    api.send("POST", "/v1/train", ENDLESS)
    wait_until(lambda: direct.metrics()["tensord_requests_in_flight"] == 2)
    api.close()
    hang_ups = 'tensord_requests_total{method="POST",route="/v1/{verb}",status="499"}'
    wait_until(lambda: direct.metrics().get(hang_ups) == 1)


def test_a_long_poll_waits(shared):
    api = shared.client("secret-b")
    api.store("w", np.ones(100_000))
    job = api.post("/v1/train", ENDLESS, ASYNC).ok().headers["Location"]
    began = time.monotonic()
    assert api.get(f"{job}?wait=0.3").json()["state"] in ("queued", "running")
    assert time.monotonic() - began > 0.25
    api.send("GET", f"{job}?wait=60")
    shared.client("secret-b#2").delete(job).ok()
    assert api.receive().json()["state"] == "cancelled"


def test_a_large_upload_waits_for_its_go_ahead(shared):
    array = np.arange(4_000_000, dtype=np.float64)
    body = to_npy(array)

    def offer(token):
        link = shared.enter_context(socket.create_connection(("127.0.0.1", shared.port), PATIENCE))
        link.sendall(
            f"PUT /v1/tensors/big HTTP/1.1\r\nHost: tensord\r\nAuthorization: Bearer {token}\r\n"
            f"Content-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n".encode()
        )
        return link, shared.enter_context(link.makefile("rb"))

    assert offer("wrong")[1].readline().startswith(b"HTTP/1.1 401")
    link, replies = offer("secret-c")
    assert replies.readline().startswith(b"HTTP/1.1 100")
    assert replies.readline() == b"\r\n"
    link.sendall(body)
    assert replies.readline().startswith(b"HTTP/1.1 201")
    assert_array_equal(shared.client("secret-c").load("big"), array)


def test_browsers_get_preflights_and_the_console(shared):
    browser, origin = shared.client(), "https://app.test"
    asking = {"Origin": origin, "Access-Control-Request-Method": "PUT"}
    reply = browser.request("OPTIONS", "/v1/tensors/x", None, asking).ok()
    assert reply.headers["Access-Control-Allow-Origin"] == origin
    assert b"main.js" in browser.get("/").ok().body
    browser.get("/console/main.js").ok()
    own = {"Origin": f"http://127.0.0.1:{shared.port}"}
    shared.client("secret-c").post("/v1/run", {"program": "1 + 1"}, own).ok()
