"""The first-order optimizers beside PyTorch's, step for step, and L-BFGS beside SciPy's."""

import numpy as np
import pytest
import torch
from harness import to_array
from numpy.testing import assert_allclose
from scipy import optimize, special
from torch.optim import lr_scheduler

OPTIMIZERS = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam, "adamw": torch.optim.AdamW}
SETTINGS = [
    {"name": "sgd"},
    {"name": "sgd", "lr": 0.1, "weight_decay": 0.01},
    {"name": "sgd", "lr": 0.05, "momentum": 0.9, "weight_decay": 0.01},
    {"name": "sgd", "lr": 0.05, "momentum": 0.8, "nesterov": True},
    {"name": "adam"},
    {"name": "adam", "lr": 0.02, "betas": [0.8, 0.95], "eps": 1e-3, "weight_decay": 0.1},
    {"name": "adamw"},
    {"name": "adamw", "lr": 0.02, "betas": [0.0, 0.9], "weight_decay": 0.3},
]
STEPS, WARMUP, BATCH = 40, 6, 16
EXTRAS = [
    {},
    {"warmup_steps": WARMUP, "clip_norm": 0.3},
    {"schedule": "linear", "total_steps": STEPS, "clip_norm": 0.5},
    {"schedule": "cosine", "total_steps": STEPS, "warmup_steps": WARMUP},
]


def scheduler_for(optimizer, extras):
    warmup = extras.get("warmup_steps", 0)
    rest = STEPS - warmup
    main = {
        "constant": lambda: lr_scheduler.ConstantLR(optimizer, 1),
        "linear": lambda: lr_scheduler.LinearLR(optimizer, 1, 0, rest),
        "cosine": lambda: lr_scheduler.CosineAnnealingLR(optimizer, rest),
    }[extras.get("schedule", "constant")]()
    if not warmup:
        return main
    ramp = lr_scheduler.LinearLR(optimizer, 1 / warmup, 1, warmup - 1)
    return lr_scheduler.SequentialLR(optimizer, [ramp, main], [warmup])


def train_in_torch(arrays, settings, extras):
    """Returns the losses, the last norm of the gradient, and the parameters."""
    x, y, *parameters = (torch.tensor(a, requires_grad=k[0] == "p") for k, a in arrays.items())
    options = {key: value for key, value in settings.items() if key != "name"}
    optimizer = OPTIMIZERS[settings["name"]](parameters, **options)
    scheduler, losses = scheduler_for(optimizer, extras), []
    batches = list(zip(x.split(BATCH), y.split(BATCH), strict=True))
    for step in range(STEPS):
        rows, labels = batches[step % len(batches)]
        w, b, v = parameters
        loss = torch.nn.functional.cross_entropy(torch.tanh(rows @ w + b) @ v, labels)
        optimizer.zero_grad()
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(parameters, extras.get("clip_norm", np.inf))
        optimizer.step()
        scheduler.step()
        losses.append(loss.item())
    return losses, norm.item(), [p.detach().numpy() for p in parameters]


def train(api, arrays, program, **keys):
    for name, array in arrays.items():
        api.store(name, array)
    return api.post("/v1/train", {"program": program, "wrt": ["p*"], **keys}).ok().json()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
@pytest.mark.parametrize("extras", EXTRAS, ids=str)
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_losses_follow_pytorch(api, rng, settings, extras, dtype, tolerance):
    shapes = {"p.w": (7, 33), "p.b": (33,), "p.v": (33, 4)}
    arrays = {"x": rng.normal(size=(70, 7)).astype(dtype), "y": rng.integers(4, size=70)}
    arrays |= {name: rng.normal(0, 0.3, shape).astype(dtype) for name, shape in shapes.items()}
    losses, norm, parameters = train_in_torch(arrays, settings, extras)
    program = "cross_entropy(tanh(x @ p.w + p.b) @ p.v, y)"
    batch = {"size": BATCH, "over": ["x", "y"]}
    reply = train(api, arrays, program, optimizer=settings | extras, batch=batch, steps=STEPS)
    assert_allclose(reply["losses"], losses, rtol=tolerance)
    assert reply["grad_norm"] == pytest.approx(norm, rel=tolerance)
    for name, wanted in zip(shapes, parameters, strict=True):
        assert_allclose(api.load(name), wanted, atol=tolerance)


def assert_reaches(api, arrays, program, optimum, loss, most_steps):
    reply = train(api, arrays, program, optimizer="lbfgs")
    assert reply["converged"] and reply["steps"] <= most_steps
    assert_allclose(api.load("p"), optimum, atol=1e-6)
    assert to_array(reply["outputs"]["out"]) == pytest.approx(loss, rel=1e-10, abs=1e-13)


def minimize(function, start):
    """`function` gives the value and the gradient."""
    options = {"gtol": 1e-8, "ftol": 0}
    return optimize.minimize(function, start, jac=True, method="L-BFGS-B", options=options)


@pytest.mark.parametrize("start", [[-1.2, 1.0], [2.0] * 10, [0.0] * 50])
def test_lbfgs_on_rosenbrock(api, start):
    best = minimize(lambda p: (optimize.rosen(p), optimize.rosen_der(p)), start)
    program = "sum(100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2)"
    assert_reaches(api, {"p": np.array(start)}, program, best.x, best.fun, 1.5 * best.nit)


def test_lbfgs_on_logistic_regression(api, rng):
    x = rng.normal(size=(500, 12)) * np.logspace(-0.5, 1, 12)
    y = (x @ rng.normal(size=12) + rng.logistic(size=500) > 0).astype(float)

    def loss(p):
        z = x @ p
        return (np.logaddexp(0, z) - y * z).sum() + p @ p / 2, x.T @ (special.expit(z) - y) + p

    best = minimize(loss, np.zeros(12))
    program = "z = x @ p; sum(softplus(z) - y * z) + p @ p / 2"
    assert_reaches(api, {"x": x, "y": y, "p": np.zeros(12)}, program, best.x, best.fun, 200)


def test_lbfgs_on_a_curve(api, rng):
    def curve(t, height, decay, frequency, level):
        return height * np.exp(-decay * t) * np.cos(frequency * t) + level

    t, start = np.linspace(0, 10, 200), np.array([1, 0.1, 1.8, 0])
    y = curve(t, 2.5, 0.3, 2, 0.5) + rng.normal(0, 0.1, 200)
    best, _ = optimize.curve_fit(curve, t, y, start, ftol=1e-15, xtol=1e-15)
    program = "sum((p[0] * exp(-p[1] * t) * cos(p[2] * t) + p[3] - y) ** 2)"
    loss = ((curve(t, *best) - y) ** 2).sum()
    assert_reaches(api, {"t": t, "y": y, "p": start}, program, best, loss, 100)
