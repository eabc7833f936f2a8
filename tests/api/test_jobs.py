"""Jobs. No test depends on a timing: where the order matters, a job runs until it is stopped."""

import gzip
import io
import json
import re
import signal

import numpy as np
import pytest
from harness import ASYNC, from_safetensors, wait_until
from jobs import ENDLESS, finished, hang_up, start_endless, submit, zeros
from numpy.testing import assert_array_equal

ADD = {"inputs": [[1, 2], 3]}


def state(api, job):
    return api.get(job).ok().json()["state"]


@pytest.fixture
def narrow(start):
    """A client of a daemon with one worker."""
    with start("--workers", "1").client() as api:
        yield api


def test_a_job_is_accepted_and_described(api):
    reply = api.post("/v1/ops/add", ADD, ASYNC)
    name = reply.json()["id"]
    assert (reply.status, reply.json()) == (202, {"id": name, "state": "queued"})
    assert re.fullmatch("[0-9a-f]{32}", name)
    assert reply.headers["Location"] == f"/v1/jobs/{name}"
    assert reply.headers["Preference-Applied"] == "respond-async"
    job = finished(api, f"/v1/jobs/{name}")
    assert job.pop("result") == {"dtype": "float64", "shape": [2], "data": [4, 5]}
    assert api.get("/v1/jobs").json() == {"jobs": [job]}
    assert job.pop("created") > 1e9
    assert job.pop("queued_seconds") >= 0 and job.pop("running_seconds") >= 0
    progress = {"done": 1, "total": 1, "loss": None}
    assert job == {"id": name, "state": "done", "op": "add", "status": 200, "progress": progress}


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize("query", ["", "?encoding=base64"])
def test_the_result_is_the_reply_of_the_call(api, rng, size, query):
    api.store("x", rng.normal(size=size))
    api.put("/v1/graphs/f", "sum(x ** 2)").ok()
    path, call = f"/v1/graphs/f/grad{query}", {"wrt": ["x"]}
    plain, job = api.post(path, call).ok(), submit(api, path, call)
    described = finished(api, job)
    assert (described["verb"], described["graph"]) == ("grad", "f")
    assert described["result"] == plain.json()
    whole = api.get(f"{job}/result").ok()
    assert whole.body == plain.body and "compute;dur=" in whole.headers["Server-Timing"]


def test_a_file_is_fetched_by_itself(api, rng):
    arrays = {f"t{i}": rng.normal(size=5000 if i % 9 == 4 else 1000) for i in range(12)}
    call = {"program": ";".join(f"{k}_ = -{k}" for k in arrays), "inputs": arrays}
    call["outputs"] = [f"{k}_" for k in arrays]
    job = submit(api, "/v1/run", call, Accept="application/x-safetensors")
    result = finished(api, job)["result"]
    file = api.get(result["location"]).ok()
    assert file.headers["Content-Type"] == result["content_type"] == "application/x-safetensors"
    assert len(file.body) == result["bytes"]
    for name, array in arrays.items():
        assert_array_equal(from_safetensors(file.body)[f"outputs/{name}_"], -array)

    job = submit(api, "/v1/ops/add?format=npy", ADD)
    assert_array_equal(np.load(io.BytesIO(api.get(f"{job}/result?wait=60").ok().body)), [4, 5])


def test_a_compressed_job(api):
    body = gzip.compress(json.dumps(ADD).encode())
    job = submit(api, "/v1/ops/add", body, **{"Content-Encoding": "gzip"})
    assert finished(api, job)["result"]["data"] == [4, 5]


@pytest.mark.parametrize(
    ("prefer", "status"),
    [
        ("Respond-Async", 202),
        ("wait=10 , respond-async; why=because", 202),
        (', a="\\"", respond-async=""', 202),
        ("respond-asyncs, wait=respond-async", 200),
        ('a="x, respond-async", b; respond-async', 200),
        ('a="\\", respond-async', 200),
    ],
)
def test_prefer_is_a_list(api, prefer, status):
    reply = api.post("/v1/ops/add", ADD, {"Prefer": prefer})
    assert (reply.status, "Preference-Applied" in reply.headers) == (status, status == 202)


def test_other_routes_answer_at_once(api):
    assert api.post("/v1/tensors", {"x": [1]}, ASYNC).status == 200


