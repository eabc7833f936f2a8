"""The verbs at their edges, against closed forms: several names, mixed dtypes, empty tensors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def assert_close(got, want, dtype=np.float64):
    assert (got.dtype, got.shape) == (dtype, np.shape(want))
    assert_allclose(got, want, rtol=8 * np.finfo(dtype).eps, atol=8 * np.finfo(dtype).eps)


def test_shapes(api):
    api.store("W", np.ones((3, 5), np.float16))
    call = {
        "program": "h = reshape(x, [-1, n]) @ W; best = argtopk(h, 2); slope = grad(h, x)",
        "inputs": {"x": {"dtype": "float32", "shape": [10**9, 6]}, "n": 3},
        "outputs": ["h", "best", "slope"],
    }
    assert api.post("/v1/shapes", call).ok().json()["outputs"] == {
        "h": {"dtype": "float32", "shape": [2 * 10**9, 5]},
        "best": {"dtype": "int64", "shape": [2 * 10**9, 2]},
        "slope": {"dtype": "float32", "shape": [10**9, 6]},
    }
    for n, code in (2, "shape_mismatch"), ({"dtype": "int64", "shape": []}, "bad_attribute"):
        api.post("/v1/shapes", call | {"inputs": call["inputs"] | {"n": n}}).fails(422, code)


def test_jvp_of_several_outputs(api):
    x, y = np.float32([1, 2]), np.float64([3, 4])
    got = api.call(
        "jvp",
        "p = x * y; q = y * y; i = argmax(x); x = x * x",
        inputs={"x": x, "y": y},
        tangents={"x": [10, 1]},
        outputs=["p", "q", "i", "x"],
    )
    assert_close(got["tangents/p"], [30, 4])
    assert_close(got["tangents/q"], [0, 0])
    assert_close(got["tangents/x"], [20, 4], np.float32)
    assert got["tangents/i"] == 0


def test_vjp_through_values_that_feed_each_other(api):
    cotangents = {"h": [1, 10], "y": 2, "x": [100, 100]}
    keys = {"inputs": {"x": [1, 2]}, "cotangents": cotangents, "wrt": ["x"]}
    assert_close(api.call("vjp", "h = x * x; y = sum(3 * h)", **keys)["grads/x"], [114, 164])


def test_hvp_by_other_names_than_its_tangents(api):
    keys = {"inputs": {"a": np.float32(3), "b": np.float64([1, 2])}, "tangents": {"a": 1}}
    got = api.call("hvp", "sum(a * a * b)", wrt=["b", "a"], **keys)
    assert_close(got["grads/b"], [9, 9])
    assert_close(got["hvp/b"], [6, 6])
    assert_close(got["hvp/a"], 6, np.float32)


@pytest.mark.parametrize("rows", [0, 1, 4, 7, 3000])  # past 6, it goes column by column
def test_jacobian_by_several_names(api, rng, rows):
    matrix = rng.normal(size=(rows, 3))
    inputs = {"A": matrix, "v": np.float32([1, 2, 3]), "s": np.float16(2), "unused": np.ones(2)}
    inputs["none"] = np.ones((2, 0))
    program = "u = unused; y = s * (A @ (v * v)) + sum(none)"
    got = api.call("jacobian", program, inputs=inputs, wrt=["v", "none", "s", "unused"])
    assert_close(got["jacobian/v"], 4 * matrix * [1, 2, 3], np.float32)
    assert_close(got["jacobian/s"], matrix @ [1, 4, 9], np.float16)
    assert_close(got["jacobian/unused"], np.zeros((rows, 2)))
    assert_close(got["jacobian/none"], np.zeros((rows, 2, 0)))


@pytest.mark.parametrize(
    ("program", "matrix"),
    [
        ("x", np.eye(3)),
        ("x[::-1]", np.eye(3)[::-1]),
        ("tile(x, 2)", np.tile(np.eye(3), (2, 1))),
        ("cumsum(pad(x, [0, 1]))", np.tri(4, 3)),
        ("floor(x)", np.zeros((3, 3))),
        ("sort(x)", np.eye(3)[[1, 2, 0]]),
        ("x[[2, 2, 0, 1]]", np.eye(3)[[2, 2, 0, 1]]),
        ("grad(x ** 3, x)", np.diag([18, 6, 12])),
    ],
)
def test_jacobians_that_are_known(api, program, matrix):
    for _ in range(2):
        got = api.call("jacobian", program, inputs={"x": [3, 1, 2]}, wrt=["x"], outputs=[])
        assert list(got) == ["jacobian/x"]
        assert_close(got["jacobian/x"], matrix)


def test_a_jacobian_sees_the_draw_that_its_output_saw(api):
    got = api.call("jacobian", "x * uniform([50])", inputs={"x": np.ones(50)}, wrt=["x"])
    assert_array_equal(got["jacobian/x"], np.diag(got["outputs/out"]))


def test_hessian_blocks(api):
    a, b = np.float32([1, 2]), np.float64([[3], [4]])
    inputs = {"a": a, "b": b, "c": np.float64(5), "none": np.ones(0)}
    got = api.call("hessian", "sum(a * a * b[:, 0]) + c + sum(none ** 2)", inputs=inputs, wrt=["*"])
    known = {("a", "a"): np.diag([6, 8]), ("a", "b"): np.diag(2 * a), ("b", "a"): np.diag(2 * a)}
    for first, x in inputs.items():
        for second, y in inputs.items():
            shape = np.shape(x) + np.shape(y)
            want = known.get((first, second), np.zeros(shape)).reshape(shape)
            assert_close(got[f"hessian/{first}/{second}"], want, x.dtype)


def test_hessian_of_a_large_quadratic(api, rng):
    matrix = rng.integers(-9, 9, (300, 300)).astype(np.float64)
    got = api.call("hessian", "x @ A @ x", inputs={"A": matrix, "x": np.ones(300)}, wrt=["x"])
    assert_array_equal(got["hessian/x/x"], matrix + matrix.T)


@pytest.mark.parametrize(
    ("verb", "keys", "code", "words"),
    [
        ("grad", {"wrt": ["x"]}, "shape_mismatch", "one element"),
        ("hessian", {"wrt": ["x"]}, "shape_mismatch", "one element"),
        ("jacobian", {"wrt": ["i"]}, "not_differentiable", "int64"),
        ("jacobian", {"wrt": ["x"], "of": "i"}, "not_differentiable", "int64"),
        ("jacobian", {"wrt": ["i*"]}, "unknown_name", "i*"),
        ("jacobian", {"wrt": ["y"]}, "unknown_name", '"y"'),
        ("jvp", {"tangents": {"x": [1, 2, 3]}}, "shape_mismatch", "tangents/x"),
        ("jvp", {"tangents": {"i": [1, 2]}}, "not_differentiable", "int64"),
        ("vjp", {"cotangents": {"y": [[1, 2]]}, "wrt": ["x"]}, "shape_mismatch", "cotangents/y"),
    ],
)
def test_refusals(api, verb, keys, code, words):
    call = {"program": "y = x * i", "inputs": {"x": np.ones(2), "i": np.arange(2)}}
    api.post(f"/v1/{verb}", call | keys).fails(422, code, words)


def test_matrices_past_the_limits(api):
    for program, x, status, code in [
        ("x", np.ones([1] * 9), 422, "shape_mismatch"),
        ("broadcast_to(x, [2 ** 30, 2 ** 10])", np.ones(2**10), 507, "out_of_memory"),
    ]:
        call = {"program": program, "inputs": {"x": x}, "wrt": ["x"], "outputs": []}
        api.post("/v1/jacobian", call).fails(status, code)


@pytest.mark.parametrize("verb", ["grad", "hessian"])
@pytest.mark.parametrize("x", [[3.0], [3.0, 4.0]])
@pytest.mark.parametrize(
    ("outputs", "slope"),
    [
        (["h"], 6),
        (["h", "loss"], 6),
        (["loss", "h"], 6),
        (["best"], 6),
        ([], 6),
        (["total", "loss"], 2),
    ],
)
def test_of_is_the_first_output_if_a_scalar_and_else_the_last_value(api, verb, x, outputs, slope):
    program = "h = x * 2; best = argmax(h); total = sum(h); loss = sum(h * w)"
    api.store("w", np.float64(3))
    got = api.call(verb, program, inputs={"x": x}, wrt=["x"], outputs=outputs)
    assert_close(got["grads/x"], np.full(len(x), slope))
    shown = {path for path in got if path.startswith("outputs/")}
    assert shown == {f"outputs/{name}" for name in outputs}


def test_the_last_value_stands_in_only_where_it_must(api):
    program, call = "h = x * 2; total = sum(h); loss = total * y", {"wrt": ["x"]}
    got = api.call("grad", program, inputs={"x": [1, 2]}, outputs=["total"], **call)
    assert_close(got["grads/x"], [2, 2])
    call["inputs"] = {"x": [1, 2], "y": 5}
    assert_close(api.call("jacobian", program, outputs=["h"], **call)["jacobian/x"], 2 * np.eye(2))
    api.put("/v1/graphs/g", {"program": program, "outputs": ["h", "loss"]}).ok()
    api.post("/v1/graphs/g/grad", call).fails(422, "shape_mismatch", '"h"')
    reply = api.post("/v1/grad", {"program": program, "outputs": ["h"], "of": "h", **call})
    reply.fails(422, "shape_mismatch", '"h"')
