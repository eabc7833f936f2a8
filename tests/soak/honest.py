"""Clients that use the daemon as intended, and check every answer."""

import gzip
import io
from typing import Any

import numpy as np

from tests.bench.connection import message
from tests.soak.crowd import Crowd, Role
from tests.soak.wire import Array, Body, Client, Overloaded, npy, require, text


def is_uniform(values: object) -> bool:
    return len(np.unique(np.asarray(values))) == 1


class Owner(Role):
    """Writes, patches, reads and deletes a tensor of its own, in every kind of upload."""

    pause = 0.2
    rows: tuple[int, ...] = (1, 8, 200, 3000)

    def __init__(self, crowd: Crowd, number: int) -> None:
        super().__init__(crowd, number)
        self.path = f"/v1/tensors/{self.name}"
        self.held: Array | None = None

    def encode(self, array: Array) -> tuple[Body, dict[str, str]]:
        way, file = self.pick(5), npy(array)
        if way == 0 and len(array) <= 200:
            return text(array), {}
        if way == 1 and len(array) <= 200:
            table = io.BytesIO()
            np.savetxt(table, array, "%d", ",")
            return table.getvalue(), {"Content-Type": "text/csv"}
        if way == 2 and len(array) <= 3000:
            return gzip.compress(file, 1), {"Content-Encoding": "gzip"}
        if way == 3:
            return (file[at : at + 100_000] for at in range(0, len(file), 100_000)), {}
        return file, {}

    def take_turn(self) -> None:
        action = self.pick(8)
        if self.held is None or action < 2:
            rows = self.rows[self.pick(len(self.rows))]
            array = np.arange(rows * 16.0).reshape(rows, 16) + self.pick(10**6)
            self.client.request("PUT", self.path, *self.encode(array)).expect()
            self.held = array
        elif action < 4:
            row, value = self.pick(len(self.held)), self.pick(10**6)
            self.client.request("PATCH", f"{self.path}?slice={row}", text(value)).expect()
            self.held[row] = value
        elif action == 4:
            self.client.request("DELETE", self.path).expect()
            self.held = None
        else:
            self.audit(self.client)

    def audit(self, client: Client) -> None:
        found = client.load(self.name)
        if found is None or self.held is None:
            require(found is self.held, f"{self.name} is missing, or has come back")
        else:
            require(np.array_equal(found, self.held), f"{self.name} is not what was written")


class LargeOwner(Owner):
    pause = 2.0
    rows = (2**16 - 2, 3 * 2**16 - 2)  # which the heap hardly rounds up


class Incrementer(Role):
    """All add to one tensor: plainly, as a job, or with a hang-up and a repeat."""

    pause = 0.3
    call: Any = {"inputs": ["count", 1], "store": "count"}  # noqa: RUF012

    def __init__(self, crowd: Crowd, number: int) -> None:
        super().__init__(crowd, number)
        self.client.store("count", np.zeros(20_000, np.int32))
        self.added = 0

    def add_as_job(self) -> None:
        job = self.client.post("/v1/ops/add", self.call, {"Prefer": "respond-async"}).expect(202)
        state = job.json()
        while state["state"] in ("queued", "running"):
            state = self.client.request("GET", f"/v1/jobs/{state['id']}?wait=9").expect().json()
        if state.get("error", {}).get("code") == "overloaded":
            raise Overloaded
        require(state["state"] == "done", f"a job ended as {state}")

    def add_despite_hang_up(self) -> None:
        key = f"{self.name}.{self.added}"
        first = message("POST", "/v1/ops/add", text(self.call))
        with self.client.socket() as sock:
            sock.sendall(first.replace(b"\r\n", f"\r\nIdempotency-Key: {key}\r\n".encode(), 1))
        while True:  # the first may yet succeed, so only a success settles it
            try:
                self.client.post("/v1/ops/add", self.call, {"Idempotency-Key": key}).expect()
                return
            except Overloaded:
                self.refusals += 1

    def take_turn(self) -> None:
        way = self.pick(4)
        if way == 0:
            self.add_as_job()
        elif way == 1:
            self.add_despite_hang_up()
        else:
            self.client.post("/v1/ops/add", self.call).expect()
        self.added += 1

    def audit(self, client: Client) -> None:
        total = sum(role.added for role in self.crowd.roles if isinstance(role, Incrementer))
        found = client.load("count")
        require(found is not None and (found == total).all(), f"{total} were added: {found}")


