"""A sum of shallow products is computed as a few deep ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.mark.parametrize(("steps", "batch"), [(3, 2), (70, 1), (40, 19)])
@pytest.mark.parametrize("weight", ["W", "W.T"])
def test_gradient_of_a_recurrence(api, rng, steps, batch, weight):
    x, w = rng.normal(size=(steps, batch, 24)), rng.normal(size=(24, 24)) / 5
    lines = [f"h = tanh(h @ {weight} + x[{t}])" for t in range(steps)]
    program = "; ".join(["h = x[0]", *lines, "sum(h) + sum(W ** 2)"])
    got = api.call("grad", program, inputs={"x": x, "W": w if weight == "W" else w.T}, wrt=["W"])
    states = [x[0]]
    for given in x:
        states.append(np.tanh(states[-1] @ w + given))
    want, by_h = 2 * w, 1
    for t in reversed(range(steps)):
        by_z = by_h * (1 - states[t + 1] ** 2)
        want, by_h = want + states[t].T @ by_z, by_z @ w.T
    assert_allclose(got["grads/W"], want if weight == "W" else want.T, rtol=1e-10, atol=1e-12)


def test_products_of_mixed_depths_and_layouts_become_one(api, rng):
    shapes = {"a": (9, 2), "b": (2, 8), "c": (3, 9), "d": (8, 3), "e": (9, 1), "f": (1, 8)}
    inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    formula = "c.T @ d.T + (a @ b + 1.5) + e @ f"
    api.put("/v1/graphs/g", formula).ok()
    for name, array in inputs.items():
        api.store(name, array)
    reply = api.post("/v1/graphs/g/run", {"profile": True, "store": {"outputs/out": "y"}}).ok()
    assert_allclose(api.load("y"), eval(formula, inputs), rtol=1e-12, atol=1e-12)
    assert sum("matmul" in step["op"] for step in reply.json()["profile"]["steps"]) == 1


def test_two_weights_of_a_recurrence_share_their_joined_factor(api, rng):
    inputs = {"x": rng.normal(size=(5, 2, 9)), "U": rng.normal(size=(9, 12)), "W": np.eye(12)}
    lines = [f"h = tanh(x[{t}] @ U + h @ W)" for t in range(5)]
    program = "; ".join(["h = ones([2, 12])", *lines, "sum(h)"])
    steps = api.profile("grad", program, inputs=inputs, wrt=["U", "W"])["steps"]
    assert sum(step["op"] == "concat" and step["shape"] == [10, 12] for step in steps) == 2
