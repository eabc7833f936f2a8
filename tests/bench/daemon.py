"""Our side: a daemon of the benchmark's own, timed from a client over HTTP."""

import http.client
import io
import json
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.row import Array, Row
from tests.bench.side import Side


class Daemon(Side):
    def __init__(self, binary: Path) -> None:
        # Of the user's settings, only those that choose how to compute apply to this daemon.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TENSORD_") or name in ("TENSORD_ISA", "TENSORD_WORKERS")
        }
        self.process = subprocess.Popen(
            [binary, "--port", "0"], stdout=subprocess.PIPE, text=True, env=environment
        )
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line.startswith("listening on"):
            self.close()
            raise RuntimeError(f"{binary} did not start")
        self.port = int(line.rpartition(":")[2])
        self.connection = http.client.HTTPConnection("127.0.0.1", self.port)

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()

    def request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        self.connection.request(method, path, body)
        response = self.connection.getresponse()
        reply = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.decode()}")
        return reply

    def status(self) -> Any:
        return json.loads(self.request("GET", "/v1/status"))

    def load(self, row: Row) -> bool:
        self.connection.close()  # the daemon may have dropped it while the peers compiled
        for name, array in row.make_inputs().items():
            file = io.BytesIO()
            np.save(file, array)
            self.request("PUT", f"/v1/tensors/{name}?format=npy", file.getvalue())
        name, shape = next(iter(row.inputs.items()))
        self.first_element = f"/v1/tensors/{name}?slice={','.join('0' * len(shape))}"
        paths = [f"grads/{name}" for name in row.wrt] or ["outputs/out"]
        self.stored = {path: f"result.{i}" for i, path in enumerate(paths)}
        call = {"program": row.program, "store": self.stored}
        self.route = "/v1/grad" if row.wrt else "/v1/run"
        self.body = json.dumps({**call, "wrt": row.wrt} if row.wrt else call).encode()
        return True

    def change(self, value: int) -> None:
        self.request("PATCH", self.first_element, str(value).encode())

    def call(self) -> None:
        self.request("POST", self.route, self.body)

    def fetch(self) -> list[Array]:
        return [
            np.load(io.BytesIO(self.request("GET", f"/v1/tensors/{name}?format=npy")))
            for name in self.stored.values()
        ]
