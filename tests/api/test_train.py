"""`train`, against plain NumPy loops. tests/peers holds it to PyTorch and SciPy."""

import json
import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import Daemon, from_safetensors, wait_until
from numpy.testing import assert_allclose, assert_array_equal

ASYNC = {"Prefer": "respond-async"}
SQUARES = {"program": "sum(w ** 2)", "wrt": ["w"]}
ROSENBROCK = "sum(100 * (w[1:] - w[:-1] ** 2) ** 2 + (1 - w[:-1]) ** 2)"
# Each step takes exactly 1 from both, so a pair that is read together shows a torn commit.
COUNTDOWN = {"program": "a + b", "wrt": ["a", "b"], "optimizer": {"name": "sgd", "lr": 1}}
ENDLESS = COUNTDOWN | {"steps": 10_000_000, "commit_every": 3, "state": "s."}


def sgd(lr, **settings):
    return {"name": "sgd", "lr": lr, **settings}


def train(api, body=None, **keys):
    return api.post("/v1/train", (body or SQUARES) | keys).ok().json()


def store(api, **arrays):
    for name, array in arrays.items():
        api.store(name, np.asarray(array))


def everything(api):
    return from_safetensors(api.get("/v1/tensors?format=safetensors").ok().body)


def assert_same_bits(got, wanted):
    assert {k: v.tobytes() for k, v in got.items()} == {k: v.tobytes() for k, v in wanted.items()}


# ---- Steps ----


def test_the_reply(api):
    store(api, w=[3.0, 4.0])
    reply = train(api, optimizer=sgd(0.25), steps=3, store={})
    assert reply == {
        "outputs": {"out": {"dtype": "float64", "shape": [], "data": 25 / 16}},
        "steps": 3,
        "losses": [25, 25 / 4, 25 / 16],
        "grad_norm": 2.5,
        "converged": False,
        "tensors": [api.get("/v1/tensors/w?data=false").json()],
    }
    assert_array_equal(api.load("w"), [3 / 8, 4 / 8])


def test_a_file_as_the_reply_and_a_stored_output(api):
    store(api, w=np.float32([2]))
    body = SQUARES | {"program": "h = 3 * w; sum(w ** 2)", "optimizer": sgd(0.25), "steps": 2}
    keys = {"outputs": ["h", "out"], "of": "out", "store": {"outputs/h": "h"}, "profile": True}
    file = api.post("/v1/train?format=safetensors", body | keys).ok().body
    assert {k: v.tolist() for k, v in from_safetensors(file).items()} == {
        "outputs/out": 1,
        "losses": [4, 1],
    }
    header = json.loads(file[8 : 8 + struct.unpack_from("<Q", file)[0]])
    rest = json.loads(header["__metadata__"]["reply"])
    assert rest["steps"] == 2 and rest["profile"]["steps"][-1]["op"] == "sgd"
    assert rest["outputs"]["h"] == api.get("/v1/tensors/h?data=false").json()
    assert api.load("h") == 3


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-5), ("float16", 2e-3)]
)
def test_adamw_on_parameters_of_several_pieces(api, rng, dtype, tolerance):
    w, c = (rng.uniform(0.5, 1, 40_001).astype(dtype) for _ in range(2))
    store(api, w=w, c=c, empty=np.zeros((0, 3), dtype))
    program = 'sum(cast(w * c, "float64") ** 2) + sum(empty)'
    optimizer = {"name": "adamw", "lr": 0.05, "weight_decay": 0.5}
    train(api, program=program, wrt=["w", "empty"], optimizer=optimizer, steps=4, state="s.")
    w, c, m, v = w.astype(float), c.astype(float), 0, 0
    for t in range(1, 5):
        g = 2 * w * c * c
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        w = w * (1 - 0.05 * 0.5) - 0.05 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    assert api.load("w").dtype == dtype and api.load("s.step") == 4
    assert api.load("s.w.exp_avg").dtype == np.promote_types(dtype, "float32")
    assert_allclose(api.load("w"), w, atol=tolerance)
    assert_allclose(api.load("s.w.exp_avg_sq"), v, atol=tolerance)


