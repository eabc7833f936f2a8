"""The promises of docs/accuracy.md that hold of whole ops, against NumPy in long double."""

from math import inf, nan

import numpy as np
import pytest

both_dtypes = pytest.mark.parametrize("dtype", ["float32", "float64"])
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow is part of the range


def run(api, program, **inputs):
    """Sends the inputs as npy, which is much quicker for large ones."""
    for name, array in inputs.items():
        api.store(name, array)
    return api.run(program)


def ulps(got, exact, scale=0):
    """The error in steps of got's dtype, which are taken at `scale` if that is larger."""
    rounded = exact.astype(got.dtype)
    size = np.minimum(np.maximum(abs(rounded), scale), np.finfo(got.dtype).max / 2)
    error = abs(got - exact) / np.spacing(size.astype(got.dtype))
    return np.where(got == rounded, 0, np.where(np.isnan(error), inf, error))


def whole_range(rng, dtype):
    """Random bit patterns, which cover every exponent, and as many points of everyday size."""
    patterns = np.frombuffer(rng.bytes(100_000 * np.dtype(dtype).itemsize), dtype)
    everyday = rng.uniform(-1, 1, 100_000) * rng.choice([1, 10, 110, 760], 100_000)
    limits = np.finfo(dtype)
    ends = np.array([0, 1, limits.max, limits.tiny, limits.smallest_subnormal])
    points = [np.where(np.isfinite(patterns), patterns, 0), everyday, ends, -ends]
    return np.concatenate(points).astype(dtype)


# ---- Pointwise ops that are several kernels ----

COMPOSED = {
    "log_sigmoid(x)": lambda x: np.minimum(x, 0) - np.log1p(np.exp(-abs(x))),
    "elu(x)": lambda x: np.where(x > 0, x, np.expm1(x)),
    "elu(x, 1.7)": lambda x: np.where(x > 0, x, 1.7 * np.expm1(x)),
    "leaky_relu(x)": lambda x: np.where(x > 0, x, 0.01 * x),
    "frac(x)": lambda x: np.modf(x)[0],
    "abs(x) ** 0.5": lambda x: np.sqrt(abs(x)),
    "abs(x) ** -0.5": lambda x: 1 / np.sqrt(abs(x)),
} | {f"x ** {n}": lambda x, n=n: np.power(x, np.longdouble(n)) for n in range(-3, 6)}


@both_dtypes
@pytest.mark.parametrize("program", COMPOSED)
def test_composed_function_is_within_4_ulp(api, rng, program, dtype):
    x = whole_range(rng, dtype)
    errors = ulps(run(api, program, x=x), COMPOSED[program](x.astype(np.longdouble)))
    assert errors.max() <= 4, f"at {x[errors.argmax()]!r}"


@both_dtypes
def test_logaddexp_is_within_4_ulp_of_its_result_or_larger_operand(api, rng, dtype):
    a = np.tile(whole_range(rng, dtype), 2)
    near = a + rng.uniform(-20, 20, a.size)
    b = np.where(rng.random(a.size) < 0.5, rng.permutation(a), near).astype(dtype)
    exact = np.logaddexp(a.astype(np.longdouble), b.astype(np.longdouble))
    errors = ulps(run(api, "logaddexp(a, b)", a=a, b=b), exact, abs(np.maximum(a, b)))
    assert errors.max() <= 4, f"at {a[errors.argmax()]!r}, {b[errors.argmax()]!r}"


# ---- Sums ----

LONG_AXES = [
    ((2_000_003,), 0),
    ((700_001, 3), 0),
    ((3, 700_001), 1),
    ((2, 300_001, 3), 1),
    ((30_011, 67), 0),
    ((1009, 2, 1013), (0, 2)),
]


@pytest.mark.parametrize(("shape", "axis"), LONG_AXES)
def test_sums_are_pairwise_along_any_axis(api, rng, shape, axis):
    """Added one by one, equal terms round the same way each time, and lose thousands of ULP."""
    for x in np.full(shape, 0.1, "float32"), rng.random(shape, "float32"):
        exact = x.sum(axis, np.longdouble)
        assert ulps(run(api, f"sum(x, {axis})", x=x), exact).max() <= 6
        assert ulps(api.run(f"mean(x, {axis})"), exact * exact.size / x.size).max() <= 6
        spread = f"b = sum(x, {axis}, true); grad(x * b, b)"
        assert ulps(api.run(spread).ravel(), exact.ravel()).max() <= 6


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    "total",
    [
        "sum(x)",
        "sum(x, 0)[0] * 2",
        "mean(x) * 8192",
        "x[:, 0] @ x[:, 1] * 2",
        "cumsum(x, 0)[-1, 0] * 2",
    ],
)
def test_narrow_floats_accumulate_in_float32(api, total, dtype):
    program = f"x = cast(x, '{dtype}'); cast({total}, 'float32')"
    assert run(api, program, x=np.ones((4096, 2))) == 8192


