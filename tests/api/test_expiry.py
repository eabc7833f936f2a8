"""Tensors with a `ttl`."""

import time

import numpy as np
import pytest
from harness import to_npy, wait_until


def test_the_description_shows_an_expiry_that_patching_keeps_and_replacing_clears(api):
    before = time.time()
    expires = api.put("/v1/tensors/W?ttl=1000.5", [1, 2]).ok().json()["expires"]
    assert before + 1000.499 <= expires <= time.time() + 1000.501
    assert api.patch("/v1/tensors/W?slice=0", 5).ok().json()["expires"] == expires
    assert api.get("/v1/tensors/W").json()["expires"] == expires
    assert api.get("/v1/tensors").json()["tensors"][0]["expires"] == expires
    assert "expires" not in api.put("/v1/tensors/copy", '"W"').ok().json()
    assert "expires" not in api.put("/v1/tensors/W", [3]).ok().json()
    a, b = api.post("/v1/tensors?ttl=1e3", {"a": 1, "b": 2}).ok().json()["tensors"]
    assert a["expires"] == b["expires"]
    api.post("/v1/ops/neg", {"inputs": ["a"], "store": "a"}).ok()
    assert "expires" not in api.get("/v1/tensors/a").json()


def test_an_expired_tensor_is_gone_for_every_route(api):
    api.put("/v1/tensors/stays", 1).ok()
    made = api.post("/v1/tensors?ttl=0.01", {"soon": 1, "sooner": 2}).ok().json()
    wait_until(lambda: time.time() > made["tensors"][0]["expires"])
    api.get("/v1/tensors/soon").fails(404, "not_found")
    api.patch("/v1/tensors/soon", 1).fails(404, "not_found")
    api.delete("/v1/tensors/soon").fails(404, "not_found")
    api.post("/v1/run", {"program": "soon + 1"}).fails(422, "unknown_name")
    assert [entry["name"] for entry in api.get("/v1/tensors").json()["tensors"]] == ["stays"]
    assert b"soon" not in api.get("/v1/tensors?format=safetensors").ok().body
    assert api.get("/v1/status").json()["workspace"]["tensors"] == 1
    assert api.delete("/v1/tensors?prefix=sooner").json() == {"deleted": 0}
    assert api.put("/v1/tensors/soon", 1, {"If-None-Match": "*"}).status == 201


def test_expired_memory_is_freed_with_no_further_write(start):
    with start().client() as api:
        idle = api.memory_used()
        api.put("/v1/tensors/W?ttl=0.05", to_npy(np.zeros(1 << 20))).ok()
        api.post("/v1/tensors?ttl=0.05", dict.fromkeys(map(str, range(3000)), 0)).ok()
        wait_until(lambda: api.memory_used() < idle + 100_000)


@pytest.mark.parametrize("ttl", ["", "0", "-1", "soon", "5s", "nan", "inf", "1e11", "0x10"])
def test_a_bad_ttl_is_refused(api, ttl):
    api.put(f"/v1/tensors/W?ttl={ttl}", 1).fails(400, "bad_request", "ttl", "seconds")
    api.get("/v1/tensors/W").fails(404, "not_found")
