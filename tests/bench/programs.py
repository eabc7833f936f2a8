"""Gradients of programs that are not feed-forward networks."""

from typing import Any

from tests.bench.gradients import jax_cross_entropy
from tests.bench.row import Row, show


def recurrence(steps: int, batch: int, width: int, goal: float) -> Row:
    def loss(xp: Any, x: Any, w: Any, u: Any, b: Any) -> Any:
        h = xp.tanh(x[0] @ u + b)
        for t in range(1, steps):
            h = xp.tanh(h @ w + x[t] @ u + b)
        return (h**2).mean()

    lines = [f"h = tanh({'h @ W + ' if t else ''}x[{t}] @ U + b)" for t in range(steps)]
    return Row(
        title=f"Gradient of a recurrence, {steps} steps unrolled, {show((batch, width))}",
        goal=goal,
        inputs={"x": (steps, batch, width), "W": (width,) * 2, "U": (width,) * 2, "b": (width,)},
        program="; ".join([*lines, "mean(h ** 2)"]),
        torch=loss,
        jax=lambda jax, *values: loss(jax.numpy, *values),
        wrt=("W", "U", "b"),
        flops=10 * steps * batch * width**2,
        scales=dict.fromkeys("WU", width**-0.5),
    )


def pendulums(steps: int, count: int, goal: float) -> Row:
    def loss(xp: Any, q: Any, p: Any, k: Any) -> Any:
        for _ in range(steps):
            p = p - 0.001 * k * xp.sin(q)
            q = q + 0.001 * p
        return (q**2).sum()

    return Row(
        title=f"Gradient through {steps} Euler steps of {count} pendulums",
        goal=goal,
        inputs=dict.fromkeys("qpk", (count,)),
        program="u = q; v = p; "
        + "v = v - 0.001 * k * sin(u); u = u + 0.001 * v; " * steps
        + "sum(u ** 2)",
        torch=loss,
        jax=lambda jax, *values: loss(jax.numpy, *values),
        dtype="float64",
        wrt=("q", "p", "k"),
    )


def curve_fit(points: int, peaks: int, goal: float) -> Row:
    def loss(xp: Any, a: Any, m: Any, s: Any, t: Any, y: Any) -> Any:
        return (((a * xp.exp(-(((t - m) * s) ** 2))).sum(1) - y) ** 2).mean()

    return Row(
        title=f"Gradient of a fit of {peaks} Gaussians to {points} points",
        goal=goal,
        inputs={**dict.fromkeys("ams", (peaks,)), "t": (points, 1), "y": (points,)},
        program="mean((sum(a * exp(-((t - m) * s) ** 2), 1) - y) ** 2)",
        torch=loss,
        jax=lambda jax, *values: loss(jax.numpy, *values),
        dtype="float64",
        wrt=("a", "m", "s"),
    )


def embedding(words: int, width: int, batch: int, length: int, goal: float) -> Row:
    classes = 23
    return Row(
        title=f"Gradient of a bag of embeddings, {show((batch, length))} of {show((words, width))}",
        goal=goal,
        inputs={"W": (width, classes), "E": (words, width), "ids": (batch, length), "y": (batch,)},
        program="cross_entropy(mean(take(E, ids, 0), 1) @ W, y)",
        torch=lambda torch, w, e, ids, y: torch.nn.functional.cross_entropy(
            torch.nn.functional.embedding(ids, e).mean(1) @ w, y
        ),
        jax=lambda jax, w, e, ids, y: jax_cross_entropy(jax, e[ids].mean(1) @ w, y),
        wrt=("W", "E"),
        labels={"ids": words, "y": classes},
    )


def factorisation(rows: int, columns: int, rank: int, goal: float) -> Row:
    def loss(_: Any, u: Any, v: Any, x: Any) -> Any:
        return ((u @ v.T - x) ** 2).mean()

    return Row(
        title=f"Gradient of a factorisation of {show((rows, columns))}, rank {rank}",
        goal=goal,
        inputs={"U": (rows, rank), "V": (columns, rank), "x": (rows, columns)},
        program="mean((U @ transpose(V) - x) ** 2)",
        torch=loss,
        jax=loss,
        wrt=("U", "V"),
        flops=6 * rows * columns * rank,
    )
