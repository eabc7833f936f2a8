"""The examples in shell, JavaScript, R and Go, against a daemon that wants a token."""

import re
import subprocess
from statistics import NormalDist

import numpy as np
import pytest
from harness import BINARY, PATIENCE, ROOT, Daemon, environment
from numpy.testing import assert_allclose

SHELL, NODE, R = (ROOT / "client/examples" / x for x in ("loan.sh", "option.mjs", "logistic.R"))
GO = BINARY.parent / "tests/arm"


@pytest.fixture(scope="module")
def daemon():
    with Daemon("--token", "sesame") as daemon:
        yield daemon


def run(daemon, *command, token="sesame"):
    url = f"http://127.0.0.1:{daemon.port}/"
    variables = environment(TENSORD_URL=url, TENSORD_TOKEN=token, no_proxy="*")
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, timeout=PATIENCE, check=False
    )


def numbers(daemon, *command):
    """Those that the example prints with a decimal point."""
    done = run(daemon, *command)
    assert (done.returncode, done.stderr) == (0, "")
    return np.array(re.findall(r"-?\d+\.\d+", done.stdout), float)


def test_shell_finds_the_rate_of_a_loan(daemon):
    for amount, payment, months, arguments in (
        (20000, 450, 60, []),
        (900, 70, 12, ["900", "70", "12"]),
    ):
        (percent,) = numbers(daemon, SHELL, *arguments)
        rate = percent / 1200
        assert_allclose(amount * rate / (1 - (1 + rate) ** -months), payment, 1e-5)


def test_javascript_gets_the_textbook_greeks(daemon):
    spot, strike, sigma, rate, years = 100, 105, 0.2, 0.03, 0.5
    d1 = (np.log(spot / strike) + (rate + sigma**2 / 2) * years) / (sigma * years**0.5)
    cdf, density = NormalDist().cdf, NormalDist().pdf(d1)
    owed = strike * np.exp(-rate * years) * cdf(d1 - sigma * years**0.5)
    expected = {
        "price": spot * cdf(d1) - owed,
        "delta": cdf(d1),
        "gamma": density / (spot * sigma * years**0.5),
        "vega": spot * density * years**0.5,
        "rho": owed * years,
        "theta": -spot * density * sigma / (2 * years**0.5) - rate * owed,
    }
    assert_allclose(numbers(daemon, NODE), list(expected.values()), 1e-12)


def test_r_agrees_with_its_own_glm(daemon):
    glm = "glm(am ~ hp + wt, binomial, mtcars, control = list(epsilon = 1e-14))"
    expected = numbers(daemon, "Rscript", "-e", f"coef(summary({glm}))[, 1:2]")
    assert len(expected) == 6
    assert_allclose(numbers(daemon, R), expected, 1e-5)


def test_go_reaches_the_target(daemon):
    tip = np.exp(1j * numbers(daemon, GO).cumsum()) @ [1, 0.8, 0.5]
    assert_allclose(tip, 0.9 + 1.4j, 1e-5)


@pytest.mark.parametrize("example", [SHELL, NODE, R, GO], ids=lambda path: path.name)
def test_the_daemons_error_is_shown(daemon, example):
    with daemon.client() as api:
        refusal = api.get("/v1/status", {"Authorization": "Bearer wrong"}).json()["error"]
    failed = run(daemon, example, token="wrong")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert f"tensord: {refusal['message']}\n" in failed.stderr
