"""Importing ONNX models. tests/peers holds the operators to ONNX's own tests and to onnxruntime."""

import gzip

import numpy as np
import pytest
from harness import Daemon, from_safetensors
from numpy.testing import assert_allclose, assert_array_equal
from onnx_writer import external, function, model, node, port, tensor, varint

W, B = np.float32([[1, -2, 3], [0, 1, 4]]), np.float32([0.5, -1])
X = np.float32([[1, 2, 3], [-1, 0, 2]])
BATCH = [port("x", ["batch", 3])]


def dense(w=None):
    nodes = [node("Gemm", "x w b", "h", transB=1), node("Relu", "h", "y")]
    return model(nodes, BATCH, [w or tensor("w", W), tensor("b", B)])


def put(api, body, query=""):
    return api.put(f"/v1/graphs/m{query}", body, {"Content-Type": "application/onnx"})


def call(api, verb="run", **keys):
    return from_safetensors(api.post(f"/v1/graphs/m/{verb}?format=safetensors", keys).ok().body)


def run(api, **inputs):
    return call(api, inputs=inputs)["outputs/y"]


def stored(api):
    return from_safetensors(api.get("/v1/tensors?format=safetensors").ok().body)


# ---- The graph and its weights ----


def test_a_model_becomes_a_graph_and_weights(api):
    reply = put(api, dense())
    assert reply.status == 201
    assert reply.json() == {
        "name": "m",
        "version": reply.json()["version"],
        "free": ["x", "m.w", "m.b"],
        "outputs": ["y"],
        "format": "onnx",
        "signature": [{"name": "x", "dtype": "float32", "shape": ["batch", 3]}],
    }
    assert api.get("/v1/graphs/m").json() == reply.json()
    assert b"h = Gemm(_, _, _, transB=1)" in api.get("/v1/graphs/m?format=dot").ok().body
    assert_array_equal(api.load("m.w"), W, strict=True)
    assert_array_equal(run(api, x=X), np.maximum(X @ W.T + B, 0), strict=True)
    assert_array_equal(call(api, inputs={"x": X[:1]}, outputs=["h"])["outputs/h"], X[:1] @ W.T + B)
    api.post("/v1/graphs/m/run", {"inputs": {"x": X.T}}).fails(422, "shape_mismatch", "inputs/x")


def test_it_is_known_by_its_format_or_by_itself(api):
    assert api.put("/v1/graphs/a?format=onnx", dense()).status == 201
    assert api.put("/v1/graphs/b", dense()).status == 201
    assert (
        api.put("/v1/graphs/c", gzip.compress(dense()), {"Content-Encoding": "gzip"}).status == 201
    )
    api.put("/v1/graphs/d?format=npy", dense()).fails(400, "bad_request", "json or onnx")


def test_gradients_and_training(api):
    put(api, dense()).ok()
    found = call(api, "vjp", inputs={"x": X}, cotangents={"y": np.ones((2, 2))}, wrt=["x", "m.*"])
    live = X @ W.T + B > 0
    assert_array_equal(found["grads/x"], live @ W)
    assert_array_equal(found["grads/m.w"], live.T @ X)
    body = {"program": "sum(call('m', x=data))", "inputs": {"data": X}, "wrt": ["m.*"], "steps": 1}
    api.post("/v1/train", body | {"optimizer": {"name": "sgd", "lr": 0.5}}).ok()
    assert_array_equal(api.load("m.w"), W - 0.5 * live.T @ X)


def test_weights_are_replaced_only_when_asked_and_all_at_once(api):
    api.store("m.b", B + 1)
    put(api, dense()).fails(409, "conflict", '"m.b"', "overwrite=true")
    assert list(stored(api)) == ["m.b"]
    assert api.get("/v1/graphs/m").status == 404
    put(api, dense(), "?overwrite=maybe").fails(400, "bad_request", "true or false")
    version = put(api, dense(), "?overwrite=true").ok().headers["ETag"]
    assert_array_equal(api.load("m.b"), B)
    again = "/v1/graphs/m?overwrite=true", dense(tensor("w", -W))
    api.put(*again, {"If-Match": '"0"'}).fails(412, "precondition_failed")
    assert_array_equal(api.load("m.w"), W)
    assert api.put(*again, {"If-Match": version}).status == 200


