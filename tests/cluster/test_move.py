"""Moving a workspace, by the commands in docs/deployment.md."""

import re
import runpy
import subprocess

import numpy as np
import pytest
from cluster import ENDLESS, MANIFESTS, PLACEMENT
from harness import ASYNC, ROOT, environment
from numpy.testing import assert_array_equal
from onnx_writer import model, node, port, tensor

MODEL = model([node("Mul", "x w", "y")], [port("x", [2])], [tensor("w", np.float32([1, 2]))])
TENSORS = {
    "a/b é?": {"dtype": "int64", "data": [[1, 2**62], [3, 4]]},
    "half": {"dtype": "bfloat16", "data": [1.5, "NaN"]},
    "scalar": {"dtype": "bool", "data": True},
    "empty": {"dtype": "float32", "shape": [0, 3], "data": []},
    "resnet.w": {"dtype": "float32", "data": [10, 20]},  # as if it had been trained
}
GRAPHS = {
    "loss": {"program": 'sum(call("resnet", x=v))', "signature": [{"name": "v", "shape": [2]}]},
    "nodes": {"nodes": [{"name": "s", "op": "sum", "inputs": ["m"]}], "bind": {"m": "a/b é?"}},
}


def contents(api):
    graphs = [
        api.get(f"/v1/graphs/{g['name']}").json() for g in api.get("/v1/graphs").json()["graphs"]
    ]
    return api.get("/v1/tensors?format=safetensors").ok().body, [g | {"version": 0} for g in graphs]


@pytest.fixture
def filled(cluster):
    """What the workspace b holds."""
    api = cluster.client("secret-b")
    api.put("/v1/graphs/resnet", MODEL).ok()
    api.post("/v1/tensors", TENSORS).ok()
    api.put("/v1/tensors/brief?ttl=1000", [1]).ok()
    for name, graph in GRAPHS.items():
        api.put(f"/v1/graphs/{name}", graph).ok()
    return contents(api)


def shell(cluster, commands, source, target):
    (cluster.folder / "resnet.onnx").write_bytes(MODEL)
    variables = environment(
        TENSORD_TOKEN="secret-b", OLD=cluster.url(source), NEW=cluster.url(target)
    )
    commands = commands.replace("deploy/kubernetes", str(MANIFESTS))
    return subprocess.run(
        ["sh", "-ec", commands], env=variables, cwd=cluster.folder, capture_output=True, text=True
    )


def test_the_documented_move(cluster, filled):
    page = (ROOT / "docs/deployment.md").read_text()
    (commands,) = [b for b in re.findall(r"```sh\n(.*?)```", page, re.S) if "move-workspace" in b]
    cluster.client("secret-c").store("x", np.array([7]))
    expires = cluster.client("secret-b").get("/v1/tensors/brief").json()["expires"]

    cluster.place(PLACEMENT.replace("b 1", "b moving"))
    cluster.client("secret-b").put("/v1/tensors/late", [1]).fails(503, "overloaded", "moved")
    done = shell(cluster, commands, 1, 2)
    assert done.returncode == 0, done.stderr
    cluster.place(PLACEMENT.replace("b 1", "b 2"))

    api = cluster.client("secret-b#2")
    assert contents(api) == filled
    assert api.get("/v1/tensors/brief").json()["expires"] == pytest.approx(expires, abs=60)
    assert_array_equal(api.run('call("loss", v=v)', v=np.float32([1, 2])), 50)
    assert cluster.direct(1, "secret-b").get("/v1/status").json()["workspace"]["bytes"] == 0
    assert cluster.client("secret-c").load("x") == [7]


def test_a_mistaken_move_loses_nothing(cluster, filled):
    api = cluster.client("secret-b")

    def refused(source, target, message):
        done = shell(cluster, "deploy/kubernetes/move-workspace.py $OLD $NEW", source, target)
        assert done.returncode == 1
        assert message in done.stderr
        assert contents(api) == filled

    refused(2, 1, "right target")
    refused(1, 1, "same daemon")


def test_a_model_that_cannot_be_downloaded_is_imported_by_hand(cluster, filled):
    api, move = cluster.client("secret-b"), "deploy/kubernetes/move-workspace.py $OLD $NEW"
    api.put("/v1/tensors/resnet.w", [1e300, 1]).ok()  # which its float32 cannot hold
    before = contents(api)
    assert "Import its file" in shell(cluster, move, 1, 2).stderr
    assert contents(api) == before
    done = shell(cluster, f'tensorctl --url "$NEW" graph put resnet resnet.onnx; {move}', 1, 2)
    assert done.returncode == 0, done.stderr
    assert contents(cluster.direct(2, "secret-b")) == before


def test_it_sees_every_page_and_any_work_meanwhile(cluster, monkeypatch):
    script = runpy.run_path(MANIFESTS / "move-workspace.py")
    monkeypatch.setenv("TENSORD_TOKEN", "secret-b")
    source, target = (script["Daemon"](cluster.url(replica)) for replica in (1, 2))
    api = cluster.client("secret-b")
    api.post("/v1/tensors", {f"many é+{number}": 1 for number in range(1001)}).ok()
    assert len(source.listing()) == 1001
    api.delete("/v1/tensors?prefix=many").ok()

    api.store("w", np.ones(100_000))
    job = api.post("/v1/train", ENDLESS, ASYNC).ok().headers["Location"]
    with pytest.raises(script["Refusal"], match="unfinished jobs"):
        script["move"](source, target)
    api.delete(job).ok()

    def ask_after_a_write(*arguments, ask=target.ask, **query):
        api.store("late", np.ones(1))
        return ask(*arguments, **query)

    target.ask = ask_after_a_write
    with pytest.raises(script["Refusal"], match="written to during the copy"):
        script["move"](source, target)
    assert sorted(source.listing()) == ["tensors/late", "tensors/w"]


def test_it_outlasts_expiries_and_changes_no_constant(cluster, monkeypatch):
    script = runpy.run_path(MANIFESTS / "move-workspace.py")
    monkeypatch.setenv("TENSORD_TOKEN", "secret-b\r\n")
    source, target = (script["Daemon"](cluster.url(replica)) for replica in (1, 2))
    api = cluster.client("secret-b")
    api.put("/v1/graphs/g", b'{"nodes": [{"name": "y", "op": "div", "inputs": [1, -0]}]}').ok()
    for name in "early", "late":
        api.put(f"/v1/tensors/{name}?ttl=1000", [1]).ok()

    def ask_too_late(method, path, *arguments, ask=source.ask, **query):
        if (method, path) in [("GET", "tensors/early"), ("DELETE", "tensors/late")]:
            api.delete(f"/v1/{path}").ok()
        return ask(method, path, *arguments, **query)

    source.ask = ask_too_late
    script["move"](source, target)
    assert (list(source.listing()), list(target.listing())) == ([], ["tensors/late", "graphs/g"])
    moved = cluster.direct(2, "secret-b").post("/v1/graphs/g/run", {}).ok()
    assert moved.json()["outputs"]["y"]["data"] == "-Infinity"