@pytest.mark.parametrize(
    ("settings", "rates"),
    [
        ({"warmup_steps": 4}, [0.25, 0.5, 0.75, 1, 1, 1]),
        ({"schedule": "linear", "total_steps": 4}, [1, 0.75, 0.5, 0.25, 0, 0]),
        ({"schedule": "cosine", "total_steps": 5, "warmup_steps": 2}, [0.5, 1, 1, 0.75, 0.25, 0]),
    ],
)
def test_schedules(api, settings, rates):
    store(api, w=0.0)
    losses = train(api, program="w", optimizer=sgd(1, **settings), steps=7)["losses"]
    assert_allclose(-np.diff(losses), rates, atol=1e-12)


COSINE = {"total_steps": 5, "warmup_steps": 2}


@pytest.mark.parametrize(
    "keys",
    [
        {"optimizer": sgd(1), "schedule": "cosine", **COSINE},
        {"optimizer": sgd(1), "schedule": {"name": "cosine", **COSINE}},
        {"optimizer": sgd(1, schedule={"name": "cosine", **COSINE})},
        {"optimizer": sgd([1], schedule=["cosine"]), "total_steps": [5], "warmup_steps": [2]},
    ],
)
def test_a_schedule_may_stand_beside_the_optimizer_and_be_an_object(api, keys):
    store(api, w=0.0)
    losses = train(api, SQUARES | {"program": "w + 0"}, steps=6, **keys)["losses"]
    assert_allclose(-np.diff(losses), [0.5, 1, 1, 0.75, 0.25])


def test_the_tolerance_may_stand_beside_the_optimizer(api):
    store(api, w=[1.0])
    reply = train(api, optimizer="lbfgs", tolerance=2)
    assert (reply["converged"], reply["steps"]) == (True, 0)


def test_clipping_is_by_the_norm_of_all_even_if_its_square_overflows(api):
    store(api, a=np.float32(0), b=np.float32(0))
    body = {"program": "3e30 * a + 4e30 * b", "wrt": ["*"], "optimizer": sgd(1, clip_norm=10)}
    assert train(api, body)["grad_norm"] == pytest.approx(5e30)
    assert_allclose([api.load("a"), api.load("b")], [-6, -8], rtol=1e-6)


def test_a_weight_that_changes_is_never_taken_from_a_packed_form(api, rng):
    x, w = rng.normal(size=(24, 300)), rng.normal(size=(300, 260))
    store(api, x=x, w=w)
    batch = {"size": 12, "over": ["x"]}
    train(api, program="mean((x @ w) ** 2)", optimizer=sgd(1), batch=batch, steps=6, commit_every=4)
    for rows in [x[:12], x[12:]] * 3:
        w = w - 2 * rows.T @ (rows @ w) / (12 * 260)
    assert_allclose(api.load("w"), w, atol=1e-10)


# ---- Batches ----


def rows_seen(api, count, size, **keys):
    """For each step, the set of rows in its batch, which the loss spells in binary."""
    store(api, w=0.0, x=2.0 ** np.arange(count), y=2.0 ** np.arange(count)[:, None] * [1, 1])
    batch = {"size": size, "over": ["x", "y"], "shuffle": keys.pop("shuffle")}
    program = "sum(where(x == y[:, 1], x, nan)) + 0 * w"
    losses = train(api, program=program, batch=batch, **keys)["losses"]
    return [{row for row in range(count) if int(loss) >> row & 1} for loss in losses]


def test_batches_in_order_end_with_a_short_one(api):
    assert rows_seen(api, 5, 2, epochs=2, shuffle=False) == [{0, 1}, {2, 3}, {4}] * 2
    assert rows_seen(api, 3, 8, epochs=2, shuffle=False) == [{0, 1, 2}] * 2


