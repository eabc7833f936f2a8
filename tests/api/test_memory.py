"""Memory that can never fit, that is not free yet, and that clients only promise to use."""

import contextlib
import gzip
import json
import select
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from harness import ASYNC, head_of, read_reply, to_npy, to_safetensors, wait_until
from numpy.testing import assert_array_equal

MIB = 2**20


def long_sum(mebibytes):
    """It needs that much for an intermediate, and gives its own size in elements."""
    return {"program": f"cumsum(broadcast_to(x, [{mebibytes * MIB // 8}]))[-1]", "inputs": {"x": 1}}


@pytest.fixture
def small(start):
    return start("--max-memory", "64M", "--workers", "1")


@contextlib.contextmanager
def upload_holding(daemon, size):
    """Holds that much memory, with an upload that lacks its last byte."""
    with daemon.client() as api, daemon.socket() as sock:
        before = api.memory_used()
        sock.sendall(head_of("PUT /v1/tensors/held", f"Content-Length: {size}") + bytes(size - 1))
        wait_until(lambda: api.memory_used() >= before + size)
        yield


def test_what_can_never_fit_is_refused_at_once(small):
    with small.client() as api, upload_holding(small, 8 * MIB):
        api.post("/v1/run", long_sum(64)).fails(507, "out_of_memory", str(64 * MIB), "--max-memory")
        api.store("stored", np.zeros(30 * MIB, np.uint8))
        api.post("/v1/run", long_sum(36)).fails(507, "out_of_memory", "stored data")
        with small.socket() as sock:
            sock.sendall(head_of("PUT /v1/tensors/x", f"Content-Length: {36 * MIB}"))
            read_reply(sock).fails(507, "out_of_memory", "--max-memory")


