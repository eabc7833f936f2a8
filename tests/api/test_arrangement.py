"""The ops that lay elements out anew, sort them or sum them as they go, against NumPy."""

import itertools
import math

import numpy as np
import pytest
from harness import assert_same
from numpy.testing import assert_allclose

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]


def numbers(rng, shape, dtype):
    return np.asarray(rng.integers(-3 if dtype != "uint8" else 0, 9, shape)).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("op", "shapes", "attribute", "values"),
    [
        ("tile", [(), (3,), (2, 0), (2, 1, 3)], "reps", [2, [], [1, 1], [0, 2], [2, 3, 1, 2]]),
        ("tile", [(2,) + (1,) * 15], "reps", [[2] * 16]),
        ("tril", [(3,), (2, 5), (2, 4, 3), (0, 3)], "k", [0, 1, -1, 9, -9]),
        ("triu", [(3,), (2, 5), (2, 4, 3), (3, 0)], "k", [0, 2, -2, 9, -9]),
        ("pad", [(3,), (2, 0), (2, 1, 3)], "widths", [0, 2, [1], [1, 2], [[0, 3]]]),
        ("pad", [(2, 3)], "widths", [[[1, 0], [2, 3]], [[1], [2]]]),
        ("diag", [(0,), (1,), (4,), (3, 5), (5, 2), (0, 2)], None, [None]),
        ("trace", [(1, 1), (3, 5), (4, 3, 2), (0, 2)], None, [None]),
        ("cumsum", [(), (0,), (7,)], None, [None]),
        ("cumsum", [(5, 1), (0, 3), (3, 20, 9)], "axis", [0, 1, -1]),
    ],
)
def test_as_numpy(api, rng, dtype, op, shapes, attribute, values):
    for shape, value in itertools.product(shapes, values):
        x, attrs = numbers(rng, shape, dtype), {attribute: value} if attribute else {}
        want = np.asarray(getattr(np, op)(x, *attrs.values()))
        assert_same(api.op(op, x, **attrs), want.astype(int) if want.dtype == "uint64" else want)


def test_a_triangle_drops_what_is_not_finite(api):
    x = np.array([[1, np.nan], [np.inf, 2]])
    assert_same(api.run("tril(x, k=-1)", x=x), [[0, 0], [np.inf, 0]])
    assert_same(api.run("triu(x, k=-9223372036854775807)", x=x), x)
    assert_same(api.run("diag(x[:, 0])", x=x), [[1, 0], [0, np.inf]])


def test_pad_with_a_value(api):
    x = np.float32([[1, 2]])
    assert_same(
        api.op("pad", x, widths=[0, 1], value=-1.5), np.pad(x, (0, 1), constant_values=-1.5)
    )
    assert_same(api.run("pad([7], 1, 9007199254740993)"), [2**53 + 1, 7, 2**53 + 1])


def test_subtensors(api, rng):
    x = rng.normal(size=(2, 3, 4, 5))
    for axes in itertools.chain(*(itertools.permutations(range(4), n) for n in range(5))):
        spans = [x.shape[axis] for axis in axes]
        want = np.moveaxis(x, axes, range(4 - len(axes), 4)).reshape(-1, *spans)
        assert_same(api.op("subtensors", x, axes=axes), want)
    assert api.op("subtensors", np.ones((3, 0, 2)), axes=-2).shape == (6, 0)


@pytest.mark.parametrize("view", ["subtensors(x, [0])", "subtensors(x, [2, 1])", "diag(x[0])"])
def test_views_copy_nothing(api, view):
    assert api.steps("run", f"exp({view})", inputs={"x": np.ones((2, 3, 4))}) == ["exp"]


