"""Derivatives from statistics, language and fitting, each as a user of that side would write it."""

from functools import partial
from typing import Any

from tests.bench.gradients import jax_cross_entropy
from tests.bench.row import Row, show


def mixture(points: int, width: int, components: int, dtype: str = "float32") -> Row:
    """Diagonal covariances. `s` is the logarithm of a deviation, and `w` that of a weight."""

    def loss(xp: Any, logsumexp: Any, w: Any, mu: Any, s: Any, x: Any) -> Any:
        z = (x[:, None] - mu) * xp.exp(-s)
        return -logsumexp(w - logsumexp(w, 0) - s.sum(1) - 0.5 * (z**2).sum(2), 1).mean()

    return Row(
        title=f"Gradient of a mixture of {components} Gaussians, {show((points, width))}",
        goal=1,
        inputs={
            "w": (components,),
            **dict.fromkeys(["mu", "s"], (components, width)),
            "x": (points, width),
        },
        program="z = (expand_dims(x, 1) - mu) * exp(-s); "
        "-mean(logsumexp(w - logsumexp(w) - sum(s, 1) - 0.5 * sum(z ** 2, 2), 1))",
        torch=lambda torch, *values: loss(torch, torch.logsumexp, *values),
        jax=lambda jax, *values: loss(jax.numpy, jax.nn.logsumexp, *values),
        dtype=dtype,
        wrt=("w", "mu", "s"),
        scales={"s": 0.3},
    )


def lstm(steps: int, batch: int, width: int, hidden: int, dtype: str = "float32") -> Row:
    """PyTorch has the layer as one op, which is what its users call. JAX has `lax.scan`."""

    def in_torch(torch: Any, x: Any, u: Any, w: Any, b: Any) -> Any:
        state = (x.new_zeros(1, batch, hidden),) * 2
        weights = (u, w, b, torch.zeros_like(b))
        layer = torch.compiler.disable(torch.lstm)  # as torch.compile does with nn.LSTM
        return (layer(x, state, weights, True, 1, 0.0, True, False, False)[1] ** 2).mean()

    def in_jax(jax: Any, x: Any, u: Any, w: Any, b: Any) -> Any:
        xp, sigmoid = jax.numpy, jax.nn.sigmoid

        def step(state: Any, given: Any) -> Any:
            i, f, g, o = xp.split(given + state[0] @ w.T, 4, axis=1)
            c = sigmoid(f) * state[1] + sigmoid(i) * xp.tanh(g)
            return (sigmoid(o) * xp.tanh(c), c), None

        state = (xp.zeros((batch, hidden), x.dtype),) * 2
        return (jax.lax.scan(step, state, x @ u.T + b)[0][0] ** 2).mean()

    i, f, g, o = (f"z[:, {n * hidden}:{(n + 1) * hidden}]" for n in range(4))
    lines = [f"h = zeros({show((batch, hidden))}); c = h"]
    for t in range(steps):
        lines += [
            f"z = x[{t}] @ transpose(U) + h @ transpose(W) + b",
            f"c = sigmoid({f}) * c + sigmoid({i}) * tanh({g})",
            f"h = sigmoid({o}) * tanh(c)",
        ]
    return Row(
        title=f"Gradient of an LSTM of {hidden}, unrolled over {show((steps, batch, width))}",
        goal=1,
        inputs={
            "x": (steps, batch, width),
            "U": (4 * hidden, width),
            "W": (4 * hidden, hidden),
            "b": (4 * hidden,),
        },
        program="; ".join([*lines, "mean(h ** 2)"]),
        torch=in_torch,
        jax=in_jax,
        dtype=dtype,
        wrt=("U", "W", "b"),
        flops=8 * steps * batch * hidden * (2 * width + 3 * hidden),
        scales=dict.fromkeys("UWb", hidden**-0.5),
    )


def skip_gram(words: int, width: int, batch: int, negatives: int, dtype: str = "float32") -> Row:
    """word2vec with negative sampling. The gradients of both tables are dense on every side."""

    def loss(xp: Any, rows: Any, log_sigmoid: Any, e: Any, c: Any, *ids: Any) -> Any:
        v = rows(e, ids[0])
        near = (v * rows(c, ids[1])).sum(1)
        far = xp.einsum("bd,bkd->bk", v, rows(c, ids[2]))
        return -(log_sigmoid(near) + log_sigmoid(-far).sum(1)).mean()

    def in_torch(torch: Any, *values: Any) -> Any:
        f = torch.nn.functional
        return loss(torch, lambda table, ids: f.embedding(ids, table), f.logsigmoid, *values)

    ids = {"word": (batch,), "context": (batch,), "noise": (batch, negatives)}
    return Row(
        title=f"Gradient of skip-gram, two of {show((words, width))}, "
        f"batch {batch}, {negatives} negatives",
        goal=1,
        inputs={**dict.fromkeys("EC", (words, width)), **ids},
        program="v = take(E, word, 0); near = sum(v * take(C, context, 0), 1); "
        'far = einsum("bd,bkd->bk", v, take(C, noise, 0)); '
        "-mean(log_sigmoid(near) + sum(log_sigmoid(-far), 1))",
        torch=in_torch,
        jax=lambda jax, *values: loss(
            jax.numpy, lambda table, ids: table[ids], jax.nn.log_sigmoid, *values
        ),
        dtype=dtype,
        wrt=("E", "C"),
        labels=dict.fromkeys(ids, words),
        scales=dict.fromkeys("EC", 0.3),
    )