ONES = np.ones(3 * MIB // 2, np.int8)
DESCENT = {"program": "sum(stored)", "wrt": ["stored"], "optimizer": {"name": "sgd", "lr": 1}}
WEIGHED = "sum(stored) * max(x) + max(cumsum(stored))"
NEEDY = {
    "run": ("POST", "/v1/run", long_sum(24)),
    "run after a large body": (
        "POST",
        "/v1/run",
        to_safetensors({"inputs/x": ONES}, {"request": '{"program": "cumsum(x)[-1]"}'}),
        {"Content-Type": "application/x-safetensors"},
    ),
    "train after a large body": (
        "POST",
        "/v1/train",
        to_safetensors({"inputs/x": ONES}, {"request": json.dumps(DESCENT | {"program": WEIGHED})}),
        {"Content-Type": "application/x-safetensors"},
    ),
    "parsing": ("PUT", "/v1/tensors/x", b"[" + b"1," * (5 * MIB // 2) + b"1]"),
    "inflating": (
        "PUT",
        "/v1/tensors/x",
        gzip.compress(to_npy(np.zeros(3 * MIB)), 1),
        {"Content-Encoding": "gzip"},
    ),
    "reply": ("GET", "/v1/tensors/stored", None),
}


@pytest.mark.parametrize("kind", NEEDY)
def test_what_another_request_holds_is_waited_for(small, kind):
    with small.client() as api, small.client() as waiter:
        api.store("stored", np.zeros(MIB))
        with upload_holding(small, 35 * MIB):
            waiter.send(*NEEDY[kind])
            assert not select.select([waiter.connection.sock], [], [], 0.1)[0], waiter.receive()
            assert api.run("x + 1", x=1) == 2
        waiter.receive().ok()


def test_a_deleted_tensor_that_a_download_holds_is_waited_for(small):
    with small.client() as api, small.client() as reader:
        api.store("a", np.zeros(40 * MIB, np.uint8))
        api.put("/v1/tensors/b", '"a"').ok()
        reader.send("GET", "/v1/tensors/a?format=raw")
        download = reader.connection.getresponse()
        api.delete("/v1/tensors/a").ok()
        api.post("/v1/run", long_sum(30)).fails(507, "out_of_memory", "stored data")
        api.delete("/v1/tensors/b").ok()
        api.send("POST", "/v1/run", long_sum(30))
        assert not select.select([api.connection.sock], [], [], 0.1)[0], api.receive()
        assert len(download.read()) == 40 * MIB
        api.receive().ok()
        api.store("a", np.zeros(40 * MIB, np.uint8))
        api.post("/v1/run", long_sum(30)).fails(507, "out_of_memory", "stored data")


def test_a_dropped_result_that_a_download_holds_is_waited_for(small):
    """There is room to keep only one of the two results."""
    with small.client() as api, small.client() as reader:

        def run_job():
            call = {"program": f"broadcast_to(x, [{12 * MIB // 8}])", "inputs": {"x": 1}}
            job = api.post("/v1/run?format=safetensors", call, ASYNC).headers["Location"]
            assert api.get(f"{job}?wait=60").json()["state"] == "done"
            return job

        reader.send("GET", f"{run_job()}/result")
        download = reader.connection.getresponse()
        run_job()
        api.send("POST", "/v1/run", long_sum(40))
        assert not select.select([api.connection.sock], [], [], 0.1)[0], api.receive()
        assert len(download.read()) > 12 * MIB
        api.receive().ok()
        api.post("/v1/run", long_sum(52)).fails(507, "out_of_memory", "stored data")


def test_what_is_served_beside_long_work_does_not_count_as_stored(small):
    endless = {"program": "a = eye(512)\n" + "a = a @ a\n" * 20_000}
    with small.client() as api:
        api.store("x", np.zeros(MIB // 8))
        job = api.post("/v1/run", endless, ASYNC).headers["Location"]
        for _ in range(100):
            api.post("/v1/ops/add", {"inputs": ["x", 1], "store": "y"}).ok()
        assert api.delete(job).json()["state"] == "cancelled"


@pytest.mark.parametrize("chunked", [False, True])
def test_an_upload_waits_midway(small, chunked):
    array = np.arange(3 * MIB)
    file = to_npy(array)
    body = (file[at : at + 99_991] for at in range(0, len(file), 99_991)) if chunked else file
    with small.client() as api, ThreadPoolExecutor(1) as thread:
        with upload_holding(small, 44 * MIB):
            sent = thread.submit(api.connection.request, "PUT", "/v1/tensors/x", body)
            wait([sent], 0.2)
        sent.result()
        api.receive().ok()
        assert_array_equal(api.load("x"), array)


def test_checkpoints_on_a_disk_do_not_add_up(start, tmp_path):
    with start("--max-memory", "16M", "--data-dir", tmp_path).client() as api:
        api.store("stored", np.zeros(MIB // 8))
        api.post("/v1/train", DESCENT | {"steps": 20, "commit_every": 1}).ok()
        assert_array_equal(api.load("stored"), np.full(MIB // 8, -20))


def test_a_run_waits_for_memory_after_a_checkpoint(small):
    """A download that nobody reads holds a version, which leaves no room for the one after next."""
    with small.client() as api, small.socket() as reader:
        api.store("stored", np.zeros(10 * MIB // 8))
        body = DESCENT | {"steps": 100_000, "commit_every": 1}
        job = api.post("/v1/train", body, ASYNC).headers["Location"]

        def passes(steps):
            found = api.get(job).json()
            assert found["state"] == "running", found
            return found["progress"]["done"] > steps

        wait_until(lambda: passes(1))
        with upload_holding(small, 14 * MIB):
            reader.sendall(head_of("GET /v1/tensors/stored?format=npy"))
            reader.recv(1)
            found = api.get(f"{job}?wait=0.3").json()
            assert "error" not in found, found["error"]
            stalled = api.get(job).json()["progress"]["done"]
        reader.close()
        wait_until(lambda: passes(stalled + 2))
        api.delete(job).ok()


def test_a_deadline_ends_the_wait(small):
    with small.client() as api, upload_holding(small, 40 * MIB):
        api.post("/v1/run", long_sum(30) | {"timeout_ms": 50}).fails(504, "deadline_exceeded")


def test_uploads_that_do_not_fit_together_take_turns(small):
    """Each is refused once it is read, so that none stays."""
    body = to_npy(np.zeros(3 * MIB))

    def upload(_):
        with small.client() as api:
            api.put("/v1/tensors/x", body, {"If-Match": '"9"'}).fails(412, "precondition_failed")

    with ThreadPoolExecutor(5) as threads:
        list(threads.map(upload, range(5)))


def test_a_promised_body_holds_next_to_nothing(small):
    with small.client() as api, contextlib.ExitStack() as stack:
        idle = api.memory_used()
        for size in [30 * MIB] * 4 + [MIB] * 100:
            sock = stack.enter_context(small.socket())
            promise = f"Content-Length: {size}", "Expect: 100-continue"
            sock.sendall(head_of("PUT /v1/tensors/x", *promise))
            assert sock.recv(100).startswith(b"HTTP/1.1 100")
            sock.sendall(b"[1,")
        assert api.memory_used() < idle + 5 * MIB
        array = np.arange(6 * MIB)
        api.store("x", array)
        assert_array_equal(api.load("x"), array)


def test_a_full_daemon_still_answers_and_deletes(start):
    daemon = start("--max-memory", "4M", "--workers", "1")
    with daemon.client() as api, contextlib.ExitStack() as stack:
        api.post("/v1/tensors", {"a": 1, "b.1": 1, "b.2": 1}).ok()
        while api.memory_used() < 4 * MIB:  # a request's head is never refused
            sock = stack.enter_context(daemon.socket())
            padding = "Accept: " + "x" * 20_000, "Expect: 100-continue"
            sock.sendall(head_of("PUT /v1/tensors/x", "Content-Length: 9", *padding))
            assert sock.recv(100).startswith(b"HTTP/1.1 100")
        api.get("/healthz").ok()
        api.get("/v1/tensors/c").fails(404, "not_found")
        api.delete("/v1/tensors/a").ok()
        assert api.delete("/v1/tensors?prefix=b.").json() == {"deleted": 2}