def test_each_shuffled_epoch_has_every_row_once(api):
    seen = rows_seen(api, 50, 8, epochs=2, shuffle=True)
    assert [len(rows) for rows in seen] == [8, 8, 8, 8, 8, 8, 2] * 2
    assert set().union(*seen[:7]) == set().union(*seen[7:]) == set(range(50))
    assert seen[:7] != seen[7:]
    assert seen == rows_seen(api, 50, 8, epochs=2, shuffle=True, seed=0)
    assert seen != rows_seen(api, 50, 8, epochs=2, shuffle=True, seed=1)


def test_outputs_have_the_shape_of_the_last_batch(api):
    store(api, w=1.0)
    body = {"program": "h = w * x; sum(h)", "inputs": {"x": [1, 2, 3]}, "outputs": ["h"]}
    batch = {"size": 2, "over": "x"}
    reply = train(api, SQUARES | body, optimizer=sgd(1), batch=batch, epochs=1)
    assert reply["outputs"]["h"]["data"] == [-6]


def test_dropout_is_on_and_draws_anew_in_each_step(api):
    store(api, w=np.ones(200))
    body = SQUARES | {"program": "sum(dropout(w, 0.5) * arange(200))", "optimizer": sgd(0)}
    assert len(set(train(api, body, steps=5)["losses"])) == 5
    assert train(api, body, steps=2, training=False)["losses"] == [19900] * 2


# ---- Names ----


def test_weights_from_call_bind_and_inputs(api):
    store(api, **{"net.a": 1.0, "net.b": 2.0, "other": 3.0})
    signature = [{"name": "b", "dtype": "float32"}]
    net = {"program": "a * a + b * b", "bind": {"a": "net.a", "b": "net.b"}, "signature": signature}
    api.put("/v1/graphs/net", net).ok()
    body = {"program": 'call("net") + c * c', "inputs": {"c": "other"}, "wrt": ["net.*", "c"]}
    reply = train(api, body, optimizer=sgd(0.25, momentum=0.5), state="s.")
    slots = [f"s.{name}.momentum_buffer" for name in ("net.a", "net.b", "other")]
    assert [t["name"] for t in reply["tensors"]] == ["net.a", "net.b", "other", *slots, "s.step"]
    api.post("/v1/graphs/net/train", {"wrt": "b", "optimizer": sgd(0.25)}).ok()
    assert [api.load(name) for name in ("net.a", "net.b", "other")] == [0.5, 0.5, 1.5]
    assert api.load("net.b").dtype == np.float64


def test_two_names_for_one_tensor_are_one_parameter(api):
    store(api, w=2.0)
    body = {"program": "a * b * b", "bind": {"a": "w", "b": "w"}, "optimizer": sgd(0.125)}
    reply = train(api, body, wrt=["a", "b"], steps=2)
    assert reply["losses"] == [8, 0.125] and len(reply["tensors"]) == 1
    api.post("/v1/train", body | {"wrt": ["a"]}).fails(400, "bad_request", '"b"', '"w"', "wrt")


def test_update_assigns_after_each_step(api):
    store(api, w=8.0, average=np.float32(0), seen=np.int32(0))
    program = "average = (average + w) / 2; seen = seen + 1; loss = w * w"
    update = {"average": "average", "seen": "seen"}
    train(api, program=program, update=update, optimizer=sgd(0.25), steps=3)
    wanted = {"w": np.float64(1), "average": np.float32(3), "seen": np.int32(3)}
    assert_same_bits(everything(api), wanted)


# ---- State ----