def test_statistics_and_attributes_stay_constants(api):
    """`ones` is both a scale and a variance, as after an exporter has merged equal tensors."""
    values = {
        "ones": np.ones(3),
        "bias": np.zeros(3),
        "mean": X[0],
        "top": 3,
        "val_3": 2,
        "idle": X,
    }
    nodes = [
        node("Identity", "ones", "var"),
        node("BatchNormalization", "x ones bias mean var", "n", epsilon=0.0),
        node("Clip", ["n", "", "top"], "c"),
        node("Mul", "c val_3", "y"),
    ]
    put(
        api, model(nodes, BATCH, [tensor(k, np.array(v, "float32")) for k, v in values.items()])
    ).ok()
    assert sorted(stored(api)) == ["m.bias", "m.ones"]
    api.store("m.ones", np.float64([4, 4, 4]))
    assert_array_equal(run(api, x=3 * X), np.minimum(4 * (3 * X - X[0]), 3) * 2, strict=True)


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo("float32").min, -1e9])
def test_a_folded_mask_is_no_weight(tmp_path, hidden):
    mask = np.triu(np.full((3, 3), hidden, "float32"), 1)
    weights = [tensor("unsqueeze_2", mask), tensor("w", np.eye(3, dtype="float32"))]
    nodes = [node("Add", "w unsqueeze_2", "y")]
    with Daemon("--data-dir", tmp_path) as daemon, daemon.client() as api:
        assert put(api, model(nodes, initializers=weights)).ok().json()["free"] == ["m.w"]
        assert_array_equal(run(api), np.eye(3) + mask)
    with Daemon("--data-dir", tmp_path) as daemon, daemon.client() as api:
        assert_array_equal(run(api), np.eye(3) + mask)


@pytest.mark.parametrize(
    ("values", "is_weight"),
    [
        ([[0, 0, -100], [0, -100, -100]], False),
        ([[0, 0, -99], [0, -99, -99]], True),
        ([[0, 0, -100], [0, -200, -100]], True),
        ([[0, 1, -100], [0, -100, -100]], True),
        ([[0, 0, 0]], True),
        ([[-100, -100, -100]], True),
        ([0, 0, -100], True),
    ],
)
def test_only_zeros_and_one_low_number_make_a_finite_mask(api, values, is_weight):
    file = model([node("Add", "x b", "y")], BATCH, [tensor("b", np.float32(values))])
    assert ("m.b" in put(api, file).ok().json()["free"]) == is_weight


def bytes_under(folder):
    return sum(path.stat().st_size for path in folder.rglob("*"))


def test_it_survives_a_restart_with_its_weights_stored_once(tmp_path):
    w = np.arange(3 << 18, dtype="float32").reshape(3, -1)
    weights = [tensor("w", w), tensor("at", np.int64([5, -1]), external(location="at"))]
    nodes = [
        node("Shape", "w", "shape"),
        node("Reshape", "w shape", "same"),
        node("MatMul", "x same", "h"),
        node("Gather", "h at", "y", axis=1),
    ]
    with Daemon("--data-dir", tmp_path) as daemon, daemon.client() as api:
        before = bytes_under(tmp_path)
        api.store("m.at", np.int64([5, -1]).view("uint8"))
        graph = put(api, model(nodes, BATCH, weights)).ok().json()
        api.delete("/v1/tensors/m.at").ok()
    assert bytes_under(tmp_path) - before < 1.5 * w.nbytes
    with Daemon("--data-dir", tmp_path) as daemon, daemon.client() as api:
        assert api.get("/v1/graphs/m").json() == graph
        assert_array_equal(run(api, x=X), X @ w[:, [5, -1]])


# ---- Tensors ----


