"""Products in every dtype, and the quantized ops, against NumPy."""

import itertools

import numpy as np
import pytest
from harness import assert_same
from numpy.testing import assert_allclose, assert_array_equal

BYTE_PAIRS = list(itertools.product(["int8", "uint8"], repeat=2))
FLAGS = list(itertools.product([False, True], repeat=2))
SHAPES = [
    ((2, 1, 9, 70), (3, 70, 21)),
    ((2, 67, 9), (2, 9, 300)),
    ((3, 5), (5, 4200)),
    ((4, 5, 33), (33, 17)),
    ((70,), (2, 70, 5)),
    ((2, 6, 70), (70,)),
    ((70,), (70,)),
    ((3, 0), (0, 4)),
    ((0, 3), (3, 4)),
]


def full_range(rng, shape, dtype):
    if dtype == "bool":
        return rng.random(shape) < 0.1
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def flagged(x, transpose):
    return np.ascontiguousarray(x.swapaxes(-1, -2)) if transpose and x.ndim > 1 else x


def saturated(x, dtype):
    return np.clip(x, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


@pytest.mark.parametrize(
    "dtypes",
    [*BYTE_PAIRS, ("int8", "int16"), *((d, d) for d in ("bool", "int16", "int32", "int64"))],
    ids="-".join,
)
def test_integer_products_are_exact_and_wrap(api, rng, dtypes):
    result = "int32" if dtypes in BYTE_PAIRS else np.result_type(*dtypes)
    for shapes, (ta, tb) in itertools.product(SHAPES, FLAGS):
        a, b = (full_range(rng, shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
        got = api.op("matmul", flagged(a, ta), flagged(b, tb), transpose_a=ta, transpose_b=tb)
        assert_same(got, np.asarray(a.astype(result) @ b.astype(result)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_float_products(api, rng, dtype):
    a, b = (rng.integers(-9, 9, shape).astype(dtype) for shape in [(2, 130, 140), (2, 140, 70)])
    for ta, tb in FLAGS:
        got = api.op("matmul", flagged(a, ta), flagged(b, tb), transpose_a=ta, transpose_b=tb)
        assert_same(got, a @ b)


def test_a_count_of_true_terms_does_not_wrap_to_false(api):
    assert api.run('ones([2, 65536], "bool") @ ones([65536, 2], "bool")').all()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_halves_accumulate_in_float32(api, dtype):
    product = f'matmul(ones([2, 4096, 3], "{dtype}"), ones([4096, 5], "{dtype}"), transpose_a=true)'
    assert_array_equal(api.run(f'cast({product}, "float32")'), np.full((2, 3, 5), 4096))


def test_a_stored_weight_serves_both_signs_and_follows_changes(api, rng):
    for _ in range(2):
        w = full_range(rng, (1100, 90), "int8")
        api.store("w", w)
        for dtype in ("int8", "int8", "int8", "uint8", "uint8", "int8"):
            x = full_range(rng, (5, 1100), dtype)
            assert_same(api.run("x @ w", x=x), x.astype("int32") @ w)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_quantize_rounds_halves_to_even_before_the_zero_point(api, dtype):
    x = np.array([-np.inf, -1e10, -400, -1.25, -0.25, 0.25, 0.75, 1.25, 2**23, 1e10], "float32")
    want = saturated(np.rint(x * 2).astype("float64") + 3, dtype)
    assert_same(api.op("quantize", x, 0.5, 3, dtype=dtype), want)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_channels_have_their_own_scales(api, rng, axis):
    x = rng.normal(size=(4, 4, 4)).astype("float32")
    scale, zero = rng.uniform(0.005, 0.05, 4).astype("float32"), full_range(rng, 4, "int8")
    along = np.roll([4, 1, 1], axis)
    q = saturated(np.rint(x / scale.reshape(along)) + zero.reshape(along), "int8")
    assert_same(api.op("quantize", x, scale, zero, axis=axis), q)
    steps = q.astype("float32") - zero.reshape(along)
    assert_same(api.op("dequantize", q, scale, zero, axis=axis), steps * scale.reshape(along))
    inputs = {"q": q, "s": scale, "z": zero}
    got = api.call("grad", f"sum(dequantize(q, s, z, axis={axis}))", inputs=inputs, wrt=["s"])
    assert_allclose(got["grads/s"], np.moveaxis(steps, axis, 0).sum((1, 2)))


@pytest.mark.parametrize("dtypes", BYTE_PAIRS, ids="-".join)
@pytest.mark.parametrize("per_channel", [False, True])
def test_quantized_matmul(api, rng, dtypes, per_channel):
    def affine(count, dtype, scale):
        shape = (count,) if per_channel else ()
        return np.asarray(rng.uniform(scale, 2 * scale, shape)), full_range(rng, shape, dtype)

    for shapes, (ta, tb) in itertools.product(SHAPES, FLAGS):
        a, b = (full_range(rng, shape, dtype) for shape, dtype in zip(shapes, dtypes, strict=True))
        x, y = np.atleast_2d(a), b if b.ndim > 1 else b[:, None]
        sa, za = affine(x.shape[-2], dtypes[0], 0.1)
        sb, zb = affine(y.shape[-1], dtypes[1], 0.1)
        sums = (x.astype("int64") - za[..., None]) @ (y.astype("int64") - zb)
        real = (sums * (sa[..., None] * sb)).reshape(np.shape(a @ b))
        so, zo = affine(real.shape[-1] if real.ndim else 1, dtypes[0], 100)
        operands = flagged(a, ta), sa, za, flagged(b, tb), sb, zb, so, zo
        got = api.op("quantized_matmul", *operands, transpose_a=ta, transpose_b=tb)
        assert_same(got, saturated(np.rint(real / so) + zo, dtypes[0]).reshape(real.shape))


@pytest.mark.parametrize("k", [33025, 33026, 70000])
def test_quantized_sums_do_not_wrap(api, k):
    a, b = f'full([2, {k}], 255, "uint8")', f'full([{k}, 2], 255, "uint8")'
    got = api.run(f"quantized_matmul({a}, 1, 0, {b}, 1, 0, {255 * 255 * k / 100}, 0)")
    assert_same(got, np.full((2, 2), 100, "uint8"))


Q = np.ones((2, 3), "int8")


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "code", "words"),
    [
        ("quantize", [Q, 1, 128], {}, "index_out_of_range", "zero_point is a whole number"),
        ("quantize", [Q, 1, 0.5], {}, "index_out_of_range", "zero_point is a whole number"),
        ("quantize", [Q, 1, -1], {"dtype": "uint8"}, "index_out_of_range", "from 0 to 255"),
        ("quantize", [Q, 0, 0], {}, "bad_attribute", "other than 0"),
        ("quantize", [Q, 1, 0], {"dtype": "float32"}, "bad_dtype", "not float32"),
        ("quantize", [Q, [1, 2, 3], 0], {}, "shape_mismatch", "give the axis"),
        ("quantize", [Q, [1, 2, 3], 0], {"axis": 0}, "shape_mismatch", "needs 1 or 2"),
        ("dequantize", [Q.astype("float32"), 1, 0], {}, "bad_dtype", "not float32"),
        ("dequantize", [Q, 1, True], {}, "bad_dtype", "bool"),
        ("quantized_matmul", [Q, 1, 0, Q, 1, 0, 1, 0], {}, "shape_mismatch", "3 is not 2"),
        ("quantized_matmul", [Q, 1, 0, Q.T, 1, 200, 1, 0], {}, "index_out_of_range", "b_zero"),
        ("quantized_matmul", [Q, [1, 2, 3], 0, Q.T, 1, 0, 1, 0], {}, "shape_mismatch", "a_scale"),
        ("quantized_matmul", [Q, 1, 0, Q.T, 1, 0, 0, 0], {}, "bad_attribute", "out_scale"),
        ("quantized_matmul", [[[1.0]], 1, 0, Q, 1, 0, 1, 0], {}, "bad_dtype", "use quantize"),
    ],
)
def test_mistakes_are_named(api, op, inputs, attrs, code, words):
    api.post(f"/v1/ops/{op}", {"inputs": inputs, "attrs": attrs}).fails(422, code, words)


@pytest.mark.parametrize(("a_zero", "b_zero"), [(0, 0), (0, 5), (-3, 0)])
def test_a_written_zero_point_of_0_needs_no_sums(api, rng, a_zero, b_zero):
    a = rng.integers(-128, 128, size=(5, 70), dtype=np.int8)
    b = rng.integers(-128, 128, size=(70, 40), dtype=np.int8)
    program = f"quantized_matmul(a, 1, {a_zero}, b, 1, {b_zero}, 1024, 2)"
    sums = (a.astype(np.int64) - a_zero) @ (b.astype(np.int64) - b_zero)
    want = np.clip(np.rint(sums / 1024) + 2, -128, 127)
    np.testing.assert_array_equal(api.run(program, a=a, b=b), want)
    steps = api.steps("run", program, inputs={"a": a, "b": b})
    assert steps.count("matmul") == 1 + bool(a_zero) + bool(b_zero)
