"""Tensors on the wire, held to NumPy in both directions."""

import base64
import io
import json

import numpy as np
import pytest
from harness import SAFETENSORS_DTYPES, from_safetensors, to_array, to_npy, to_safetensors

DTYPES = list(SAFETENSORS_DTYPES.values())
SHAPES = [(), (1,), (2, 0, 3), (3, 1, 5), (150, 201)]
RAW = {"Content-Type": "application/octet-stream"}


def any_bits(rng, dtype, shape):
    """Every value of the dtype is possible, but only one NaN."""
    if dtype == "bool":
        return np.array(rng.random(shape) < 0.5)
    size = np.dtype(dtype).itemsize * int(np.prod(shape))
    array = np.frombuffer(rng.bytes(size), dtype).reshape(shape).copy()
    if array.dtype.kind == "f":
        array[np.isnan(array)] = np.nan
    return array


def assert_same_bits(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert got.tobytes() == want.tobytes()


def uploads(array):
    typed = {"dtype": array.dtype.name, "shape": array.shape}
    shape = ",".join(map(str, array.shape))
    yield "", {**typed, "data": array.tolist()}, {}
    yield "", {**typed, "data": array.ravel().tolist()}, {}
    yield "", {"data": array.ravel("F").tolist(), "order": "F", **typed}, {}
    yield "", {**typed, "base64": base64.encodebytes(array.tobytes()).decode()}, {}
    yield f"?dtype={array.dtype.name}&shape={shape}", array.tobytes(), RAW
    yield "", to_npy(array.astype(array.dtype.newbyteorder(">"), order="F")), {}
    yield "", to_safetensors({"any": array}), RAW
    yield "", to_safetensors({"x": array}), {}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_upload_keeps_the_bits(api, rng, dtype, shape):
    array = any_bits(rng, dtype, shape)
    for query, body, headers in uploads(array):
        api.put(f"/v1/tensors/x{query}", body, headers).ok()
        assert_same_bits(api.load("x"), array)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_download_keeps_the_bits(api, rng, dtype, shape):
    array = any_bits(rng, dtype, shape)
    api.store("x", array)
    assert_same_bits(api.load("x"), array)
    assert_same_bits(to_array(api.get("/v1/tensors/x").json()), array)
    packed = api.get("/v1/tensors/x?encoding=base64").json()["base64"]
    assert packed == base64.b64encode(array.tobytes()).decode()
    raw = api.get("/v1/tensors/x", {"Accept": RAW["Content-Type"]})
    assert (raw.headers["Content-Type"], raw.body) == (RAW["Content-Type"], array.tobytes())
    assert_same_bits(from_safetensors(api.get("/v1/tensors/x?format=safetensors").body)["x"], array)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_have_the_digits_that_numpy_prints(api, rng, dtype):
    array = any_bits(rng, dtype, 20_000)
    array = array[np.isfinite(array)]
    api.store("x", array)
    want = [float(np.format_float_scientific(value)) for value in array]
    assert api.get("/v1/tensors/x").json()["data"] == want


@pytest.mark.parametrize("layout", ["<C", ">F"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(("dtype", "wider"), [("u2", "i4"), ("u4", "i8"), ("u8", "i8")])
def test_unsigned_npy_widens(api, layout, version, dtype, wider):
    array = np.array([[0, 1], [2, min(np.iinfo(dtype).max, 2**63 - 1)]], dtype)
    array = array.astype(layout[0] + dtype, order=layout[1])
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    api.put("/v1/tensors/x", file.getvalue()).ok()
    assert_same_bits(api.load("x"), array.astype(wider))


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}]), "pickle"),
        (np.array([1j]), "c16"),
        (np.array(["a"]), "U1"),
        (np.zeros(1, [("a", "f4")]), "structured"),
    ],
)
def test_npy_of_other_things_is_refused(api, array, words):
    api.put("/v1/tensors/x", to_npy(array)).fails(400, "bad_file", words)