def test_what_cannot_be_read_is_refused_at_once(api):
    api.post("/v1/run", "{", ASYNC).fails(400, "bad_json")
    api.post("/v1/run", "", ASYNC).fails(400, "bad_request")
    api.post("/v1/run", {"program": "1 +"}, ASYNC).fails(400, "syntax_error")
    api.post("/v1/run", "[" + "1," * 500_000, ASYNC).fails(400, "bad_json")
    api.post("/v1/graphs/none/run", {}, ASYNC).fails(404, "not_found")
    assert api.get("/v1/jobs").json() == {"jobs": []}


@pytest.mark.parametrize("inputs", [[[1, 2], [1, 2, 3]], ["absent", 1]])
def test_other_errors_fail_the_job(api, inputs):
    plain = api.post("/v1/ops/add", {"inputs": inputs})
    path = submit(api, "/v1/ops/add", {"inputs": inputs})
    job = finished(api, path)
    assert (job["state"], job["status"]) == ("failed", plain.status)
    assert job["error"] == plain.json()["error"] and "result" not in job
    whole = api.get(f"{path}/result")
    assert (whole.status, whole.body) == (plain.status, plain.body)


def test_a_job_belongs_to_its_workspace(daemon, api):
    job = submit(api, "/v1/ops/add", ADD)
    with daemon.client("a stranger") as stranger:
        for reply in stranger.get(job), stranger.get(f"{job}/result"), stranger.delete(job):
            reply.fails(404, "not_found", "no job")
        assert stranger.get("/v1/jobs").json() == {"jobs": []}


def test_waiting_and_cancelling(narrow):
    running = start_endless(narrow)
    doomed = submit(narrow, "/v1/ops/add", ADD | {"store": "doomed"})
    last = submit(narrow, "/v1/ops/add", ADD)
    listed = narrow.get("/v1/jobs").json()["jobs"]
    assert [job["state"] for job in listed] == ["queued", "queued", "running", "done"]
    gauges = {"tensord_jobs_unfinished": 3, "tensord_jobs_queued": 2, "tensord_jobs_finished": 1}
    assert gauges.items() <= narrow.metrics().items()
    assert narrow.get(f"{running}?wait=0.05").json()["state"] == "running"
    assert narrow.get(f"{running}/result").status == 202
    with narrow.another() as watcher:
        watcher.send("GET", f"{running}?wait=60")
        for job in doomed, running, running:
            assert narrow.delete(job).ok().json()["state"] == "cancelled"
        assert watcher.receive().json()["error"]["code"] == "cancelled"
    assert finished(narrow, last)["state"] == "done"
    assert narrow.delete(last).ok().json()["state"] == "done"
    assert [tensor["name"] for tensor in narrow.get("/v1/tensors").json()["tensors"]] == ["A"]


def test_a_job_that_waits_for_its_turn_is_cancelled(api):
    api.store("x", np.zeros(1))
    program = ENDLESS["program"] + "x + a[0, 0]"
    first = start_endless(api, program=program, store={"outputs/out": "x"})

    def is_in_line():
        job = submit(api, "/v1/ops/add", {"inputs": ["x", 0], "store": "x"})
        return api.get(f"{job}?wait=0.1").json()["state"] == "running" and api.delete(job).json()

    wait_until(lambda: (job := is_in_line()) and "its turn" in str(job.get("error")))
    assert api.delete(first).json()["state"] == "cancelled"


def test_wait_is_checked(api):
    job = submit(api, "/v1/ops/add", ADD)
    for text in "-1", "soon", "", "nan":
        api.get(f"{job}?wait={text}").fails(400, "bad_request", "wait")
    api.get(f"{job}?wait=61").fails(413, "too_large", "60 seconds")


def test_waiters_hold_no_place_in_the_queue_and_leave_with_their_clients(start):
    with start("--workers", "2", "--max-queue", "0").client() as api:
        running = start_endless(api)
        watchers = [api.another() for _ in range(50)]
        for watcher in watchers:
            watcher.send("GET", f"{running}?wait=60")
        assert api.run("sum(A[:128] @ A[:, :128])") == 128
        hang_up(*watchers)
        api.delete(running).ok()


def test_only_timeout_ms_limits_a_job(start):
    with start("--workers", "1", "--timeout", "0.05").client() as api:
        running = start_endless(api)
        queued = submit(api, "/v1/ops/add", ADD | {"timeout_ms": 200})
        assert finished(api, queued)["error"]["code"] == "deadline_exceeded"
        assert state(api, running) == "running"
        api.delete(running).ok()
        job = finished(api, submit(api, "/v1/run", ENDLESS | {"timeout_ms": 100}))
        assert (job["state"], job["status"]) == ("failed", 504)


