"""What a token's workspace may hold."""

import contextlib
import time

import numpy as np
import pytest
from harness import ASYNC, Daemon, to_npy, wait_until

TOKEN = {"Authorization": "Bearer 0123456789abcdef0123"}


@contextlib.contextmanager
def limited(tmp_path, quota, durable):
    tokens = tmp_path / "tokens"
    tokens.write_text(f"{TOKEN['Authorization'].split()[1]} write team {quota}\n")
    tokens.chmod(0o600)
    flags = ["--data-dir", tmp_path / "data"] if durable else []
    with Daemon("--tokens-file", tokens, *flags) as daemon, daemon.client() as api:
        yield api


def put(api, name, size):
    return api.put(f"/v1/tensors/{name}", to_npy(np.zeros(size, np.uint8)), TOKEN)


def use(api):
    return api.get("/v1/status", TOKEN).ok().json()["workspace"]


@pytest.mark.parametrize("durable", [False, True])
def test_a_quota_counts_what_a_write_leaves(tmp_path, durable):
    with limited(tmp_path, "100K", durable) as api:
        put(api, "a", 100_000).ok()
        put(api, "b", 2401).fails(413, "too_large", "quota of 102400", "team", "102401")
        put(api, "b", 2400).ok()
        assert use(api) == {
            "name": "team",
            "tensors": 2,
            "graphs": 0,
            "bytes": 102400,
            "quota": 102400,
        }
        put(api, "a", 100_000).ok()
        api.patch("/v1/tensors/a", 1, TOKEN).ok()
        for refused in [
            put(api, "a", 100_001),
            api.put("/v1/graphs/f", "x + 1", TOKEN),
            api.post("/v1/ops/neg", {"inputs": [[1]], "store": "c"}, TOKEN),
            api.post("/v1/tensors", {"b": 1, "c": "a"}, TOKEN),
        ]:
            refused.fails(413, "too_large", "quota")
        api.post("/v1/tensors", {"b": "a", "a": "b"}, TOKEN).ok()
        expires = put(api, "b?ttl=0.01", 100_000).ok().json()["expires"]
        wait_until(lambda: time.time() > expires)
        put(api, "c", 100_000).ok()


def test_a_workspace_over_a_lowered_quota_may_do_anything_but_grow(tmp_path):
    with limited(tmp_path, "1M", durable=True) as api:
        put(api, "a", 5000).ok()
        put(api, "b", 5000).ok()
    with limited(tmp_path, "1K", durable=True) as api:
        assert use(api)["bytes"] == 10_000
        put(api, "c", 1).fails(413, "too_large", "quota of 1024", "holds 10000")
        put(api, "a", 4000).ok()
        api.delete("/v1/tensors/b", TOKEN).ok()
        assert use(api)["bytes"] == 4000


def test_a_long_run_whose_state_would_not_fit_is_refused_before_its_first_step(tmp_path):
    with limited(tmp_path, "20K", durable=False) as api:
        api.put("/v1/tensors/w", to_npy(np.ones(1000)), TOKEN).ok()
        body = {"program": "sum(w ** 2)", "wrt": ["w"], "steps": 10_000_000, "state": "s."}
        job = api.post("/v1/train", body, TOKEN | ASYNC).headers["Location"]
        ended = api.get(f"{job}?wait=60", TOKEN).json()
        assert "quota" in ended["error"]["message"] and ended["progress"]["done"] == 0
        api.post("/v1/train", body | {"steps": 5000, "optimizer": "sgd"}, TOKEN).ok()
