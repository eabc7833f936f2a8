"""Holds a program's value, gradient and Hessian-vector product to those of a PyTorch function."""

import numpy as np
import torch

# PyTorch's derivative of digamma is good to nine digits only.
TOLERANCES = {"float32": 2e-4, "float64": 2e-9}


def assert_close(got, wanted, tolerance, what):
    """Floats are compared on the scale of the largest, and the rest exactly."""
    wanted = wanted.detach().numpy()
    assert got.shape == wanted.shape, what
    if wanted.dtype.kind == "f":
        assert got.dtype.kind == "f", what
        scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=tolerance * scale, err_msg=what)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=what, strict=True)


def gradients(value, leaves):
    """Zeros where the value does not depend on a leaf."""
    value = value + sum(0 * leaf.sum() for leaf in leaves)
    return torch.autograd.grad(value, leaves, create_graph=True)


def compare(api, rng, program, function, inputs, dtype):
    """`program` ends by assigning `out`. PyTorch works in float64, on the same numbers."""
    wrt = [name for name, array in inputs.items() if array.dtype == np.float64]
    inputs = inputs | {name: inputs[name].astype(dtype) for name in wrt}
    tensors = {name: torch.tensor(array) for name, array in inputs.items()}
    tensors |= {name: tensors[name].double().requires_grad_() for name in wrt}
    what = f"{program}\nwith { ({name: array.shape for name, array in inputs.items()}) }"

    out, got = function(**tensors), api.run(program, **inputs)
    tolerance = TOLERANCES["float32" if out.dtype == torch.float32 else dtype]
    assert_close(got, out, tolerance, what)
    if not wrt or not out.is_floating_point():
        return
    assert got.dtype == (dtype if out.dtype == torch.float64 else np.float32), what

    # The curve gives linear ops a Hessian too.
    weights = rng.uniform(-1, 1, got.shape).astype(got.dtype)
    tangents = {name: rng.uniform(-1, 1, inputs[name].shape).astype(dtype) for name in wrt}
    leaves = [tensors[name] for name in wrt]
    grads = gradients((torch.tensor(weights) * out.asinh()).sum(), leaves)
    slope = sum((g * torch.tensor(t)).sum() for g, t in zip(grads, tangents.values(), strict=True))
    products = gradients(slope, leaves)

    program += "\nloss = sum(weights * asinh(out))"
    keys = {"inputs": inputs | {"weights": weights}, "wrt": wrt}
    first = api.call("grad", program, **keys)
    second = api.call("hvp", program, tangents=tangents, **keys)
    for name, grad, product in zip(wrt, grads, products, strict=True):
        assert_close(first[f"grads/{name}"], grad, tolerance, f"grads/{name} of {what}")
        assert_close(second[f"grads/{name}"], grad, tolerance, f"grads/{name} in hvp of {what}")
        assert_close(second[f"hvp/{name}"], product, 10 * tolerance, f"hvp/{name} of {what}")
