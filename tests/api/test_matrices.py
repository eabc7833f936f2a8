"""Jacobians and Hessians of sizes that take one batch of basis vectors, or several, against
formulas derived by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

DTYPES = pytest.mark.parametrize("dtype", ["float32", "float64"])


def derive(api, verb, program, wrt, dtype, **inputs):
    for name, x in inputs.items():
        api.store(name, x.astype(dtype) if x.dtype.kind == "f" else x)
    api.put("/v1/graphs/g", program).ok()
    paths = [f"{a}/{b}" for a in wrt for b in wrt] if verb == "hessian" else wrt
    store = {f"{verb}/{path}": f"m{i}" for i, path in enumerate(paths)}
    api.post(f"/v1/graphs/g/{verb}", {"wrt": wrt, "store": store}).ok()
    return [api.load(name) for name in store.values()]


def assert_matrices(got, wanted, dtype):
    tolerance = 1e-4 if dtype == "float32" else 1e-11
    for matrix, want in zip(got, wanted, strict=True):
        assert (matrix.shape, matrix.dtype) == (want.shape, dtype)
        assert_allclose(matrix, want, rtol=0, atol=tolerance * np.abs(want).max())


@DTYPES
@pytest.mark.parametrize(("rows", "columns"), [(5000, 3), (700, 40), (400, 301), (301, 400)])
def test_jacobian_of_residuals(api, rng, dtype, rows, columns):
    x, w = rng.normal(size=(rows, columns)), rng.normal(size=columns) / columns
    got = derive(api, "jacobian", "exp(x @ w + b)", ["w", "b"], dtype, x=x, w=w, b=np.array([0.5]))
    slope = np.exp(x @ w + 0.5)[:, None]
    assert_matrices(got, [slope * x, slope], dtype)


def test_the_jacobian_of_a_linear_model_takes_no_product(api, rng):
    x = rng.normal(size=(300, 6))
    inputs = {"x": x, "w": rng.normal(size=6)}
    steps = api.steps("jacobian", "x @ w", inputs=inputs, wrt=["w"], outputs=[])
    assert steps and not any("matmul" in step for step in steps)


@DTYPES
@pytest.mark.parametrize("points", [50, 3001, 70_001])
def test_matrices_of_a_curve_with_few_parameters(api, rng, dtype, points):
    t, p, c = rng.uniform(size=points), np.array([1.5, 0.5]), np.array(0.25)
    inputs = {"t": t, "p": p, "c": c, "none": np.zeros(0)}
    curve, fall = "p[0] * exp(-p[1] * t) + c * t + sum(none)", np.exp(-0.5 * t)
    by_p, by_c, by_none = derive(api, "jacobian", curve, ["p", "c", "none"], dtype, **inputs)
    assert_matrices([by_p, by_c], [np.stack([fall, -1.5 * t * fall], 1), t], dtype)
    assert by_none.shape == (points, 0)
    mixed = -(t * fall).sum()
    wanted = np.array([[0, mixed], [mixed, 1.5 * (t * t * fall).sum()]])
    assert_matrices(derive(api, "hessian", f"sum({curve})", ["p"], dtype), [wanted], dtype)
    rows = derive(api, "jacobian", "[sum(t ** 2), sum(sin(t))] * p", ["t"], dtype)
    assert_matrices(rows, [np.stack([3 * t, np.cos(t) / 2])], dtype)


@DTYPES
@pytest.mark.parametrize(("features", "outputs"), [(20, 1), (32, 3), (101, 3), (9, 40)])
def test_hessian_of_a_poisson_regression(api, rng, dtype, features, outputs):
    x, w = rng.normal(size=(200, features)), rng.normal(size=(features, outputs)) / features
    b = rng.normal(size=outputs)
    got = derive(api, "hessian", "sum(exp(x @ W + b))", ["W", "b"], dtype, x=x, W=w, b=b)
    rates = np.exp(x @ w + b)[:, :, None] * np.eye(outputs)
    mixed = np.einsum("ni,njl->ijl", x, rates)
    by_w = np.einsum("ni,nk,njl->ijkl", x, x, rates, optimize=True)
    assert_matrices(got, [by_w, mixed, mixed.transpose(2, 0, 1), rates.sum(0)], dtype)


@pytest.mark.parametrize("size", [7, 331])
@pytest.mark.parametrize(("term", "everywhere"), [("0", 0), ("sum(x) ** 2", 2)])
def test_hessian_through_slices(api, rng, size, term, everywhere):
    x = rng.normal(size=size)
    got = derive(api, "hessian", f"sum((x[1:] - x[:-1] ** 2) ** 2) + {term}", ["x"], "float64", x=x)
    diagonal = np.append(12 * x[:-1] ** 2 - 4 * x[1:], 0) + np.append(0, np.full(size - 1, 2))
    beside = np.diag(-4 * x[:-1], 1)
    assert_matrices(got, [np.diag(diagonal) + beside + beside.T + everywhere], "float64")


@pytest.mark.parametrize("picked", [150, 400])
def test_jacobian_through_indices_and_running_sums(api, rng, picked):
    x, at = rng.normal(size=307), rng.integers(307, size=picked)
    program = "concat([cumsum(take(x, at) ** 2), x[:2]])"
    got = derive(api, "jacobian", program, ["x"], "float64", x=x, at=at)
    picks = np.eye(307)[at] * 2 * x
    assert_matrices(got, [np.concatenate([picks.cumsum(0), np.eye(307)[:2]])], "float64")


@pytest.mark.parametrize("size", [5, 263])
def test_jacobian_through_ops_that_run_once_for_each_vector(api, rng, size):
    x = rng.normal(size=size)
    got = derive(api, "jacobian", "softmax(layer_norm(x, eps=0))", ["x"], "float64", x=x)
    z = (x - x.mean()) / x.std()
    p = np.exp(z) / np.exp(z).sum()
    by_x = (np.eye(size) - (1 + np.outer(z, z)) / size) / x.std()
    assert_matrices(got, [(np.diag(p) - np.outer(p, p)) @ by_x], "float64")


def test_jacobian_through_a_value_of_the_highest_rank(api, rng):
    x = rng.normal(size=6)
    program = f"flatten(sin(reshape(x, {[1] * 14 + [2, 3]})))"
    got = derive(api, "jacobian", program, ["x"], "float64", x=x)
    assert_matrices(got, [np.diag(np.cos(x))], "float64")


def test_gradient_of_a_table_that_is_read_three_times(api, rng):
    table, at = rng.normal(size=(50, 4)), rng.integers(50, size=(3, 30))
    program = " + ".join(f"sum(take(E, at[{i}], 0) ** {i + 1})" for i in range(3))
    got = api.call("grad", program, inputs={"E": table, "at": at}, wrt=["E"])
    want = np.zeros_like(table)
    for i in range(3):
        np.add.at(want, at[i], (i + 1) * table[at[i]] ** i)
    assert_allclose(got["grads/E"], want, rtol=1e-12, atol=1e-12)
