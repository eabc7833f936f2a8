"""The stock clients of UM-Bridge and Triton, with PyTorch for the right answers."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import torch
import tritonclient.http as triton
import umbridge
from numpy.testing import assert_allclose, assert_array_equal
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

SHAPES = {"b": (3,), "A": (2, 3)}


def field(b, a):
    y = torch.tanh(a * b) * torch.sin(a @ b)[:, None]
    return y, (y**2).sum()


def flat(tensor):
    return tensor.detach().ravel().tolist()


@pytest.fixture(scope="module")
def model(api):
    graph = {
        "program": "y = tanh(A * b) * sin(A @ b)[:, None]; energy = sum(y ** 2)",
        "outputs": ["y", "energy"],
        "signature": [{"name": n, "dtype": "float64", "shape": s} for n, s in SHAPES.items()],
    }
    api.put("/v1/graphs/field", graph).ok()
    return umbridge.HTTPModel(f"http://127.0.0.1:{api.port}", "field")


@pytest.fixture
def client(api):
    with triton.InferenceServerClient(f"127.0.0.1:{api.port}") as connected:
        yield connected


@pytest.mark.parametrize(("out", "first", "second"), list(itertools.product([0, 1], repeat=3)))
def test_umbridge_derivatives(model, rng, out, first, second):
    xs = [torch.tensor(rng.normal(size=shape), requires_grad=True) for shape in SHAPES.values()]
    point, ys = [flat(x) for x in xs], field(*xs)
    sens = torch.tensor(rng.normal(size=ys[out].shape), requires_grad=True)
    vec = torch.tensor(rng.normal(size=xs[second].shape))
    grads = torch.autograd.grad(ys[out], xs, sens, create_graph=True)
    hessian, jacobian = torch.autograd.grad(grads[second], [xs[first], sens], vec)

    assert (model.get_input_sizes(), model.get_output_sizes()) == ([3, 6], [6, 1])
    for got, wanted in [
        (model(point)[out], ys[out]),
        (model.gradient(out, first, point, flat(sens)), grads[first]),
        (model.apply_jacobian(out, second, point, flat(vec)), jacobian),
        (model.apply_hessian(out, first, second, point, flat(sens), flat(vec)), hessian),
    ]:
        assert_allclose(got, flat(wanted), rtol=1e-10, atol=1e-12, strict=True)


def test_umbridge_errors(model):
    with pytest.raises(Exception, match="InvalidInput: input/0: the data has length 2"):
        model([[1, 2], [0] * 6])
    with pytest.raises(Exception, match="not supported by server"):
        umbridge.HTTPModel(model.url, "absent")


def given(name, array, binary=True):
    entry = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return entry.set_data_from_numpy(array, binary)


@pytest.mark.parametrize("compression", [None, "gzip", "deflate"])
@pytest.mark.parametrize("binary", [True, False])
def test_triton_gradients(api, client, rng, binary, compression):
    x, w, c = (rng.normal(size=shape).astype("float32") for shape in [(5, 3), (3, 4), (5, 4)])
    api.store("net.W", w)
    graph = {
        "program": "h = tanh(x @ net.W); loss = mean(h ** 2)",
        "outputs": ["loss", "h"],
        "signature": [{"name": "x", "dtype": "float32", "shape": ["batch", 3]}],
    }
    version = str(api.put("/v1/graphs/net", graph).ok().json()["version"])
    assert client.is_model_ready("net", version)
    assert client.get_model_metadata("net")["outputs"][1]["shape"] == [-1, 4]
    leaves = [torch.tensor(array, requires_grad=True) for array in (x, w)]
    h = torch.tanh(leaves[0] @ leaves[1])
    names = "h", "grads/x", "grads/net.W"

    for extra, of in ([], (h**2).mean()), ([given("cotangents/h", c)], (h * torch.tensor(c)).sum()):
        result = client.infer(
            "net",
            [given("x", x, binary), *extra],
            version,
            [triton.InferRequestedOutput(name, binary) for name in names],
            request_compression_algorithm=compression,
            response_compression_algorithm=compression,
        )
        wanted = h, *torch.autograd.grad(of, leaves, retain_graph=True)
        for name, value in zip(names, wanted, strict=True):
            assert_allclose(result.as_numpy(name), value.detach(), 1e-4, 1e-5)


def test_triton_datatypes(api, client):
    api.put("/v1/graphs/flip", "y = x[::-1]").ok()
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    for dtype in "bool", *integers, "float16", ml_dtypes.bfloat16, "float32", "float64":
        x = np.array([[0, 1], [127, 3], [5, 0]]).astype(dtype)
        for binary in {True, dtype is ml_dtypes.bfloat16}:
            y = client.infer("flip", [given("x", x, binary)]).as_numpy("y")
            assert_array_equal(y.astype("float64"), x[::-1].astype("float64"))
            assert y.dtype == x.dtype or dtype in ("uint16", "uint32", "uint64")
    odd = np.array([np.nan, -np.inf, 1])
    as_json = [triton.InferRequestedOutput("y", False)]
    y = client.infer("flip", [given("x", odd, False)], outputs=as_json).as_numpy("y")
    assert_array_equal(y, odd[::-1])


def test_triton_health_and_errors(model, client):
    assert client.is_server_live() and client.is_server_ready()
    assert client.get_server_metadata()["name"] == "tensord"
    assert not client.is_model_ready("absent") and not client.is_model_ready("field", "0")
    with pytest.raises(InferenceServerException, match=r'\[404\].*did you mean "field"'):
        client.infer("feild", [given("b", np.ones(3))])
    with pytest.raises(InferenceServerException, match=r'\[400\].*"b" has shape \[4\]'):
        client.infer("field", [given("b", np.ones(4)), given("A", np.ones((2, 3)))])