def network(api):
    rng = np.random.default_rng(0)
    shapes = {"x": (37, 6), "y": (37, 2), "m.W": (6, 9), "m.V": (9, 2), "mean": (9,)}
    store(api, **{k: rng.normal(size=shape).astype("float32") for k, shape in shapes.items()})
    program = "h = tanh(x @ m.W); running = lerp(mean, mean(h, 0), 0.1)\n"
    program += "mse(dropout(h - mean, 0.3) @ m.V, y)"
    return {"program": program, "wrt": ["m.*"], "state": "s.", "update": {"mean": "running"}}


SHUFFLED = {"batch": {"size": 8, "over": ["x", "y"], "shuffle": True}, "seed": 7}
COSINE = {"lr": 0.01, "schedule": "cosine", "total_steps": 90, "warmup_steps": 9, "clip_norm": 1}


@pytest.mark.parametrize(
    "keys",
    [
        SHUFFLED | {"optimizer": {"name": "adamw", **COSINE}},
        SHUFFLED | {"optimizer": {"name": "sgd", "momentum": 0.9, **COSINE}},
        {"optimizer": "lbfgs"},
        {"optimizer": "lbfgs", "update": {}, "training": False},
    ],
)
def test_a_run_in_parts_has_the_bits_of_a_whole_one(api, keys):
    whole = train(api, network(api) | keys, steps=100)
    wanted = everything(api)
    api.delete("/v1/tensors?prefix=s.").ok()
    body = network(api) | keys
    parts = [train(api, body, steps=n, commit_every=20)["losses"] for n in (50, 4, 1, 45)]
    assert [loss for part in parts for loss in part] == whole["losses"]
    assert len(whole["losses"]) == 100
    assert_same_bits(everything(api), wanted)


def test_the_same_across_a_restart_and_with_other_workers(api, tmp_path):
    body = network(api) | SHUFFLED | {"optimizer": {"name": "adam", **COSINE}}
    train(api, body, steps=100)
    with Daemon("--data-dir", tmp_path, "--workers", "1") as first, first.client() as client:
        network(client)
        train(client, body, steps=50, commit_every=30)
    with Daemon("--data-dir", tmp_path) as second, second.client() as client:
        train(client, body, steps=50)
        assert_same_bits(everything(client), everything(api))


def test_state_that_came_as_plain_json_is_converted(api):
    store(api, w=np.float32([1]))
    api.post("/v1/tensors", {"s.step": 5, "s.w.momentum_buffer": [2]}).ok()
    train(api, optimizer=sgd(1, momentum=0.5), state="s.")
    wanted = {"w": np.float32([-2]), "s.w.momentum_buffer": np.float32([3]), "s.step": np.int64(6)}
    assert_same_bits(everything(api), wanted)


@pytest.mark.parametrize(
    ("state", "status", "code", "word"),
    [
        ({"step": 3}, 400, "bad_request", "s.w.exp_avg"),
        ({"step": 3, "w.momentum_buffer": [0.0]}, 400, "bad_request", "state of sgd"),
        ({"w.exp_avg": [0.0]}, 400, "bad_request", "s.step"),
        ({"step": -1}, 400, "bad_request", "s.step"),
        ({"step": 0.5}, 400, "bad_request", "whole number"),
        ({"step": [1, 2]}, 422, "shape_mismatch", "s.step"),
        ({"step": 0, "w.exp_avg_sq": [0.0, 0.0]}, 422, "shape_mismatch", "s.w.exp_avg_sq"),
        ({"step": 0, "w.exp_avg": [0]}, 422, "bad_dtype", "int64"),
    ],
)
def test_state_that_does_not_fit(api, state, status, code, word):
    store(api, w=[1.0], **{f"s.{name}": value for name, value in state.items()})
    api.post("/v1/train", SQUARES | {"state": "s."}).fails(status, code, word, "state")


# ---- L-BFGS ----


