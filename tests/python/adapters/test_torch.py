"""Function, under PyTorch's own checks of derivatives."""

import subprocess
import sys

import pytest
import torch
from tensord import errors
from tensord.torch import Function
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close


def random(*shape, dtype=torch.float64):
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.randn(shape, generator=generator).to(dtype).requires_grad_()


@pytest.fixture(params=["inline", "stored"])
def define(request, client):
    if request.param == "inline":
        return client.program
    return lambda *source, **keys: client.graphs.put('the "layer" é', *source, **keys)


def check(function, *arguments):
    assert gradcheck(function, arguments) and gradgradcheck(function, arguments)


def test_a_layer(client, define):
    client.tensors["offset"] = [1, 2]
    graph = define("x = x / 2; tanh(x @ layer.W * k + b)", bind={"b": "offset", "x": "absent"})
    layer = Function(graph, ["x", "layer.W"], inputs={"k": 3})
    x, w = random(2, 3), random(2, 3).T
    assert_close(layer(x, w), torch.tanh(x / 2 @ w * 3 + torch.tensor([1, 2])))
    check(layer, x, w)
    check(layer, x.detach(), w)


def test_several_outputs_and_integers(define):
    graph = define("i = argmax(x); s = sum(y ** 3); p = x[k] ** 2", outputs=["p", "s", "i"])
    function = Function(graph, ["x", "k", "y"])
    x, k, y = random(3), torch.tensor([2, 0]), random()
    assert_close(function(x, k, y), (x[k] ** 2, y**3, x.argmax()))
    check(function, x, k, y)
    check(Function(graph, ["x", "k", "y"], outputs="s"), x, k, y)


@pytest.mark.parametrize(
    "program",
    [
        "x * x",
        "out = x * x;",
        "y = x # not; the (end\n\n(y *\n x)  # nor; this\n",
        "`a;b` = x\r\n`a;b` * \\\n x\r\n",
        "einsum('i,i->i', x, x)",
        "y = x == x; y * x * x",
    ],
)
def test_any_way_to_end_a_program(client, program):
    x = random(2)
    assert_close(torch.autograd.grad(Function(client.program(program), "x")(x).sum(), x)[0], 2 * x)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_narrow_floats(client, dtype):
    x = random(3, dtype=dtype)
    y = Function(client.program("x * x"), "x")(x)
    y.sum().backward()
    assert_close((y, x.grad), (x * x, 2 * x))


def test_backward_sees_the_same_random_numbers(define):
    drop = Function(define("dropout(x, 0.5)"), "x", training=True)
    x = torch.ones(64, requires_grad=True)
    y = drop(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 2} and y.equal(x.grad) and not y.equal(drop(x))


def test_a_third_derivative_is_an_error(client):
    x = random()
    y = Function(client.program("x ** 4"), "x")(x)
    for _ in range(2):
        (y,) = torch.autograd.grad(y, x, create_graph=True)
    assert_close(y, 12 * x**2)
    with pytest.raises(NotImplementedError, match="two derivatives"):
        y.backward()


def test_errors_point_into_the_program_as_written(client):
    with pytest.raises(errors.ShapeMismatch, match="program:1:3"):
        Function(client.program("x @ x"), "x")(random(2, 3))


def test_the_package_alone_imports_neither_torch_nor_scipy():
    script = "import sys, tensord; print({'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