def test_a_deadline_that_passes_while_the_body_is_read_fails_the_job(api):
    body = {"program": "x = x + 1\n" * 200_000, "inputs": {"x": 1}, "timeout_ms": 1}
    job = finished(api, submit(api, "/v1/run", body))
    assert (job["state"], job["error"]["code"]) == ("failed", "deadline_exceeded")


def test_a_backlog_is_limited_and_keeps_nobody_else_waiting(start):
    daemon = start("--workers", "1", "--max-queue", "8")
    with daemon.client() as api, daemon.client("other") as other:
        limit = api.get("/v1/status").json()["limits"]["unfinished_jobs"]
        running = start_endless(api)
        api.store("n", np.zeros(1))
        count = {"inputs": ["n", 1], "store": "n"}
        jobs = [submit(api, "/v1/ops/add", count) for _ in range(limit - 1)]
        refusal = api.post("/v1/ops/add", count, ASYNC).fails(503, "overloaded", "256 unfinished")
        assert refusal.headers["Retry-After"]
        assert_array_equal(api.op("add", "n", [1, 2, 3]), [1, 2, 3])
        assert finished(other, submit(other, "/v1/ops/add", ADD))["state"] == "done"
        api.delete(running).ok()
        assert finished(api, jobs[-1])["state"] == "done"
        assert_array_equal(api.load("n"), [limit - 1])


def test_results_take_a_quarter_of_the_memory_at_most(start):
    daemon = start("--max-memory", "64M", "--workers", "1")
    with daemon.client() as api, daemon.client("modest") as modest:
        assert api.get("/v1/status").json()["limits"]["job_result_bytes"] == 16 << 20
        small = submit(modest, "/v1/ops/add", ADD)
        jobs = []
        for _ in range(20):  # of 5 MB
            jobs.append(submit(api, "/v1/run?format=safetensors", zeros(625_000)))
            assert finished(api, jobs[-1])["state"] == "done"
        assert ["result" in finished(api, job) for job in jobs] == [False] * 17 + [True] * 3
        assert finished(api, jobs[0])["dropped"]
        api.get(f"{jobs[0]}/result").fails(409, "conflict", "dropped", str(16 << 20))
        assert "result" in finished(modest, small)


def test_draining_lets_jobs_finish_and_a_second_signal_stops_them(start):
    daemon = start("--workers", "1")
    with daemon.client() as api, daemon.client() as watcher:
        first, last = start_endless(api), submit(api, "/v1/ops/add", ADD)
        second = submit(api, "/v1/run", ENDLESS)
        queued = submit(api, "/v1/ops/add", ADD)
        watcher.send("GET", f"{queued}?wait=60")
        daemon.process.send_signal(signal.SIGTERM)
        wait_until(lambda: api.get("/readyz").status == 503)
        api.post("/v1/ops/add", ADD, ASYNC).fails(503, "overloaded", "shutting down")
        assert api.delete(first).json()["state"] == "cancelled"
        assert finished(api, last)["result"]["data"] == [4, 5]
        assert state(api, second) == "running"
        daemon.process.send_signal(signal.SIGTERM)
        assert watcher.receive().json()["state"] != "done"
    assert daemon.process.wait() == 0


def test_training_shows_its_progress_and_stores_nothing_once_cancelled(narrow):
    narrow.store("w", np.full(1000, 4.0))
    call = {"program": "mean(w ** 2)", "wrt": ["w"], "optimizer": {"name": "sgd", "lr": 250}}
    job = finished(narrow, submit(narrow, "/v1/train", call | {"steps": 3}))
    assert job["result"]["losses"] == [16, 4, 1]
    assert job["progress"] == {"done": 3, "total": 3, "loss": 1}

    call |= {"steps": 10_000_000, "commit_every": 10, "optimizer": {"name": "sgd", "lr": 1e-6}}
    job = submit(narrow, "/v1/train", call | {"state": "P."})
    wait_until(lambda: narrow.get(job).json()["progress"]["done"] > 20)
    assert 0.24 < narrow.get(job).json()["progress"]["loss"] < 0.25
    assert narrow.run("a = eye(512); sum(a @ a @ a)") == 512  # on the same worker
    assert narrow.get(job).json()["progress"]["done"] < 9_000_000  # its commits hold up nobody
    cancelled = narrow.delete(job).ok().json()
    assert cancelled["state"] == "cancelled"
    assert 0 <= cancelled["progress"]["done"] - narrow.load("P.step") <= 10
