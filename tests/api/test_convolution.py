"""What conv and pooling do at their edges. The kernels' own tests cover the geometries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

IMAGE = np.zeros((2, 4, 5, 6))
WEIGHT = np.zeros((6, 4, 3, 3))


def gradients(api, program, **inputs):
    results = api.call("grad", f"sum({program})", inputs=inputs, wrt=list(inputs))
    return [results[f"grads/{name}"] for name in inputs]


def test_conv_correlates_without_flipping(api, rng):
    x, w = rng.normal(size=20), rng.normal(size=4)
    y = api.run("conv(x, w, [0.5], stride=3, padding=2)", x=x[None, None], w=w[None, None])
    assert_allclose(y[0, 0], np.correlate(np.pad(x, 2), w)[::3] + 0.5)


@pytest.mark.parametrize(
    ("x", "w", "y"),
    [
        ((0, 4, 5), (6, 4, 3), (0, 6, 5)),
        ((2, 0, 5), (6, 0, 3), (2, 6, 5)),
        ((2, 4, 5), (0, 4, 3), (2, 0, 5)),
        ((2, 4, 0), (6, 4, 1), (2, 6, 2)),
    ],
)
def test_conv_of_nothing_is_its_bias(api, x, w, y):
    inputs = {"x": np.ones(x), "w": np.ones(w), "b": np.arange(float(w[0]))}
    program = "conv(x, w, b, padding=1)"
    wanted = np.broadcast_to(inputs["b"][:, None], y)
    assert_array_equal(api.run(program, **inputs), wanted, strict=True)
    by_x, by_w, by_b = gradients(api, program, **inputs)
    assert_array_equal(by_x, np.zeros(x), strict=True)
    assert_array_equal(by_w, np.zeros(w), strict=True)
    assert_array_equal(by_b, np.full(w[0], y[0] * y[2]))


def test_max_pool_keeps_nan_and_favours_the_first_maximum(api):
    x = np.array([[[3, 3, np.nan, 9, -np.inf, -np.inf, 1, 2, 7]]])
    assert_array_equal(api.run("max_pool(x, 2)", x=x), [[[3, np.nan, -np.inf, 2]]])
    assert_array_equal(gradients(api, "max_pool(x, 2)", x=x), [[[[1, 0, 1, 0, 1, 0, 0, 1, 0]]]])


def test_padding_counts_in_a_mean_and_not_in_a_maximum(api):
    x = np.array([[[-4, -8]]], np.int8)
    assert_array_equal(api.run("avg_pool(x, 2, padding=1)", x=x), [[[-2.0, -4.0]]], strict=True)
    assert_array_equal(api.run("max_pool(x, 2, padding=1)", x=x), x, strict=True)


@pytest.mark.parametrize(
    ("program", "code", "words"),
    [
        ("conv(x[0, 0], w)", "shape_mismatch", "[batch, channels, length]"),
        ("conv(x, w[0])", "shape_mismatch", "height, width"),
        ("conv(x, w[:, :, :0])", "shape_mismatch", "not empty"),
        ("conv(x, w[:, :3])", "shape_mismatch", "has 4 channels, but weight, [6,3,3,3], takes 3"),
        ("conv(x, w, groups=2)", "shape_mismatch", "2 channels in a group"),
        ("conv(x, w, groups=4)", "shape_mismatch", "4 groups must divide"),
        ("conv(x, w, groups=0)", "bad_attribute", "groups must be at least 1"),
        ("conv(x, w, [1, 2])", "shape_mismatch", "bias must be [6]"),
        ("conv(x, w, stride=0)", "bad_attribute", "stride must be from 1"),
        ("conv(x, w, padding=[0, -1])", "bad_attribute", "padding must be from 0"),
        ("conv(x, w, dilation=9000000000)", "bad_attribute", "dilation must be from 1"),
        ("conv(x, w, stride=[1, 1, 1])", "bad_attribute", "one number or a list of two"),
        ("conv(x, w, dilation=[1, 3])", "shape_mismatch", "kernel of 3 does not fit axis 3"),
        ("max_pool(x, 6)", "shape_mismatch", "kernel of 6 does not fit axis 2"),
        ("max_pool(x, [])", "bad_attribute", "kernel must be one number"),
        ("max_pool(x[:, :, :0], 2, padding=1)", "shape_mismatch", "nothing to pool"),
        ("max_pool(cast(x, 'int64') + 9007199254740993, 2)", "bad_dtype", "too large to pool"),
        ("avg_pool(x, 3, padding=2)", "bad_attribute", "at most half the kernel"),
    ],
)
def test_mistakes_are_named(api, program, code, words):
    inputs = {"x": IMAGE, "w": WEIGHT} if "w" in program else {"x": IMAGE}
    api.post("/v1/run", {"program": program, "inputs": inputs}).fails(422, code, words)
