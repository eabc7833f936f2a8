"""Distributed training, against the same request on one rank."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from harness import (
    ASYNC,
    BINARY,
    PATIENCE,
    Client,
    environment,
    to_array,
    to_safetensors,
    wait_until,
)
from onnx_writer import model, node, port, tensor

MPIRUN = "mpirun --allow-run-as-root --bind-to none --mca pml ob1 --mca btl tcp,self"
RANDOM = np.random.default_rng(0)
DATA = {"x": RANDOM.normal(size=(23, 5)), "y": RANDOM.normal(size=(23, 1))}
START = {"W": RANDOM.normal(size=(5, 8)), "V": RANDOM.normal(size=(8, 1)), "seen": np.zeros(5)}
MODEL = "loss = mean((tanh(x @ W) @ V - y) ** 2) + 0.01 * sum(W ** 2)"
TRAIN = {
    "program": MODEL,
    "wrt": ["W", "V"],
    "optimizer": {"name": "adam", "lr": 0.01, "clip_norm": 1},
    "batch": {"size": 7, "over": ["x", "y"], "shuffle": True},  # the last has 2 rows
    "steps": 12,
    "distributed": True,
}
ENDLESS = TRAIN | {"steps": 1_000_000}


def descendants(pid):
    for file in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, file.read_text().split()):
            yield child
            yield from descendants(child)


def stat(pid):
    """The fields after the command's name, or none once the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []


class Cluster:
    """Three ranks, of which the last has little memory."""

    def __init__(self, network, *flags):
        rank = [BINARY, "--mpi", "--port", "0", "--workers", "1", "--log-level", "error", *flags]
        ranks = ["-n", "2", *rank, ":", "-n", "1", *rank, "--max-memory", "16M"]
        self.process = subprocess.Popen(
            [*MPIRUN.split(), *network, *ranks],
            env=environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.client = Client(int(re.findall(r":(\d+)$", self.process.stdout.readline())[0]))
        self.pids = {}
        for pid in descendants(self.process.pid):
            variables = Path(f"/proc/{pid}/environ").read_bytes()
            for number in re.findall(rb"OMPI_COMM_WORLD_RANK=(\d+)", variables):
                self.pids[int(number)] = pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        with self.process:
            self.process.terminate()

    def wait(self):
        status = self.process.wait(PATIENCE)
        wait_until(lambda: all(stat(pid)[:1] in ([], ["Z"]) for pid in self.pids.values()))
        return status


@pytest.fixture(scope="module")
def cluster(network):
    with Cluster(network) as it:
        yield it
        os.kill(it.pids[1], signal.SIGTERM)  # which a follower leaves to rank 0
        os.kill(it.pids[0], signal.SIGTERM)
        assert it.wait() == 0


def reset(client):
    for name, array in (DATA | START).items():
        client.store(name, array)


@pytest.fixture
def client(cluster):
    """Whatever a test did, the ranks must be ready for another run."""
    reset(cluster.client)
    yield cluster.client
    assert_as_on_one_rank(cluster.client, TRAIN)


def assert_as_on_one_rank(client, body, path="/v1/train"):
    def results(distributed):
        reset(client)
        reply = client.post(path, body | {"distributed": distributed}).ok().json()
        outputs = map(to_array, reply["outputs"].values())
        return [reply["losses"], reply["grad_norm"], *outputs, *map(client.load, START)]

    for ours, alone in zip(results(True), results(False), strict=True):
        np.testing.assert_allclose(ours, alone, rtol=1e-10)


def start_job(client, body):
    job = client.post("/v1/train", body, ASYNC).ok().headers["Location"]
    wait_until(lambda: (client.get(job).json().get("progress") or {}).get("done", 0) > 20)
    return job


@pytest.mark.parametrize("size", [1, 7, 12, 1000])
def test_losses_match_one_ranks(client, size):
    assert_as_on_one_rank(client, TRAIN | {"batch": TRAIN["batch"] | {"size": size}})


def test_update_is_averaged(client):
    program = f"{MODEL}\nnext = 0.9 * seen + 0.1 * mean(x, axis=0)"
    keys = {"program": program, "of": "loss", "update": {"seen": "next"}, "outputs": ["loss"]}
    assert_as_on_one_rank(client, TRAIN | keys)


def test_stored_and_called_graphs_and_inputs_reach_the_ranks(client):
    client.put("/v1/graphs/layer", "tanh(a @ b)").ok()
    client.put("/v1/graphs/net", 'mean((call("layer", a=x, b=W) @ V - k * y) ** 2)').ok()
    body = TRAIN | {"inputs": {"x": DATA["x"] * 2, "y": "y", "k": 0.5}}
    del body["program"]
    assert_as_on_one_rank(client, body, "/v1/graphs/net/train")


def test_an_onnx_model_reaches_the_ranks(client):
    nodes = [node("MatMul", "x w", "h"), node("Tanh", "h", "y")]
    file = model(nodes, [port("x", ["n", 5], "float64")], [tensor("w", START["W"])])
    body = TRAIN | {"program": 'mean((call("m", x=x) @ V - y) ** 2)', "wrt": ["m.*", "V"]}
    losses = []
    for distributed in True, False:
        reset(client)
        client.put("/v1/graphs/m?overwrite=true", file).ok()
        reply = client.post("/v1/train", body | {"distributed": distributed})
        losses.append(reply.ok().json()["losses"])
    np.testing.assert_allclose(*losses, rtol=1e-10)


def test_float32_in_a_binary_body(client):
    losses = []
    for distributed in True, False:
        for name, array in START.items():
            client.store(name, array.astype("float32"))
        inputs = {f"inputs/{name}": array.astype("float32") for name, array in DATA.items()}
        body = to_safetensors(inputs, {"request": json.dumps(TRAIN | {"distributed": distributed})})
        headers = {"Content-Type": "application/x-safetensors", "Accept": "application/json"}
        losses.append(client.post("/v1/train", body, headers).ok().json()["losses"])
    np.testing.assert_allclose(*losses, rtol=1e-4)


def test_each_rank_drops_out_by_itself(client):
    """With a row each, the mean of three masks has four levels, and of one mask only two."""
    client.store("w", np.zeros(200))
    keys = {"program": "mean(dropout(x, rate=0.5) @ w)", "wrt": ["w"], "steps": 1}
    keys |= {"inputs": {"x": np.ones((3, 200))}, "batch": {"size": 3, "over": ["x"]}}
    client.post("/v1/train", TRAIN | keys | {"optimizer": {"name": "sgd", "lr": 1}}).ok()
    assert set(np.round(client.load("w") * -1.5, 6)) == {0, 1, 2, 3}


def test_refusals(client):
    whole = {key: value for key, value in TRAIN.items() if key != "batch"}
    client.post("/v1/train", whole).fails(400, "bad_request", "batch", "distributed")
    client.post("/v1/train", whole | {"optimizer": "lbfgs"}).fails(422, "unsupported", "lbfgs")
    client.store("n", np.array(0))
    counts = {"program": f"m = n + 1\n{MODEL}", "of": "loss", "update": {"n": "m"}}
    client.post("/v1/train", TRAIN | counts).fails(422, "bad_dtype", '"n"')


ERROR = "(tanh(x @ W) @ V - y)"


@pytest.mark.parametrize(
    "loss",
    [
        f"sum({ERROR} ** 2)",
        f"sum({ERROR} ** 2) / 7 + sum(W ** 2)",
        f"sum(dropout({ERROR}, 0.5) ** 2)",
        f'cast(sum({ERROR} ** 2), "bfloat16")',
    ],
)
def test_a_sum_over_rows_is_refused(client, loss):
    reply = client.post("/v1/train", TRAIN | {"program": loss})
    reply.fails(422, "unsupported", "mean", "distributed")
    np.testing.assert_array_equal(client.load("W"), START["W"])


def test_a_mean_whose_divisor_has_a_floor_is_not_taken_for_a_sum(client):
    inputs = {name: np.tile(rows, (30, 1)) for name, rows in DATA.items()}
    body = TRAIN | {"inputs": inputs, "batch": {"size": 690, "over": ["x", "y"]}, "steps": 2}
    weighted = f"w = 0 * y + 0.02; loss = sum(w * {ERROR} ** 2)"
    assert_as_on_one_rank(client, body | {"program": f"{weighted} / maximum(sum(w), 1)"})
    client.post("/v1/train", body | {"program": weighted}).fails(422, "unsupported", "mean")


def test_a_mean_may_be_spelled_out(client):
    assert_as_on_one_rank(client, TRAIN | {"program": f"sum({ERROR} ** 2) / size(x, 0)"})


@pytest.mark.parametrize(
    "loss",
    [
        f"sum(var({ERROR}, 0, ddof=1))",
        f"mean(({ERROR} + normal(shape(y))) ** 2)",
        f"mean(reshape({ERROR}, [2]) ** 2)",
    ],
)
def test_statistics_draws_and_a_fixed_share_are_not_taken_for_a_sum(client, loss):
    batch = TRAIN["batch"] | {"size": 6}
    client.post("/v1/train", TRAIN | {"program": loss, "batch": batch, "steps": 3}).ok()


def test_an_error_in_one_share_stops_all(client):
    keys = {"program": "mean(cross_entropy(x @ W, y))", "wrt": ["W"]}
    keys |= {"inputs": {"y": np.array([0] * 22 + [99])}, "batch": {"size": 23, "over": ["x", "y"]}}
    client.post("/v1/train", TRAIN | keys).fails(422, "index_out_of_range", "on rank 2")


def test_divergence_in_one_share_stops_all(client):
    client.store("y", np.vstack([DATA["y"][1:], [[np.nan]]]))
    client.post("/v1/train", TRAIN).fails(422, "diverged")
    np.testing.assert_array_equal(client.load("W"), START["W"])


def test_a_rank_without_the_memory_stops_all(client):
    client.store("x", np.zeros((500_000, 5)))
    client.store("y", np.zeros((500_000, 1)))
    client.post("/v1/train", TRAIN).fails(507, "out_of_memory", "on rank 2")


def test_a_deadline_stops_all(client):
    client.post("/v1/train", ENDLESS | {"timeout_ms": 100}).fails(504, "deadline_exceeded")


def test_a_second_run_is_refused_until_the_first_is_cancelled(client):
    job = start_job(client, ENDLESS | {"wrt": ["W"]})
    client.post("/v1/train", TRAIN | {"wrt": ["V"]}).fails(503, "overloaded", "ranks are busy")
    client.delete(job).ok()


def test_idle_ranks_sleep(cluster):
    def seconds():
        ticks = [int(stat(pid)[11]) + int(stat(pid)[12]) for pid in cluster.pids.values()]
        return np.array(ticks) / os.sysconf("SC_CLK_TCK")

    before = seconds()
    time.sleep(1)
    assert len(before) == 3 and max(seconds() - before) < 0.05


def test_a_relaunch_resumes_after_a_rank_is_killed(network, tmp_path):
    saved = {"state": "adam.", "commit_every": 5}
    with Cluster(network, "--data-dir", tmp_path) as first:
        reset(first.client)
        start_job(first.client, ENDLESS | saved)
        os.kill(first.pids[1], signal.SIGKILL)
        assert first.wait() != 0
    with Cluster(network, "--data-dir", tmp_path) as second:
        client = second.client
        done = int(client.load("adam.step"))
        assert done >= 20 and done % 5 == 0
        resumed = client.post("/v1/train", TRAIN | saved).ok().json()["losses"]
        reset(client)
        unbroken = client.post("/v1/train", TRAIN | {"steps": done + 12}).ok().json()["losses"]
        assert resumed == unbroken[done:]
        os.kill(second.pids[0], signal.SIGTERM)
        assert second.wait() == 0
