"""Gradients of convolutional classifiers."""

import math
from typing import Any, NamedTuple

from tests.bench.gradients import jax_cross_entropy
from tests.bench.row import Row, Shape, show

CLASSES = 10


class Layer(NamedTuple):
    """A convolution padded by half its kernel, then relu, then max pooling if `pool` is above 1."""

    filters: int
    kernel: int = 3
    stride: int = 1
    groups: int = 1
    pool: int = 1

    def text(self, x: str, w: str, b: str) -> str:
        attrs = f"stride={self.stride}, padding={self.kernel // 2}, groups={self.groups}"
        y = f"relu(conv({x}, {w}, {b}, {attrs}))"
        return f"max_pool({y}, {self.pool})" if self.pool > 1 else y

    def in_torch(self, torch: Any, x: Any, w: Any, b: Any) -> Any:
        nn, rank = torch.nn.functional, x.ndim - 2
        y = getattr(nn, f"conv{rank}d")(x, w, b, self.stride, self.kernel // 2, 1, self.groups)
        return getattr(nn, f"max_pool{rank}d")(y.relu(), self.pool) if self.pool > 1 else y.relu()

    def in_jax(self, jax: Any, x: Any, w: Any, b: Any) -> Any:
        rank, padding = x.ndim - 2, (self.kernel // 2,) * 2
        y = jax.lax.conv_general_dilated(
            x, w, [self.stride] * rank, [padding] * rank, feature_group_count=self.groups
        )
        y = jax.nn.relu(y + b.reshape(-1, *[1] * rank))
        if self.pool == 1:
            return y
        window = (1, 1, *[self.pool] * rank)
        return jax.lax.reduce_window(y, -math.inf, jax.lax.max, window, window, "VALID")


def convnet(name: str, images: Shape, layers: list[Layer], goal: float) -> Row:
    batch, channels, *size = images
    parameters: dict[str, Shape] = {}
    scales: dict[str, float] = {}
    flops = 0
    for i, layer in enumerate(layers):
        taps = (channels // layer.groups, *[layer.kernel] * len(size))
        parameters |= {f"W{i}": (layer.filters, *taps), f"b{i}": (layer.filters,)}
        scales |= dict.fromkeys([f"W{i}", f"b{i}"], math.prod(taps) ** -0.5)
        size = [(n - layer.kernel % 2) // layer.stride + 1 for n in size]
        flops += (6 if i else 4) * batch * math.prod([layer.filters, *taps, *size])
        channels, size = layer.filters, [n // layer.pool for n in size]
    features = channels * math.prod(size)
    parameters |= {"W": (features, CLASSES), "b": (CLASSES,)}

    def logits(apply: Any, library: Any, x: Any, values: tuple[Any, ...]) -> Any:
        for i, layer in enumerate(layers):
            x = apply(layer, library, x, *values[2 * i : 2 * i + 2])
        return x.reshape(batch, features) @ values[-2] + values[-1]

    lines = [f"h = {it.text('h' if i else 'x', f'W{i}', f'b{i}')}" for i, it in enumerate(layers)]
    return Row(
        title=f"Gradient of {name}, {show(images)}",
        goal=goal,
        inputs={"x": images, "y": (batch,), **parameters},
        program="; ".join([*lines, "cross_entropy(flatten(h, 1) @ W + b, y)"]),
        torch=lambda torch, x, y, *p: torch.nn.functional.cross_entropy(
            logits(Layer.in_torch, torch, x, p), y
        ),
        jax=lambda jax, x, y, *p: jax_cross_entropy(jax, logits(Layer.in_jax, jax, x, p), y),
        wrt=tuple(parameters),
        flops=flops + 6 * batch * features * CLASSES,
        labels={"y": CLASSES},
        scales=scales | {"W": features**-0.5},
    )


def cnn(images: Shape, filters: Shape, goal: float, kernel: int = 3) -> Row:
    return convnet("a CNN", images, [Layer(n, kernel, pool=2) for n in filters], goal)


OTHER_CONVNETS = {
    "cnn-odd": cnn((37, 3, 45, 39), (19, 43), goal=1.5),
    "cnn-deep": cnn((32, 3, 32, 32), (32, 64, 128, 256), goal=1.5),
    "lenet": cnn((128, 1, 28, 28), (6, 16), goal=1.5, kernel=5),
    "signal": cnn((32, 4, 1000), (32, 64), goal=1.5, kernel=7),
    "strided": convnet(
        "a strided CNN",
        (4, 3, 128, 128),
        [Layer(64, 7, stride=2, pool=2), Layer(128, stride=2), Layer(256, stride=2)],
        goal=1.5,
    ),
    "separable": convnet(
        "a separable CNN",
        (8, 16, 56, 56),
        [Layer(64, 1), Layer(64, groups=64), Layer(128, 1), Layer(128, stride=2, groups=128)],
        goal=1.5,
    ),
}