@pytest.mark.parametrize(
    ("array", "data"),
    [
        (np.arange(20000, dtype="float32"), {4: np.arange(20000, dtype="float32").tobytes()}),
        (np.float32([1.5, -2]), {4: [1.5, -2.0]}),
        (np.float64([0.1, 2]), {10: np.float64([0.1, 2]).tobytes()}),
        (np.float16([1, -2]), {5: [0x3C00, 0xC000]}),
        (np.int64([-1, 1 << 40]), {7: varint(-1) + varint(1 << 40)}),
        (np.int32([-7, 9]), {5: [-7, 9]}),
        (np.int8([[-128, 127]]), {5: [-128, 127]}),
        (np.array([True, False]), {5: [1, 0]}),
        (np.array([True, False]), {9: b"\7\0"}),
        (np.zeros((0, 2), "float32"), {9: None}),
    ],
    ids=range(10),
)
def test_every_encoding(api, array, data):
    put(api, model([], initializers=[tensor("y", array, data)])).ok()
    assert run(api).tobytes() == array.tobytes()


def test_external_data_comes_from_a_stored_tensor(api):
    def at(**entries):
        return dense(tensor("w", W, external(location="./w.bin", **entries)))

    put(api, at()).fails(404, "not_found", 'uint8 tensor "m.w.bin"', "initializers/w")
    api.store("m.w.bin", W)
    put(api, at()).fails(422, "bad_dtype", "float32")
    api.store("m.w.bin", np.frombuffer(b"odd" + W.tobytes(), "uint8"))
    put(api, at(offset=4)).fails(400, "bad_file", "lie outside")
    put(api, at(offset=-1)).fails(400, "bad_file", "not a size")
    put(api, at(length=8)).fails(400, "bad_file", "needs 24")
    put(api, at(offset=3, length=24)).ok()
    assert_array_equal(api.load("m.w"), W)


# ---- Names and shapes ----


def test_names_that_we_do_not_allow_stay_apart(api):
    odd = ["a\0b", "a\0c", "a\nb", b"a\xffb", "é" * 200 + "1", "é" * 200 + "2", "w"]
    weights = [tensor(name, np.float32([2**i])) for i, name in enumerate(odd)]
    nodes = [node("Sum", ["m.w", *odd], ["\t"]), node("Identity", ["\t"], "y")]
    free = put(api, model(nodes, [port("m.w", [1])], weights)).ok().json()["free"]
    assert [name[:6] for name in free[:3]] == ["m.w", "m.a_b~", "m.a_c~"]
    assert [api.load(name) for name in free[1:]] == [2**i for i in range(len(odd))]
    assert run(api, **{"m.w": [1000]}) == 1127


def test_unknown_dimensions_are_not_tied(api):
    put(api, model([node("Identity", "x", "y")], [port("x", ["?", "?", -1, None])])).ok()
    assert run(api, x=np.ones((1, 2, 3, 4))).shape == (1, 2, 3, 4)


def test_shapes_are_computed_for_each_call(api):
    nodes = [
        node("Shape", "x", "batch", end=1),
        node("Concat", "batch rest", "shape", axis=0),
        node("Reshape", "x shape", "y"),
    ]
    put(api, model(nodes, [port("x", ["n", 6]), port("rest", [2], "int64")])).ok()
    for rows, rest in [(1, [2, 3]), (4, [2, 3]), (4, [6, -1])]:
        x = np.arange(6 * rows).reshape(rows, 6)
        assert_array_equal(run(api, x=x, rest=rest), x.reshape(rows, *rest))
    reply = api.post("/v1/graphs/m/run", {"inputs": {"x": x, "rest": [5, 1]}})
    reply.fails(422, "shape_mismatch", "Reshape", "nodes/2")


def test_a_negative_pad_may_cut_into_the_other_side(api):
    pads = [tensor("pads", np.int64([-4, 3]))]
    put(api, model([node("Pad", "x pads", "y")], [port("x", [3])], pads)).ok()
    assert_array_equal(run(api, x=[1, 2, 3]), [0, 0])


def test_models_that_differ_only_in_opset_or_output_share_no_plan(api):
    x = np.float32(np.arange(8).reshape(2, 2, 2))
    for opset, axes in [(11, (1, 2)), (13, 1)]:
        put(api, model([node("Softmax", "x", "y", axis=1)], [port("x", x.shape)], opset=opset)).ok()
        assert_allclose(run(api, x=x), np.exp(x) / np.exp(x).sum(axes, keepdims=True), 1e-6)
    for outputs, half in [(["y", ""], x[:1]), (["", "y"], x[1:])]:
        put(api, model([node("Split", "x", outputs)], [port("x", x.shape)])).ok()
        assert_array_equal(run(api, x=x), half)


