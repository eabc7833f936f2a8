"""First derivatives far from 1, against formulas in long double."""

from math import inf, nan

import numpy as np
import pytest
from numpy.testing import assert_array_equal

both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow is part of the range

# The derivative by x, with y held still.
SLOPES = {
    "rsqrt(abs(x))": lambda x, y: -0.5 / x / np.sqrt(abs(x)),
    "atan(x)": lambda x, y: 1 / (1 + x * x),
    "asinh(x)": lambda x, y: 1 / np.sqrt(1 + x * x),
    "acosh(maximum(x, 1.5))": lambda x, y: np.where(x > 1.5, 1 / np.sqrt(x * x - 1), 0),
    "atan2(x, y)": lambda x, y: y / (x * x + y * y),
    "atan2(y, x)": lambda x, y: -y / (x * x + y * y),
}


def any_finite(rng, dtype, count):
    """Random bit patterns, which cover every exponent."""
    x = np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)
    return np.where(np.isfinite(x), x, 1)


@both_dtypes
@pytest.mark.parametrize("function", SLOPES)
def test_a_slope_is_within_4_ulp_over_the_whole_range(api, rng, function, dtype):
    x, y = any_finite(rng, dtype, 40_000), any_finite(rng, dtype, 40_000)
    y[::2] = x[::2] * rng.uniform(-1, 1, 20_000)
    api.store("x", x)
    api.store("y", y)
    got = api.run(f"grad({function}, x)")
    exact = SLOPES[function](x.astype(np.longdouble), y.astype(np.longdouble))
    rounded = exact.astype(dtype)
    right = (got == rounded) | (abs(got - exact) <= 4 * np.spacing(abs(rounded)))
    assert right.all(), f"at {x[~right][0]!r}, {y[~right][0]!r}"


@both_dtypes
@pytest.mark.parametrize(
    ("function", "x", "y", "by_x", "by_y"),
    [
        ("maximum(x, y)", [nan, 1, nan, 2], [1, nan, nan, 2], [0, 0, 0, 0.5], [0, 0, 0, 0.5]),
        ("minimum(x, y)", [nan, 1, 1], [1, nan, 2], [0, 0, 1], [0, 0, 0]),
        ("max(stack([x, y]), 0) + relu(x)", [nan], [1], [0], [0]),
        ("x % y", [1, 1, 3e38], [-inf, inf, -2e38], [1, 1, 1], [1, 0, 2]),
        ("atan2(x, y)", [0, inf, 1], [0, 1, -inf], [0, 0, 0], [0, 0, 0]),
    ],
)
def test_special_values(api, function, x, y, by_x, by_y, dtype):
    inputs = {"x": np.array(x, dtype), "y": np.array(y, dtype)}
    grads = api.call("grad", f"sum({function})", inputs=inputs, wrt=["x", "y"])
    assert_array_equal([grads["grads/x"], grads["grads/y"]], [by_x, by_y])