def test_lbfgs_converges_and_then_takes_no_step(api):
    store(api, w=np.full(10, -1.0))
    reply = train(api, program=ROSENBROCK, optimizer="lbfgs")
    assert reply["converged"] and len(reply["losses"]) == reply["steps"] < 200
    assert reply["outputs"]["out"]["data"] < 1e-14
    assert_allclose(api.load("w"), 1, atol=1e-6)
    again = train(api, program=ROSENBROCK, optimizer="lbfgs")
    assert (again["steps"], again["losses"], again["converged"]) == (0, [], True)


@pytest.mark.parametrize(
    ("program", "start", "optimum"),
    [
        ("sum(1000 * w - log(w))", 0.01, 0.001),  # the first trial is at a negative number
        ("sum(exp(900 * w) - w)", -0.1, -np.log(900) / 900),  # and here it overflows
        ("sum((w - 1e9) ** 2) / 1e9", 0.0, 1e9),
        ("1e6 + sum(cosh(w - 2))", 0.0, 2),  # the loss stops changing long before the end
    ],
)
def test_lbfgs_finds_its_way(api, program, start, optimum):
    store(api, w=[start])
    assert train(api, program=program, optimizer="lbfgs")["converged"]
    assert_allclose(api.load("w"), optimum, rtol=1e-6)


def test_lbfgs_stops_when_no_step_helps(api):
    store(api, w=np.float32([0.3, 5]))
    reply = train(api, program="sum(maximum(w - 1, 2 - 2 * w))", optimizer="lbfgs")
    assert not reply["converged"] and reply["steps"] < 200
    assert_allclose(api.load("w"), 1, atol=1e-3)


# ---- Stopping ----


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


# ---- Bad requests ----

