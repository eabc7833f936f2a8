"""UM-Bridge and the Open Inference Protocol on the wire. tests/peers has their stock clients."""

import gzip
import json
import math
import zlib

import numpy as np
import pytest

LENGTH = "Inference-Header-Content-Length"
X = np.array([[1, 2], [3, 4]], "float32")
INFER = "/v2/models/square/infer"


def declare(name, shape, dtype="float64"):
    return {"name": name, "dtype": dtype, "shape": shape}


GRAPHS = {
    # Its signature is not in the order of first use.
    "pair": {
        "program": "y = A * A * s; above = A > 2",
        "outputs": ["y", "above"],
        "signature": [declare("s", []), declare("A", [2, 2])],
    },
    "square": {
        "program": "y = x * x; total = sum(y)",
        "outputs": ["total", "y"],
        "signature": [declare("x", ["batch", 2], "float32")],
    },
    "count": {"program": "n + 1", "signature": [declare("n", [1], "int64")]},
    "log": {"program": "log(x)", "signature": [declare("x", [3])]},
    "same": {"program": "y = x"},
}
PAIR = {"name": "pair", "input": [[10], [1, 2, 3, 4]], "outWrt": 0, "config": {}}


@pytest.fixture
def api(api):
    for name, graph in GRAPHS.items():
        api.put(f"/v1/graphs/{name}", graph).ok()
    return api


def um_fails(reply, status, kind, words=""):
    error = reply.json()["error"]
    assert (reply.status, error["type"]) == (status, kind), error
    assert set(error) == {"type", "message"} and words in error["message"], error


def oip_fails(reply, status, words=""):
    (message,) = reply.json().values()
    assert reply.status == status and isinstance(message, str) and words in message, message


def tensor(**keys):
    return {"name": "x", "datatype": "FP32", "shape": [2, 2], **keys}


def framed(request, *parts):
    text = json.dumps(request).encode()
    return text + b"".join(parts), {LENGTH: len(text)}


def binary(size=X.nbytes, **keys):
    return tensor(parameters={"binary_data_size": size}, **keys)


def unframe(reply):
    length = int(reply.ok().headers[LENGTH])
    return json.loads(reply.body[:length]), reply.body[length:]


def test_umbridge_describes_models(api):
    def ask(route, name):
        return api.post(f"/{route}", {"name": name}).ok().json()

    assert api.get("/Info").json() == {"protocolVersion": 1.0, "models": ["count", "log", "pair"]}
    assert ask("InputSizes", "pair") == {"inputSizes": [1, 4]}
    assert ask("OutputSizes", "pair") == {"outputSizes": [4, 4]}
    features = "Evaluate", "Gradient", "ApplyJacobian", "ApplyHessian"
    assert ask("ModelInfo", "pair") == {"support": dict.fromkeys(features, True)}
    assert ask("ModelInfo", "count") == {"support": {f: f == "Evaluate" for f in features}}


def test_umbridge_operations(api):
    def ask(route, **keys):
        reply = api.post(f"/{route}", PAIR | keys).ok()
        assert "Server-Timing" in reply.headers and b"true" not in reply.body
        return reply.json()["output"]

    sens = [1, 0, 0, -1]
    assert ask("Evaluate") == [[10, 40, 90, 160], [0, 0, 1, 1]]
    assert ask("Gradient", inWrt=0, sens=sens) == [-15]
    assert ask("Gradient", inWrt=1, sens=sens) == [20, 0, 0, -80]
    assert ask("ApplyJacobian", inWrt=0, vec=2) == [2, 8, 18, 32]  # bare, as MATLAB sends it
    assert ask("ApplyHessian", inWrt1=1, inWrt2=0, sens=sens, vec=[1]) == [2, 0, 0, -8]
    assert ask("ApplyHessian", inWrt1=0, inWrt2=1, sens=sens, vec=[1, 1, 1, 1]) == [-6]
    assert ask("ApplyHessian", inWrt1=0, inWrt2=0, sens=sens, vec=[1]) == [0]


def test_non_finite_numbers_are_bare_words(api):
    reply = api.post("/Evaluate", {"name": "log", "input": [[0, -1, math.inf]]})
    assert reply.body == b'{"output":[[-Infinity,NaN,Infinity]]}\n'
    reply = api.post("/v2/models/same/infer", {"inputs": [tensor(shape=[], data=[math.nan])]})
    assert b'"data":[NaN]' in reply.body


