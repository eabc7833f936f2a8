"""Every verb, on inline programs and stored graphs, and ops and ONNX."""

import numpy as np
import onnx_writer as onnx
import pytest
import tensord
from numpy.testing import assert_allclose, assert_array_equal
from tensord import errors

PROGRAM = "h = W @ x; loss = sum(h ** 2) / 2"
W, X = np.array([[1.0, 2, 3], [4, 5, 6]]), np.array([1.0, -1, 2])


class OnClient:
    """The client's own verbs, with the program as their first argument."""

    def __init__(self, client):
        self.client = client

    def __getattr__(self, verb):
        return lambda *args, **keys: getattr(self.client, verb)(PROGRAM, *args, **keys)


@pytest.fixture(params=["client", "program", "stored"])
def graph(request, client):
    client.tensors.update(W=W, x=X)
    if request.param == "stored":
        return client.graphs.put("a/model?", PROGRAM)
    return client.program(PROGRAM) if request.param == "program" else OnClient(client)


def test_values_and_shapes(graph):
    assert graph.run().value == ((W @ X) ** 2).sum() / 2
    both = graph.run(outputs=["h", "loss"], inputs={"x": [1, 0, 0]})
    assert_array_equal(both.outputs["h"], W[:, 0])
    with pytest.raises(ValueError, match="not one output"):
        _ = both.value
    assert graph.run(outputs=[]).outputs == {}
    types = graph.shapes(outputs="h", inputs={"x": {"dtype": "float32", "shape": [3, 7]}})
    assert types == {"h": tensord.TensorType("float64", (2, 7))}


def test_derivatives(graph):
    u, v = np.array([2.0, -3]), np.array([0.5, 1, -2])
    assert_allclose(graph.grad(wrt=["x"]).grads["x"], W.T @ W @ X)
    assert_allclose(graph.grad("W", of="loss").grads["W"], np.outer(W @ X, X))
    assert_allclose(graph.vjp("x", {"h": u}).grads["x"], u @ W)
    assert_allclose(graph.jvp({"x": v}, outputs="h").tangents["h"], W @ v)
    assert_allclose(graph.hvp({"x": v}).hvp["x"], W.T @ W @ v)
    assert_allclose(graph.jacobian("x", of="h").jacobian["x"], W)
    blocks = graph.hessian({"x": X, "W": W}.keys()).hessian
    assert_allclose(blocks["x"]["x"], W.T @ W)
    assert blocks["W"]["x"].shape == (2, 3, 3)


def test_train(graph, client):
    fit = graph.train("x", optimizer={"name": "sgd", "lr": 0.01}, steps=2)
    once = X - 0.01 * W.T @ W @ X
    assert_allclose(fit.losses, [((W @ x) ** 2).sum() / 2 for x in (X, once)])
    assert_allclose(client.tensors["x"], once - 0.01 * W.T @ W @ once)
    assert_allclose(fit.grad_norm, np.linalg.norm(W.T @ W @ once))
    assert (fit.steps, fit.converged, fit.value) == (2, False, fit.losses[-1])
    assert fit.tensors == {"x": client.tensors.describe("x")}


def test_stored_results_and_a_profile(graph, client):
    result = graph.grad(["x", "W"], store={"grads/W": "dW"}, profile=True)
    assert list(result.grads) == ["x"]
    assert result.stored == {"grads/W": client.tensors.describe("dW")}
    assert result.profile["steps"]
    assert graph.run(store={"outputs/*": "kept.*"}).stored["outputs/loss"].name == "kept.loss"


def test_names_with_slashes_in_a_hessian(client):
    keys = {"inputs": {"a/b": 2, "c": np.float64(3)}, "wrt": ["a/b", "c"]}
    blocks = client.hessian("`a/b` ** 2 * c", **keys).hessian
    assert blocks == {"a/b": {"a/b": 6, "c": 4}, "c": {"a/b": 4, "c": 0}}
    result = client.hessian("`a/b` ** 2 * c", store={"hessian/c/c": "h", "grads/c": "g"}, **keys)
    assert result.hessian == {"a/b": {"a/b": 6, "c": 4}, "c": {"a/b": 4}}
    assert set(result.stored) == {"hessian/c/c", "grads/c"}


def test_a_seed_and_training(client):
    def drop(**keys):
        return client.op("dropout", np.ones(64), rate=0.5, **keys)

    def draw(seed):
        return client.run("normal([4])", seed=seed).value.tolist()

    assert draw(0) == draw(np.int64(0)) != draw(1)
    assert set(drop()) == {1} and set(drop(training=True)) == {0, 2}


def test_ops(client):
    client.tensors["W"] = W
    assert_array_equal(client.op("matmul", "W", X), W @ X)
    assert_array_equal(client.op("concat", X, [7], X), np.r_[X, 7, X])
    assert_array_equal(client.op("sum", W, axis=np.int64(1), keepdims=True), [[6], [15]])
    assert_array_equal(client.op("transpose", W, axes=np.array([1, 0])), W.T)
    assert_array_equal(client.op("eye", n=2), np.eye(2))
    assert client.op("transpose", "W", store="W").shape == (3, 2)
    assert_array_equal(client.tensors["W"], W.T)
    assert client.ops()["matmul"]["differentiable"]


