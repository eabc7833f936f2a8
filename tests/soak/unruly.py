"""Clients that hang up, dawdle, or send bad input."""

import contextlib
import gzip
import select
import socket
import time

import numpy as np

from tests.bench.connection import message
from tests.soak.crowd import Role
from tests.soak.wire import Client, npy, require, text

LARGE_REPLY = message("POST", "/v1/ops/zeros?format=npy", text({"attrs": {"shape": [1 << 20]}}))
ENDLESS_PROGRAM = "a = broadcast_to(x, [512, 512])\n" + "a = tanh(a @ a)\n" * 3000


def promise(length: int) -> bytes:
    """The head of an upload that is never finished."""
    return (
        b"PUT /v1/tensors/never HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % length
    )


class Leaver(Role):
    """Hangs up in the middle of an upload, of the work, or of the download."""

    pause = 1.5

    def take_turn(self) -> None:
        call = {"program": ENDLESS_PROGRAM, "inputs": {"x": 1}, "store": {"outputs/a": "never"}}
        upload = promise(4 << 20) + bytes(self.pick(4 << 20))
        with self.client.socket() as sock:
            sock.sendall(
                (upload, message("POST", "/v1/run", text(call)), LARGE_REPLY)[self.pick(3)]
            )
            time.sleep(self.rng.uniform(0, 0.15))

    def audit(self, client: Client) -> None:
        require(client.load("never") is None, "work that was abandoned stored its result")


class Dawdler(Role):
    """Drips its headers or its body, or reads nothing, until it is cut off."""

    pause = 1.0

    def linger(self, sock: socket.socket, limit: float) -> None:
        poll = select.poll()
        poll.register(sock, select.POLLRDHUP)
        began = time.monotonic()
        with contextlib.suppress(ConnectionError):
            while not self.crowd.rest.wait(1) and not poll.poll(0):
                require(time.monotonic() - began < limit + 15, f"not cut off after {limit} s")
                sock.sendall(b"1")

    def take_turn(self) -> None:
        start, limit = (
            (b"GET /healthz HTTP/1.1\r\nX-Drip: ", 10),
            (promise((1, 20, 100)[self.pick(3)] << 20), 30),
            (LARGE_REPLY, 60),
        )[self.pick(3)]
        with self.client.socket() as sock:
            sock.sendall(start)
            self.linger(sock, limit)


class Bungler(Role):
    """Sends what must be refused, and valid bodies with a few bytes changed."""

    pause = 0.2
    refused = (
        ("/v1/run", text({"program": "zeros([100000, 100000])", "store": {"outputs/*": "*"}}), 507),
        ("/v1/run", text({"program": "(" * 999}), 413),
        ("/v1/run", b"[" * 100_000, 413),
        ("/v1/run", text({"program": "[1, 2] @ [1, 2, 3]"}), 422),
        ("/v1/grad", b'{"program": "x", ', 400),
        ("/v1/ops/take", text({"inputs": [[1, 2], [5]]}), 422),
        ("/v1/nothing", bytes(200_000), 404),
    )
    valid = (
        ("POST", "/v1/grad", text({"program": "sum(x*x)", "inputs": {"x": [1, 2]}, "wrt": ["x"]})),
        ("PUT", "/v1/tensors/bungled", npy(np.eye(3))),
        ("PUT", "/v1/tensors/bungled", gzip.compress(text(np.eye(9)))),
        ("PUT", "/v1/tensors/bungled?format=csv", b"a,b\n1,2\n3,4\n"),
    )

    def take_turn(self) -> None:
        way = self.pick(5)
        if way < 2:
            path, body, status = self.refused[self.pick(len(self.refused))]
            self.client.request("POST", path, body).expect(status)
        elif way < 4:
            method, path, body = self.valid[self.pick(len(self.valid))]
            spoilt = bytearray(body)
            spoilt[self.pick(len(body))] = self.pick(256)
            reply = self.client.request(method, path, bytes(spoilt))
            reply.expect(200, 201, 400, 404, 415, 422).json()
        else:
            with self.client.socket() as sock:
                sock.sendall(self.rng.bytes(300))
