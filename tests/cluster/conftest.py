"""A test that changes the cluster has one of its own, and the others share one."""

import pytest

pytest.register_assert_rewrite("harness", "cluster")

from cluster import Cluster  # noqa: E402 (its asserts are rewritten only if it comes after)


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as started:
        yield started


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("shared")) as started:
        yield started