def test_an_upload_converts_or_names_what_does_not_fit(api, rng):
    array = rng.normal(size=(300, 400))
    api.put("/v1/tensors/x?dtype=float16", to_npy(array)).ok()
    want = array.astype("float16")
    array[250, 7] = array[299, 0] = 1e6
    api.put("/v1/tensors/x?dtype=float16", to_npy(array)).fails(400, "bad_tensor", "[250][7]")
    assert_same_bits(api.load("x"), want)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(api, encoding):
    text = json.dumps({"é😀": [[1, 2], [3, 4]]}, indent="\t", ensure_ascii=False)
    api.post("/v1/tensors", text.replace("\n", "\r\n").encode(encoding)).ok()
    assert_same_bits(api.load("é😀"), np.array([[1.0, 2], [3, 4]]))


def test_a_reply_is_valid_as_a_request(api):
    api.put("/v1/tensors/x?dtype=bfloat16&ttl=600", [3.14159, "-Inf"]).ok()
    api.put("/v1/tensors/y", api.get("/v1/tensors/x").body).ok()
    assert api.get("/v1/tensors/y?format=raw").body == bytes.fromhex("494080ff")


def test_json_that_r_or_a_person_wrote_is_explained(api):
    api.put("/v1/tensors/x", '[1,"NA"]').fails(400, "bad_tensor", "[1]", 'write "NaN"')
    api.put("/v1/tensors/x", '{"data": [1],\n}').fails(400, "bad_json", "line 2", "a comma")
    api.put("/v1/tensors/x", "a,b\n1,2\n").fails(400, "bad_json", "format=csv")


def test_a_zero_byte_cannot_hide_in_a_comment(api):
    api.put("/v1/graphs/g", b"y = x # \0\ny + 1").fails(400, "syntax_error", "0x00")


def test_a_shape_that_no_tensor_can_have_is_the_senders_fault(api):
    shape = (2**40, 2**40)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": shape}
    )
    entry = json.dumps({"x": {"dtype": "U8", "shape": shape, "data_offsets": [0, 1]}}).encode()
    for query, body, code in (
        ("", {"shape": shape, "data": [1]}, "bad_tensor"),
        (f"?format=raw&dtype=uint8&shape={2**40},{2**40}", b"1", "bad_request"),
        ("", header.getvalue(), "bad_file"),
        ("?format=safetensors", len(entry).to_bytes(8, "little") + entry + b"1", "bad_file"),
    ):
        api.put(f"/v1/tensors/x{query}", body).fails(400, code, "2^56")


def test_each_of_many_patterns_stores_its_own_results(api):
    names = [f"a{number}" for number in range(300)]
    body = {"program": "\n".join(f"{name} = x * {name[1:]}" for name in names), "outputs": names}
    store = {f"*/{name}": f"*.{name}" for name in names} | {"outputs/a7": "own"}
    body |= {"inputs": {"x": 1}, "store": store}
    outputs = api.post("/v1/run", body).ok().json()["outputs"]
    wanted = {name: f"outputs.{name}" for name in names} | {"a7": "own"}
    assert {name: stored["name"] for name, stored in outputs.items()} == wanted
    assert (api.load("outputs.a299"), api.load("own")) == (299, 7)
    api.post("/v1/run", body | {"store": store | {"*/b7": "b"}}).fails(422, "unknown_name", "*/b7")
    api.post("/v1/run", body | {"store": store | {"o*99": "*"}}).fails(400, "bad_request", "both")


@pytest.mark.parametrize(
    "shape", [(33, 65), (300, 290), (70, 2, 3, 5, 40), (1, 5, 7, 1), (2, 999, 3)]
)
def test_fortran_order_is_undone_across_tiles(api, rng, shape):
    for dtype in "uint8", "int16", "float32", "int64":
        array = np.asfortranarray(rng.integers(0, 256, shape).astype(dtype))
        api.put("/v1/tensors/x", to_npy(array)).ok()
        np.testing.assert_array_equal(api.load("x"), array, strict=True)