class Sharer(Role):
    """All work on the same names. `s.a` and `s.b` are only ever equal, and `s.u` is uniform."""

    def write(self) -> None:
        values = np.full((4, 3000)[self.pick(2)], float(self.pick(100)))
        self.client.post("/v1/tensors?prefix=s.", dict.fromkeys("abu", values)).expect()

    def patch(self) -> None:
        self.client.request("PATCH", "/v1/tensors/s.u", text(self.pick(100))).expect(200, 404, 409)

    def delete(self) -> None:
        path = ("/v1/tensors?prefix=s.", "/v1/tensors/s.u", "/v1/graphs/s")[self.pick(3)]
        self.client.request("DELETE", path).expect(200, 204, 404)

    def define(self) -> None:
        self.client.request("PUT", "/v1/graphs/s", b"sum(s.a * s.b)").expect()

    def differentiate(self) -> None:
        call = {"program": 'call("s") + sum(s.u ** 2)', "wrt": ["s.a", "s.b", "s.u"]}
        reply = self.client.post("/v1/grad", call).expect(200, 404, 422)
        if reply.status == 200:
            results = reply.json()
            a, b, u = (np.array(results["grads"][name]["data"]) for name in call["wrt"])
            require(np.array_equal(a, b) and is_uniform(u), "a call saw half of a write")
            expected = a @ b + u @ u / 4
            require(np.isclose(results["outputs"]["out"]["data"], expected), "a wrong sum")

    def swap(self) -> None:
        store = {"grads/s.a": "s.a", "grads/s.b": "s.b"}
        call = {"wrt": ["s.a", "s.b"], "store": store, "timeout_ms": 1 + self.pick(40)}
        self.client.post("/v1/graphs/s/grad", call).expect(200, 404, 409, 422, 504)

    def train(self) -> None:
        call = {"program": "sum(s.u ** 2)", "wrt": ["s.u"], "steps": 6, "commit_every": 2}
        optimizer = {"optimizer": {"name": "sgd", "lr": 0.1}}
        if self.pick(2):
            self.client.post("/v1/train", call | optimizer).expect(200, 404, 409, 422)
            return
        job = self.client.post("/v1/train", call | optimizer, {"Prefer": "respond-async"})
        for method in "GET", "DELETE":
            self.client.request(method, f"/v1/jobs/{job.expect(202).json()['id']}").expect()

    def look(self) -> None:
        for path in "/v1/tensors", "/v1/graphs", "/v1/jobs", "/metrics":
            self.client.request("GET", path).expect()
        self.audit(self.client)

    def take_turn(self) -> None:
        often = (self.write, self.define, self.patch, self.differentiate, self.swap, self.train)
        actions = (*often, *often, self.differentiate, self.delete, self.look)
        actions[self.pick(len(actions))]()

    def audit(self, client: Client) -> None:
        found = dict(np.load(io.BytesIO(client.request("GET", self.export).expect().body)))
        require(np.array_equal(found.get("a", 0), found.get("b", 0)), "half of a write was kept")
        require(is_uniform(found.get("u", 0)), "half of a patch was kept")

    export = "/v1/tensors?prefix=s.&format=npz"


class Calculator(Role):
    """Gradients of a layer on stored weights, at batch sizes that keep the planner busy."""

    pause = 0.1
    weights = np.random.default_rng(0).normal(size=(64, 96)) / 8

    def __init__(self, crowd: Crowd, number: int) -> None:
        super().__init__(crowd, number)
        self.client.store("W", self.weights)

    def take_turn(self) -> None:
        x = self.rng.integers(-4, 5, (1 + self.pick(24), 64)) / 4
        call = {"program": "sum(tanh(x @ W) ** 2)", "inputs": {"x": x}, "wrt": ["x", "W"]}
        found = np.load(io.BytesIO(self.client.post("/v1/grad?format=npz", call).expect().body))
        y = np.tanh(x @ self.weights)
        back = 2 * y * (1 - y * y)
        for path, expected in {"grads/x": back @ self.weights.T, "grads/W": x.T @ back}.items():
            require(np.allclose(found[path], expected), f"{path} is wrong")


class Hog(Role):
    """Asks for intermediates of which only a few fit at once."""

    pause = 2.0

    def take_turn(self) -> None:
        count, step = (4 + 3 * self.pick(6)) << 20, 1 + self.pick(9)
        program = f"c = cumsum(broadcast_to(x, [{count}])); c[-1] + c[0]"
        reply = self.client.post("/v1/run", {"program": program, "inputs": {"x": step}}).expect()
        require(reply.json()["outputs"]["out"]["data"] == (count + 1) * step, "a wrong long sum")