# ---- Functions ----


def test_functions_pass_their_attributes_on(api):
    functions = [
        function("leak", [node("LeakyRelu", "a", "b", alpha="@slope")], slope=0.5),
        function("twice", [node("leak", "a", "t", slope="@k"), node("leak", "t", "b")], k=2.0),
    ]
    nodes = [node("twice", "x", "t", k=8.0), node("twice", "t", "y")]
    put(api, model(nodes, BATCH, functions=functions)).ok()
    assert_array_equal(run(api, x=X), np.where(X < 0, 4 * X, X))


def test_functions_cannot_expand_without_bound(api):
    endless = [function("f", [node("f", "a", "b")])]
    put(api, model([node("f", "x", "y")], BATCH, functions=endless)).fails(
        413, "too_large", "depth"
    )
    growing = [function("f0", [node("Constant", "", "b", value=np.zeros(20000, "float32"))])]
    for i in range(15):
        calls = [node(f"f{i}", "a", name) for name in "bcde"]
        growing.append(function(f"f{i + 1}", calls))
    put(api, model([node("f15", "x", "y")], BATCH, functions=growing)).fails(
        413, "too_large", "expand"
    )


# ---- Refusals ----


@pytest.mark.parametrize(
    ("nodes", "opset", "code", "words"),
    [
        (
            [node("Loop", "x", "t"), node("DFT", "t", "y")],
            17,
            "unsupported",
            "Loop is not supported, nor DFT",
        ),
        ([node("Gelu", "x", "y", "com.microsoft")], 20, "unsupported", "com.microsoft.Gelu"),
        ([node("Gelu", "x", "y")], 19, "unsupported", "Gelu is not supported in opset 19"),
        ([node("Relu", "x", "y")], 5, "unsupported", "opset 5"),
        ([node("Relu", "x", "y")], 99, "unsupported", "opset 99"),
        ([node("Relu", "x", "y", alpha=1.0)], 17, "unsupported", '"alpha"'),
        ([node("Squeeze", "x", "y", axes=[0])], 13, "unsupported", '"axes"'),
        ([node("Gelu", "x", "y", approximate="fast")], 20, "unsupported", "approximate=fast"),
        ([node("LpNormalization", "x", "y", p=3)], 17, "unsupported", "p=3"),
        ([node("Cast", "x", "y", to=13)], 17, "unsupported", "uint64"),
        ([node("Constant", "", "y", value=np.uint16([1]))], 17, "unsupported", "uint16"),
        ([node("Relu", "x x", "y")], 17, "unsupported", "input 1"),
        ([node("Relu", "x", "y z")], 17, "unsupported", "more than 1 output"),
        ([node("Elu", "x", "y", alpha=1)], 17, "bad_attribute", "must be a float"),
        ([node("Concat", "x", "y")], 17, "bad_attribute", "axis is missing"),
        ([node("Add", "x", "y")], 17, "bad_file", "input 1 is missing"),
        ([node("Relu", "y", "y")], 17, "unknown_name", '"y" is no input'),
        ([node("Relu", "x", "x")], 17, "bad_file", "defined twice"),
    ],
    ids=range(18),
)
def test_a_node_is_refused_by_name(api, nodes, opset, code, words):
    reply = put(api, model(nodes, BATCH, opset=opset))
    reply.fails(400 if code == "bad_file" else 422, code, words, "nodes/0")


def test_types_are_checked_at_the_call(api):
    values = [tensor("one", np.array(1, "float32")), tensor("zero", np.array(0, "int64"))]
    product = node("QLinearMatMul", "x one zero x one zero one zero", "y")
    put(api, model([product], BATCH, values)).ok()
    api.post("/v1/graphs/m/run", {"inputs": {"x": X}}).fails(422, "bad_dtype", "QLinearMatMul")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"", "empty"),
        (dense()[:-9], "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (gzip.compress(dense()), "gzip"),
        (dense(tensor("w", W, {4: [1.0]})), "1 elements, and its shape needs 6"),
        (dense(tensor("w", np.int8([[1]]), {5: [200]})), "does not fit int8"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_explained_and_stores_nothing(api, body, words):
    put(api, body).fails(400, "bad_file", words)
    assert not stored(api)
