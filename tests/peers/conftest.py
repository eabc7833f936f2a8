"""One daemon for all the tests, and random numbers seeded by each test's name."""

import zlib

import numpy as np
import pytest
import torch

pytest.register_assert_rewrite("harness", "compare")

from harness import Daemon  # noqa: E402 (its asserts are rewritten only if it comes after)

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def api():
    with Daemon("--workers", "2") as daemon, daemon.client() as client:
        yield client


@pytest.fixture
def rng(request):
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))
