"""Errors, retries, tokens, TLS and workspaces."""

import contextlib
import itertools
import pickle
import re
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensord
from harness import PATIENCE, ROOT, make_certificate
from relay import BUSY, LOSE_REPLY
from tensord import errors


def test_an_error_has_its_code_and_place(client):
    with pytest.raises(errors.ShapeMismatch) as caught:
        client.run("y = x\ny @ [1, 2, 3]", inputs={"x": np.ones(2)})
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.code, error.at, error.status) == ("shape_mismatch", "program:2:3", 422)
        assert str(error) == f"program:2:3: {error.message}" and "matmul" in error.message
    with pytest.raises(errors.BadRequest, match='did you mean "inputs"'):
        client.run("1", imputs={})


def test_every_code_has_a_class_of_its_own():
    codes = re.findall(r'X\(\w+, "(\w+)", \d+\)', (ROOT / "core/tensord.h").read_text())
    classes = {errors.for_code(code) for code in codes}
    assert len(classes) == len(codes) > 20 and tensord.Error not in classes
    assert errors.for_code("from_the_future") is tensord.Error


@pytest.mark.parametrize("status", [200, 302, 404, 502])
def test_a_reply_from_something_else(relay, relayed, status):
    relay.faults.append((status, {"Content-Type": "text/html"}, b"<h1>Welcome</h1>"))
    with pytest.raises(errors.BadReply, match=f"answered {status}.*Welcome"):
        relayed.tensors.get("x")


def test_nothing_listens():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no reply from http://{url}: .*refused"):
            tensord.Client(url, retries=1).status()


def test_a_timeout():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = tensord.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.05, retries=0)
        with pytest.raises(errors.Unreachable, match="timed out"):
            client.status()


@pytest.mark.parametrize("url", ["ftp://127.0.0.1", "http://", "http://me:secret@127.0.0.1"])
def test_a_bad_url(url):
    with pytest.raises(ValueError, match="URL") as caught:
        tensord.Client(url)
    assert "secret" not in str(caught.value)


def test_the_port_alone(daemon, monkeypatch):
    monkeypatch.delenv("TENSORD_URL")
    monkeypatch.setenv("TENSORD_PORT", str(daemon.port))
    assert tensord.Client().url == f"http://127.0.0.1:{daemon.port}"


def test_a_url_with_a_path(relay):
    assert tensord.Client(f"{relay.url}/behind/a/proxy/").op("neg", 1) == -1
    assert relay.requests[0].path.startswith("/behind/a/proxy/v1/ops/neg")


def test_a_lost_reply_does_not_repeat_the_effect(relay, relayed):
    relayed.tensors["n"] = 0
    for add_one in (
        lambda: relayed.op("add", "n", np.float64(1), store="n"),
        lambda: relayed.run("n + 1", store={"outputs/out": "n"}),
        lambda: relayed.train("-n", "n", optimizer={"name": "sgd", "lr": 1}),
    ):
        before = relayed.tensors["n"]
        relay.faults.append(LOSE_REPLY)
        add_one()
        assert relayed.tensors["n"] == before + 1 and not relay.faults
    assert len(relayed.jobs()) == 1


def test_a_keyed_write_is_not_repeated_to_a_restarted_daemon(relay, relayed, start):
    relay.faults.append(lambda: setattr(relay, "daemon_port", start("--workers=1").port))
    with pytest.raises(errors.Unreachable):
        relayed.op("add", 1, 1, store="n")
    assert "n" not in relayed.tensors


def test_a_proxys_503_is_no_proof_that_nothing_was_done(relay, relayed):
    relay.faults.append((503, {}, b"upstream reset"))
    with pytest.raises(errors.BadReply):
        relayed.tensors.put("x", 1, if_absent=True)
    assert len(relay.requests) == 1


def test_a_call_that_stores_nothing_is_repeated_without_a_key(relay, relayed):
    relay.faults.append(LOSE_REPLY)
    assert relayed.run("1 + 1").value == 2
    assert ["Idempotency-Key" in it.headers for it in relay.requests] == [False, False]


def test_a_write_whose_repeat_would_mislead_is_not_repeated(relay, relayed):
    relay.faults += [(503, {}, BUSY), LOSE_REPLY]
    with pytest.raises(errors.Unreachable):
        relayed.tensors.put("x", 1, if_absent=True)
    assert len(relay.requests) == 2 and relayed.tensors["x"] == 1


def test_retry_after_is_honoured(relay, relayed):
    relay.faults.append((503, {"Retry-After": "1"}, BUSY))
    began = time.monotonic()
    assert relayed.op("neg", 1) == -1
    assert time.monotonic() - began >= 1


def test_retries_run_out(relay):
    relay.faults += [(503, {}, BUSY)] * 3
    with pytest.raises(errors.Overloaded, match="the queue is full"):
        tensord.Client(relay.url, retries=1).status()
    assert len(relay.requests) == 2


def test_workspaces(client):
    other = tensord.Client(workspace="another one")
    other.tensors["x"] = 1
    assert "x" not in client.tensors and other.status()["workspace"]["name"] == "another one"


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(8) as threads:
        squares = threads.map(lambda i: client.op("mul", np.int64(i), np.int64(i)), range(100))
        assert list(squares) == [i * i for i in range(100)]


def test_a_client_outlasts_ctrl_c_at_any_moment(client):
    """Python looks for signals as a built-in returns, which may just have taken a lock."""

    def is_interrupted_at(moment):
        returns = itertools.count()

        def interrupt(_, event, __):
            if event == "c_return" and next(returns) == moment:
                raise KeyboardInterrupt

        with contextlib.suppress(KeyboardInterrupt):
            sys.setprofile(interrupt)
            client.status()
        sys.setprofile(None)
        return next(returns) > moment

    def try_each():
        while is_interrupted_at(len(answers)):
            answers.append(client.op("neg", len(answers)))
        answers.append("done")

    answers = []
    thread = threading.Thread(target=try_each, daemon=True)
    thread.start()
    thread.join(PATIENCE)
    assert len(answers) > 50 and answers == [*range(0, 1 - len(answers), -1), "done"]


def test_tokens_and_tls(start, tmp_path, monkeypatch):
    (tmp_path / "tokens").write_text("writer write lab\nreader compute lab\n")
    daemon = start(
        "--max-body=4M", "--tokens-file", tmp_path / "tokens", *make_certificate(tmp_path)
    )
    monkeypatch.delenv("TENSORD_WORKSPACE")
    monkeypatch.setenv("TENSORD_URL", f"https://127.0.0.1:{daemon.port}")
    monkeypatch.setenv("TENSORD_TOKEN", "writer\n")
    with pytest.raises(errors.Unreachable, match="certificate verify failed"):
        tensord.Client().status()
    with tensord.Client(ca_file=tmp_path / "cert") as writer:
        writer.tensors["x"] = np.ones(300_000)
        with pytest.raises(errors.TooLarge, match="max-body"):
            writer.tensors["x"] = np.ones(2_000_000)
    monkeypatch.setenv("TENSORD_CA_FILE", str(tmp_path / "cert"))
    with tensord.Client(token="reader") as reader, pytest.raises(errors.Forbidden):
        assert reader.op("sum", "x") == 300_000
        del reader.tensors["x"]
    with tensord.Client(token="") as stranger, pytest.raises(errors.Unauthorized):
        stranger.tensors["x"] = np.ones(300_000)