@pytest.mark.parametrize(("dtype", "mean"), [("float32", 1e5), ("float64", 1e13)])
@pytest.mark.parametrize("axis", [0, 1])
def test_variance_does_not_cancel_at_a_large_mean(api, rng, dtype, mean, axis):
    x = (mean + rng.normal(size=(301, 203))).astype(dtype)
    centred = x.astype(np.longdouble) - mean
    assert ulps(run(api, f"var(x, {axis})", x=x), centred.var(axis)).max() <= 8
    assert ulps(api.run(f"std(x, {axis}, ddof=1)"), centred.std(axis, ddof=1)).max() <= 8


def test_layer_norm_does_not_either(api, rng):
    x = (1e5 + rng.normal(size=(5, 203))).astype("float32")
    centred = x - x.mean(1, np.float64, keepdims=True)
    wanted = centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(run(api, "layer_norm(x)", x=x), wanted, atol=1e-5)


# ---- NaN, infinities and nothing ----


@both_dtypes
@pytest.mark.parametrize("shape", [(5, 1), (37, 5), (3, 1500), (1500, 3)])
def test_nan_propagates_from_any_position(api, rng, shape, dtype):
    functions = {"maximum(x, 0)": lambda x: np.maximum(x, 0), "relu(x)": lambda x: np.maximum(x, 0)}
    functions["minimum(0, x)"] = lambda x: np.minimum(0, x)
    for name in "max", "min", "argmax", "argmin":
        for axis in None, 0, 1:
            functions[f"{name}(x, {axis})"] = lambda x, n=name, a=axis: getattr(np, n)(x, a)
    for position in 0, -1, rng.integers(np.prod(shape)):
        x = rng.normal(size=shape).astype(dtype)
        x.flat[position] = nan
        for program, function in functions.items():
            np.testing.assert_array_equal(run(api, program, x=x), function(x), program)


@both_dtypes
@pytest.mark.parametrize(
    ("program", "x", "wanted"),
    [
        ("round(x)", [0.5, 1.5, 2.5, -0.5, -3.5], [0, 2, 2, 0, -4]),
        ("sort(x)", [nan, inf, 1, -inf], [-inf, 1, inf, nan]),
        ("x * 0 + x - x", [inf, nan, 1], [nan, nan, 0]),
        ("x[:, :0] @ x[:0]", [[nan, 1], [2, 3]], [[0, 0], [0, 0]]),
        ("softmax(x)", [[-inf, -inf], [-inf, 5], [1e4, 1e4]], [[0, 0], [0, 1], [0.5, 0.5]]),
        ("logsumexp(x, 1)", [[-inf, -inf], [inf, 0], [1e30, 0]], [-inf, inf, 1e30]),
        ("logaddexp(x, x)", [-inf, inf, nan], [-inf, inf, nan]),
        ("attention(x, x, x, x > 2)", [[1, 2], [3, 0]], [[0, 0], [1, 2]]),
        ("attention(x, x, x, bias=x - inf)", [[1, 2], [3, 0]], [[0, 0], [0, 0]]),
        ("cast(x, 'int8')", [nan, inf, -200, 1.9, -1.9], [0, 127, -128, 1, -1]),
        ("quantize(x, 2, 1)", [1, 3, 5, -1, 1000, -1000], [1, 3, 3, 1, 127, -128]),
    ],
)
def test_special_values(api, program, x, wanted, dtype):
    np.testing.assert_array_equal(api.run(program, x=np.array(x, dtype)), np.array(wanted, dtype))


def test_there_is_no_largest_of_nothing(api):
    api.post("/v1/run", {"program": "max(zeros([2, 0]), 1)"}).fails(422, "shape_mismatch", "[2,0]")


@pytest.mark.parametrize("dtypes", ["uint8 int8", "int8 int8", "uint8 uint8", "int32 int32"])
def test_integer_products_are_exact_at_the_ends_of_the_range(api, rng, dtypes):
    ends = [np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype) for dtype in dtypes.split()]
    a, b = rng.choice(ends[0], (9, 1001)), rng.choice(ends[1], (1001, 35))
    wanted = (a.astype("int64") @ b.astype("int64")).astype("int32")
    np.testing.assert_array_equal(run(api, "a @ b", a=a, b=b), wanted, strict=True)
