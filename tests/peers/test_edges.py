"""Derivatives where the function has a kink, a pole or a tie. The answers are worked by hand."""

from math import inf, log

import numpy as np
import pytest

# A function of x, a point, and the gradient of the function's sum there.
EDGES = [
    # The branch that `where` drops
    ("where(x > 0, log(x), 3 * x)", [0, -1, 2], [3, 3, 0.5]),
    ("where(x > 0, sqrt(x), 0)", [0, -1, 4], [0, 0, 0.25]),
    ("where(x == 0, 1, sin(x) / x)", [0], [0]),
    ("where(x != 0, 1 / x, x)", [0, 2], [1, -0.25]),
    ("where(x < 50, x, exp(x * x) * 0 + 1) + where(x < 0, exp(exp(x)), 0)", [40], [1]),
    ("where(x > 0, x ** 0.3 * log(x), x)", [0, -1], [1, 1]),
    ("where(abs(x) < 1, asin(x) + atanh(x) + erfinv(x), 2 * x)", [1, -1, 3], [2, 2, 2]),
    ("where(x > 0, lgamma(x) + rsqrt(x) + atan2(x, x) + 1 % x, x)", [0], [1]),
    # Ties
    ("max(x)", [1, 3, 3, 3, 3], [0, 0.25, 0.25, 0.25, 0.25]),
    ("min(x, axis=0)", [[1, 2], [1, 5]], [[0.5, 1], [0.5, 0]]),
    ("max(x)", [-inf, -inf], [0.5, 0.5]),
    ("maximum(x, 1)", [0, 1, 2], [0, 0.5, 1]),
    ("minimum(1, x)", [0, 1, 2], [1, 0.5, 0]),
    ("maximum(x, x)", [1], [1]),
    # Kinks
    ("relu(x)", [-1, 0, 1], [0, 0, 1]),
    ("abs(x)", [-1, 0, 1], [-1, 0, 1]),
    ("norm(x, axis=1)", [[0, 0], [3, 4]], [[0, 0], [0.6, 0.8]]),
    ("norm(x, ord=1) + norm(x, ord=3) + norm(x, ord=1.5) + norm(x, ord=inf)", [0, 0], [0, 0]),
    ("std(x)", [0.1] * 7, [0] * 7),
    ("std(x, axis=0, ddof=1)", [[1e6 / 3, 5]] * 3, [[0, 0]] * 3),
    ("clamp(x, -1, 1)", [-2, -1, 0, 1, 2], [0, 1, 1, 1, 0]),
    ("clamp(x[0], x[1], x[2])", [[1, 2, 0], [1, 1, 1], [2, 2, 2]], [[1, 1, 0], [0, 0, 1], [0] * 3]),
    # Powers of 0
    ("0.0 ** x", [0, 0.5, 2], [0, 0, 0]),
    ("x ** 0", [0], [0]),
    ("x[0] ** x[1]", [[0, 0, 0], [0, 1, 2]], [[0, 1, 0], [0, 0, 0]]),
    ("x[0] ** x[1]", [2, 0], [0, log(2)]),
    # Products with zeros
    ("prod(x)", [2, 0, 3], [0, 6, 0]),
    ("prod(x, axis=1)", [[0, 0, 3], [2, 5, 0]], [[0, 0, 0], [0, 0, 10]]),
    # Rows of -inf
    ("logsumexp(x, axis=1)", [[-inf, -inf], [-inf, 1]], [[0, 0], [0, 1]]),
    ("softmax(x) * [1, 3]", [[-inf, -inf], [0, 0]], [[0, 0], [-0.5, 0.5]]),
    ("softmax(x, axis=0) * [[1], [3]]", [[-inf, 0], [-inf, 0]], [[0, -0.5], [0, 0.5]]),
    ("attention(x, x, x, zeros([2, 2], 'bool'))", [[1, 2], [3, 4]], [[0, 0], [0, 0]]),
    ("cross_entropy(x, [1])", [[-inf, 0, 0]], [[0, -0.5, 0.5]]),
    # Contributions add up
    ("x[[0, 2, 0, -3]]", [5, 6, 7], [3, 0, 1]),
    ("take_along_axis(x, [[1, 1, 1]])", [[5, 6]], [[0, 3]]),
    ("index_add(zeros([2]), [1, 1], x) ** 2", [1, 2], [6, 6]),
    ("x * x + x", [3], [7]),
    ("x + zeros([4, 1])", [1, 2], [4, 4]),
    # Steps
    ("floor(x) + ceil(x) + round(x) + trunc(x) + sign(x) + x // 2", [0, 0.5, 2], [0, 0, 0]),
]

# The same, with the Hessian. Points where a factor of the chain rule is exactly 0 lose nothing.
CURVATURES = [
    ("x * x * x", [0], [[0]]),
    ("x * x", [0], [[2]]),
    ("x[0] * x[1]", [0, 0], [[0, 1], [1, 0]]),
    ("cos(x) + x * sin(x)", [0], [[1]]),
    ("x ** 2.0 + x ** 1 + x ** 0 + x ** 3", [0], [[2]]),
    ("prod(x)", [0, 0, 3], [[0, 3, 0], [3, 0, 0], [0, 0, 0]]),
    ("where(x > 0, log(x), x * x)", [0, 2], [[2, 0], [0, -0.25]]),
    ("logaddexp(x[0], x[1])", [1, 1], [[0.25, -0.25], [-0.25, 0.25]]),
    ("logsumexp(x)", [1, 1], [[0.25, -0.25], [-0.25, 0.25]]),
    ("logsumexp(x) + softmax(x)[0]", [-inf, -inf], [[0, 0], [0, 0]]),
    ("softplus(x) - log_sigmoid(x) + silu(x)", [0], [[1]]),
    ("binary_cross_entropy_with_logits(x, [1.0])", [0], [[0.25]]),
]

both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])


@both_dtypes
@pytest.mark.parametrize(("function", "point", "gradient"), EDGES)
def test_gradient_in_both_modes(api, function, point, gradient, dtype):
    program, x = f"sum({function})", np.array(point, dtype)
    reverse = api.call("grad", program, inputs={"x": x}, wrt=["x"])["grads/x"]
    np.testing.assert_allclose(reverse, gradient, rtol=1e-6)
    forward = [
        api.call("jvp", program, inputs={"x": x}, tangents={"x": unit})["tangents/out"]
        for unit in np.eye(x.size, dtype=dtype).reshape(-1, *x.shape)
    ]
    np.testing.assert_allclose(np.reshape(forward, x.shape), gradient, rtol=1e-6)


@both_dtypes
@pytest.mark.parametrize(("function", "point", "hessian"), CURVATURES)
def test_hessian(api, function, point, hessian, dtype):
    keys = {"inputs": {"x": np.array(point, dtype)}, "wrt": ["x"]}
    mixed = api.call("hessian", f"sum({function})", **keys)["hessian/x/x"]
    np.testing.assert_allclose(mixed, hessian, rtol=1e-6)
    reverse = api.call("jacobian", f"grad({function}, x)", **keys)["jacobian/x"]
    np.testing.assert_allclose(reverse, hessian, rtol=1e-6)
