"""Times short calls while long ones fill every worker, and how soon long ones stop. It judges
nothing: the figures are for a quiet machine."""

import contextlib
import functools
import gzip
import itertools
import json
import select
import socket
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tests.bench.connection import Connection, message
from tests.soak.wire import Client, Daemon, text

WORKERS = 2
BUSY_SECONDS = 1.5
MIB = 1 << 20
# Each sending puts another number in its place, so that no plan comes from the cache.
FRESH = "0.000000"
SENT = itertools.count(1)
HEALTH = message("GET", "/healthz")
# Too much for the I/O thread, so it needs a worker.
SHORT = message("POST", "/v1/run", text({"program": "sum(small @ small)"}))


def call(program: str) -> bytes:
    return message("POST", "/v1/run", text({"program": program}))


@functools.cache
def numbers() -> bytes:
    """A row of a table of 160 MB."""
    return text(np.random.default_rng(0).random(1000))[1:-1]


def upload(body: bytes, query: str = "") -> bytes:
    return message("PUT", f"/v1/tensors/upload{query}", body)


def zipped() -> bytes:
    body = gzip.compress(numbers() * 100, 1) * 80
    return upload(body).replace(b"\r\n", b"\r\nContent-Encoding: gzip\r\n", 1)


LONG: dict[str, Callable[[], bytes]] = {
    "product": lambda: call("a = tile(square, [2, 2]); sum(a @ a)"),
    "conv": lambda: call("sum(conv(reshape(square, [1, 64, 512, 512]), filters))"),
    "sort": lambda: call("sort(reshape(square, [-1]))[0]"),
    "planning": lambda: call(f"x = small[0] + {FRESH}\n" + "x=sin(x)*x+x\n" * 133_000),
    "parsing JSON": lambda: upload(b"[" + b",".join([b"[" + numbers() + b"]"] * 8000) + b"]"),
    "printing JSON": lambda: message("GET", "/v1/tensors/square"),
    "parsing CSV": lambda: upload((numbers() + b"\n") * 8000, "?format=csv"),
    "printing CSV": lambda: message("GET", "/v1/tensors/square?format=csv"),
    "gzip": zipped,
}


def time_to_reply(sock: socket.socket, request: bytes, most: float) -> float:
    if request.startswith(b"POST"):
        request = request.replace(FRESH.encode(), b"0.%06d" % next(SENT), 1)
    sock.sendall(request)
    began = time.perf_counter()
    select.select([sock], [], [], most)
    return time.perf_counter() - began


def slowest_beside(client: Client, request: bytes) -> tuple[float, float, float]:
    """The slowest health check and short call, and about how long the request takes."""
    end, lengths = time.perf_counter() + BUSY_SECONDS, []

    def keep_busy() -> None:
        while (left := end - time.perf_counter()) > 0:
            with client.socket() as sock:
                lengths.append(time_to_reply(sock, request, left))

    threads = [threading.Thread(target=keep_busy) for _ in range(WORKERS)]
    for thread in threads:
        thread.start()
    slowest = dict.fromkeys((HEALTH, SHORT), 0.0)
    with contextlib.closing(Connection(client.port)) as probe:
        while time.perf_counter() < end:
            for short in slowest:
                began = time.perf_counter()
                probe.exchange(short)
                slowest[short] = max(slowest[short], time.perf_counter() - began)
            time.sleep(0.002)
    for thread in threads:
        thread.join()
    return slowest[HEALTH], slowest[SHORT], max(lengths)


def time_to_let_go(client: Client, idle: int) -> float:
    """Work has stopped once its memory is back."""
    began = time.perf_counter()
    while time.perf_counter() - began < 5:
        client.request("DELETE", "/v1/tensors/upload")
        if client.memory_beside_plans() <= idle + MIB:
            break
        time.sleep(0.001)
    return time.perf_counter() - began


def measure(binary: Path, request: bytes) -> list[float]:
    with Daemon(binary, "--workers", str(WORKERS), "--max-memory", "1200M") as daemon:
        client, rng = Client(daemon.port), np.random.default_rng(0)
        client.store("small", np.ones((128, 128)))
        client.store("square", rng.random((4096, 4096), np.float32))
        client.store("filters", np.ones((128, 64, 7, 7), np.float32))
        health, short, length = slowest_beside(client, request)
        # Taken only now, as a cached plan holds a little more than the cache counts.
        time.sleep(1)
        client.request("DELETE", "/v1/tensors/upload")
        idle = client.memory_beside_plans()
        stops = []
        for part in 0.1, 0.25, 0.45:
            with client.socket() as sock:
                time_to_reply(sock, request, part * length)
            stops.append(time_to_let_go(client, idle))
        figures = [health, short, max(stops)]
        if request.startswith(b"POST"):
            deadline = round(length * 200)
            keys = json.loads(request.partition(b"\r\n\r\n")[2]) | {"timeout_ms": deadline}
            with client.socket() as sock:
                taken = time_to_reply(sock, message("POST", "/v1/run", text(keys)), 5)
            figures.append(taken - deadline / 1000)
    return figures


print("| Long work | `/healthz` | Short call | Stop after a hang-up | After a deadline |")
print("|---|---|---|---|---|")
for name in sys.argv[2:] or LONG:
    cells = [f"{seconds * 1000:.0f} ms" for seconds in measure(Path(sys.argv[1]), LONG[name]())]
    print(f"| {name} | {' | '.join([*cells, ''][:4])} |", flush=True)