def test_umbridge_checks_the_name_then_the_feature_then_the_rest(api):
    um_fails(api.post("/Gradient", {"name": "pear"}), 400, "ModelNotFound", "pear")
    um_fails(api.post("/ModelInfo", {"name": "square"}), 400, "ModelNotFound", "fixed shapes")
    um_fails(api.post("/Gradient", {"name": "count"}), 400, "UnsupportedFeature")
    um_fails(api.post("/Gradient", {"name": "pair"}), 400, "InvalidInput", '"input"')
    for body in "", "{", "[1]", '{"name": 1}', '{"name": "pair", "config": [1 2]}':
        um_fails(api.post("/InputSizes", body), 400, "InvalidInput")
    um_fails(api.get("/Evaluate"), 405, "method_not_allowed")
    um_fails(api.get("/Info/x"), 404, "not_found")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"input": [[10]]}, "2 inputs"),
        ({"input": [[10], [1, 2, 3, 4, 5]]}, "input/1: the data has length 5"),
        ({"input": [[None], [1, 2, 3, 4]]}, "input/0"),
        ({"outWrt": 2}, "outWrt: the model's outputs are numbered from 0 to 1"),
        ({"outWrt": 1}, "only floats"),
        ({"inWrt1": -1}, "inWrt1"),
        ({"inWrt2": 2}, "inWrt2"),
        ({"inWrt2": 0.5}, "whole number"),
        ({"sens": [1]}, '"sens" has length 1'),
        ({"sens": "W"}, "sens"),
        ({"vec": [1, 2]}, "vec: the data has length 2"),
    ],
)
def test_umbridge_bad_input(api, keys, words):
    good = PAIR | {"inWrt1": 1, "inWrt2": 0, "sens": [0] * 4, "vec": [1]}
    um_fails(api.post("/ApplyHessian", good | keys), 400, "InvalidInput", words)


def test_metadata(api):
    for path in "/v2", "/v2/", "/v2?any=thing":
        assert api.get(path).ok().json()["extensions"] == ["binary_tensor_data"]
    model = api.get("/v2/models/square").ok().json()
    assert model["inputs"] == [tensor(shape=[-1, 2])]
    assert model["outputs"] == [tensor(name="total", shape=[]), tensor(name="y", shape=[-1, 2])]

    api.store("W", X)
    api.put("/v1/graphs/outer", 'call("square", x=W) * z').ok()
    model = api.get("/v2/models/outer").ok().json()
    assert model["inputs"] == [{"name": "z", "datatype": "FP64", "shape": [-1]}]


def test_only_the_current_version_is_served(api):
    api.put("/v1/graphs/same", "y = x").ok()
    (old,) = api.get("/v2/models/same").json()["versions"]
    new = str(api.put("/v1/graphs/same", "y = -x").ok().json()["version"])
    body = {"inputs": [tensor(data=X.tolist())]}
    for asked in (new, "1"):
        reply = api.post(f"/v2/models/same/versions/{asked}/infer", body)
        assert reply.ok().json()["model_version"] == new
    assert api.get(f"/v2/models/same/versions/{new}/ready").ok().json()["ready"]
    oip_fails(api.post(f"/v2/models/same/versions/{old}/infer", body), 404, new)
    oip_fails(api.get(f"/v2/models/same/versions/{old}"), 404, new)
    oip_fails(api.get("/v2/models/sane/ready"), 404, '"same"')


def test_mixed_outputs_keep_their_order(api):
    outputs = [{"name": "grads/x"}, {"name": "total", "parameters": {"binary_data": False}}]
    request = {"id": 'a"', "inputs": [binary()], "outputs": [*outputs, {"name": "y"}]}
    body, headers = framed(request | {"parameters": {"binary_data_output": True}}, X.tobytes())
    for coding, encode in ("identity", bytes), ("gzip", gzip.compress), ("deflate", zlib.compress):
        head, data = unframe(api.post(INFER, encode(body), headers | {"Content-Encoding": coding}))
        assert (head["id"], head["model_name"]) == ('a"', "square")
        total = tensor(name="total", shape=[], data=[30])
        assert head["outputs"] == [binary(name="grads/x"), total, binary(name="y")]
        assert data == (2 * X).tobytes() + (X * X).tobytes()


@pytest.mark.parametrize("padding", range(4))
def test_large_tensors_at_any_alignment(api, rng, padding):
    x = rng.random((100_000, 2), "float32")
    request = {"id": "." * padding, "inputs": [binary(x.nbytes, shape=x.shape)]}
    request["parameters"] = {"binary_data_output": True}
    assert unframe(api.post("/v2/models/same/infer", *framed(request, x.tobytes())))[1] == bytes(x)


