"""Every verb, on every kind of graph, by every way of asking, against derivatives done by hand."""

import gzip
import io
import json

import numpy as np
import pytest
from harness import ASYNC, from_safetensors, to_array, to_json, to_safetensors
from numpy.testing import assert_allclose
from onnx_writer import model, node, port, tensor

X, W, V = np.array([0.5, -1.0]), np.array([2.0, 3.0]), np.array([1.0, 0.25])

# Each graph is y = sum(tanh(x * w)), where w is the stored tensor m.w.
T = np.tanh(X * W)
Y, DX, DW, DXX = T.sum(), (1 - T**2) * W, (1 - T**2) * X, -2 * T * (1 - T**2) * W**2
PROGRAM = "y = sum(tanh(x * m.w))"
NODES = [
    {"name": "h", "op": "mul", "inputs": ["x", "m.w"]},
    {"name": "t", "op": "tanh", "inputs": ["h"]},
    {"name": "y", "op": "sum", "inputs": ["t"]},
]
ONNX = model(
    [node("Mul", ["x", "w"], "h"), node("Tanh", "h", "t"), node("ReduceSum", "t", "y", keepdims=0)],
    [port("x", [2], "float64")],
    [tensor("w", W)],
)
CALL = {"name": "y", "op": "call", "inputs": ["m"]}

GRAPHS = {  # what is stored as the graph m, the route, and the keys that define a graph in the call
    "program": (None, "/v1", {"program": PROGRAM}),
    "nodes": (None, "/v1", {"nodes": NODES}),
    "stored program": (PROGRAM, "/v1/graphs/m", {}),
    "stored nodes": ({"nodes": NODES}, "/v1/graphs/m", {}),
    "onnx": (ONNX, "/v1/graphs/m", {}),
    "program that calls onnx": (ONNX, "/v1", {"program": 'y = call("m")'}),
    "node that calls a program": (PROGRAM, "/v1", {"nodes": [CALL]}),
}

VERBS = {  # its keys, its tensors by path, and its results beside outputs/y
    "run": ({}, {}, {}),
    "grad": ({"wrt": ["*"]}, {}, {"grads/x": DX, "grads/m.w": DW}),
    "vjp": ({"wrt": ["x"]}, {"cotangents/y": np.array(3.0)}, {"grads/x": 3 * DX}),
    "jvp": ({}, {"tangents/x": V}, {"tangents/y": DX @ V}),
    "hvp": ({}, {"tangents/x": V}, {"grads/x": DX, "hvp/x": DXX * V}),
    "jacobian": ({"wrt": ["m.*"]}, {}, {"jacobian/m.w": DW}),
    "hessian": ({"wrt": ["x"]}, {}, {"grads/x": DX, "hessian/x/x": np.diag(DXX)}),
    "train": ({"wrt": ["m.*"], "optimizer": {"name": "sgd", "lr": 1}}, {}, {}),
}


def as_json(keys, tensors):
    body = dict(keys)
    for path, array in tensors.items():
        group, name = path.split("/")
        body.setdefault(group, {})[name] = to_json(array)
    return body


def by_path(reply, path=""):
    """The tensors and descriptions in a JSON reply."""
    if not isinstance(reply, dict):
        return {}
    if "dtype" in reply:
        return {path[1:]: reply}
    return {k: v for key in reply for k, v in by_path(reply[key], f"{path}/{key}").items()}


def arrays_of(reply):
    return {path: to_array(it) for path, it in by_path(reply).items()}


def in_json(api, route, keys, tensors):
    return arrays_of(api.post(route, as_json(keys, tensors)).ok().json())


def in_safetensors(api, route, keys, tensors):
    file = gzip.compress(to_safetensors(tensors, {"request": json.dumps(keys)}))
    headers = {"Content-Encoding": "gzip", "Accept": "application/x-safetensors"}
    return from_safetensors(api.post(route, file, headers).ok().body)


def as_a_job_in_npz(api, route, keys, tensors):
    job = api.post(f"{route}?format=npz", as_json(keys, tensors), ASYNC)
    file = api.get(job.ok().headers["Location"] + "/result?wait=60").ok().body
    return {path: it for path, it in np.load(io.BytesIO(file)).items() if path != "reply.json"}


def stored_by_a_repeated_job(api, route, keys, tensors):
    body = as_json(keys | {"store": {"*": "r.*"}}, tensors)
    headers = ASYNC | {"Idempotency-Key": route}
    (job,) = {api.post(route, body, headers).ok().headers["Location"] for _ in range(2)}
    result = api.get(f"{job}?wait=60").json()["result"]
    return {path: api.load(it["name"]) for path, it in by_path(result).items()}


@pytest.mark.parametrize(
    "ask", [in_json, in_safetensors, as_a_job_in_npz, stored_by_a_repeated_job]
)
@pytest.mark.parametrize("graph", GRAPHS)
def test_every_verb(api, graph, ask):
    stored, route, definition = GRAPHS[graph]
    if stored:
        api.put("/v1/graphs/m", stored).ok()
    if stored is not ONNX:
        api.store("m.w", W)
    for verb, (keys, tensors, results) in VERBS.items():
        got = ask(api, f"{route}/{verb}", definition | keys, {"inputs/x": X} | tensors)
        got.pop("losses", None)
        assert got.keys() == {"outputs/y", *results}, verb
        for path, wanted in {"outputs/y": Y, **results}.items():
            assert got[path].shape == np.shape(wanted), path
            assert_allclose(got[path], wanted, rtol=1e-12, err_msg=path)
    assert_allclose(api.load("m.w"), W - DW, rtol=1e-12)
