"""Starts daemons and talks to them, with nothing of the project's own between test and wire."""

import http.client
import io
import json
import os
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("TENSORD", ROOT / "build/tensord")).resolve()
PATIENCE = 120  # seconds; only a hang should ever reach it
ASYNC = {"Prefer": "respond-async"}

SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "U8": "uint8",
    "I8": "int8",
    "I16": "int16",
    "I32": "int32",
    "I64": "int64",
    "F16": "float16",
    "F32": "float32",
    "F64": "float64",
}


def to_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def to_safetensors(arrays, metadata=None):
    codes = {name: code for code, name in SAFETENSORS_DTYPES.items()}
    header, data = {"__metadata__": metadata} if metadata else {}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        code = codes[array.dtype.name]
        header[name] = {"dtype": code, "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def from_safetensors(file):
    start = 8 + struct.unpack_from("<Q", file)[0]
    header = json.loads(file[8:start])
    header.pop("__metadata__", None)
    return {
        name: np.frombuffer(
            file[start:][slice(*entry["data_offsets"])], SAFETENSORS_DTYPES[entry["dtype"]]
        ).reshape(entry["shape"])
        for name, entry in header.items()
    }


def to_array(tensor):
    """A reply's tensor. NumPy reads "NaN" and "Infinity" for itself."""
    return np.array(tensor["data"], dtype=object).astype(tensor["dtype"]).reshape(tensor["shape"])


def to_json(array):
    return {"dtype": array.dtype.name, "shape": array.shape, "data": array.ravel().tolist()}


def assert_same(got, want):
    """In dtype and shape too."""
    np.testing.assert_array_equal(got, np.asarray(want), strict=True)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def refuse_constant(word):
    raise ValueError(f"bare {word} is not JSON")


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        assert self.headers["Content-Type"] == "application/json"
        return json.loads(self.body.decode(), parse_constant=refuse_constant)

    def ok(self):
        assert 200 <= self.status < 300, self.body
        return self

    def fails(self, status, code, *words):
        """Wants that error, with each of the words in its message or its place."""
        assert self.status == status, self.body[:500]
        error = self.json()["error"]
        assert error["code"] == code, error
        for word in words:
            assert word in f"{error['message']} {error.get('at')}", error
        return self


def head_of(line, *headers):
    """For a bare socket, as is `read_reply`."""
    return "\r\n".join([f"{line} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def read_reply(sock):
    reply = http.client.HTTPResponse(sock)
    reply.begin()
    return Reply(reply.status, reply.headers, reply.read())


class Client:
    """One kept-alive connection. A body that is not bytes or text is sent as JSON, with NumPy
    arrays in it as tensors."""

    def __init__(self, port, workspace=None):
        self.port, self.workspace = port, workspace
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.connection.close()

    def another(self):
        """A second connection to the same workspace."""
        return Client(self.port, self.workspace)

    def send(self, method, path, body=None, headers=None):
        """Does not wait: `receive` does."""
        if body is not None and not isinstance(body, (bytes, str)):
            body = json.dumps(body, default=to_json)
        usual = {"Tensord-Workspace": self.workspace} if self.workspace else {}
        data = body.encode() if isinstance(body, str) else body
        self.connection.request(method, path, data, {**usual, **(headers or {})})

    def receive(self):
        reply = self.connection.getresponse()
        return Reply(reply.status, reply.headers, reply.read())

    def request(self, method, path, body=None, headers=None):
        self.send(method, path, body, headers)
        return self.receive()

    def get(self, path, headers=None):
        return self.request("GET", path, None, headers)

    def put(self, path, body, headers=None):
        return self.request("PUT", path, body, headers)

    def post(self, path, body, headers=None):
        return self.request("POST", path, body, headers)

    def patch(self, path, body, headers=None):
        return self.request("PATCH", path, body, headers)

    def delete(self, path, headers=None):
        return self.request("DELETE", path, None, headers)

    def store(self, name, array):
        """Returns the description."""
        return self.put(f"/v1/tensors/{quote(name, safe='')}", to_npy(array)).ok().json()

    def load(self, name):
        reply = self.get(f"/v1/tensors/{quote(name, safe='')}?format=npy")
        return np.load(io.BytesIO(reply.ok().body))

    def op(self, name, *inputs, **attrs):
        reply = self.post(f"/v1/ops/{name}?format=npy", {"inputs": inputs, "attrs": attrs})
        return np.load(io.BytesIO(reply.ok().body))

    def call(self, verb, program, **keys):
        """Returns the results by path, such as "grads/W"."""
        reply = self.post(f"/v1/{verb}?format=safetensors", {"program": program, **keys})
        return from_safetensors(reply.ok().body)

    def run(self, program, **inputs):
        """Returns the program's one output."""
        (output,) = self.call("run", program, inputs=inputs).values()
        return output

    def profile(self, verb, program, **keys):
        body = {"program": program, "profile": True, **keys}
        return self.post(f"/v1/{verb}", body).ok().json()["profile"]

    def steps(self, verb, program, **keys):
        """The op of each step of the plan, such as "matmul" or "mul+sum"."""
        return [step["op"] for step in self.profile(verb, program, **keys)["steps"]]

    def metrics(self):
        """The value of each series, by its name and labels."""
        reply = self.get("/metrics").ok()
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        lines = (line.rsplit(" ", 1) for line in reply.body.decode().splitlines() if line[0] != "#")
        return {series: float(value) for series, value in lines}

    def memory_used(self):
        return self.get("/v1/status").ok().json()["memory"]["used"]


def environment(**variables):
    """The tests' own, with no settings for the daemon but those of its device."""
    kept = {k: v for k, v in os.environ.items() if not re.match("TENSORD_(?!DEVICE)", k)}
    return kept | variables


def run_to_end(*flags, cwd=None, **variables):
    """A daemon that is to end by itself, with what it has printed."""
    env = environment(**variables)
    return subprocess.run(
        [BINARY, *flags], cwd=cwd, env=env, capture_output=True, text=True, timeout=PATIENCE
    )


def make_certificate(folder, prefix=""):
    """Writes `cert` and `key` for 127.0.0.1, and returns the flags that serve with them."""
    cert, key = folder / f"{prefix}cert", folder / f"{prefix}key"
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=tensord"
    names = "-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key
    subprocess.run([*new.split(), *names], check=True, capture_output=True)
    return "--tls-cert", cert, "--tls-key", key


class Daemon:
    """A daemon on a free port. Leaving its `with` block wants a silent exit with status 0, which
    is how a sanitizer's findings fail the tests."""

    def __init__(self, *flags, **variables):
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed by __exit__)
        self.process = subprocess.Popen(
            [BINARY, "--port", "0", *flags],
            env=environment(**{"TENSORD_LOG_LEVEL": "error"} | variables),
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
        )
        line = self.process.stdout.readline()
        found = re.fullmatch(r"listening on https?://\S+:(\d+)\n", line)
        if not found:
            self.__exit__()
            raise AssertionError(f"the daemon's first line is {line!r}")
        self.port = int(found[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process, self.errors:
            self.process.send_signal(signal.SIGTERM)
            try:
                status = self.process.wait(PATIENCE)
            finally:
                self.process.kill()
            self.errors.seek(0)
            errors = self.errors.read()
        assert status == 0 and not errors, f"the daemon exited with {status}:\n{errors}"

    def client(self, workspace=None):
        return Client(self.port, workspace)

    def socket(self):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE)
