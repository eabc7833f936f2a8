"""The installed package, a daemon for it to talk to, and a relay to stand between them."""

import contextlib
import itertools
import os

import numpy as np
import pytest
import tensord
from harness import Daemon
from relay import Relay

workspaces = (f"test-{number}" for number in itertools.count())


@pytest.fixture(autouse=True)
def no_outer_settings(monkeypatch, daemon):
    """Whatever the shell says, a client reaches only the tests' own daemon."""
    for variable in [name for name in os.environ if name.startswith("TENSORD_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("TENSORD_URL", f"http://127.0.0.1:{daemon.port}")
    monkeypatch.setenv("TENSORD_WORKSPACE", next(workspaces))


@pytest.fixture(scope="session")
def daemon():
    with Daemon("--workers", "2") as shared:
        yield shared


@pytest.fixture
def client():
    """Its workspace is empty."""
    with tensord.Client() as client:
        yield client


@pytest.fixture
def api(daemon):
    """The same workspace, without the package."""
    with daemon.client(os.environ["TENSORD_WORKSPACE"]) as api:
        yield api


@pytest.fixture
def relay(daemon):
    with Relay(daemon.port) as relay:
        yield relay


@pytest.fixture
def relayed(relay):
    """The same workspace, through the relay."""
    with tensord.Client(relay.url) as client:
        yield client


@pytest.fixture
def start():
    """Starts a daemon of the test's own, with these flags."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags: stack.enter_context(Daemon(*flags))


@pytest.fixture
def rng():
    return np.random.default_rng(0)
