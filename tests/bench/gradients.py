"""Gradients of models, each written as a user of that side would write it."""

import math
from itertools import pairwise
from typing import Any

from tests.bench.row import Row, Shape, show


def jax_cross_entropy(jax: Any, logits: Any, labels: Any) -> Any:
    picked = jax.numpy.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=-1)
    return -picked.mean()


def mlp(batch: int, widths: Shape, goal: float) -> Row:
    layers = list(pairwise(widths))
    parameters: dict[str, Shape] = {}
    for i, shape in enumerate(layers):
        parameters |= {f"W{i}": shape, f"b{i}": shape[1:]}

    def logits(relu: Any, x: Any, values: tuple[Any, ...]) -> Any:
        for i in range(0, len(values), 2):
            x = (relu(x) if i else x) @ values[i] + values[i + 1]
        return x

    lines = [f"h = {'relu(h)' if i else 'x'} @ W{i} + b{i}" for i in range(len(layers))]
    weights = [math.prod(shape) for shape in layers]
    return Row(
        title=f"Gradient of an MLP, {'-'.join(map(str, widths))}, batch {batch}",
        goal=goal,
        inputs={"x": (batch, widths[0]), "y": (batch,), **parameters},
        program="; ".join([*lines, "cross_entropy(h, y)"]),
        torch=lambda torch, x, y, *p: torch.nn.functional.cross_entropy(
            logits(torch.relu, x, p), y
        ),
        jax=lambda jax, x, y, *p: jax_cross_entropy(jax, logits(jax.nn.relu, x, p), y),
        wrt=tuple(parameters),
        flops=2 * batch * (3 * sum(weights) - weights[0]),
        labels={"y": widths[-1]},
        scales={f"W{i}": shape[0] ** -0.5 for i, shape in enumerate(layers)},
    )


def transformer(shape: Shape, heads: int, hidden: int, goal: float) -> Row:
    """A pre-norm block with causal attention, on [batch, length, width]."""
    batch, length, width = shape
    split = (batch, length, heads, width // heads)
    layers = dict.fromkeys("qkvo", (width, width)) | {"u": (width, hidden), "d": (hidden, width)}
    parameters: dict[str, Shape] = dict.fromkeys(["g1", "c1", "g2", "c2"], (width,))
    for name, weight in layers.items():
        parameters |= {f"W{name}": weight, f"b{name}": weight[1:]}

    def loss(ops: tuple[Any, ...], x: Any, values: tuple[Any, ...]) -> Any:
        linear, norm, attend, gelu = ops
        p = dict(zip(parameters, values, strict=True))
        h = norm(x, p["g1"], p["c1"])
        h = attend(*(linear(h, p[f"W{name}"], p[f"b{name}"]).reshape(split) for name in "qkv"))
        x = x + linear(h.reshape(shape), p["Wo"], p["bo"])
        h = gelu(linear(norm(x, p["g2"], p["c2"]), p["Wu"], p["bu"]))
        return ((x + linear(h, p["Wd"], p["bd"])) ** 2).mean()

    def in_torch(torch: Any, x: Any, *values: Any) -> Any:
        f = torch.nn.functional
        ops = (
            lambda x, weight, bias: f.linear(x, weight.T, bias),
            lambda x, weight, bias: f.layer_norm(x, (width,), weight, bias),
            lambda *qkv: f.scaled_dot_product_attention(
                *(part.transpose(1, 2) for part in qkv), is_causal=True
            ).transpose(1, 2),
            f.gelu,
        )
        return loss(ops, x, values)

    def in_jax(jax: Any, x: Any, *values: Any) -> Any:
        ops = (
            lambda x, weight, bias: x @ weight + bias,
            lambda x, weight, bias: jax.nn.standardize(x) * weight + bias,
            lambda *qkv: jax.nn.dot_product_attention(*qkv, is_causal=True),
            lambda x: jax.nn.gelu(x, approximate=False),
        )
        return loss(ops, x, values)

    lines = [
        "h = layer_norm(x, g1, c1)",
        *(f"{n} = swapaxes(reshape(h @ W{n} + b{n}, {show(split)}), 1, 2)" for n in "qkv"),
        "h = swapaxes(attention(q, k, v, causal=true), 1, 2)",
        f"y = x + (reshape(h, {show(shape)}) @ Wo + bo)",
        "h = gelu(layer_norm(y, g2, c2) @ Wu + bu)",
        "mean((y + (h @ Wd + bd)) ** 2)",
    ]
    return Row(
        title=f"Gradient of a transformer block, {show(shape)}, {heads} heads, hidden {hidden}",
        goal=goal,
        inputs={"x": shape, **parameters},
        program="; ".join(lines),
        torch=in_torch,
        jax=in_jax,
        # A bias on the keys shifts all of a query's scores alike, so its gradient is only noise.
        wrt=tuple(name for name in parameters if name != "bk"),
        flops=6 * batch * length * (sum(map(math.prod, layers.values())) + length * width),
        scales={f"W{name}": weight[0] ** -0.5 for name, weight in layers.items()},
    )


def pointwise(shape: Shape, goal: float, coefficients: Shape | None = None) -> Row:
    """`coefficients` is the shape of a and b, if they are broadcast."""
    inputs = {"x": shape} | dict.fromkeys("ab", shape if coefficients is None else coefficients)

    def formula(xp: Any, sigmoid: Any, x: Any, a: Any, b: Any) -> Any:
        return (xp.tanh(x * a + b) * sigmoid(x) + xp.exp(-x * x)).sum()

    return Row(
        title=f"Gradient of a pointwise formula, {show(shape)} with {show(inputs['a'])}",
        goal=goal,
        inputs=inputs,
        program="sum(tanh(x*a + b) * sigmoid(x) + exp(-x*x))",
        torch=lambda torch, *values: formula(torch, torch.sigmoid, *values),
        jax=lambda jax, *values: formula(jax.numpy, jax.nn.sigmoid, *values),
        wrt=tuple(inputs),
        copied=4 * sum(map(math.prod, inputs.values())),
    )


def logistic(samples: int, features: int, goal: float, dtype: str = "float64") -> Row:
    def loss(softplus: Any, x: Any, y: Any, w: Any, b: Any) -> Any:
        z = x @ w + b
        return (softplus(z) - y * z).mean()

    return Row(
        title=f"Gradient of logistic regression, {show((samples, features))}",
        goal=goal,
        inputs={"w": (features,), "b": (1,), "x": (samples, features), "y": (samples,)},
        program="z = x @ w + b; mean(softplus(z) - y * z)",
        torch=lambda torch, w, b, x, y: loss(torch.nn.functional.softplus, x, y, w, b),
        jax=lambda jax, w, b, x, y: loss(jax.nn.softplus, x, y, w, b),
        dtype=dtype,
        wrt=("w", "b"),
        # Reading x once is half of what a copy of it does.
        copied=samples * features * (8 if dtype == "float64" else 4) / 2,
        scales={"w": features**-0.5},
    )