def test_a_tensor_as_a_keyword_is_sent_to_inputs(client):
    with pytest.raises(errors.BadRequest, match=r'inputs=\{"x": '):
        client.run("x + 1", x=X)


def test_a_result_is_indexed_by_name_or_path(client):
    result = client.hvp("y = sum(x ** 3)", {"x": [1]}, inputs={"x": [2]})
    assert (result["y"], result["grads/x"], result["hvp/x"]) == (8, [12], [12])
    with pytest.raises(KeyError, match=r"grads/x.*hvp/x"):
        result["x"]
    result = client.hessian("x ** 3", "x", inputs={"x": 1})
    assert (result["x"], result["hessian/x/x"]) == (3, 6)
    with pytest.raises(KeyError, match="outputs/out"):
        result["z"]


def test_the_shelf_of_graphs(client):
    client.tensors["weights"] = W
    client.graphs["plain"] = "x + 1"
    signature = [{"name": "x", "dtype": "float32", "shape": [3]}]
    bound = client.graphs.put(
        "bound", PROGRAM, outputs=["h"], bind={"W": "weights"}, signature=signature
    )
    assert_array_equal(client.graphs["bound"].run(inputs={"x": X}).outputs["h"], W @ X)
    assert bound.definition()["signature"] == signature
    assert bound.dot().startswith("digraph")
    assert list(client.graphs) == ["bound", "plain"] and len(client.graphs) == 2
    del client.graphs["plain"]
    assert "plain" not in client.graphs and "" not in client.graphs and "bound" in client.graphs
    with pytest.raises(KeyError, match='did you mean "bound"'):
        client.graphs["buond"]


def onnx_product(weights, data=None):
    """A model of y = x * w, for two float32s."""
    w = onnx.tensor("w", np.float32(weights), data)
    return onnx.model([onnx.node("Mul", "x w", "y")], [onnx.port("x", [2])], [w])


@pytest.mark.parametrize("location", ["m.onnx.data", "m.onnx_data"])
def test_external_data_goes_with_its_model(client, tmp_path, location):
    (tmp_path / "m.onnx").write_bytes(onnx_product([0, 0], onnx.external(location=location)))
    (tmp_path / location).write_bytes(np.float32([2, 3]).tobytes())
    client.graphs.put_onnx("m", tmp_path / "m.onnx")
    with pytest.raises(errors.Conflict):
        client.graphs.put_onnx("m", str(tmp_path / "m.onnx"))
    assert {name: it.tolist() for name, it in client.tensors.items()} == {"m.w": [2, 3]}


def test_onnx(client, tmp_path):
    (tmp_path / "m.onnx").write_bytes(onnx_product([2, 3]))
    model = client.graphs.put_onnx("m", tmp_path / "m.onnx")
    result = model.vjp("m.w", {"y": [1, 1]}, inputs={"x": [10, 20]})
    assert (result.value.tolist(), result.grads["m.w"].tolist()) == ([20, 60], [10, 20])
    with pytest.raises(errors.Conflict, match="overwrite"):
        client.graphs.put_onnx("m", onnx_product([4, 5]))
    client.graphs.put_onnx("m", onnx_product([4, 5]), overwrite=True)
    assert client.tensors["m.w"].tolist() == [4, 5]
    client.tensors["m.w", 0] = 6
    copy = client.graphs.put_onnx("copy", model.onnx())
    assert copy.run(inputs={"x": [1, 1]}).value.tolist() == [6, 5]
    with pytest.raises(errors.BadFile):
        client.graphs.put_onnx("cut", onnx_product([4, 5])[:20])


def test_numpys_dtypes_stand_for_their_names(client, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c\n1,2,3\n")
    for dtype, name in ((np.float32, "float32"), (np.dtype("int8"), "int8"), (float, "float64")):
        assert client.op("cast", X, dtype=dtype).dtype == name
        assert client.tensors.put("x", [1], dtype=dtype).dtype == name
        assert client.tensors.put_all({"x": [1]}, dtype=dtype)[0].dtype == name
        read = client.tensors.put_file("x", tmp_path / "t.csv", dtype=dtype, columns=range(2))
        assert (read.dtype, read.columns) == (name, ["a", "b"])
        assert client.shapes("x", inputs={"x": {"dtype": dtype, "shape": [2]}})["out"].dtype == name
    assert repr(client.tensors.describe("x")).endswith("bytes=16)")


def test_an_argument_of_the_wrong_kind_is_shown_the_right_one(client, tmp_path):
    for attempt, words in (
        (lambda: client.run(lambda x: x), "a program is text"),
        (lambda: client.run(tmp_path), "a program is text"),
        (lambda: tensord.Objective("x ** 2", {"x": 1}), "client.program"),
        (lambda: tensord.Objective(client.program("x ** 2"), ["x"]), "its first value"),
        (lambda: tensord.Client(8470), "TENSORD_URL"),
    ):
        with pytest.raises(TypeError, match=words):
            attempt()
