"""Each test gets a small daemon that holds what the document's examples name."""

import pytest

pytest.register_assert_rewrite("harness", "described")

from harness import Daemon  # noqa: E402 (its asserts are rewritten only if it comes after)

SQUARES = {
    "program": "y = sum(x * x)",
    "signature": [{"name": "x", "dtype": "float64", "shape": [2]}],
}


@pytest.fixture
def daemon():
    with Daemon("--workers", "2", "--max-memory", "128M", "--timeout", "5") as small:
        with small.client() as client:
            client.post("/v1/tensors", {"W": [[1, 2], [3, 4]], "b": [1, 2]}).ok()
            client.put("/v1/graphs/squares", SQUARES).ok()
        yield small
