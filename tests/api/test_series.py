"""The ops on series and the statistics, against NumPy: axes, ties, ends and missing values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

NAN, INF = np.nan, np.inf
NUMPY = vars(np) | {
    "cummax": np.maximum.accumulate,
    "cummin": np.minimum.accumulate,
    "trapezoid": getattr(np, "trapezoid", None) or np.trapz,
}


@pytest.fixture
def tensors(rng):
    gaps = rng.normal(size=(4, 5))
    gaps[0] = gaps[2, 1] = NAN
    return {
        "x": rng.normal(size=(3, 4, 5)),
        "A": rng.normal(size=(3, 11)),
        "v": rng.normal(size=11),
        "w": rng.normal(size=4),
        "n": rng.integers(-3, 4, 13, "int8"),
        "gaps": gaps,
        "odd": np.array([1, NAN, INF, -INF, 0], "float32"),
        "steps": np.array([-1, 0, 0, 0.5, 2]),
    }


CALLS = """
moveaxis(x, 2, 0); moveaxis(x, 0, 1); moveaxis(x, 1, 1); moveaxis(x, -3, -1)
repeat(x, 2); repeat(x, 3, -2); repeat(n, 0); repeat(v[0], 2); ravel(x)
roll(x, 7); roll(x, -1, 1); roll(n, 26); roll(x[:0], 1, 0); roll(v[0], 1)
diff(x); diff(x, 2, 1); diff(n, 0); diff(v, 50); diff(n > 0)
cumprod(v); cumprod(x, 1); cumprod(n); cumprod(v[:0]); cumprod(v[:2])
cumprod([0, 1e300, 1e300, 1e300]); cumprod(odd); cumprod(odd[::-1]); cumprod(odd[2:])
cummax(v); cummax(gaps, 1); cummin(n); cummin(x, 0)
trapezoid(x); trapezoid(x, w, axis=1); trapezoid(x, x * x); trapezoid(v, dx=0.1); trapezoid(v[:1])
convolve(v, w); convolve(v, w, "same"); convolve(w, v, "same"); convolve(w[:3], v, "same")
convolve(w, v, "valid"); convolve(v, w[:1]); convolve(w, w[::-1], "same")
searchsorted(sort(n), n); searchsorted(sort(n), x, "right"); searchsorted(v[:0], w)
searchsorted(sort(odd), odd); searchsorted(sort(odd), odd, "right"); searchsorted(steps, 0)
interp(x, sort(v), v); interp(steps, steps, v[:5]); interp(odd, steps, v[:5])
interp(v, w[:1], w[1:2]); interp(0.25, steps, gaps[1]); interp(steps, [0, 1], [inf, 1])
nan_to_num(odd); nan_to_num(odd, nan=7, posinf=8, neginf=9); nan_to_num(n)
nansum(gaps); nansum(gaps, 1); nansum(n); nanmean(gaps, 1, keepdims=True); nanmean(n)
median(x); median(x, (0, 2), keepdims=True); median(gaps, 1); median(n); median(v[0])
median(odd[2:]); median(odd[2:4] ** 2)
quantile(v, 0.3); quantile(x, [0, 0.45, 1], 1); quantile(x, [0.5], (0, 1), keepdims=True)
cov(A); cov(A.T, rowvar=False, ddof=0); cov(v); cov(A, v); corrcoef(A); corrcoef(v, -3 * v)
linspace(0, 1, 5, endpoint=False); logspace(1, 2, 1, endpoint=False)
"""


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_results_are_numpys(api, tensors):
    for name, array in tensors.items():
        api.store(name, array)
    for call in CALLS.strip().replace("\n", "; ").split("; "):
        got, want = api.run(call), np.asarray(eval(call, NUMPY | tensors))
        assert (got.dtype, got.shape) == (want.dtype, want.shape), call
        assert_allclose(got.astype(float), want.astype(float), rtol=1e-12, atol=1e-14, err_msg=call)


def test_rounding_to_decimals_is_numpys_to_the_bit(api, rng):
    floats = np.r_[rng.normal(size=200) * 100, 2.675, 0.125, 250, NAN, INF]
    for x in floats, np.float32(floats), np.arange(-350, 350, 5, "int16"):
        for decimals in -2, -1, 1, 2:
            assert_array_equal(
                api.run(f"round(x, {decimals})", x=x), x.round(decimals), strict=True
            )
    assert api.run("[round(1e308, 2), round(0.1, 400), round(5.0, -400)]").tolist() == [
        1e308,
        0.1,
        0,
    ]
    assert api.run("round(9007199254740993 * 10 + 1, -1)") == 9007199254740993 * 10


def test_correlations_do_not_depend_on_scale(api, tensors):
    for scale in 1e-200, 1e200:
        assert_allclose(api.run("corrcoef(A)", A=tensors["A"] * scale), np.corrcoef(tensors["A"]))


def test_a_quantile_between_equal_elements_is_exact(api):
    assert (api.run("quantile(full(9, 0.1), linspace(0, 1))") == 0.1).all()


def test_derivatives_at_zeros_and_gaps(api):
    assert_array_equal(api.run("grad(cumprod(x), x)", x=[2, 0, 3, 5]), [1, 38, 0, 0])
    assert_array_equal(api.run("grad(nanmean(x * x), x)", x=[2, "NaN", 4]), [2, 0, 4])
    program = "grad(interp(x, [0, 1, 1, 3], [0, 2, 5, 6]), x)"
    assert_array_equal(api.run(program, x=[-1, 0.5, 2, 4]), [0, 2, 0.5, 0])


def test_mistakes_are_named(api):
    for program, code, words in (
        ("interp(1, [0, 2, 1], [1, 2, 3])", "bad_attribute", "1 at [2] is out of order"),
        ("interp(1, [0, 2], [1])", "shape_mismatch", "fp is [1]"),
        ("quantile([1, 2], 95)", "bad_attribute", "q is from 0 to 1"),
        ("median([])", "shape_mismatch", "no elements"),
        ("cumprod([[1]])", "bad_attribute", "needs an axis"),
        ("diff([true], 2)", "bad_dtype", "diff(diff(x))"),
        ("diff([1], -1)", "bad_attribute", "negative"),
        ("repeat([1, 2], 2 ** 62)", "out_of_memory", "repeat"),
        ("trapezoid([1, 2], [1, 2, 3])", "shape_mismatch", "x is [3]"),
        ("convolve([[1]], [1])", "shape_mismatch", "vector"),
        ("corrcoef([])", "shape_mismatch", "no observations"),
        ("cov([[1], [2]])", "shape_mismatch", "and has 1"),
        ("cov([1, 2], [1, 2, 3])", "shape_mismatch", "observations"),
    ):
        error = api.post("/v1/run", {"program": program}).json()["error"]
        assert error["code"] == code and words in error["message"], program
