"""Snapshots, turns, the queue, deadlines, hang-ups and draining.

No test here depends on a timing. Where the order matters, the only worker is kept busy with work
that ends when its client hangs up."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import PATIENCE, wait_until
from numpy.testing import assert_array_equal

SIDE = 1024
ENDLESS = {"program": "a = A @ A\n" + "a = a @ A\n" * 20_000, "store": {"outputs/a": "endless"}}
# Too costly to be run between the pieces of other work.
SLOW_INCREMENT = {"program": "x + (A @ A)[0, 0]", "store": {"outputs/out": "x"}}


def in_parallel(api, *clients):
    def play(client):
        with api.another() as connection:
            client(connection)

    with ThreadPoolExecutor(len(clients)) as threads:
        list(threads.map(play, clients))


@pytest.mark.parametrize("size", [2, 200_000])
def test_no_update_is_lost(api, size):
    api.post("/v1/tensors", {"a": np.zeros(size), "b": np.zeros(size)}).ok()
    both = {"program": "p = a + 1; q = b + 1", "outputs": ["p", "q"]}

    def repeat(path, call):
        return lambda client: [client.post(path, call).ok() for _ in range(40)]

    in_parallel(
        api,
        repeat("/v1/ops/add", {"inputs": ["a", 1], "store": "a"}),
        repeat("/v1/ops/add", {"inputs": ["b", 1], "store": "b"}),
        repeat("/v1/run", both | {"store": {"outputs/p": "a", "outputs/q": "b"}}),
        repeat(
            "/v1/run", both | {"outputs": ["q", "p"], "store": {"outputs/q": "b", "outputs/p": "a"}}
        ),
    )
    assert_array_equal([api.load("a"), api.load("b")], np.full((2, size), 120))


def test_no_patch_is_lost(api):
    api.store("x", np.zeros((120, 2000), np.int32))

    def fill(rows):
        return lambda client: [client.patch(f"/v1/tensors/x?slice={i}", i).ok() for i in rows]

    in_parallel(api, *(fill(range(first, 120, 6)) for first in range(6)))
    assert_array_equal(api.load("x"), np.arange(120).repeat(2000).reshape(120, 2000))


def test_no_write_to_another_name_is_lost(api):
    def write(prefix, count):
        names = [[f"{prefix}.{i}.{j}" for j in range(count)] for i in range(20)]
        return lambda client: [client.post("/v1/tensors", dict.fromkeys(n, 0)).ok() for n in names]

    in_parallel(api, write("x.a", 1), write("x.b", 1), write("x.c", 1000), write("x.d", 1000))
    assert api.delete("/v1/tensors?prefix=x.").json() == {"deleted": 20 * 2002}


def test_a_call_sees_one_instant(api):
    """`a` is named in the body and `b` is a free name. They are only ever written together."""
    api.post("/v1/tensors", {"a": 0, "b": 0}).ok()

    def write(client):
        for i in range(300):  # the padding sends it to the pool, beside the readers
            client.post("/v1/tensors", f'{{"a": {i}, "b": {i}}}'.ljust(10_000)).ok()

    def read(client):
        for _ in range(300):
            assert client.run("x - b", x="a") == 0

    in_parallel(api, write, write, read, read)


class Blocked:
    """A daemon whose only worker is busy until `release`."""

    def __init__(self, daemon):
        self.daemon, self.api, self.blocker = daemon, daemon.client(), daemon.client()
        self.others = []
        self.api.store("A", np.eye(SIDE, dtype=np.float32))
        self.api.store("x", np.float32(-1))
        self.api.post("/v1/run", SLOW_INCREMENT).ok()  # so that it is planned
        self.api.put("/v1/graphs/endless", ENDLESS["program"]).ok()
        idle, plans = self.api.memory_used(), self.plans()
        self.blocker.send("POST", "/v1/graphs/endless/run", {"store": ENDLESS["store"]})
        # Planning takes as much memory as running does, and is not yet long work.
        wait_until(lambda: self.plans() > plans and self.api.memory_used() > idle + 4 * SIDE**2)

    def plans(self):
        return self.api.metrics()["tensord_plan_cache_entries"]

    def enqueue(self, method, path, body):
        client = self.daemon.client()
        self.others.append(client)
        client.get("/healthz").ok()
        client.send(method, path, body)
        for _ in range(3):  # by now the I/O thread has read it
            self.api.get("/healthz").ok()
        return client

    def release(self):
        self.blocker.close()

    def close(self):
        for client in self.api, self.blocker, *self.others:
            client.close()


@pytest.fixture
def blocked(start):
    state = Blocked(start("--workers", "1", "--max-queue", "2"))
    yield state
    state.close()


def test_short_work_is_served_beside_long_work(blocked):
    blocked.api.get("/readyz").ok()
    assert blocked.api.run("sum(x * x)", x=[1, 2, 3]) == 14


@pytest.mark.parametrize(("method", "word"), [("PUT", "replaced"), ("DELETE", "deleted")])
def test_a_write_in_between_is_a_conflict(blocked, method, word):
    waiting = blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    blocked.api.request(method, "/v1/tensors/x", 50).ok()
    after = blocked.api.get("/v1/tensors/x").body
    blocked.release()
    waiting.receive().fails(409, "conflict", '"x"', word)
    assert blocked.api.get("/v1/tensors/x").body == after


def test_updates_run_in_order(blocked):
    first = blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    second = blocked.enqueue("PATCH", "/v1/tensors/x", 7)
    assert blocked.api.load("x") == 0
    blocked.release()
    assert first.receive().json()["outputs"]["out"]["version"] < second.receive().json()["version"]
    assert blocked.api.load("x") == 7


def test_a_full_queue_does_not_disown_a_write(blocked):
    """The body is small enough to be stored at once, but its reply needs a worker."""
    for _ in range(2):
        blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    stored = blocked.api.post("/v1/tensors", {f"t{i}": i for i in range(200)}).ok()
    assert len(stored.json()["tensors"]) == 200


def test_the_queue_is_bounded(blocked):
    waiting = [blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT) for _ in range(2)]
    refused = blocked.api.post("/v1/run", SLOW_INCREMENT).fails(503, "overloaded", "--max-queue")
    assert int(refused.headers["Retry-After"]) > 0
    blocked.release()
    for client in waiting:
        client.receive().ok()
    assert blocked.api.load("x") == 2


def test_work_that_stops_while_it_waits_stores_nothing(blocked):
    late = blocked.api.post("/v1/run", SLOW_INCREMENT | {"timeout_ms": 30})
    late.fails(504, "deadline_exceeded")
    leaver = blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    leaver.close()
    blocked.release()
    wait_until(lambda: blocked.api.post("/v1/run", SLOW_INCREMENT).status == 200)
    assert blocked.api.load("x") == 1
    blocked.api.get("/v1/tensors/endless").fails(404, "not_found")


def test_work_that_stops_while_it_waits_leaves_the_queue(blocked):
    """First it waits for a worker, and then for its turn behind another update."""
    for _ in range(2):
        for _ in range(3):
            late = blocked.api.post("/v1/run", SLOW_INCREMENT | {"timeout_ms": 5})
            late.fails(504, "deadline_exceeded")
        blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    blocked.release()
    for client in blocked.others:
        client.receive().ok()


def test_long_planning_does_not_hold_up_the_work_that_let_it_in(blocked):
    """The body is short, and the 300,000 nodes that it stands for are not."""
    blocked.api.put("/v1/graphs/a", "x = sin(x) * x\n" * 400).ok()
    call = {"program": 'x = call("a", x=x)\n' * 400, "timeout_ms": 600}
    blocked.api.post("/v1/shapes", call).fails(504, "deadline_exceeded")


@pytest.mark.parametrize(("flags", "keys"), [(["--timeout", "1"], {}), ([], {"timeout_ms": 500})])
def test_a_deadline_stops_running_work(start, flags, keys):
    with start(*flags).client() as api:
        api.store("A", np.eye(SIDE, dtype=np.float32))
        api.post("/v1/run", ENDLESS | keys).fails(504, "deadline_exceeded")
        api.get("/v1/tensors/endless").fails(404, "not_found")


def begin_draining(blocked, number):
    blocked.daemon.process.send_signal(number)
    wait_until(lambda: blocked.api.get("/readyz").status == 503)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_draining_lets_work_finish(blocked, number):
    waiting = blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    begin_draining(blocked, number)
    blocked.api.get("/healthz").ok()
    blocked.api.put("/v1/tensors/y", 1).fails(503, "overloaded", "shutting down")
    blocked.release()
    waiting.receive().ok()
    assert blocked.daemon.process.wait(PATIENCE) == 0


def test_other_protocols_tell_of_draining_in_their_own_way(blocked):
    begin_draining(blocked, signal.SIGTERM)
    blocked.api.get("/v2/health/live").ok()
    message = "the daemon is shutting down"
    for path, error in [
        ("/v2/health/ready", message),
        ("/v2/models/m", message),
        ("/Info", {"type": "overloaded", "message": message}),
    ]:
        reply = blocked.api.get(path)
        assert (reply.status, reply.json()) == (503, {"error": error})
    blocked.release()
    assert blocked.daemon.process.wait(PATIENCE) == 0


def test_a_second_signal_stops_the_work(blocked):
    waiting = blocked.enqueue("POST", "/v1/run", SLOW_INCREMENT)
    begin_draining(blocked, signal.SIGTERM)
    blocked.daemon.process.send_signal(signal.SIGTERM)
    for client in blocked.blocker, waiting:
        client.receive().fails(503, "overloaded", "shut down")
    assert blocked.daemon.process.wait(PATIENCE) == 0
