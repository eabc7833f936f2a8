"""The daemon as a service, beside FastAPI."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import rosen, rosen_der

from tests.bench.connection import message
from tests.bench.daemon import Daemon
from tests.bench.peers import Peer, peer_environment
from tests.bench.process import Server, resident_bytes
from tests.bench.report import OURS, Ratio, Section, figure, markdown
from tests.bench.rows import GROUPS
from tests.bench.side import Effort, check

ROSENBROCK = b"sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)"
GRADIENT = "/v1/graphs/rosenbrock/grad"
POINT = np.random.default_rng(0).uniform(-2, 2, 10).round(6)
CALL = json.dumps({"inputs": {"x": POINT.tolist()}, "wrt": ["x"]})


class Line(NamedTuple):
    name: str
    title: str
    ours: float
    peer: float
    goal: float | None
    more_is_better: bool = False

    def ratio(self) -> Ratio:
        ratio = self.ours / self.peer if self.more_is_better else self.peer / self.ours
        return Ratio(self.name, ratio, self.goal)


def launch_daemon(build: Path) -> Server:
    daemon = Daemon(build)
    daemon.request("PUT", "/v1/graphs/rosenbrock", ROSENBROCK)
    return daemon


def launch_fastapi(processes: int = 1) -> Server:
    flags = f"--loop uvloop --http httptools --log-level error --workers {processes}"
    flags += " --no-access-log --no-proxy-headers --no-server-header --timeout-keep-alive 60"
    command = [sys.executable, "-m", "uvicorn", "tests.bench.fastapi_peer:app", *flags.split()]
    return Server(command, peer_environment())


def check_gradient(reply: bytes) -> None:
    answer = json.loads(reply)
    got = [answer["outputs"]["out"]["data"], *answer["grads"]["x"]["data"]]
    if not np.allclose(got, [rosen(POINT), *rosen_der(POINT)], rtol=1e-12):
        raise RuntimeError(f"this is not Rosenbrock's gradient: {reply.decode()}")


def first_gradient(launch: Callable[[], Server]) -> tuple[float, int]:
    """The seconds that it takes, and the resident bytes then."""
    with closing(launch()) as server:
        reply = server.connection.request("POST", GRADIENT, CALL.encode())
        seconds = time.perf_counter() - server.launched
        check_gradient(reply)
        return seconds, resident_bytes(server.process.pid)


def launches(build: Path, effort: Effort) -> list[Line]:
    sides = (lambda: launch_daemon(build), launch_fastapi)
    turns = [[first_gradient(launch) for launch in sides] for _ in range(effort.turns)]
    ours, peer = np.min(turns, axis=0)
    return [
        Line("launch", "From launch to the first gradient, ms", ours[0] * 1e3, peer[0] * 1e3, 50),
        Line("resident", "Resident memory then, MiB", ours[1] / 2**20, peer[1] / 2**20, 15),
    ]


def gradients_a_second(server: Server) -> float:
    check_gradient(server.connection.request("POST", GRADIENT, CALL.encode()))
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        print(f"wrk.method = 'POST'; wrk.body = '{CALL}'", file=script, flush=True)
        url = f"http://127.0.0.1:{server.port}{GRADIENT}"
        command = ["wrk", "-t1", "-c32", "-d1s", "-s", script.name, url]
        output = subprocess.check_output(command, text=True)
    if "Non-2xx" in output or "Socket errors" in output:
        raise RuntimeError(f"some requests failed:\n{output}")
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", output)[0])


def rates(daemon: Server, fastapi: Server, effort: Effort) -> list[Line]:
    with closing(launch_fastapi(len(os.sched_getaffinity(0)))) as crowd:
        turns = [
            [gradients_a_second(server) for server in (daemon, fastapi, crowd)]
            for _ in range(effort.turns)
        ]
    ours, peer, peers = np.max(turns, axis=0)
    return [
        Line("requests", "Gradients a second", ours, peer, 6, more_is_better=True),
        Line("processes", "The same, with a FastAPI for each core", ours, peers, None, True),
    ]


def milliseconds(servers: list[Server], request: bytes, effort: Effort) -> list[float]:
    def once(server: Server) -> float:
        start = time.perf_counter()
        server.connection.exchange(request)
        return (time.perf_counter() - start) * 1e3

    turns = [
        [statistics.median(once(server) for _ in range(effort.calls)) for server in servers]
        for _ in range(effort.turns)
    ]
    return list(np.min(turns, axis=0))


def transfers(servers: list[Server], effort: Effort) -> list[Line]:
    values = np.random.default_rng(0).standard_normal(1_000_000, np.float32)
    text = f"[{','.join(values.astype(str))}]".encode()
    upload = message("PUT", "/v1/tensors/million?dtype=float32", text)
    download = message("GET", "/v1/tensors/million")
    for server in servers:
        server.connection.exchange(upload)
        data = json.loads(bytes(server.connection.exchange(download)))["data"]
        if not np.array_equal(np.array(data, np.float32), values):
            raise RuntimeError("a million float32 did not come back as they were sent")
    up, down = (milliseconds(servers, request, effort) for request in (upload, download))
    return [
        Line("upload", "Upload of a million float32 as JSON, ms", up[0], up[1], 2),
        Line("download", "Download of the same, ms", down[0], down[1], 1.2),
    ]


def planning(build: Path) -> Line:
    times = []
    with closing(Daemon(build)) as daemon, closing(Peer("jax.jit")) as jax:
        for row in GROUPS["replanned"].values():
            daemon.load(row)
            jax.load(row)
            times.append([daemon.planning_seconds(), jax.planning_seconds()])
            check(row, OURS, daemon.results(), jax.results())
    ours, peer = np.median(times[1:], axis=0) * 1e3  # the first loads the compiler
    return Line("planning", "Planning the transformer gradient, ms", ours, peer, 200)


def service(build: Path, effort: Effort) -> Section:
    lines = launches(build, effort)
    with closing(launch_daemon(build)) as daemon, closing(launch_fastapi()) as fastapi:
        lines[:0] = rates(daemon, fastapi, effort) + transfers([daemon, fastapi], effort)
    lines.append(planning(build))
    header = ["Row", "Workload", OURS, "FastAPI and jax.jit", "Ratio", "Goal"]
    cells = [
        [it.name, it.title, figure(it.ours), figure(it.peer), *it.ratio().cells()] for it in lines
    ]
    ratios = [it.ratio() for it in lines if it.goal]
    return Section("As a service", markdown([header, *cells]), ratios)
