"""Most tests share one daemon, each in a workspace of its own."""

import contextlib
import itertools

import numpy as np
import pytest

pytest.register_assert_rewrite("harness", "jobs", "training")

from harness import Daemon  # noqa: E402 (its asserts are rewritten only if it comes after)

workspaces = (f"test-{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def daemon():
    with Daemon("--workers", "3") as shared:
        yield shared


@pytest.fixture
def api(daemon):
    """A client with an empty workspace."""
    with daemon.client(next(workspaces)) as client:
        yield client


@pytest.fixture
def start():
    """Starts a daemon of the test's own: start("--max-body", "1K", TENSORD_WORKERS="1")."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **variables: stack.enter_context(Daemon(*flags, **variables))


@pytest.fixture
def rng():
    return np.random.default_rng(0)
