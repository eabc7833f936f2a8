"""A daemon as a child process, and a client that hands back whatever status it gets."""

import http.client
import io
import json
import os
import re
import socket
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Body = bytes | Iterable[bytes] | None
PATIENCE = 120  # seconds; only a hang should ever reach it


class Fault(Exception):
    """The daemon did something wrong."""


class Overloaded(Exception):
    """It answered 503, and did nothing."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Fault(complaint)


def npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def text(value: object) -> bytes:
    return json.dumps(value, default=np.ndarray.tolist).encode()


@dataclass
class Reply:
    request: str
    status: int
    body: bytes

    def expect(self, *statuses: int) -> "Reply":
        """By default, any success."""
        if self.status not in (statuses or range(200, 300)):
            raise Fault(f"{self.request} gave {self.status}: {self.body[:300]!r}")
        return self

    def json(self) -> Any:
        return json.loads(self.body)

    def array(self) -> Array:
        return np.asarray(np.load(io.BytesIO(self.expect().body)))


class Client:
    def __init__(self, port: int) -> None:
        self.port = port
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)

    def close(self) -> None:
        """The next request connects again."""
        self.connection.close()

    def socket(self) -> socket.socket:
        """Another connection, for what no HTTP library would do."""
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)

    def request(
        self, method: str, path: str, body: Body = None, headers: Mapping[str, str] | None = None
    ) -> Reply:
        self.connection.request(method, path, body, headers or {})
        response = self.connection.getresponse()
        reply = Reply(f"{method} {path}", response.status, response.read())
        if reply.status == 503:
            require(response.getheader("Retry-After"), f"{reply.request}: 503 with no Retry-After")
            raise Overloaded
        return reply

    def post(self, path: str, body: object, headers: Mapping[str, str] | None = None) -> Reply:
        return self.request("POST", path, text(body), headers)

    def store(self, name: str, array: Array) -> None:
        self.request("PUT", f"/v1/tensors/{name}", npy(array)).expect()

    def load(self, name: str) -> Array | None:
        reply = self.request("GET", f"/v1/tensors/{name}?format=npy")
        return None if reply.status == 404 else reply.array()

    def memory_used(self) -> int:
        return int(self.request("GET", "/v1/status").expect().json()["memory"]["used"])

    def memory_beside_plans(self) -> int:
        metrics = self.request("GET", "/metrics").expect().body
        used, plans = (
            int(re.findall(rb"(?m)^tensord_%s_bytes (\d+)" % name, metrics)[0])
            for name in (b"memory_used", b"plan_cache")
        )
        return used - plans


class Daemon:
    """Leaving its `with` block wants a silent exit with status 0, unless it was killed."""

    def __init__(self, binary: Path, *flags: str) -> None:
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed by __exit__)
        self.process = subprocess.Popen(
            [str(binary), "--port", "0", "--log-level", "error", *flags],
            env={k: v for k, v in os.environ.items() if not k.startswith("TENSORD_")},
            stdout=subprocess.PIPE,
            stderr=self.errors,
        )
        self.killed = False
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            self.__exit__()
        self.port = int(line.rpartition(b":")[2])

    def __enter__(self) -> "Daemon":
        return self

    def kill(self) -> None:
        require(self.process.poll() is None, "the daemon has died")
        self.killed = True
        self.process.kill()

    def __exit__(self, *_: object) -> None:
        with self.process, self.errors:
            self.process.terminate()
            try:
                status = self.process.wait(PATIENCE)
            finally:
                self.process.kill()
            self.errors.seek(0)
            errors = self.errors.read()
        fine = status == 0 or (status == -9 and self.killed)
        require(fine and not errors, f"the daemon exited with {status}:\n{errors}")
