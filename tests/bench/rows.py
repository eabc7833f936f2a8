"""What is timed, as data."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Row:
    """One workload, written once for each side.

    `torch` and `jax` take their library's module, then the inputs in order. With `wrt`, the row
    is the gradient of the formula by those inputs.
    """

    title: str
    goal: float  # the fastest peer's time over ours
    inputs: dict[str, Shape]
    program: str
    torch: Callable[..., Any]
    jax: Callable[..., Any]
    dtype: str = "float32"
    wrt: tuple[str, ...] = ()
    flops: float = 0
    copied: float = 0  # bytes
    plain_product: bool = False  # two matrices, so the BLAS libraries take part

    def __reduce__(self) -> tuple[Callable[[str], "Row"], tuple[str]]:
        """A row goes to a peer's process by name, since its lambdas cannot be pickled."""
        return row_named, (next(name for name, row in ROWS.items() if row is self),)

    def make_inputs(self) -> dict[str, Array]:
        random = np.random.default_rng(0)
        scale = 1 if np.dtype(self.dtype).kind == "f" else 100
        return {
            name: random.uniform(-scale, scale, shape).astype(self.dtype)
            for name, shape in self.inputs.items()
        }


def show(shape: Shape) -> str:
    return str(list(shape)).replace(" ", "")


def product(a: Shape, b: Shape, goal: float, dtype: str = "float32") -> Row:
    return Row(
        title=f"{show(a)} @ {show(b)}",
        goal=goal,
        inputs={"a": a, "b": b},
        program="a @ b",
        torch=lambda _, a, b: a @ b,
        jax=lambda _, a, b: a @ b,
        dtype=dtype,
        flops=2 * math.prod(a) * b[-1],
        plain_product=len(a) == len(b) == 2,
    )


def permutation(shape: Shape, order: Shape, goal: float, dtype: str = "float32") -> Row:
    return Row(
        title=f"{show(shape)} permuted by {show(order)}",
        goal=goal,
        inputs={"a": shape},
        program=f"transpose(a, {show(order)})",
        torch=lambda _, a: a.permute(order).contiguous(),
        jax=lambda _, a: a.transpose(order),
        dtype=dtype,
        copied=math.prod(shape) * np.dtype(dtype).itemsize,
    )


# A group is selected by its name, and so is a row. The first group is the default.
GROUPS: dict[str, dict[str, Row]] = {
    "main": {
        "square": product((2048, 2048), (2048, 2048), goal=1.05),
        "double": product((1024, 1024), (1024, 1024), goal=1.1, dtype="float64"),
        "skinny": product((32, 3072), (3072, 3072), goal=1.2),
        "batched": product((256, 128, 64), (256, 64, 128), goal=2),
        "transpose": permutation((4096, 4096), (1, 0), goal=3),
        "permute": permutation((64, 64, 56, 56), (0, 2, 3, 1), goal=1.5),
    },
    "layouts": {
        "odd": permutation((3001, 5003), (1, 0), goal=1.5),
        "pixels": permutation((64, 3, 224, 224), (0, 2, 3, 1), goal=1.5),
        "planes": permutation((256, 224, 224, 3), (0, 3, 1, 2), goal=1.5, dtype="uint8"),
        "pairs": permutation((8_000_000, 2), (1, 0), goal=1.5),
        "image": permutation((2000, 2000, 3), (1, 0, 2), goal=1.5),
        "heads": permutation((32, 512, 16, 64), (0, 2, 1, 3), goal=1.5),
    },
}

ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}


def row_named(name: str) -> Row:
    return ROWS[name]
