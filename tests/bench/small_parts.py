"""Work made of many cheap operations or tiny matrices, which suits a compiler and not a library."""

from typing import Any

from tests.bench.row import Row, show


def rosenbrock_hessian(size: int, dense: bool) -> Row:
    """A term that holds a sum makes it dense."""

    def height(_: Any, x: Any) -> Any:
        valley = (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()
        return valley + (x**2).sum() ** 2 if dense else valley

    return Row(
        title=f"{'Dense' if dense else 'Banded'} Hessian of Rosenbrock's function, [{size}]",
        goal=1,
        inputs={"x": (size,)},
        program="sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)"
        + " + sum(x ** 2) ** 2" * dense,
        torch=height,
        jax=height,
        dtype="float64",
        wrt=("x",),
        verb="hessian",
    )


def peak_fit(points: int) -> Row:
    def misfit(xp: Any, p: Any, t: Any, y: Any) -> Any:
        return p[0] * xp.exp(-p[1] * t) + p[2] * xp.exp(-((t - p[3]) ** 2) / p[4] ** 2) - y

    return Row(
        title=f"Jacobian of a peak on a falling background, [{points},5]",
        goal=1,
        inputs={"p": (5,), "t": (points,), "y": (points,)},
        program="p[0] * exp(-p[1] * t) + p[2] * exp(-(t - p[3]) ** 2 / p[4] ** 2) - y",
        torch=misfit,
        jax=lambda jax, *values: misfit(jax.numpy, *values),
        dtype="float64",
        wrt=("p",),
        verb="jacobian",
    )


def predation(steps: int, populations: int) -> Row:
    def prey(_: Any, p: Any, u: Any, v: Any) -> Any:
        for _step in range(steps):
            u, v = u + 0.01 * u * (p[0] - p[1] * v), v + 0.01 * v * (p[2] * u - p[3])
        return u

    step = "u, v = u + 0.01 * u * (p[0] - p[1] * v), v + 0.01 * v * (p[2] * u - p[3]); "
    return Row(
        title=f"Jacobian through {steps} Euler steps of predators and prey, [{populations},4]",
        goal=1,
        inputs={"p": (4,), "u": (populations,), "v": (populations,)},
        program=step * steps + "u",
        torch=prey,
        jax=prey,
        dtype="float64",
        wrt=("p",),
        verb="jacobian",
    )


def counts(samples: int, features: int) -> Row:
    """The terms that depend on `w` and on `s`, the logarithm of the dispersion."""

    def loss(xp: Any, lgamma: Any, w: Any, s: Any, x: Any, y: Any) -> Any:
        z, k = x @ w, xp.exp(s)
        return (lgamma(k) - lgamma(y + k) - k * s - y * z + (y + k) * xp.log(k + xp.exp(z))).mean()

    return Row(
        title=f"Gradient of a negative binomial regression, {show((samples, features))}",
        goal=1,
        inputs={"w": (features,), "s": (1,), "x": (samples, features), "y": (samples,)},
        program="z = x @ w; k = exp(s); "
        "mean(lgamma(k) - lgamma(y + k) - k * s - y * z + (y + k) * log(k + exp(z)))",
        torch=lambda torch, *values: loss(torch, torch.lgamma, *values),
        jax=lambda jax, *values: loss(jax.numpy, jax.lax.lgamma, *values),
        dtype="float64",
        wrt=("w", "s"),
        labels={"y": 20},
        tolerance=1e-10,  # torch.compile's sum is off by more than the usual one
    )


def tiny_systems(count: int, side: int) -> Row:
    def solve(xp: Any, a: Any, b: Any) -> Any:
        return xp.linalg.solve(a + side * xp.eye(side, dtype=a.dtype), b)

    return Row(
        title=f"{count} systems of {side} equations",
        goal=1,
        inputs={"a": (count, side, side), "b": (count, side, 1)},
        program=f"solve(a + {side} * eye({side}), b)",
        torch=solve,
        jax=lambda jax, *values: solve(jax.numpy, *values),
        dtype="float64",
        tolerance=1e-12,
    )


SMALL_PARTS = {
    "banded": rosenbrock_hessian(1000, dense=False),
    "banded-small": rosenbrock_hessian(300, dense=False),
    "dense": rosenbrock_hessian(1000, dense=True),
    "peak": peak_fit(200_000),
    "predation": predation(40, 2000),
    "counts": counts(200_000, 10),
    "systems": tiny_systems(10_000, 4),
}
