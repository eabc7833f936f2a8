"""Every derivative verb against finite differences of the same function in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

# Each is both a program and, with these names, Python.
NUMPY = vars(np) | {"relu": lambda x: np.maximum(x, 0), "topk": lambda x, k: -np.sort(-x)[..., :k]}
FUNCTIONS = [
    ("tanh(x @ W + b)", {"x": (3, 4), "W": (4, 2), "b": (2,)}),
    ("relu(x @ W.T - 3) ** 2 / b", {"x": (2, 3, 4), "W": (2, 4), "b": (3, 1)}),
    ("log(sum(exp(x), axis=1)) - mean(x * s, axis=1)", {"x": (3, 4), "s": ()}),
    ("x[1:, ::-2] ** p", {"x": (3, 4), "p": (2,)}),
    ("reshape(transpose(x, [2, 0, 1]), [4, 4]) @ v", {"x": (2, 2, 4), "v": (4,)}),
    ("where(x > 1, x * x, -x) * max(x, axis=0, keepdims=True)", {"x": (3, 3)}),
    ("cumsum(sort(x, axis=0), axis=1)[:, 1:] * topk(x * v, 2)", {"x": (4, 3), "v": (3,)}),
    (
        "tril(pad(x, [1, 0])) @ diag(tile(v, 2)) * trace(x) + diag(x.T @ x)[0]",
        {"x": (2, 3), "v": (2,)},
    ),
    ('einsum("iij,bjk,k->bi", a, b, v) * dot(v, v)', {"a": (2, 2, 3), "b": (2, 3, 2), "v": (2,)}),
    ("tensordot(a, outer(u, u), [[0, 2], [1, 0]])", {"a": (2, 3, 2), "u": (2,)}),
]


class Case:
    def __init__(self, program, shapes, rng):
        self.program, self.rng, self.wrt = program, rng, list(shapes)
        self.inputs = {k: np.asarray(rng.uniform(0.5, 1.5, shape)) for k, shape in shapes.items()}

    def value(self, inputs):
        return np.asarray(eval(self.program, NUMPY, inputs))

    def total(self, inputs):
        return np.sum(self.value(inputs) ** 2)

    def tangents(self):
        return {k: np.asarray(self.rng.normal(size=x.shape)) for k, x in self.inputs.items()}


def differences(function, inputs, name, step=1e-6):
    """The Jacobian by `name`, of shape shape(function) + shape(name)."""
    x = inputs[name]
    columns = [
        function(inputs | {name: x + shift}) - function(inputs | {name: x - shift})
        for shift in step * np.eye(x.size).reshape(x.size, *x.shape)
    ]
    return np.stack(columns, axis=-1).reshape(np.shape(columns[0]) + x.shape) / (2 * step)


def second_differences(case, a, b):
    return differences(lambda at: differences(case.total, at, a, 1e-4), case.inputs, b, 1e-4)


def assert_close(got, want, tolerance=1e-6):
    assert got.shape == np.shape(want)
    assert_allclose(got, want, rtol=tolerance, atol=tolerance * max(1, np.abs(want).max()))


@pytest.fixture(params=FUNCTIONS, ids=lambda f: f[0])
def case(request, rng):
    return Case(*request.param, rng)


def test_grad(api, case):
    got = api.call("grad", f"sum(({case.program}) ** 2)", inputs=case.inputs, wrt=case.wrt)
    assert_close(got["outputs/out"], case.total(case.inputs), 1e-12)
    for name in case.wrt:
        assert_close(got[f"grads/{name}"], differences(case.total, case.inputs, name))


def test_grad_of_a_stored_graph_in_float32(api, case):
    api.put("/v1/graphs/g", f"sum(({case.program}) ** 2)").ok()
    for name, x in case.inputs.items():
        api.store(name, x.astype(np.float32))
    api.post("/v1/graphs/g/grad", {"wrt": ["*"], "store": {"grads/*": "d*"}}).ok()
    for name in case.wrt:
        got = api.load(f"d{name}")
        assert got.dtype == np.float32
        assert_close(got, differences(case.total, case.inputs, name), 1e-4)


def test_vjp(api, case):
    u = case.rng.normal(size=case.value(case.inputs).shape)
    got = api.call("vjp", case.program, inputs=case.inputs, cotangents={"out": u}, wrt=case.wrt)
    for name in case.wrt:
        jacobian = differences(case.value, case.inputs, name)
        assert_close(got[f"grads/{name}"], np.tensordot(u, jacobian, u.ndim))


def test_jvp(api, case):
    tangents = case.tangents()
    got = api.call("jvp", case.program, inputs=case.inputs, tangents=tangents)
    want = sum(
        np.tensordot(differences(case.value, case.inputs, name), v, v.ndim)
        for name, v in tangents.items()
    )
    assert_close(got["tangents/out"], want)


def test_jacobian(api, case):
    got = api.call("jacobian", case.program, inputs=case.inputs, wrt=case.wrt)
    for name in case.wrt:
        assert_close(got[f"jacobian/{name}"], differences(case.value, case.inputs, name))


def test_hessian_and_hvp(api, case):
    program, tangents = f"sum(({case.program}) ** 2)", case.tangents()
    hessian = api.call("hessian", program, inputs=case.inputs, wrt=case.wrt)
    hvp = api.call("hvp", program, inputs=case.inputs, tangents=tangents)
    for a in case.wrt:
        blocks = {b: second_differences(case, a, b) for b in case.wrt}
        for b, block in blocks.items():
            assert_close(hessian[f"hessian/{a}/{b}"], block, 1e-4)
        want = sum(np.tensordot(blocks[b], v, v.ndim) for b, v in tangents.items())
        assert_close(hvp[f"hvp/{a}"], want, 1e-4)