BATCH = {"size": 2, "over": ["x"]}
BAD_SETTINGS = [
    ({"optimizer": {"name": "adamm"}}, "optimizer/name", '"adam"'),
    ({"optimizer": {"learning_rate": 1}}, "optimizer", "learning_rate"),
    ({"optimizer": {"momentum": 0.9}}, "optimizer/momentum", "adam takes no"),
    ({"optimizer": {"name": "lbfgs", "lr": 1}}, "optimizer/lr", "lbfgs takes no"),
    ({"optimizer": {"name": "lbfgs", "history": 0}}, "optimizer/history", "from 1"),
    ({"optimizer": {"name": "lbfgs", "tolerance": -1}}, "optimizer/tolerance", "-1"),
    ({"optimizer": sgd(-1)}, "optimizer/lr", "-1"),
    ({"optimizer": sgd("NaN")}, "optimizer/lr", "finite"),
    ({"optimizer": sgd("fast")}, "optimizer/lr", "number"),
    ({"optimizer": sgd(1, nesterov=True)}, "optimizer/nesterov", "momentum"),
    ({"optimizer": sgd(1, clip_norm=0)}, "optimizer/clip_norm", "above 0"),
    ({"optimizer": {"betas": [0.9]}}, "optimizer/betas", "two"),
    ({"optimizer": {"betas": [0.9, 1]}}, "optimizer/betas/1", "below 1"),
    ({"optimizer": {"schedule": "cosin"}}, "optimizer/schedule", '"cosine"'),
    ({"optimizer": {"schedule": "linear"}}, "optimizer/total_steps", "needs"),
    ({"optimizer": {"warmup_steps": -1}}, "optimizer/warmup_steps", "-1"),
    ({"optimizer": "sgd", "lr": 1}, "lr", 'inside "optimizer"'),
    ({"clip_norm": 1}, "clip_norm", 'inside "optimizer"'),
    ({"batch": BATCH, "shuffle": True}, "shuffle", 'inside "batch"'),
    ({"optimizer": {"name": "lbfgs", "steps": 5}}, "optimizer/steps", 'beside "optimizer"'),
    ({"batch": BATCH | {"seed": 1}}, "batch/seed", 'beside "batch"'),
    ({"tolerance": 1}, "tolerance", "adam takes no"),
    ({"schedule": {"name": "linear", "total": 5}}, "schedule/total", "total_steps"),
    ({"schedule": {"total_steps": 0}}, "schedule/total_steps", "above 0"),
    ({"optimizer": {"total_steps": 5}, "total_steps": 5}, "total_steps", "optimizer/total_steps"),
    ({"optimizer": 3}, "optimizer", "object"),
    ({"steps": 0}, "steps", "above 0"),
    ({"steps": 1.5}, "steps", "whole"),
    ({"steps": 1, "epochs": 1}, "epochs", "not both"),
    ({"commit_every": 0}, "commit_every", "above 0"),
    ({"batch": {"over": ["x"]}}, "batch/size", "needs"),
    ({"batch": 2}, "batch", '{"size": 32'),
    ({"batch": {"size": 2}}, "batch/over", "needs"),
    ({"batch": BATCH | {"over": ["w"]}}, "batch/over", '"w"'),
    ({"batch": BATCH, "optimizer": "lbfgs"}, "batch", "whole data"),
    ({"state": "\n"}, "state", "control"),
    ({"wrt": []}, "wrt", "needs"),
    ({"inputs": {"w": [1, 2]}}, "wrt", "stored"),
    ({"update": {"w": "h"}}, "update/w", "twice"),
    ({"update": {"x": "h"}, "inputs": {"x": [1, 2, 3]}}, "update/x", "stored"),
    ({"store": {"outputs/out": "w"}}, "store", '"w"'),
]
BAD_VALUES = [
    ({"steps": 10_000_001}, 413, "too_large", "steps", "10000000"),
    ({"batch": BATCH, "epochs": 2**62}, 413, "too_large", "epochs", "10000000"),
    ({"batch": BATCH | {"over": ["x", "y"]}}, 422, "shape_mismatch", "batch/over", "5 rows"),
    ({"batch": BATCH | {"over": ["n"]}}, 422, "shape_mismatch", "batch/over", "no rows"),
    ({"batch": BATCH | {"over": ["z"]}}, 422, "unknown_name", "batch/over", '"z"'),
    ({"update": {"y": "h"}}, 422, "shape_mismatch", "update/y", "[5]"),
    ({"update": {"y": "g"}}, 422, "unknown_name", "update/y", '"g"'),
    ({"wrt": ["n"]}, 422, "not_differentiable", "wrt", "int64"),
    ({"of": "h"}, 422, "shape_mismatch", "of", "one element"),
    (
        {"program": "k = n + 1; sum(w[:n])", "update": {"n": "k"}},
        *(422, "unsupported", "program:1", '"n"'),
    ),
    (
        {"program": "sum(w * reshape(x, [2]))", "batch": BATCH, "epochs": 1},
        *(422, "shape_mismatch", "program:1", "last batch"),
    ),
]


def test_bad_requests_name_their_place_and_store_nothing(api):
    store(api, w=[1.0, 2.0], x=np.ones(3), y=np.ones(5), n=1)
    before = api.get("/v1/tensors").json()
    body = SQUARES | {"program": "h = x * sum(w); sum(h) + sum(y) * n"}
    for keys, status, code, at, word in [
        *((keys, 400, "bad_request", at, word) for keys, at, word in BAD_SETTINGS),
        *BAD_VALUES,
    ]:
        error = api.post("/v1/train", body | keys).fails(status, code, word).json()["error"]
        assert error["at"].startswith(at), error
    assert api.get("/v1/tensors").json() == before
    api.post("/v1/grad", body | {"steps": 1}).fails(400, "bad_request", "steps")
    assert api.get("/v1/status").json()["limits"]["steps"] == 10_000_000


def test_a_token_that_may_not_store_may_not_train(start, tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("a-token-for-computing compute default\n")
    with start("--tokens-file", tokens).client() as api:
        reply = api.post("/v1/train", SQUARES, {"Authorization": "Bearer a-token-for-computing"})
        reply.fails(403, "forbidden")
