"""What is timed."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tests.bench.convnets import OTHER_CONVNETS, cnn
from tests.bench.gradients import logistic, mlp, pointwise, transformer
from tests.bench.models import MODELS
from tests.bench.programs import curve_fit, embedding, factorisation, pendulums, recurrence
from tests.bench.row import Row, Shape, show
from tests.bench.small_parts import SMALL_PARTS
from tests.bench.training import fashion_mnist
from tests.bench.workloads import WORKLOADS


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


def huge_product(side: int, dtype: str, goal: float) -> Row:
    return replace(product((side, side), (side, side), goal, dtype), huge=True)


def huge_byte_product(side: int, goal: float) -> Row:
    """b is transposed, as a layer's weight is: cuBLASLt is fast on int8 only in that layout."""
    return replace(
        huge_product(side, "int8", goal),
        title=f"{show((side, side))} @ transpose({show((side, side))})",
        program="a @ transpose(b)",
        torch=lambda torch, a, b: torch._int_mm(a, b.T),
        jax=lambda jax, a, b: jax.numpy.matmul(a, b.T, preferred_element_type="int32"),
    )


def quantized(m: int, k: int, n: int, goal: float) -> Row:
    """b has 7 bits, as without VNNI oneDNN's sums saturate on 8. Our time is the same on both."""
    step, zero = 2048, 3

    def result(xp: Any, sums: Any) -> Any:
        return xp.clip(xp.round(sums / step) + zero, -128, 127)

    return Row(
        title=f"quantized_matmul, {show((m, k))} by {show((k, n))}",
        goal=goal,
        inputs={"a": (m, k), "b": (k, n)},
        program=f"quantized_matmul(a, 0.5, 0, b, 0.25, 0, {step / 8}, {zero})",
        torch=lambda torch, a, b: result(torch, a.float() @ b.float()).to(torch.int8),
        jax=lambda jax, a, b: result(jax.numpy, a.astype("f4") @ b.astype("f4")).astype("int8"),
        dtype="int8",
        flops=2 * m * k * n,
        plain_product=True,
        requantize=lambda sums: result(np, sums).astype("int8"),
        scales={"a": 1.28, "b": 0.64},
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


# A group is selected by its name, and so is a row.
GROUPS: dict[str, dict[str, Row]] = {
    "main": {
        "square": product((2048, 2048), (2048, 2048), goal=1.05),
        "double": product((1024, 1024), (1024, 1024), goal=1.1, dtype="float64"),
        "skinny": product((32, 3072), (3072, 3072), goal=1.2),
        "batched": product((256, 128, 64), (256, 64, 128), goal=2),
        "transpose": permutation((4096, 4096), (1, 0), goal=3),
        "permute": permutation((64, 64, 56, 56), (0, 2, 3, 1), goal=1.5),
        "quantized": quantized(2048, 2048, 2048, goal=1),
        "mlp": mlp(256, (784, 512, 512, 10), goal=1.3),
        "transformer": transformer((8, 128, 256), heads=4, hidden=1024, goal=2),
        "cnn": cnn((64, 1, 28, 28), (32, 64), goal=1.5),
        "pointwise": pointwise((1 << 22,), goal=2.5),
        "logistic": logistic(200_000, 50, goal=2.5),
        "training": fashion_mnist((256,), batch=128, epochs=5, goal=2),
    },
    # These show whether speed carries over to other work.
    "untuned": {
        "ragged": product((1237, 771), (771, 1531), goal=1),
        "mlp-odd": mlp(199, (301, 173, 97, 211, 7), goal=1),
        "block-odd": transformer((3, 197, 144), heads=3, hidden=500, goal=1),
        "broadcast": pointwise((300_007, 7), goal=1, coefficients=(7,)),
        "recurrence": recurrence(20, 37, 101, goal=1),
        "pendulums": pendulums(15, 5003, goal=1),
        "curve": curve_fit(100_003, 5, goal=1),
        "factors": factorisation(1009, 1511, 19, goal=1),
    },
    "workloads": WORKLOADS,
    "parts": SMALL_PARTS,
    "models": MODELS,
    "replanned": {
        "block-tiny": transformer((1, 8, 16), heads=4, hidden=32, goal=2),
        **{f"block-{n}": transformer((n, 128, 256), 4, 1024, goal=2) for n in (6, 7, 9)},
    },
    "lookups": {"embedding": embedding(30_011, 75, 509, 41, goal=1)},
    "convnets": OTHER_CONVNETS,
    "bytes": {
        "quantized-odd": quantized(1001, 771, 1203, goal=1),
        "quantized-skinny": quantized(32, 3072, 3072, goal=1),
        "quantized-vector": quantized(1, 4096, 4096, goal=1),
    },
    "layouts": {
        "odd": permutation((3001, 5003), (1, 0), goal=1.5),
        "pixels": permutation((64, 3, 224, 224), (0, 2, 3, 1), goal=1.5),
        "planes": permutation((256, 224, 224, 3), (0, 3, 1, 2), goal=1.5, dtype="uint8"),
        "pairs": permutation((8_000_000, 2), (1, 0), goal=1.5),
        "image": permutation((2000, 2000, 3), (1, 0, 2), goal=1.5),
        "heads": permutation((32, 512, 16, 64), (0, 2, 1, 3), goal=1.5),
    },
    "cuda": {
        "cuda-float32": huge_product(8192, "float32", goal=0.95),
        "cuda-float64": huge_product(8192, "float64", goal=0.95),
        "cuda-float16": huge_product(16384, "float16", goal=0.95),
        "cuda-bfloat16": huge_product(16384, "bfloat16", goal=0.95),
        "cuda-int8": huge_byte_product(16384, goal=0.95),
        "cuda-4096": huge_product(4096, "float32", goal=0),
        "cuda-2048": huge_product(2048, "float32", goal=0),
        "cuda-mlp": mlp(256, (784, 512, 512, 10), goal=1.2),
        "cuda-transformer": transformer((8, 128, 256), heads=4, hidden=1024, goal=1.2),
        "cuda-cnn": cnn((64, 1, 28, 28), (32, 64), goal=0),
        "cuda-pointwise": pointwise((1 << 22,), goal=0),
        "cuda-transpose": permutation((4096, 4096), (1, 0), goal=0),
    },
}

ROWS = {name: row for group in GROUPS.values() for name, row in group.items()}
