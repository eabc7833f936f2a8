"""Jobs: waiting, the progress bar, and Ctrl-C."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensord
from harness import PATIENCE, wait_until
from tensord import errors

# Ten million steps of a product, which only cancelling ends.
SLOW = "sum(tanh(x @ x) ** 2)"
ENDLESS = {"wrt": "x", "steps": 10_000_000}


@pytest.fixture(autouse=True)
def weights(client):
    client.tensors["x"] = np.eye(128)
    yield
    for job in client.jobs():
        client.job(job.id).cancel()


def test_any_call_can_be_a_job(client):
    square = client.program("sum(v * v)")
    job = square.submit("grad", wrt="v", inputs={"v": np.ones(2, np.float32)})
    assert job.result().grads["v"].tolist() == [2, 2]
    assert client.job(job.id).result().value == 2
    assert (job.status().state, job.cancel().state) == ("done", "done")
    assert square.submit("shapes", inputs={"v": [1]}).result()["out"].shape == ()
    assert client.submit_op("neg", np.ones(1)).result() == [-1]
    assert client.submit_op("neg", 1, store="y").result().name == "y"
    assert [job.verb or job.op for job in client.jobs()] == ["neg", "neg", "shapes", "grad"]


def test_a_failure_is_raised_by_the_result(client):
    job = client.submit_op("matmul", "x", [1, 2])
    with pytest.raises(errors.ShapeMismatch):
        job.result()
    with pytest.raises(errors.Diverged):
        client.train("sum(log(x))", "x")
    with pytest.raises(errors.DeadlineExceeded):
        client.train(SLOW, **ENDLESS, timeout_ms=20)


def test_a_timeout_leaves_the_job_running(client, capsys):
    job = client.program(SLOW).submit("train", **ENDLESS)
    with pytest.raises(TimeoutError, match=job.id):
        job.result(0.05)
    assert job.status().state in ("queued", "running")
    assert job.cancel().state == "cancelled"
    with pytest.raises(errors.Cancelled):
        job.result()
    assert capsys.readouterr() == ("", "")


def test_a_poll_ends_well_within_the_clients_timeout(client, relay):
    job = client.submit_op("neg", 1)
    assert tensord.Client(relay.url, timeout=30).job(job.id).result() == -1
    assert relay.requests[-1].path.endswith("/result?wait=15.000")


def test_a_terminal_shows_progress_and_ctrl_c_cancels(client):
    before = client.tensors.describe("x")
    screen, terminal = pty.openpty()
    script = (
        "import signal, tensord; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"tensord.Client().train({SLOW!r}, **{ENDLESS})"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=terminal) as process:
        try:
            shown = b""
            while not re.search(rb"\rtrain \[-+\] [1-9]\d*/10000000  \d+:\d\d  loss \d", shown):
                assert select.select([screen], [], [], PATIENCE)[0], shown
                shown += os.read(screen, 4096)
            # Just after it draws it frees a reply, and Python drops what a finalizer raises.
            wait_until(lambda: ") S " in Path(f"/proc/{process.pid}/stat").read_text())
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == -signal.SIGINT
        finally:
            process.kill()
            os.close(screen)
            os.close(terminal)
    assert [job.state for job in client.jobs()] == ["cancelled"]
    assert client.tensors.describe("x") == before


def test_a_bar_ends_full(relay, relayed, capsys):
    job = relayed.program(SLOW).submit("train", wrt="x", steps=4)
    halfway = (
        b'{"id": "", "state": "running", "verb": "train", "running_seconds": 61,'
        b' "progress": {"done": 1, "total": 4, "loss": 0.123456}}'
    )
    relay.faults.append((202, {"Content-Type": "application/json"}, halfway))
    job.result(progress=True)
    _, first, *_, last = capsys.readouterr().err.split("\r")
    assert first == "train [######------------------] 1/4  1:01  loss 0.1235  3:03 left"
    assert last.startswith(f"train [{'#' * 24}] 4/4") and last.endswith(" \n")