def test_a_body_with_no_json(api):
    head, data = unframe(api.post(INFER, X.tobytes(), {LENGTH: 0}))
    assert head["outputs"][1]["shape"] == [2, 2] and data[4:] == (X * X).tobytes()
    oip_fails(api.post(INFER, X.tobytes()[:-1], {LENGTH: 0}), 400, "not 15")
    oip_fails(api.post("/v2/models/pair/infer", X.tobytes(), {LENGTH: 0}), 400, "one input")


@pytest.mark.parametrize(
    ("inputs", "size", "words"),
    [
        ([binary()], 15, "cut off"),
        ([binary()], 17, "1 bytes that belong to no input"),
        ([binary(12)], 12, "takes 16 bytes, not 12"),
        ([binary(-16)], 16, "binary_data_size"),
        ([binary(2**52, shape=[2**49, 2])], 16, "cut off"),
        ([binary(shape=[-2, -2])], 16, "inputs/0/shape"),
        ([binary(shape=[4])], 16, "rank 2"),
        ([binary(datatype="FP64")], 16, "takes 32 bytes"),
        ([binary(datatype="BYTES")], 16, "inputs/0/datatype"),
        ([binary(datatype="float32")], 16, "FP32"),
        ([binary(name="z")], 16, '"z"'),
        ([binary(), binary()], 32, "twice"),
        ([binary(data=[1, 2, 3, 4])], 16, "either"),
        ([tensor()], 0, "either"),
        ([tensor(data=[1, 2, 3])], 0, "length 3"),
        ([tensor(datatype="INT32", data=[1, 2, 3, 4.5])], 0, "4.5"),
        ([tensor(datatype="UINT16", data=[1, 2, 3, 65536])], 0, "65536"),
        ([tensor(parameters={"shared_memory_region": "r"})], 0, "shared_memory_region"),
        ([{"name": "x"}], 0, '"datatype" is missing'),
        ([], 0, '"x" is not in inputs'),
    ],
)
def test_inference_bad_input(api, inputs, size, words):
    oip_fails(api.post(INFER, *framed({"inputs": inputs}, bytes(size))), 400, words)


def test_inference_bad_requests(api):
    good = {"inputs": [tensor(data=X.tolist())]}
    for length in "-1", "x", "1e1", "9" * 30, 1000:
        oip_fails(api.post(INFER, good, {LENGTH: length}), 400, LENGTH)
    for body in "", "{", "{}":
        oip_fails(api.post(INFER, body), 400)
    for name in "why", "grads/y", "grads/*":
        oip_fails(api.post(INFER, good | {"outputs": [{"name": name}]}), 400)
    top = [{"name": "y", "parameters": {"classification": 1}}]
    oip_fails(api.post(INFER, good | {"outputs": top}), 400, "classification")
    oip_fails(api.get(INFER), 405)
    oip_fails(api.get("/v2/models/square/config"), 404)


def test_the_timeout_is_in_microseconds(api):
    api.put("/v1/graphs/slow", "a = ones([3000, 3000]) * x; sum(a @ a @ a @ a)").ok()
    body = {"inputs": [tensor(shape=[], data=[1])], "parameters": {"timeout": 5000}}
    oip_fails(api.post("/v2/models/slow/infer", body), 504)


def test_tokens_workspaces_limits_and_metrics(start, tmp_path):
    (tmp_path / "tokens").write_text("ann write a\nher-model compute a\nbob write b\n")
    ann, model, bob = ({"Authorization": f"Bearer {t}"} for t in ("ann", "her-model", "bob"))
    with start("--tokens-file", tmp_path / "tokens", "--max-body", "1K").client() as api:
        api.put("/v1/graphs/pair", GRAPHS["pair"], ann).ok()
        api.get("/v2/health/live").ok()
        api.get("/v2/health/ready").ok()
        um_fails(api.get("/Info"), 401, "unauthorized")
        oip_fails(api.get("/v2/models/pair"), 401, "token")
        um_fails(api.get("/Info", {"Origin": "http://page.example"}), 403, "forbidden")
        api.post("/Evaluate", PAIR, model).ok()
        api.get("/v2/models/pair/ready", model).ok()
        assert api.get("/Info", bob).json()["models"] == []
        um_fails(api.post("/Evaluate", PAIR, bob), 400, "ModelNotFound")
        oip_fails(api.get("/v2/models/pair", bob), 404)
        um_fails(api.post("/Evaluate", " " * 2000, ann), 413, "too_large")
        oip_fails(api.post("/v2/models/pair/infer", " " * 2000, ann), 413, "--max-body")
        assert b'route="/v2/models/{name}/infer"' in api.get("/metrics", ann).body
