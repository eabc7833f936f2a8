"""Idempotency keys."""

import gzip
import json

import numpy as np
import pytest
from harness import ASYNC, wait_until
from jobs import ENDLESS, finished, hang_up, start_endless, submit, zeros
from numpy.testing import assert_array_equal

KEY = {"Idempotency-Key": "k"}
COUNT = {"inputs": ["n", 1], "store": "n"}


@pytest.fixture
def counter(api):
    """Reads the tensor that COUNT adds to."""
    api.store("n", np.zeros(()))
    return lambda: api.load("n")


def test_a_repeat_gets_the_first_reply(api, counter):
    first, repeat = (api.post("/v1/ops/add", COUNT, KEY).ok() for _ in range(2))
    assert (repeat.status, repeat.body, counter()) == (first.status, first.body, 1)
    for name in "Content-Type", "Server-Timing":
        assert repeat.headers[name] == first.headers[name]
    assert [reply.headers["Idempotent-Replayed"] for reply in (first, repeat)] == [None, "true"]
    api.post("/v1/ops/add", COUNT, {"Idempotency-Key": "K"}).ok()
    assert counter() == 2


def test_uploads_and_errors_are_remembered_too(api, rng):
    body = {"x": rng.normal(size=100_000)}
    first, repeat = (api.post("/v1/tensors", body, KEY).ok() for _ in range(2))
    assert repeat.body == first.body
    body["x"][-1] += 1
    api.post("/v1/tensors", body, KEY).fails(409, "conflict")

    other = {"Idempotency-Key": "other"}
    api.post("/v1/ops/add", COUNT, other).fails(404, "not_found")
    api.store("n", np.zeros(()))
    api.post("/v1/ops/add", COUNT, other).fails(404, "not_found")


@pytest.mark.parametrize(
    ("path", "body", "headers"),
    [
        ("/v1/ops/subtract", COUNT, {}),
        ("/v1/tensors", COUNT, {}),
        ("/v1/ops/add?encoding=base64", COUNT, {}),
        ("/v1/ops/add", COUNT | {"store": "m"}, {}),
        ("/v1/ops/add", COUNT, {"Accept": "application/x-npy"}),
        ("/v1/ops/add", COUNT, {"If-Match": '"1"'}),
        ("/v1/ops/add", COUNT, ASYNC),
    ],
)
def test_another_request_is_a_conflict(api, counter, path, body, headers):
    api.post("/v1/ops/add", COUNT, KEY).ok()
    api.post(path, body, KEY | headers).fails(409, "conflict", "Idempotency-Key")
    api.post("/v1/ops/add", COUNT, KEY).ok()
    assert counter() == 1


def test_compression_makes_no_difference(api, counter):
    api.post("/v1/ops/add", COUNT, KEY).ok()
    for time in 1, 2:
        body = gzip.compress(json.dumps(COUNT).encode(), mtime=time)
        api.post("/v1/ops/add", body, KEY | {"Content-Encoding": "gzip"}).ok()
    assert counter() == 1


def test_a_key_belongs_to_its_workspace(daemon, api, counter):
    api.post("/v1/ops/add", COUNT, KEY).ok()
    with daemon.client("a stranger") as stranger:
        stranger.post("/v1/ops/add", COUNT, KEY).fails(404, "not_found")


def test_keys_are_checked_and_only_for_posts(api):
    for key in "", "k" * 256:
        api.post("/v1/ops/add", COUNT, {"Idempotency-Key": key}).fails(400, "bad_request", "255")
    assert [api.put("/v1/tensors/x", [i], KEY).status for i in range(2)] == [201, 200]


def test_work_outlives_a_hang_up_and_repeats_wait_for_it(api, counter):
    blocker = start_endless(
        api, program=ENDLESS["program"] + "n + a[0, 0]", store={"outputs/out": "n"}
    )
    no_change = {"inputs": ["n", 0], "store": "n", "timeout_ms": 50}
    wait_until(lambda: api.post("/v1/ops/add", no_change).status == 504)
    with api.another() as quitter:
        quitter.send("POST", "/v1/ops/add", COUNT, KEY)
        api.post("/v1/ops/add", no_change).fails(504, "deadline_exceeded")
        hang_up(quitter)
    api.post("/v1/ops/add", no_change, KEY).fails(409, "conflict")
    with api.another() as one, api.another() as two:
        for client in one, two:
            client.send("POST", "/v1/ops/add", COUNT, KEY)
        api.delete(blocker).ok()
        replies = [client.receive().ok() for client in (one, two)]
    assert replies[0].body == replies[1].body and counter() == 1
    assert all(reply.headers["Idempotent-Replayed"] for reply in replies)


def test_a_503_is_not_remembered(start):
    with start("--workers", "1", "--max-queue", "0").client() as api:
        blocker, call = start_endless(api), {"program": "sum(A[:128] @ A[:, :128])"}
        api.post("/v1/run", call, KEY).fails(503, "overloaded")
        api.delete(blocker).ok()
        assert api.post("/v1/run", call, KEY).ok().json()["outputs"]["out"]["data"] == 128


def test_a_repeat_names_the_same_job(api, counter):
    first, repeat = (submit(api, "/v1/ops/add", COUNT, **KEY) for _ in range(2))
    assert first == repeat and finished(api, first)["state"] == "done"
    assert len(api.get("/v1/jobs").json()["jobs"]) == counter() == 1


def test_a_repeat_whose_reply_was_dropped_is_a_conflict(start):
    daemon = start("--max-memory", "64M", "--workers", "1")

    def fetch(client, key, count):
        return client.post("/v1/run?format=safetensors", zeros(count), {"Idempotency-Key": key})

    with daemon.client() as api, daemon.client("modest") as modest:
        assert api.get("/v1/status").json()["limits"]["idempotency_reply_bytes"] == 8 << 20
        fetch(modest, "k", 1000).ok()
        for key in "abc":  # of 3 MB
            fetch(api, key, 375_000).ok()
        assert len(fetch(api, "too much", 1_200_000).ok().body) > 9_600_000
        fetch(api, "too much", 1_200_000).fails(409, "conflict", "dropped", "status 200")
        assert_array_equal([fetch(api, key, 375_000).status for key in "abc"], [409, 200, 200])
        assert fetch(modest, "k", 1000).headers["Idempotent-Replayed"]


def test_a_compute_token_gains_nothing_from_keys_or_jobs(start, tmp_path):
    (tmp_path / "tokens").write_text("writer write team\nreader compute team\n")
    writer, reader = ({"Authorization": f"Bearer {name}"} for name in ("writer", "reader"))
    with start("--tokens-file", tmp_path / "tokens").client() as api:
        api.put("/v1/tensors/n", [0], writer).ok()
        for headers, status in (reader, 403), (writer, 200), (reader, 403):
            assert api.post("/v1/ops/add", COUNT, KEY | headers).status == status
        api.post("/v1/ops/add", COUNT, ASYNC | reader).fails(403, "forbidden")
        api.delete(submit(api, "/v1/run", zeros(1), **reader), reader).ok()
        api.delete(submit(api, "/v1/run", zeros(1), **writer), reader).fails(403, "forbidden")
        assert api.get("/v1/tensors/n", reader).json()["data"] == [1]
