"""A whole training run, with each peer's loop written as its fastest users would write it."""

import gzip
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.gradients import mlp
from tests.bench.row import Array, Row, Shape, Training

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
IMAGES, PIXELS = 60_000, 784
# PyTorch's defaults for AdamW.
RATE, BETAS, EPS, DECAY = 1e-3, (0.9, 0.999), 1e-8, 1e-2


def read_images() -> dict[str, Array]:
    def read(name: str, header: int) -> Array:
        data = gzip.decompress((FASHION_MNIST / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, "uint8", offset=header)

    x = read("images-idx3", 16).reshape(IMAGES, PIXELS) / np.float32(255)
    return {"x": x, "y": read("labels-idx1", 8).astype("int64")}


def fashion_mnist(hidden: Shape, batch: int, epochs: int, goal: float) -> Row:
    widths = (PIXELS, *hidden, 10)
    row = mlp(IMAGES, widths, goal)
    model = "-".join(map(str, widths))
    return replace(
        row,
        title=f"{epochs} epochs of Fashion-MNIST, {model}, AdamW, batch {batch}",
        flops=epochs * row.flops,
        training=Training(batch, epochs, read_images),
    )


def train_in_torch(
    torch: Any, loss_of: Callable[..., Any], inputs: Sequence[Any], how: Training
) -> Any:
    x, y, *initial = inputs
    parameters = [p.detach().clone().requires_grad_() for p in initial]
    optimizer = torch.optim.AdamW(parameters, fused=True)
    for _ in range(how.epochs):
        losses = []
        for rows in torch.randperm(len(y)).split(how.batch):
            loss = loss_of(x.index_select(0, rows), y[rows], *parameters)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.detach())
    return torch.stack(losses).mean()


def jax_step(jax: Any, loss_of: Callable[..., Any], x: Any, y: Any, state: Any, rows: Any) -> Any:
    count, parameters, m, v = state
    loss, grads = jax.value_and_grad(lambda p: loss_of(x[rows], y[rows], *p))(parameters)
    count += 1
    m = jax.tree.map(lambda m, g: BETAS[0] * m + (1 - BETAS[0]) * g, m, grads)
    v = jax.tree.map(lambda v, g: BETAS[1] * v + (1 - BETAS[1]) * g * g, v, grads)
    first, second = (1 / (1 - beta**count) for beta in BETAS)

    def moved(p: Any, m: Any, v: Any) -> Any:
        return p * (1 - RATE * DECAY) - RATE * first * m / (jax.numpy.sqrt(v * second) + EPS)

    return (count, jax.tree.map(moved, parameters, m, v), m, v), loss


def jax_trainer(jax: Any, loss_of: Callable[..., Any], how: Training) -> Callable[..., Any]:
    """An epoch is one compiled call: a scan over the full batches, and then the short one."""

    @partial(jax.jit, donate_argnums=2)
    def epoch(x: Any, y: Any, state: Any, order: Any) -> Any:
        step, full = partial(jax_step, jax, loss_of, x, y), len(y) - len(y) % how.batch
        state, losses = jax.lax.scan(step, state, order[:full].reshape(-1, how.batch))
        if full < len(y):
            state, last = step(state, order[full:])
            losses = jax.numpy.append(losses, last)
        return state, losses.mean()

    def train(x: Any, y: Any, *initial: Any) -> Any:
        copies = (jax.numpy.copy, jax.numpy.zeros_like, jax.numpy.zeros_like)
        state = (np.float32(0), *(jax.tree.map(copy, initial) for copy in copies))
        for seed in range(how.epochs):
            state, loss = epoch(x, y, state, np.random.default_rng(seed).permutation(len(y)))
        return loss

    return train
