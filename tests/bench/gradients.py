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
