"""Ops against NumPy, and what all calls share: inputs, `store`, formats and errors."""

import itertools
import json
import re

import numpy as np
import pytest
from harness import from_safetensors, to_safetensors
from numpy.testing import assert_allclose, assert_array_equal

PRODUCTS = [
    ((1, 1), (1, 1)),
    ((5,), (5,)),
    ((7,), (7, 3)),
    ((301, 257), (257,)),
    ((3, 0), (0, 4)),
    ((17, 33), (33, 9)),
    ((257, 515), (515, 131)),
    ((4, 1, 13, 6), (3, 6, 11)),
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("left", "right"), PRODUCTS)
def test_products(api, rng, dtype, left, right):
    a, b = rng.normal(size=left).astype(dtype), rng.normal(size=right).astype(dtype)
    want = a.astype(np.float64) @ b.astype(np.float64)
    flags = [False, True] if min(a.ndim, b.ndim) > 1 else [False]
    for flip_a, flip_b in itertools.product(flags, flags):
        api.store("a", a.swapaxes(-1, -2) if flip_a else a)
        api.store("b", b.swapaxes(-1, -2) if flip_b else b)
        for _ in range(3):  # cold, with a cached plan, and with a packed weight
            got = api.op("matmul", "a", "b", transpose_a=flip_a, transpose_b=flip_b)
            assert (got.dtype, got.shape) == (dtype, want.shape)
            assert_allclose(got, want, rtol=0, atol=4 * left[-1] * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(515, 1027), (3, 0, 2), (5, 17, 9, 33)])
def test_transposes(api, rng, dtype, shape):
    x = rng.integers(0, 250, shape).astype(dtype)
    api.store("x", x)
    assert_array_equal(api.op("transpose", "x"), x.T)
    for axes in itertools.permutations(range(x.ndim)):
        assert_array_equal(api.op("transpose", "x", axes=axes), x.transpose(axes))


def test_the_catalogue(api):
    ops = {op["name"]: op for op in api.get("/v1/ops").ok().json()["ops"]}
    assert ops["matmul"].keys() >= {"doc", "inputs", "attrs", "differentiable"}
    assert ops["matmul"]["differentiable"] and not ops["argmax"]["differentiable"]
    api.post("/v1/ops/matmull", {"inputs": [1, 1]}).fails(404, "not_found", '"matmul"')


def test_where_a_free_name_comes_from(api):
    api.post("/v1/tensors", {"x": 1, "bound": 2, "named": 3}).ok()
    for keys, want in [
        ({}, 1),
        ({"bind": {"x": "bound"}}, 2),
        ({"bind": {"x": "bound"}, "inputs": {"x": "named"}}, 3),
        ({"bind": {"x": "missing"}, "inputs": {"x": 4}}, 4),
    ]:
        assert api.call("run", "x + 0", **keys)["outputs/out"] == want
    reply = api.post("/v1/run", {"program": "x + 0", "inputs": {"x": "nmaed"}})
    reply.fails(404, "not_found", '"named"', "inputs/x")
    api.post("/v1/run", {"program": "bonud + 0"}).fails(422, "unknown_name", '"bound"')


def test_an_op_stores_in_place(api):
    before = api.store("x", np.array([1, 2], np.float32))
    reply = api.post("/v1/ops/mul", {"inputs": ["x", 3], "store": "x"}).ok().json()
    assert reply == api.get("/v1/tensors/x?data=false").json()
    assert reply["version"] > before["version"] and reply["dtype"] == "float32"
    assert_array_equal(api.load("x"), [3, 6])


def test_a_verb_stores_by_pattern(api):
    api.post("/v1/tensors?prefix=m.", {"a": [1, 2], "b": [3, 4]}).ok()
    call = {"program": "sum(m.a * m.b)", "wrt": ["m.*"], "store": {"grads/*": "d.*"}}
    reply = api.post("/v1/grad", call).ok().json()
    assert reply["outputs"]["out"]["data"] == 11
    for name, want in ("m.a", [3, 4]), ("m.b", [1, 2]):
        assert reply["grads"][name] == api.get(f"/v1/tensors/d.{name}?data=false").json()
        assert_array_equal(api.load(f"d.{name}"), want)


@pytest.mark.parametrize("program", ["x", "x * 2", "ones([2])"])
def test_what_is_stored_is_never_untyped(api, program):
    inputs = {"x": [1, 2]} if "x" in program else {}
    call = {"program": program, "inputs": inputs, "store": {"outputs/out": "y"}}
    api.post("/v1/run", call).ok()
    assert api.run("y * half", half=np.float32([0.5])).dtype == np.float64


def test_a_failed_call_stores_nothing(api):
    api.store("b", np.ones(1))
    call = {"program": "a = x + 1; b = x + 2", "inputs": {"x": 1}, "outputs": ["a", "b"]}
    reply = api.post("/v1/run", call | {"store": {"outputs/*": "*"}}, {"If-None-Match": "*"})
    reply.fails(412, "precondition_failed")
    reply = api.post("/v1/run", call | {"store": {"outputs/a": "a", "outputs/c": "c"}})
    reply.fails(422, "unknown_name", "outputs/c")
    api.get("/v1/tensors/a").fails(404, "not_found")


def test_safetensors_both_ways(api, rng):
    x = rng.normal(size=(300, 200)).astype(np.float32)
    rest = {"request": json.dumps({"program": "sum(x * x)", "wrt": ["x"]})}
    accept = {"Accept": "application/x-safetensors"}
    reply = api.post("/v1/grad", to_safetensors({"inputs/x": x}, rest), accept).ok()
    assert reply.headers["Content-Type"] == accept["Accept"]
    assert_array_equal(from_safetensors(reply.body)["grads/x"], 2 * x)


def test_shapes_computes_nothing(api):
    inputs = {"x": {"dtype": "float32", "shape": [70000, 900000]}}
    reply = api.post("/v1/shapes", {"program": "x @ x.T", "inputs": inputs}).ok().json()
    assert reply == {"outputs": {"out": {"dtype": "float32", "shape": [70000, 70000]}}}


def test_timing_and_profile(api):
    call = {"program": "x @ x", "inputs": {"x": [[1, 2], [3, 4]]}, "profile": True}
    reply = api.post("/v1/run", call).ok()
    pattern = r"queue;dur=\d+\.\d{3}, plan;dur=\d+\.\d{3}, compute;dur=\d+\.\d{3}"
    assert re.fullmatch(pattern, reply.headers["Server-Timing"])
    assert "matmul" in json.dumps(reply.json()["profile"])


def test_a_warm_cheap_call_never_queues(api):
    call = {"program": "sum(x * x)", "inputs": {"x": [1, 2]}, "wrt": ["x"]}
    api.post("/v1/grad", call).ok()
    assert api.post("/v1/grad", call).headers["Server-Timing"].startswith("queue;dur=0.000,")


def test_absurd_sizes_are_refused_before_the_work(api):
    api.post("/v1/run", {"program": "zeros([1000000, 1000000])"}).fails(507, "out_of_memory")
    api.post("/v1/run", {"program": "zeros([1000000000, 0])"}).fails(413, "too_large", "store")
    api.put("/v1/tensors/x", {"shape": [10**12, 0], "data": []}).ok()
    api.get("/v1/tensors/x").fails(413, "too_large")
