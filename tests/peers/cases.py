"""Calls of ops, each beside the same in PyTorch. An op that has none here gets one from derived.py.

A call's inputs are a, b, c and so on. An input's shape is a word: each letter is a size drawn at
random, and each digit is itself. "{i}" in a call is the size that i drew.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F


@dataclass
class Input:
    """Uniform in a range. Whole numbers include both ends, and `high` may be a size's letter, for
    any index into an axis of that size."""

    shape: str
    low: float = -2
    high: float | str = 2
    dtype: str = "float64"

    def draw(self, rng, sizes):
        shape = [sizes[letter] for letter in self.shape]
        if self.dtype.startswith("float"):
            return np.array(rng.uniform(self.low, self.high, shape), self.dtype)
        high = sizes.get(self.high, 0) - 1 if isinstance(self.high, str) else self.high
        return np.array(rng.integers(self.low, high, shape, endpoint=True), self.dtype)


def index(shape, size):
    return Input(shape, 0, size, "int64")


def whole(shape, dtype="int32"):
    return Input(shape, -3, 3, dtype)


def mask(shape):
    return Input(shape, 0, 1, "bool")


@dataclass
class Case:
    call: str
    function: object
    inputs: list
    least: int  # no size is smaller

    @property
    def op(self):
        return self.call.partition("(")[0]


CASES = []


def case(call, function, *inputs, least=1):
    inputs = [Input(given) if isinstance(given, str) else given for given in inputs]
    CASES.append(Case(call, function, inputs, least))


def same_name(names, *inputs, module=torch):
    for name in names.split():
        case(f"{name}({', '.join('abc'[: len(inputs)])})", getattr(module, name), *inputs)


f64 = {"dtype": torch.float64}

# Create. The ops that draw random numbers are in test_ops.py.
case("zeros([2, 3])", lambda: torch.zeros(2, 3))
case("ones([2, 0], 'int8')", lambda: torch.ones(2, 0, dtype=torch.int8))
case("full([3], 0.1)", lambda: torch.full([3], 0.1, **f64))
same_name("zeros_like ones_like", "ij")
case("full_like(a, 0.1)", lambda a: torch.full_like(a, 0.1), "ij")
case("arange(7, dtype='int64')", lambda: torch.arange(7))
case("arange(1, -2, -0.3)", lambda: torch.arange(1, -2, -0.3, **f64))
case("linspace(-1, 2, 8)", lambda: torch.linspace(-1, 2, 8, **f64))
case("logspace(-1, 2, 8)", lambda: torch.logspace(-1, 2, 8, **f64))
case("eye(3, 5)", lambda: torch.eye(3, 5))
case("one_hot(a, 7, 'int64')", lambda a: F.one_hot(a, 7), index("ij", "7"))

# Inspect
case("shape(a)", lambda a: torch.tensor(a.shape), "ijk")
case("size(a)", lambda a: torch.tensor(a.numel()), "ijk")
case("size(a, -2)", lambda a: torch.tensor(a.size(-2)), "ijk")
case("ndim(a)", lambda a: torch.tensor(a.ndim), "ijk")
case("len(a)", lambda a: torch.tensor(len(a)), "ijk")
case(
    "unravel_index(a, [2, 3, 4])",
    lambda a: torch.stack(torch.unravel_index(a, (2, 3, 4)), -1),
    Input("ij", 0, 23, "int64"),
)
case("ravel_index(a, [5, 3, 4])", lambda a: a @ torch.tensor([12, 4, 1]), index("i3", "3"))

# Move
case("transpose(a)", lambda a: a.permute(2, 1, 0), "ijk")
case("transpose(a, [1, -1, 0])", lambda a: a.permute(1, 2, 0), "ijk")
case("swapaxes(a, 0, -2)", lambda a: a.swapaxes(0, -2), "ijk")
case("reshape(a, [{k}, -1])", lambda a: a.reshape(a.size(2), -1), "ijk")
same_name("flatten squeeze", "i1j")
case("flatten(a, 1, 2)", lambda a: a.flatten(1, 2), "ijkl")
case("expand_dims(a, -2)", lambda a: a.unsqueeze(-2), "ij")
case("flip(a, [0, 2])", lambda a: a.flip(0, 2), "ijk")
case("broadcast_to(a, [2, {i}, 3])", lambda a: a.expand(2, -1, 3), "i1")
case("tile(a, [2, 1, 3])", lambda a: a.tile(2, 1, 3), "ij")
case("tile(a, [2])", lambda a: a.tile(2), "ij")
case("concat([a, b, a], axis=1)", lambda a, b: torch.cat([a, b, a], 1), "ijk", "ilk")
case("stack([a, b], axis=-2)", lambda a, b: torch.stack([a, b], -2), "ij", "ij")
case("pad(a, [[1, 0], [2, 3]], 0.5)", lambda a: F.pad(a, (2, 3, 1, 0), value=0.5), "ij")
for ours, theirs in [("edge", "replicate"), ("reflect", "reflect"), ("wrap", "circular")]:
    case(
        f"pad(a, [[0, 0], [1, 0], [2, 1]], mode='{ours}')",
        lambda a, mode=theirs: F.pad(a, (2, 1, 1, 0), mode),
        "ijk",
        least=3,
    )
same_name("tril triu diag", "ij")
case("trace(a)", lambda a: a.diagonal().sum(), "ij")  # torch.trace's gradient is wrong when tall
same_name("diag", "i")
case("tril(a, -1)", lambda a: a.tril(-1), "ijk")
case("triu(a, 2)", lambda a: a.triu(2), "ijk")
case("cast(a, 'float32')", lambda a: a.float(), "ij")
case("cast(a, 'int16')", lambda a: a.short(), Input("ij", -99, 99))
case("stop_gradient(a) * a", lambda a: a.detach() * a, "ij")

# Index and sub-tensors
case("slice(a, '1:, ::-2, None, -1')", lambda a: a.flip(1)[1:, ::2, None, -1], "ijk")
case(
    "set_slice(a, b, ':, ::2')",
    lambda a, b: a.slice_scatter(b.expand_as(a[:, ::2]), 1, step=2),
    "ijk",
    "k",
)
case("take(a, b, axis=1)", lambda a, b: a[:, b], "ijk", index("lm", "j"))
case("take(a, b)", torch.take, "5", Input("ij", -5, 4, "int64"))
case("take_along_axis(a, b, 1)", lambda a, b: a.gather(1, b), "ijk", index("ilk", "j"))
case("index_add(a, b, c, 1)", lambda a, b, c: a.index_add(1, b, c), "ijk", index("l", "j"), "ilk")
same_name("where", mask("i1k"), "jk", "ij1")
case("subtensors(a, [3, 1])", lambda a: a.permute(0, 2, 3, 1).flatten(0, 1), "ijkl")

# Products
for shapes in ["ij jk", "j jk", "ij j", "j j", "lij jk", "ij ljk", "l1ij mjk", "j ljk"]:
    same_name("matmul", *shapes.split())
same_name("matmul", whole("lij"), whole("ljk"))
case("matmul(a, b)", lambda a, b: a.int() @ b.int(), whole("ij", "int8"), whole("jk", "int8"))
case("matmul(a, b, true, true)", lambda a, b: a.mT @ b.mT, "lji", "lkj")
same_name("tensordot", "ijk", "jkl")
case(
    "tensordot(a, b, [[2, 0], [0, 1]])",
    lambda a, b: torch.tensordot(a, b, ([2, 0], [0, 1])),
    "ijk",
    "kil",
)
same_name("dot", "i", "i")
case("dot(a, b)", torch.mm, "ij", "jk")
same_name("outer", "i", "j")
case("outer(a, b)", lambda a, b: a[..., None] * b[..., None, :], "kli", "klj")
case("outer(a, b, mean=true)", lambda a, b: a.T @ b / len(a), "ki", "kj")
for equation in ["lij,ljk->kli", "ij,jk,kl", "iij->ji", "ij,ij,j->", "ijk,l->lj", "ii", "kj,ji"]:
    operands = equation.partition("-")[0].split(",")
    case(
        f"einsum('{equation}', {', '.join('abc'[: len(operands)])})",
        lambda *tensors, equation=equation: torch.einsum(equation, *tensors),
        *operands,
    )
case("einsum('...j,...j->...', a, b)", lambda a, b: (a * b).sum(-1), "k1j", "ij")


# Linear algebra. The identity keeps each matrix well conditioned, and flipping it forces pivoting.
def small(shape):
    return Input(shape, -0.1, 0.1)


def lifted(a):
    return a + 2 * torch.eye(*a.shape[-2:], **f64)


def solve_triangular(a, b, lower=False, transpose=False, unit=False):
    a, upper = (a.mT, lower) if transpose else (a, not lower)
    return torch.linalg.solve_triangular(a, b, upper=upper, unitriangular=unit)


LIFTED = "a + 2 * eye(size(a, -2), size(a, -1))"
FLIPPED = f"flip({LIFTED}, -1)"
for left, right in [("ii", "i"), ("2ii", "i"), ("ii", "3ij"), ("21ii", "123ij")]:
    case(
        f"solve({FLIPPED}, b)",
        lambda a, b: torch.linalg.solve(lifted(a).flip(-1), b),
        *[small(left), right],
    )
for flags in [(False, False, False), (True, False, True), (True, True, False), (False, True, True)]:
    case(
        f"solve_triangular({LIFTED}, b, {str(flags)[1:-1]})",
        lambda a, b, flags=flags: solve_triangular(lifted(a), b, *flags),
        *[small("2ii"), "ij"],
    )
case(
    f"lstsq(concat([{LIFTED}, b], axis=-2), concat([c, d]))",
    lambda a, b, c, d: torch.linalg.pinv(torch.cat([lifted(a), b], -2)) @ torch.cat([c, d]),
    *[small("2ii"), small("2ji"), "ik", "jk"],
)
case(f"inv({FLIPPED})", lambda a: lifted(a).flip(-1).inverse(), small("2ii"))
case(f"det({FLIPPED} / 2)", lambda a: (lifted(a).flip(-1) / 2).det(), small("2ii"))
case(f"logdet({LIFTED})", lambda a: lifted(a).logdet(), small("2ii"))
case(f"logabsdet({FLIPPED})", lambda a: lifted(a).flip(-1).slogdet()[1], small("2ii"))
case(f"cholesky({LIFTED})", lambda a: torch.linalg.cholesky(lifted(a)), small("2ii"))
case(
    f"cholesky({LIFTED}, true)", lambda a: torch.linalg.cholesky(lifted(a), upper=True), small("ii")
)


# Quantized. Scales that are powers of two leave no doubt about a rounding.
def quantized(real, zero, dtype):
    limits = torch.iinfo(dtype)
    return (real.round() + zero).clamp(limits.min, limits.max).to(dtype)


case("quantize(a, 2 ** -7, 3)", lambda a: quantized(a * 128, 3, torch.int8), "ij")
case(
    "quantize(a, 2.0 ** b, c, dtype='uint8', axis=0)",
    lambda a, b, c: quantized(a / 2.0 ** b[:, None], c[:, None], torch.uint8),
    "ij",
    Input("i", -8, -4, "int32"),
    Input("i", 0, 255, "uint8"),
)
case(
    "dequantize(a, b, c, axis=1)",
    lambda a, b, c: ((a.int() - c) * b).float(),
    Input("ij", -128, 127, "int8"),
    Input("j", 0.01, 0.02),
    whole("j", "int8"),
)
case(
    "quantized_matmul(a, 0.5, 120, b, 0.25, -2, 32, 100, transpose_b=true)",
    lambda a, b: quantized((a.double() - 120) @ (b.double() + 2).mT / 256, 100, torch.uint8),
    Input("lij", 0, 255, "uint8"),
    Input("kj", -128, 127, "int8"),
)

# Unary
same_name("abs neg sign square", "ij")
same_name("ceil floor round trunc frac sigmoid relu isnan isinf isfinite", Input("ij", -9, 9))
same_name("sqrt rsqrt reciprocal log log2 log10 log1p lgamma digamma", Input("ij", 0.1, 9))
same_name("lgamma digamma", Input("ij", -2.9, -2.1))
same_name("tan asin acos atanh erfinv", Input("ij", -0.95, 0.95))
same_name("abs neg sign square relu logical_not bitwise_not", whole("ij"))
same_name("softplus silu elu gelu leaky_relu", Input("ij", -9, 9), module=F)
case("log_sigmoid(a)", F.logsigmoid, Input("ij", -9, 9))
case("gelu(a, 'tanh')", lambda a: F.gelu(a, approximate="tanh"), Input("ij", -9, 9))
case("leaky_relu(a, 0.2)", lambda a: F.leaky_relu(a, 0.2), "ij")

# Binary
same_name("add sub mul maximum minimum atan2 logaddexp", "i1k", "jk")
same_name("add sub mul maximum minimum", whole("ij", "int8"), whole("j", "int16"))
for low, high in [(1, 3), (-3, -1)]:
    same_name("div remainder fmod", Input("ij", -9, 9), Input("j", low, high))
    same_name("floor_divide remainder fmod", whole("ij"), Input("j", low, high, "int32"))
case("floor_divide(a, b)", lambda a, b: (a / b).floor(), "ij", Input("j", 0.1, 1))
same_name("pow", Input("ij", 0.2, 3), "j")
same_name("pow", whole("ij"), Input("j", 0, 9, "int32"))
for power in [0, 1, 2, 3, 4, 5, -1, -2, 0.5, -0.5, 1.5]:
    case(f"pow(a, {power})", lambda a, power=power: a**power, Input("ij", 0.2, 3))
same_name("clamp", "ij", Input("j", -2, 0), Input("i1", 0, 2))
case("clamp(a, max=0.5)", lambda a: a.clamp(max=0.5), "ij")
same_name("lerp", "ij", "j", "i1")

# Compare
same_name("eq ne lt le gt ge", "ij", "j")
same_name("eq ne lt le gt ge logical_and logical_or logical_xor", whole("ij"), whole("j"))
same_name("bitwise_and bitwise_or bitwise_xor", whole("ij"), whole("j"))
same_name("bitwise_and bitwise_or bitwise_xor", mask("ij"), mask("j"))
same_name("bitwise_not logical_not", mask("ij"))
case("isclose(a, b, 0.5, 0.25)", lambda a, b: a.isclose(b, 0.5, 0.25), "ij", "j")
case("allclose(a, b, 0, 3)", lambda a, b: torch.tensor(a.allclose(b, 0, 3)), "i", "i")
case("array_equal(a, b)", lambda a, b: torch.tensor(a.equal(b)), mask("1"), mask("1"))

# Reduce
same_name("sum mean prod max min argmax argmin norm", "ij")
same_name("sum prod max min argmax argmin any all", whole("ij"))
REDUCTIONS = {
    "sum": torch.sum,
    "mean": torch.mean,
    "max": torch.amax,
    "min": torch.amin,
    "logsumexp": torch.logsumexp,
    "var": lambda a, axis, keepdim: a.var(axis, correction=0, keepdim=keepdim),
    "std": lambda a, axis, keepdim: a.std(axis, correction=0, keepdim=keepdim),
    "norm": lambda a, axis, keepdim: torch.linalg.vector_norm(a, 2, axis, keepdim),
}
ALONG_ONE_AXIS = {name: getattr(torch, name) for name in ["prod", "argmax", "argmin", "any", "all"]}
for axis, keep in [(0, False), (1, True), (-1, False), ([0, 2], True)]:
    for name, reduce in (REDUCTIONS | (ALONG_ONE_AXIS if axis != [0, 2] else {})).items():
        case(
            f"{name}(a, {axis}, {keep})",
            lambda a, reduce=reduce, axis=axis, keep=keep: reduce(a, axis, keep),
            mask("ijk") if name in ("any", "all") else "ijk",
            least=3 if name == "std" else 1,
        )
case("var(a, 0, ddof=1)", lambda a: a.var(0), "ij", least=2)
for order in [0, 1, 3, 1.5, math.inf, -math.inf]:
    case(f"norm(a, 1, ord={order})", lambda a, p=order: torch.linalg.vector_norm(a, p, 1), "ijk")
for axis in range(3):
    case(f"cumsum(a, {axis})", lambda a, axis=axis: a.cumsum(axis), "ijk")
case("cumsum(a)", lambda a: a.cumsum(0), whole("i", "int8"))

# Order
case("sort(a)", lambda a: a.sort()[0], "ij")
case("sort(a, 1, true)", lambda a: a.sort(1, True)[0], "ijk")
case("argsort(a)", lambda a: a.argsort(stable=True), whole("ij"))
case("argsort(a, 0, true)", lambda a: a.argsort(dim=0, descending=True, stable=True), whole("ij"))
for name, part in [("topk", 0), ("argtopk", 1)]:
    case(f"{name}(a, 3)", lambda a, part=part: a.topk(3)[part], "ij", least=3)
    case(f"{name}(a, 2, 0, false)", lambda a, part=part: a.topk(2, 0, False)[part], "ij", least=2)


# Series and statistics
case("moveaxis(a, 0, -1)", lambda a: a.movedim(0, -1), "ijk")
case("repeat(a, 3, 1)", lambda a: a.repeat_interleave(3, 1), "ijk")
case("roll(a, -4, 1)", lambda a: a.roll(-4, 1), "ijk")
case("diff(a, 2, 0)", lambda a: a.diff(2, 0), "ij", least=3)
case("cumprod(a, 1)", lambda a: a.cumprod(1), Input("ijk", 0.7, 1.3))
case("cummax(a, 0)", lambda a: a.cummax(0)[0], "ij")
case("cummin(a, 1)", lambda a: a.cummin(1)[0], "ij")
case("trapezoid(a, b)", torch.trapezoid, "ij", "j", least=2)
case("convolve(a, b)", lambda a, b: F.conv_transpose1d(a[None], b[None, None])[0], "i", "j")
case("searchsorted(sort(a), b)", lambda a, b: torch.searchsorted(a.sort()[0], b), "i", "jk")
case("interp(a, [-1, 1], b)", lambda a, b: b[0].lerp(b[1], (a.clamp(-1, 1) + 1) / 2), "ij", "2")
case("nan_to_num(a)", torch.nan_to_num, "ij")
case("nansum(a, 0)", lambda a: a.nansum(0), "ij")
case("nanmean(a, 1)", lambda a: a.mean(1), "ij")
case("median(a, 0)", lambda a: a.quantile(0.5, 0), "ij")
case("quantile(a, b, 1)", lambda a, b: a.quantile(b, 1), "ij", Input("3", 0, 1), least=2)
case("cov(a)", torch.cov, "ij", least=2)
case("corrcoef(a)", torch.corrcoef, "i9", least=2)


# Networks
def attention(*operands, **options):
    """Only this one of PyTorch's forms has second derivatives."""
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        return F.scaled_dot_product_attention(*operands, **options)


