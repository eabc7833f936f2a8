"""Random programs against PyTorch. Their text is Python too, so PyTorch runs the very same."""

import numpy as np
import pytest
import torch
from compare import compare
from torch.nn import functional as F

TORCH = vars(torch) | {
    "gelu": F.gelu,
    "silu": F.silu,
    "softplus": F.softplus,
    "max": torch.amax,
    "min": torch.amin,
    "size": torch.Tensor.size,
    "layer_norm": lambda x, eps: F.layer_norm(x, x.shape[-1:], eps=eps),
    "var": lambda x, axis: x.var(axis, correction=0),
    "stop_gradient": torch.detach,
}

# Each keeps its result near 1, and is smooth wherever its operands might happen to be equal.
STEPS = """
sin({x}); tanh({x}); -{x}; gelu({x}); silu({x}); softplus({x}) - 1; sigmoid({x} * 3)
exp(-{x} ** 2); log1p({x} * {x}); ({x} * {x} + 1) ** -0.5; abs({x} - 0.1); relu({x} + 0.1)
({x} + {y}) / 2; ({x} - {y}) / 2; tanh({x} * {y}); {x} / (1 + {y} ** 2); atan2({x}, 2 + sin({y}))
where({x} > 0.123, {y}, cos({x})); maximum({x}, {y} + 0.1); {x} * stop_gradient(cos({y}))
mean({x}, {axis}); sum({x}, {axis}, keepdims=True) / 3; max({x}, {axis}); min({x}, {axis})
{x} - mean({x}, {axis}, keepdims=True); logsumexp({x}, {axis}) - 1; var({x}, {axis})
softmax({x}, {axis}); log_softmax({x}, {axis}) / 3; layer_norm({x}, eps=0.1)
cumsum({x}, {axis}) / size({x}, {axis}); prod(cos({x}), {axis}); tril({x})
swapaxes({x}, {axis}, -1); flip({x}, [{axis}]); {x}[..., ::2]; {x}[-1]; {x}[:, None]; {x}[..., :1]
reshape({x}, [size({x}, -1), -1]); concat([{x}, {y}], {axis}); stack([{x}, {y}], {axis})
tanh({x} @ {y} / 2); tanh({x} @ swapaxes({y}, -1, -2) / 2); tanh(swapaxes({x}, -1, -2) @ {y} / 2)
""".strip().replace("\n", "; ")


def compose(rng, inputs, length):
    """Tries steps at random, and keeps those whose shapes fit."""
    values, lines = {name: torch.tensor(array) for name, array in inputs.items()}, []
    while len(lines) < length:
        x, y = rng.choice(list(values)[-4:]), rng.choice(list(values))
        if values[x].ndim == 0:
            x = rng.choice(list(inputs)[1:])
        step = rng.choice(STEPS.split("; ")).format(x=x, y=y, axis=rng.integers(values[x].ndim))
        try:
            value = eval(step, TORCH, values)
        except (RuntimeError, IndexError):
            continue
        if value.numel() <= 20_000 and value.ndim <= 5:
            values[f"v{len(lines)}"] = value
            lines.append(f"v{len(lines)} = {step}")
    means = (f"mean(sin({name}))" for name in values)
    return "\n".join([*lines, f"out = stack([{', '.join(means)}])"])


def in_torch(program, **values):
    exec(program, TORCH, values)
    return values["out"]


@pytest.mark.parametrize("number", range(150))
def test_random_program(api, rng, number):
    i, j, k = rng.integers(2, 24, 3)
    shapes = {"a": (), "b": (k,), "c": (j, 1), "d": (k, j), "e": (j, k), "f": (i, j, k)}
    inputs = {name: np.array(rng.uniform(-1.5, 1.5, shape)) for name, shape in shapes.items()}
    program = compose(rng, inputs, 5 + number // 4)
    dtype = "float32" if number % 5 == 0 else "float64"
    compare(api, rng, program, lambda **values: in_torch(program, **values), inputs, dtype)