def test_positions_and_coordinates(api, rng):
    shape = [3, 1, 2**40, 5]
    i = rng.integers(0, math.prod(shape), (2, 6))
    coords = np.stack(np.unravel_index(i, shape), axis=-1)
    assert_same(api.op("unravel_index", i, shape=shape), coords)
    assert_same(api.op("ravel_index", coords, shape=shape), i)
    assert_same(api.op("unravel_index", -1, shape=[2, 3]), [1, 2])
    assert_same(api.op("ravel_index", [-1, 0], shape=[2, 3]), 3)
    assert api.op("unravel_index", np.zeros(0, int), shape=[2, 0]).shape == (0, 2)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_long_running_sum_does_not_drift(api, dtype):
    api.store("x", np.full((200_000, 9), 0.1, dtype))
    want = np.arange(1, 200_001) * np.longdouble(np.dtype(dtype).type(0.1))
    for program in "cumsum(x[:, 0])", "cumsum(x, axis=0)[:, 8]":
        assert_allclose(api.run(program), want, rtol=np.finfo(dtype).eps)


def test_a_running_sum_past_what_is_finite(api):
    for x in [1, np.inf, 1, -np.inf, 1], [1e308, 1e308, -1e308], [np.nan, 1]:
        with np.errstate(all="ignore"):
            assert_same(api.op("cumsum", np.array(x)), np.cumsum(x))


def order(x, axis, descending):
    """Reversing a stable sort of the reversed input keeps ties in order."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(order(np.flip(x, axis), axis, False), axis)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(1,), (0, 3), (3, 300, 5), (40_000,)])
def test_order(api, rng, dtype, shape):
    x = numbers(rng, shape, dtype)
    if x.dtype.kind == "f":
        odd = rng.choice([np.nan, -np.nan, np.inf, -np.inf, -0.0, 0.25], shape)
        x = np.where(rng.random(shape) < 0.3, odd, x).astype(dtype)
    api.store("x", x)
    for axis, descending in itertools.product(range(-x.ndim, 0), [False, True]):
        want = order(x, axis, descending)
        assert_same(api.op("argsort", "x", axis=axis, descending=descending), want)
        got = api.op("sort", "x", axis=axis, descending=descending)
        assert_same(got, np.take_along_axis(x, want, axis))
        for k in {0, min(3, shape[axis]), shape[axis] // 2, shape[axis]}:
            first, attrs = want.take(range(k), axis), {"k": k, "axis": axis, "largest": descending}
            assert_same(api.op("argtopk", "x", **attrs), first)
            assert_same(api.op("topk", "x", **attrs), np.take_along_axis(x, first, axis))


@pytest.mark.parametrize(
    ("program", "code", "words"),
    [
        ("tile(x, [2, -1])", "bad_attribute", "negative"),
        ("pad(x, [1, 2, 3])", "bad_attribute", "[before, after]"),
        ("pad(ones([1, 1, 1]), [[1, 2], [3], [4, 5, 6]])", "bad_attribute", "each axis"),
        ("pad(x, [1, -2])", "bad_attribute", "-2"),
        ("pad([1], 1, 0.5)", "bad_attribute", "does not fit int64"),
        ("tril(1)", "shape_mismatch", "scalar"),
        ("diag(x[None])", "shape_mismatch", "[1,2,3]"),
        ("trace(x[0])", "shape_mismatch", "two axes"),
        ("subtensors(x, [0, -2])", "bad_attribute", "twice"),
        ("unravel_index(6, [2, 3])", "index_out_of_range", "to 5"),
        ("unravel_index(0.5, [2, 3])", "index_out_of_range", "whole"),
        ("ravel_index([0, 3], [2, 3])", "index_out_of_range", "to 2"),
        ("ravel_index(x, [2, 3])", "shape_mismatch", "2 coordinates"),
        ("cumsum(x)", "bad_attribute", "needs an axis"),
        ("sort(x, axis=2)", "bad_attribute", "axis 2"),
        ("topk(x, 4)", "bad_attribute", "0 to 3"),
        ("argtopk(x, -1)", "bad_attribute", "k is -1"),
    ],
)
def test_refusals(api, program, code, words):
    api.store("x", np.ones((2, 3)))
    api.post("/v1/run", {"program": program}).fails(422, code, words, "program:1:")


@pytest.mark.parametrize(
    "program", ["tile(x, [2 ** 55])", "pad(x, 9223372036854775807)", "diag(zeros([2 ** 40]))"]
)
def test_sizes_do_not_wrap(api, program):
    api.store("x", np.ones(512))
    api.post("/v1/run", {"program": program}).fails(507, "out_of_memory")