for axis in [-1, 0, 1]:
    case(f"softmax(a, {axis})", lambda a, axis=axis: a.softmax(axis), Input("ijk", -9, 9))
    case(f"log_softmax(a, {axis})", lambda a, axis=axis: a.log_softmax(axis), Input("ijk", -9, 9))
case("layer_norm(a)", lambda a: F.layer_norm(a, a.shape[-1:]), "ij", least=4)
case("layer_norm(a, b, c, 0.1)", lambda a, b, c: F.layer_norm(a, b.shape, b, c, 0.1), "ijk", *"kk")
case("rms_norm(a)", lambda a: F.rms_norm(a, a.shape[-1:], eps=1e-6), "ij", least=3)
case("rms_norm(a, b, 0.1)", lambda a, b: F.rms_norm(a, b.shape, b, 0.1), "ijk", "k")
case("attention(a, b, c)", attention, "2mik", "2mjk", "2mjl")
case(
    "attention(a, b, c, causal=true, scale=0.3)",
    lambda *qkv: attention(*qkv, is_causal=True, scale=0.3),
    *["mik", "mjk", "mjl"],
)
case(
    "attention(a, b, c, d, e)",
    lambda a, b, c, d, e: attention(a, b, c, e.where(d, -math.inf)),
    *["mik", "mjk", "mjl", mask("ij"), "m1j"],
)
case("conv(a, b)", F.conv1d, "ijk", "lj3", least=3)
case("conv(a, b)", F.conv2d, "2ijk", "li11")
case("conv(a, b, c, 2, 1)", lambda a, b, c: F.conv2d(a, b, c, 2, 1), "2ijk", "li33", "l")
case(
    "conv(a, b, stride=[1, 2], padding=[2, 1], dilation=[2, 1], groups=2)",
    lambda a, b: F.conv2d(a, b, None, (1, 2), (2, 1), (2, 1), 2),
    *["i4jk", "6232"],
)
case(
    "conv(a, b, padding=1, groups=5)", lambda a, b: F.conv2d(a, b, None, 1, 1, 1, 5), "i5jk", "5133"
)
case(
    "conv(a, b, stride=2, padding=[[0, 1], [3, 2]])",
    lambda a, b: F.conv2d(F.pad(a, (3, 2, 0, 1)), b, stride=2),
    *["2ijk", "li23"],
)
case("conv_transpose(a, b)", F.conv_transpose1d, "ijk", "jl3")
case(
    "conv_transpose(a, b, c, [2, 3], 1, [1, 2], groups=2, output_padding=[1, 2])",
    lambda a, b, c: F.conv_transpose2d(a, b, c, (2, 3), 1, (1, 2), 2, (1, 2)),
    *["i4jk", "4332", "6"],
)
case("max_pool(a, 3, 2, 1, true)", lambda a: F.max_pool2d(a, 3, 2, 1, ceil_mode=True), "2ijk")
for counted in [True, False]:
    case(
        f"avg_pool(a, 3, 2, 1, ceil_mode=true, count_include_pad={counted})",
        lambda a, counted=counted: F.avg_pool2d(a, 3, 2, 1, True, counted),
        "2ijk",
    )
