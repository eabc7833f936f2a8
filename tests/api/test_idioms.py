"""gelu, the norms and attention, spelled out: which run fused, and that nothing else changes."""

import math

import numpy as np
import pytest

FUSED = {"gelu", "gelu_tanh", "norm", "attention"}
ROOT = "sqrt(2 / 3.141592653589793)"
CENTRED = "d = x - mean(x, -1, keepdims=true); s = mean(d ** 2, -1, keepdims=true); "
SCORES = "s = q @ swapaxes(k, -1, -2); "
GUARD = "p = softmax(s / 2 + where(m, 0, -inf)); where(isnan(p), 0, p) @ v"


def softmax(s, axis=-1):
    powers = np.exp(s - s.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


# The programs are Python too, once these stand for the ops.
NUMPY = {
    **{
        name: getattr(np, name) for name in ("sqrt", "tanh", "square", "swapaxes", "where", "isnan")
    },
    "mean": np.mean,
    "var": np.var,
    "erf": np.vectorize(math.erf),
    "rsqrt": lambda x: x**-0.5,
    "shape": np.shape,
    "softmax": softmax,
    "true": True,
    "inf": np.inf,
}

SPELLINGS = [
    ("gelu", "x * (erf(x / sqrt(2)) + 1) * 0.5"),
    ("gelu", "x * (0.5 * (1 + erf(0.7071067811865476 * x)))"),
    ("gelu", "h = 2 * x * w; h / 2 * (1 + erf(h / sqrt(2)))"),
    ("gelu_tanh", f"0.5 * x * (1 + tanh({ROOT} * (x + 0.044715 * x ** 3)))"),
    ("gelu_tanh", f"0.5 * x * (1 + tanh(x * {ROOT} * (1 + 0.044715 * x * x)))"),
    ("norm", CENTRED + "d / sqrt(s + 1e-3) * w + b"),
    ("norm", CENTRED + "b + w * (rsqrt(0.1 + s) * d)"),
    ("norm", CENTRED + "(d / (s + 1e-3) ** 0.5 + b) * w"),
    ("norm", CENTRED + "d / sqrt(s + 1e-3) * x + d"),
    ("norm", "(x - mean(x, -1, keepdims=true)) / sqrt(var(x, -1, keepdims=true) + 1e-3)"),
    ("norm", "x * (1 / sqrt(mean(x * x, -1, keepdims=true) + 1e-3)) * w + b"),
    ("attention", SCORES + "softmax(s) @ v"),
    ("attention", SCORES + "softmax(a + s / sqrt(shape(q)[-1])) @ v"),
    ("attention", SCORES + "softmax(where(m, s * 0.3 + a, -inf)) @ v"),
    ("attention", SCORES + "softmax(where(~m, -inf, s)) @ v"),
    ("attention", "softmax((q * 0.7) @ (swapaxes(k, -1, -2) * 0.7) + a) @ v"),
    ("attention", "softmax(q[0] @ k[0].T / 2) @ v[0]"),
    ("attention", SCORES + GUARD),
]
NEAR_MISSES = [
    "x * (erf(x / 1.414) + 1) * 0.5",
    "x * (erf(x / sqrt(2)) + 1) * 0.51",
    "x * (erf(x / sqrt(2)) + 2) * 0.5",
    "w * (erf(x / sqrt(2)) + 1) * 0.5",
    "x * (tanh(x / sqrt(2)) + 1) * 0.5",
    f"0.5 * x * (1 + tanh({ROOT} * (x + 0.044715 * x ** 2)))",
    f"0.5 * x * (1 + tanh({ROOT} * (x + 0.0447 * x ** 3)))",
    CENTRED + "d / (sqrt(s) + 1e-3)",
    CENTRED + "x / sqrt(s + 1e-3)",
    CENTRED + "d / sqrt(s + -1e-3)",
    CENTRED + "d / sqrt(s + w * w)",
    CENTRED + "d / sqrt(2 * s + 1e-3)",
    "d = x - mean(x, 0, keepdims=true); d / sqrt(mean(d * d, 0, keepdims=true) + 1e-3)",
    "x / sqrt(mean(x * x, -1) + 1e-3)",
    SCORES + "softmax(s, -2) @ v",
    SCORES + "softmax(s * a) @ v",
    SCORES + "softmax((s + a) / 2) @ v",
    SCORES + "softmax(where(m, s, -3)) @ v",
    SCORES + "p = softmax(s); where(isnan(p), 1, p) @ v",
    "softmax(q[0] @ k[0].T) @ v[0]",
]


@pytest.fixture
def given(api, rng):
    """x is square, so that a mean over the wrong axis still broadcasts."""
    shapes = {"x": (6, 6), "w": 6, "b": 6, "q": (2, 5, 4), "k": (2, 7, 4), "v": (2, 7, 3)}
    arrays = {name: rng.normal(size=shape) for name, shape in (shapes | {"a": (5, 7)}).items()}
    arrays["m"] = np.arange(14).reshape(2, 1, 7) % 3 > 0
    for name, array in arrays.items():
        api.store(name, array)
    return arrays


def in_numpy(program, arrays):
    *lines, last = program.split("; ")
    names = NUMPY | arrays
    exec("\n".join(lines), names)
    return eval(last, names)


def ops_in(api, verb, program, **keys):
    return {op for step in api.steps(verb, program, **keys) for op in step.split("+")}


def with_loss(program):
    *lines, last = program.split("; ")
    return "; ".join([*lines, f"out = {last}", "loss = sum(sin(out))"])


def check_against_numpy(api, program, given, rng):
    """The value, and the gradient along a random direction."""
    found = api.call("grad", with_loss(program), wrt=["*"], outputs=["out"], of="loss")
    np.testing.assert_allclose(found.pop("outputs/out"), in_numpy(program, given), atol=1e-12)
    grads = {path[6:]: grad for path, grad in found.items() if path.startswith("grads/")}
    assert grads
    for name, grad in grads.items():
        step = 1e-6 * rng.normal(size=grad.shape)
        ahead, behind = (
            np.sin(in_numpy(program, given | {name: given[name] + it})).sum()
            for it in (step, -step)
        )
        assert np.sum(grad * step) == pytest.approx((ahead - behind) / 2, rel=1e-5, abs=1e-12)


@pytest.mark.parametrize(("op", "program"), SPELLINGS)
def test_a_spelling_runs_fused(api, given, rng, op, program):
    assert ops_in(api, "run", program) & FUSED == {op}
    check_against_numpy(api, program, given, rng)


@pytest.mark.parametrize("program", NEAR_MISSES)
def test_a_near_miss_is_left_alone(api, given, rng, program):
    assert not ops_in(api, "run", program) & FUSED
    check_against_numpy(api, program, given, rng)


def test_a_norm_takes_its_weight_and_bias_in(api, given):
    assert ops_in(api, "run", CENTRED + "d / sqrt(s + 1e-3) * w + b") == {"norm"}


@pytest.mark.parametrize(
    ("op", "wrt", "program"),
    [
        ("gelu_slope", "x", SPELLINGS[0][1]),
        ("norm_back", "x", CENTRED + "d / sqrt(s + 1e-3) * w + b"),
        ("attention_back", "q", SCORES + GUARD),
    ],
)
def test_the_gradient_runs_fused(api, given, op, wrt, program):
    assert op in ops_in(api, "grad", with_loss(program), wrt=[wrt])


def test_a_part_that_is_asked_for_is_kept(api, given):
    program = SCORES + "p = softmax(s / 2); y = p @ v"
    assert "attention" in ops_in(api, "run", program, outputs=["p", "y"])
    found = api.call("run", program, outputs=["p", "y"])
    for name in "py":
        np.testing.assert_allclose(found[f"outputs/{name}"], in_numpy(f"{program}; {name}", given))


@pytest.mark.parametrize(
    ("part", "rest"),
    [
        ("erf(x / sqrt(2))", "x * (1 + t) / 2"),
        ("0.5", "x * (1 + erf(x / sqrt(2))) * t"),
        ("mean(x * x, -1, keepdims=true)", "x / sqrt(t + 1e-3)"),
        ("q @ swapaxes(k, -1, -2)", "softmax(t / 2) @ v"),
    ],
)
def test_a_derivative_by_a_part_is_kept(api, given, rng, part, rest):
    t = np.asarray(in_numpy(part, given))
    direction = np.asarray(rng.normal(size=t.shape))
    ahead, behind = (
        np.sin(in_numpy(rest, given | {"t": t + it * direction})).sum() for it in (1e-6, -1e-6)
    )
    program = with_loss(f"t = {part}; {rest}")
    slope = np.sum(api.run(f"{program}; grad(loss, t)") * direction)
    np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-6)


def test_the_guard_still_zeroes_rows_that_are_masked_or_nan(api, given):
    given["m"][1] = False
    given["q"][0, 1, 0], given["q"][0, 2, 0] = np.nan, np.inf
    for name in "mq":
        api.store(name, given[name])
    with np.errstate(invalid="ignore"):
        wanted = in_numpy(SCORES + GUARD, given)
    assert np.count_nonzero(wanted.any(-1)) == 3
    np.testing.assert_allclose(api.run(SCORES + GUARD), wanted)
