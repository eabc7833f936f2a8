"""Objective, against SciPy's own Rosenbrock function and under its optimizers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from tensord import Objective

ROSENBROCK = """
    x = concat([a.reshape([-1]), [b]])
    f = sum(k * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)"""
START = {"b": 1.2, "a": [[1.3, 0.7], [0.8, 1.9]]}
ORDER = [1, 2, 3, 4, 0]  # from the flat vector to x


@pytest.fixture
def f(relayed):
    return Objective(relayed.program(ROSENBROCK), START, inputs={"k": 100})


def test_the_derivatives_are_scipys(f, rng):
    x, p = f.x0, rng.normal(size=5)
    assert x.tolist() == [1.2, 1.3, 0.7, 0.8, 1.9]
    assert_allclose(f.fun(x), optimize.rosen(x[ORDER]))
    assert_allclose(f.jac(x)[ORDER], optimize.rosen_der(x[ORDER]))
    assert_allclose(f.hessp(x, p)[ORDER], optimize.rosen_hess_prod(x[ORDER], p[ORDER]))
    assert_allclose(f.hess(x)[np.ix_(ORDER, ORDER)], optimize.rosen_hess(x[ORDER]))


@pytest.mark.parametrize(
    ("method", "second"), [("Newton-CG", "hessp"), ("trust-ncg", "hessp"), ("trust-exact", "hess")]
)
def test_newtons_methods(f, method, second):
    fit = optimize.minimize(f.fun, f.x0, jac=f.jac, method=method, **{second: getattr(f, second)})
    assert fit.success
    assert_allclose(f.unpack(fit.x)["a"], np.ones((2, 2)), atol=1e-3)


def test_fun_and_jac_share_a_request(f, relay):
    fit = optimize.minimize(f.fun, f.x0, jac=f.jac, method="L-BFGS-B")
    assert fit.fun < 1e-8 and len(relay.requests) == fit.nfev == fit.njev


def test_changing_an_array_in_place_spoils_nothing(f):
    x = np.ones(5)
    f.jac(x)[:] = 7
    assert not f.jac(x).any()
    x[0] = 2
    assert f.fun(x) == 100


def test_of_picks_among_outputs(client):
    graph = client.graphs.put("g", "a = sum(x); b = sum(x * x)", outputs=["a", "b"])
    f = Objective(graph, {"x": [3]}, of="b")
    assert (f.fun(f.x0), f.jac(f.x0), f.hessp(f.x0, [1])) == (9, 6, 2)
    with pytest.raises(ValueError, match="give of="):
        Objective(graph, {"x": [3]}).fun([3])
    with pytest.raises(ValueError, match=r"shape \(2,\), not \(1,\)"):
        f.fun([1, 2])