for name in ["max_pool", "avg_pool"]:
    line, plane = getattr(F, f"{name}1d"), getattr(F, f"{name}2d")
    case(f"{name}(a, 2)", lambda a, pool=line: pool(a, 2), "ijk", least=2)
    case(f"{name}(a, 2)", lambda a, pool=plane: pool(a, 2), "2ijk", least=2)
    case(f"{name}(a, [3, 2], [2, 1], 1)", lambda a, pool=plane: pool(a, (3, 2), (2, 1), 1), "2ijk")
case("dropout(a, 0.5)", lambda a: F.dropout(a, 0.5, training=False), "ij")

# Losses
for how in ["mean", "sum", "none"]:
    for call, loss, *inputs in [
        ("cross_entropy", F.cross_entropy, Input("ij", -9, 9), index("i", "j")),
        (
            "binary_cross_entropy_with_logits",
            F.binary_cross_entropy_with_logits,
            *[Input("ij", -9, 9), Input("ij", 0, 1)],
        ),
        ("mse", F.mse_loss, "ij", "ij"),
    ]:
        case(
            f"{call}(a, b, reduction='{how}')",
            lambda a, b, loss=loss, how=how: loss(a, b, reduction=how),
            *inputs,
        )
case(
    "cross_entropy(a, b, ignore_index=1)",
    lambda a, b: F.cross_entropy(a.mT, b, ignore_index=1),
    *["ijk", index("ij", "k")],
    least=3,
)