def classifier_hessian(samples: int, widths: tuple[int, int, int], dtype: str = "float32") -> Row:
    features, hidden, classes = widths
    parameters = {"W": (features, hidden), "b": (hidden,), "V": (hidden, classes)}
    return Row(
        title=f"Hessian of an MLP, {features}-{hidden}-{classes}, batch {samples}, "
        f"{hidden * (features + 1 + classes)} parameters",
        goal=1,
        inputs={**parameters, "x": (samples, features), "y": (samples,)},
        program="cross_entropy(tanh(x @ W + b) @ V, y)",
        torch=lambda torch, w, b, v, x, y: torch.nn.functional.cross_entropy(
            torch.tanh(x @ w + b) @ v, y
        ),
        jax=lambda jax, w, b, v, x, y: jax_cross_entropy(jax, jax.numpy.tanh(x @ w + b) @ v, y),
        dtype=dtype,
        wrt=tuple(parameters),
        verb="hessian",
        labels={"y": classes},
        scales={"W": features**-0.5},
    )


def residuals(samples: int, features: int, dtype: str = "float64") -> Row:
    """What a step of Gauss-Newton needs, for a model with a logarithmic link."""

    def misfit(xp: Any, w: Any, x: Any, y: Any) -> Any:
        return xp.exp(x @ w) - y

    return Row(
        title=f"Jacobian of least-squares residuals, {show((samples, features))}",
        goal=1,
        inputs={"w": (features,), "x": (samples, features), "y": (samples,)},
        program="exp(x @ w) - y",
        torch=misfit,
        jax=lambda jax, *values: misfit(jax.numpy, *values),
        dtype=dtype,
        wrt=("w",),
        verb="jacobian",
        copied=samples * features * (8 if dtype == "float64" else 4),
        scales={"w": features**-0.5},
    )


def gaussian_process(points: int, width: int, dtype: str = "float64") -> Row:
    """The marginal likelihood, by the logarithms of the length scales and of two variances."""

    def loss(xp: Any, linalg: Any, solve_lower: Any, s: Any, v: Any, x: Any, y: Any) -> Any:
        z = x * xp.exp(-s)
        q = (z**2).sum(1) / 2
        k = xp.exp(v[0] + z @ z.T - q - q[:, None]) + xp.exp(v[1]) * xp.eye(points, dtype=x.dtype)
        factor = linalg.cholesky(k)
        return (solve_lower(factor, y) ** 2).sum() / 2 + xp.log(xp.diag(factor)).sum()

    def in_torch(torch: Any, *values: Any) -> Any:
        solve = torch.linalg.solve_triangular
        return loss(torch, torch.linalg, lambda a, b: solve(a, b[:, None], upper=False), *values)

    def in_jax(jax: Any, *values: Any) -> Any:
        solve = partial(jax.scipy.linalg.solve_triangular, lower=True)
        return loss(jax.numpy, jax.numpy.linalg, solve, *values)

    return Row(
        title=f"Gradient of a Gaussian process's likelihood, {show((points, width))}",
        goal=1,
        inputs={"s": (width,), "v": (2,), "x": (points, width), "y": (points,)},
        program="z = x * exp(-s); q = sum(z ** 2, 1) / 2; "
        f"K = exp(v[0] + z @ z.T - q - expand_dims(q, 1)) + exp(v[1]) * eye({points}); "
        "L = cholesky(K); sum(solve_triangular(L, y, lower=true) ** 2) / 2 + sum(log(diag(L)))",
        torch=in_torch,
        jax=in_jax,
        dtype=dtype,
        wrt=("s", "v"),
    )


WORKLOADS = {
    "mixture": mixture(20_000, 16, 32),
    "lstm": lstm(50, 32, 128, 256),
    "skip-gram": skip_gram(100_000, 128, 4096, 10),
    "hessian": classifier_hessian(512, (20, 16, 4)),
    "residuals": residuals(200_000, 12),
    "gp": gaussian_process(1000, 8),
}
