"""Arrays of every dtype and layout, there and back. This runs under an old NumPy and a new one."""

import importlib.util

import numpy as np
import pytest
from harness import SAFETENSORS_DTYPES
from numpy.testing import assert_array_equal

HAS_BFLOAT16 = importlib.util.find_spec("ml_dtypes") is not None
GRID = np.arange(24.0).reshape(2, 3, 4)
LAYOUTS = {
    "transposed": GRID.T,
    "strided": GRID[:, ::2, 1:],
    "reversed": GRID[::-1, :, ::-1],
    "broadcast": np.broadcast_to(np.arange(3.0), (4, 3)),
    "big-endian": GRID.astype(">f4"),
    "big-endian and transposed": GRID.astype(">i2").T,
    "unaligned": np.frombuffer(b"\0" + GRID.tobytes(), offset=1),
    "rank 0": np.array(2.5, np.float32),
    "big-endian rank 0": np.array(258, ">i4"),
    "scalar": np.float16(1.5),
    "empty": np.zeros((0, 3), np.float32),
    "empty inside": np.zeros((2, 0, 3), np.int8),
    "not finite": np.array([np.nan, np.inf, -np.inf, -0.0]),
    "wide integers": np.array([-(2**63), 2**63 - 1]),
} | {dtype: GRID.astype(dtype) for dtype in SAFETENSORS_DTYPES.values()}


def assert_same(actual, expected):
    assert isinstance(actual, np.ndarray)
    assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape)
    assert_array_equal(actual, expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_way_in_and_out(client, api, layout):
    x = LAYOUTS[layout]
    client.tensors["put"] = x
    client.tensors.update(in_a_file=x)
    client.tensors.update(in_json=x, beside=1)
    for name in ("put", "in_a_file", "in_json"):
        assert_same(api.load(name), x)
    assert_same(client.run("x", inputs={"x": x}).value, x)
    assert_same(client.op("transpose", x), x.T)
    assert_same(client.run({"nodes": [{"name": "y", "op": "transpose", "inputs": [x]}]}).value, x.T)
    back = client.tensors["put"]
    assert_same(back, x)
    assert back.flags.writeable and back.flags.aligned


def test_an_op_of_several_tensors_takes_them_in_a_list_or_apart(client):
    a, b = np.ones((2, 2), np.float32), np.eye(2, dtype=np.float32)
    client.tensors["b"] = b
    assert {name for name, op in client.ops().items() if op["variadic"]} == {
        "concat",
        "stack",
        "einsum",
    }
    assert_same(client.op("concat", [a, b]), np.concatenate([a, b]))
    assert_same(client.op("concatenate", (a, "b"), 1), np.concatenate([a, b], 1))
    assert_same(client.op("stack", a, b, axis=-1), np.stack([a, b], -1))
    assert_same(client.op("einsum", [a, b], equation="ij,jk"), a @ b)
    assert_same(client.op("einsum", "ij,jk", a, b), a @ b)
    assert client.op("concat", [[1, 2], [3]]).tolist() == [1, 2, 3]
    assert client.op("concat", [1, 2], [3]).tolist() == [1, 2, 3]
    assert client.op("concat", [[1]], [[2]]).tolist() == [[1], [2]]
    assert client.op("einsum", [[1, 2], [3, 4]], equation="ii") == 5


def test_python_numbers_are_untyped_and_numpy_numbers_are_not(client):
    def dtype_with(y):
        inputs = {"x": np.ones(2, np.float16), "y": y}
        assert (
            client.op("mul", *inputs.values()).dtype
            == client.run("x * y", inputs=inputs).value.dtype
        )
        return client.op("mul", *inputs.values()).dtype

    for untyped in (0.5, 2, [1, 2], (1.0, 2.0), range(2), [np.float64(1), np.array(2.0)]):
        assert dtype_with(untyped) == np.float16
    for typed in (np.float64(0.5), np.array(0.5), np.ones(2), {"dtype": "float64", "data": 1}):
        assert dtype_with(typed) == np.float64
    assert_array_equal(client.op("neg", [float("nan"), float("inf")]), [np.nan, -np.inf])


def test_unsigned_integers_widen(client):
    assert_same(client.op("transpose", np.array([65535], ">u2")), np.array([65535], np.int32))
    assert_same(client.op("transpose", np.array([2**63 - 1], np.uint64)), np.array([2**63 - 1]))
    with pytest.raises(ValueError, match=f"inputs/0: int64 cannot hold {2**63}"):
        client.op("transpose", np.array([2**63], np.uint64))


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (np.ones(2, complex), "inputs/x: .*complex128"),
        (np.array(["a"]), "inputs/x: .*<U1"),
        (np.array([None]), "inputs/x: .*object"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "inputs/x: .*mask"),
        ({1, 2}, "cannot hold a set"),
    ],
)
def test_what_is_no_tensor_is_refused(client, value, words):
    with pytest.raises(TypeError, match=words):
        client.run("x", inputs={"x": value})


def test_bfloat16_comes_back_exactly(client):
    client.tensors.put("b", [1 / 3, -2.5, 1e38], dtype="bfloat16")
    back = client.tensors["b"]
    assert back.dtype.name == ("bfloat16" if HAS_BFLOAT16 else "float32")
    assert back.astype(np.float64).tolist() == [171 / 512, -2.5, 150 * 2.0**119]
    assert_same(client.tensors["b", 1], back[1, ...])
    client.tensors["again"] = back[::-1]
    assert client.tensors.describe("again").dtype == back.dtype.name
    assert_same(client.tensors["again"], back[::-1])
