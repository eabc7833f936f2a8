"""However a run ends, and whatever runs beside it, what is stored is a whole commit."""

import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import ASYNC, Daemon, wait_until
from numpy.testing import assert_array_equal
from training import SQUARES, assert_same_bits, everything, sgd, store, train

# Each step takes exactly 1 from both, so a pair that is read together shows a torn commit.
COUNTDOWN = {"program": "a + b", "wrt": ["a", "b"], "optimizer": {"name": "sgd", "lr": 1}}
ENDLESS = COUNTDOWN | {"steps": 10_000_000, "commit_every": 3, "state": "s."}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"program": "sum(log(w))", "steps": 9}, "loss is NaN in step 2"),
        ({"program": "sum(sqrt(w - 1))"}, 'gradient by "w"'),
        ({"program": "sum(sqrt(w - 1))", "optimizer": sgd(1, clip_norm=1)}, 'gradient by "w"'),
        ({"program": "sum(log(-w))", "optimizer": "lbfgs"}, "loss is NaN in step 1"),
        ({"optimizer": sgd(1e308)}, '"w" is not finite after step 1'),
    ],
)
def test_divergence_stores_nothing(api, keys, words):
    store(api, w=[1.0])
    body = SQUARES | {"optimizer": sgd(2), "state": "s."} | keys
    api.post("/v1/train", body).fails(422, "diverged", words)
    assert_same_bits(everything(api), {"w": np.ones(1)})


def test_divergence_keeps_the_last_commit(api):
    store(api, w=7.5)
    body = SQUARES | {"program": "w + 0 * log(w)", "optimizer": sgd(1), "state": "s."}
    reply = api.post("/v1/train", body | {"steps": 20, "commit_every": 3})
    reply.fails(422, "diverged", "step 9", "first 6 steps")
    assert_same_bits(everything(api), {"w": np.float64(1.5), "s.step": np.int64(6)})


def start_endless(api, **keys):
    store(api, a=0.0, b=0.0)
    job = api.post("/v1/train", ENDLESS | keys, ASYNC).ok().headers["Location"]
    wait_until(lambda: api.load("b") < -6)
    return job


def assert_whole(api):
    found = everything(api)
    assert found["a"] == found["b"] == -found["s.step"] and found["s.step"] % 3 == 0
    return found["s.step"]


def test_a_job_shows_progress_and_whole_commits_until_it_is_cancelled(api):
    job = start_endless(api)
    for _ in range(20):
        assert_whole(api)
    progress = api.get(job).ok().json()["progress"]
    assert progress["total"] == 10_000_000 and progress["loss"] == -2 * (progress["done"] - 1)
    api.delete(job).ok()
    assert api.get(f"{job}?wait=60").json()["state"] == "cancelled"
    train(api, COUNTDOWN, steps=3, state="s.")
    assert assert_whole(api) > 9


def test_a_deadline_leaves_a_whole_commit(api):
    store(api, a=0.0, b=0.0, **{"s.step": 0})
    reply = api.post("/v1/train", ENDLESS | {"timeout_ms": 30}).fails(504, "deadline_exceeded")
    steps = assert_whole(api)
    assert not steps or f"the first {steps} steps" in reply.json()["error"]["message"]


def test_a_shutdown_says_how_far_the_run_is_stored(start, tmp_path):
    with Daemon("--data-dir", tmp_path) as daemon, daemon.client() as api, api.another() as runner:
        store(api, a=0.0, b=0.0)
        runner.send("POST", "/v1/train", ENDLESS)
        wait_until(lambda: api.load("b") < -6)
        daemon.process.send_signal(signal.SIGTERM)
        daemon.process.send_signal(signal.SIGINT)
        reply = runner.receive()
        daemon.process.wait()
    with start("--data-dir", tmp_path).client() as api:
        reply.fails(503, "overloaded", "shut down", f"the first {assert_whole(api)} steps")


def test_a_long_run_is_held_to_its_condition_before_the_first_step(api):
    store(api, w=np.ones(1000))
    body = SQUARES | {"steps": 10_000_000}
    job = api.post("/v1/train", body, ASYNC | {"If-Match": '"0"'}).ok().headers["Location"]
    ended = api.get(f"{job}?wait=60").json()
    assert (ended["status"], ended["progress"]["done"]) == (412, 0)

    current = {"If-Match": api.get("/v1/tensors/w").headers["ETag"]}
    body = SQUARES | {"program": "sum(w)", "optimizer": sgd(1), "steps": 5000, "commit_every": 2000}
    api.post("/v1/train", body, current).ok()
    assert_array_equal(api.load("w"), np.full(1000, -4999))


def test_a_crash_leaves_a_whole_commit(start, tmp_path):
    daemon = Daemon("--data-dir", tmp_path)
    with daemon.process, daemon.errors, daemon.client() as api:
        try:
            start_endless(api)
        finally:
            daemon.process.kill()
    with start("--data-dir", tmp_path).client() as api:
        assert assert_whole(api) > 6


def test_a_put_in_between_is_a_conflict(api):
    job = start_endless(api)
    store(api, a=42.0)
    assert api.get(f"{job}?wait=60").json()["error"]["code"] == "conflict"
    assert api.load("a") == 42


def test_concurrent_training_loses_no_update(api):
    store(api, a=0.0, b=0.0)

    def work(steps):
        with api.another() as client:
            for _ in range(10):
                train(client, COUNTDOWN, steps=steps, commit_every=30, state="s.")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, [3, 3, 90, 300]))
    assert assert_whole(api) == 3960


def test_a_run_on_the_only_worker_lets_other_work_in(start):
    with start("--workers", "1").client() as api:
        store(api, w=np.ones(1 << 16))
        body = SQUARES | {"steps": 10_000_000}
        job = api.post("/v1/train", body, ASYNC).ok().headers["Location"]
        wait_until(lambda: api.get(job).json()["progress"]["done"])
        for count in 1 << 16, 1 << 23:  # short work, and long
            assert api.run(f"sum(arange({count}) % 2)") == count // 2
        assert api.get(job).json()["state"] == "running"
        api.delete(job).ok()
