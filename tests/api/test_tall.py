"""Data of many short rows, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def test_a_regression_reads_its_data_in_one_step_and_stores_no_column(api, rng):
    x, y, w = rng.normal(size=(50_001, 12)), rng.integers(2, size=50_001), rng.normal(size=12)
    for name, value in {"x": x, "y": y, "w": w}.items():
        api.store(name, value)
    program = "z = x @ w; mean(softplus(z) - y * z)"
    got = api.call("grad", program, wrt=["w"])
    z = x @ w
    assert_allclose(got["outputs/out"], np.mean(np.logaddexp(0, z) - y * z), rtol=1e-13)
    assert_allclose(got["grads/w"], (1 / (1 + np.exp(-z)) - y) @ x / len(x), rtol=1e-11)
    profile = api.profile("grad", program, wrt=["w"])
    assert sum("matmul" in step["op"] for step in profile["steps"]) == 1
    assert profile["peak_bytes"] < z.nbytes / 10


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_narrow_parts_are_joined(api, rng, dtype):
    x = rng.integers(100, size=(20_011, 2, 3)).astype(dtype)
    api.store("x", x)
    for parts, axis in [
        ("x[:, 0], x[::-1, 1, :1], x[:, 0, :0], x[:, :, 2]", 1),
        ("x, x[:, :1, ::-1]", 1),
        ("x, x[:, ::-1, :2]", 2),
    ]:
        api.post(
            "/v1/run", {"program": f"concat([{parts}], {axis})", "store": {"outputs/out": "y"}}
        ).ok()
        assert_array_equal(api.load("y"), np.concatenate(eval(parts), axis))


def test_a_hessian_of_few_parameters_does_not_hold_every_column_at_once(api, rng):
    t, p = rng.uniform(size=400_000), rng.uniform(size=20)
    api.store("t", t)
    program = "z = sin(t * sum(p * p)); z = z * z[::-1]; sum(sin(z * z[::-1]))"
    profile = api.profile("hessian", program, inputs={"p": p}, wrt=["p"])
    assert profile["peak_bytes"] < len(p) * t.nbytes
