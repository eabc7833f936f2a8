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


def test_a_slow_function_is_cut_into_more_pieces(api, rng):
    """Short requests and deadlines wait for a piece, and each piece leaves a row of the sum."""
    api.store("x", rng.uniform(size=(4_000_000, 2)).astype("float32"))

    def count_pieces(function):
        return api.profile("run", f"{function}(x @ [0.3, 0.4]) @ x")["steps"][0]["shape"][0]

    assert count_pieces("erfinv") > 1.5 * count_pieces("sin")


def test_training_takes_large_batches_in_bands(api, rng):
    x, y, w = rng.normal(size=(100_003, 12)), rng.normal(size=100_003), np.zeros(12)
    for name, value in {"x": x, "y": y, "w": w}.items():
        api.store(name, value)
    body = {"program": "mean((x @ w - y) ** 2)", "wrt": ["w"], "profile": True}
    descent = {"optimizer": {"name": "sgd", "lr": 0.1}, "epochs": 2}
    descent["batch"] = {"size": 55_000, "over": ["x", "y"]}
    steps = api.post("/v1/train", body | descent).ok().json()["profile"]["steps"]
    assert steps[0]["op"].count("matmul") == 2
    for rows in [slice(0, 55_000), slice(55_000, None)] * 2:
        w = w - 0.1 * 2 * (x[rows] @ w - y[rows]) @ x[rows] / len(x[rows])
    assert_allclose(api.load("w"), w, atol=1e-14)
    api.post("/v1/train", body | {"optimizer": "lbfgs"}).ok()
    assert_allclose(api.load("w"), np.linalg.lstsq(x, y, rcond=None)[0], atol=1e-6)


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
