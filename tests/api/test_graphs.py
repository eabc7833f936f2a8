"""The routes under /v1/graphs."""

import numpy as np


def test_create_replace_delete(api):
    created = api.put("/v1/graphs/g", {"program": "h = x @ W; loss = sum(h)"})
    assert created.status == 201
    shown = api.get("/v1/graphs/g")
    assert shown.json() == created.json()
    assert shown.json()["program"] == "h = x @ W; loss = sum(h)"
    assert (shown.json()["name"], shown.json()["free"]) == ("g", ["x", "W"])
    tag = shown.headers["ETag"]
    assert api.get("/v1/graphs/g", {"If-None-Match": tag}).status == 304

    assert api.put("/v1/graphs/g", "x * 2", {"If-Match": tag}).status == 200
    api.put("/v1/graphs/g", "x * 3", {"If-Match": tag}).fails(412, "precondition_failed")
    api.put("/v1/graphs/g", "x * * 3").fails(400, "syntax_error", "program:1:")
    assert api.post("/v1/graphs/g/run", {"inputs": {"x": 4}}).json()["outputs"]["out"]["data"] == 8

    assert api.delete("/v1/graphs/g").status == 204
    api.get("/v1/graphs/g").fails(404, "not_found")
    api.post("/v1/graphs/g/run", {}).fails(404, "not_found")


def test_listing(api):
    for name in "b", "a/1", "c":
        api.put(f"/v1/graphs/{name.replace('/', '%2F')}", "x + 1").ok()
    api.store("a", np.ones(1))
    assert [g["name"] for g in api.get("/v1/graphs").json()["graphs"]] == ["a/1", "b", "c"]
    assert api.get("/v1/graphs?limit=2").json()["next"] == "b"


def test_what_is_shown_can_be_stored_again(api):
    definition = {
        "nodes": [{"name": "y", "op": "matmul", "inputs": ["x", "W"]}],
        "bind": {"W": "model.W"},
        "signature": [{"name": "x", "dtype": "float32", "shape": ["batch", 2]}],
    }
    api.store("model.W", np.array([[1], [10]], np.float32))
    api.put("/v1/graphs/a", definition).ok()
    api.put("/v1/graphs/b", api.get("/v1/graphs/a").body).ok()
    reply = api.post("/v1/graphs/b/run", {"inputs": {"x": [[1, 2]]}}).ok().json()
    assert reply["outputs"] == {"y": {"dtype": "float32", "shape": [1, 1], "data": [[21]]}}
    api.post("/v1/graphs/b/run", {"inputs": {"x": [1, 2]}}).fails(422, "shape_mismatch")


def test_a_call_follows_the_graph_as_it_is_stored_now(api):
    def run():
        return api.post("/v1/graphs/outer/run", {"inputs": {"u": 2}})

    assert api.put("/v1/graphs/outer", 'call("inner", x=u) + 1').ok().json()["free"] == ["u"]
    run().fails(404, "not_found", '"inner"')
    api.store("k", np.float64(10))
    for program, free, value in ("x * k", ["k", "u"], 21), ("x * 3", ["u"], 7):
        api.put("/v1/graphs/inner", program).ok()
        assert sorted(api.get("/v1/graphs/outer").json()["free"]) == free
        assert run().ok().json()["outputs"]["out"]["data"] == value


def test_dot(api):
    api.put("/v1/graphs/g", "h = tanh(x @ W)").ok()
    reply = api.get("/v1/graphs/g?format=dot").ok()
    assert reply.headers["Content-Type"].startswith("text/vnd.graphviz")
    assert reply.body.startswith(b"digraph") and b"tanh" in reply.body and b"->" in reply.body
    api.get("/v1/graphs/g?format=npy").fails(400, "bad_request", "dot")


def test_a_node_calls_a_stored_graph_as_a_program_does(api):
    api.put("/v1/graphs/layer", "h = x @ W + b; sum(h)").ok()
    attrs = {"x": "u", "W": [[1, 2], [3, 4]], "output": "h"}
    call = {"name": "y", "op": "call", "inputs": ["layer"], "attrs": attrs}
    body = {"inputs": {"u": [1, 1], "b": 10}, "cotangents": {"y": [1, 0]}, "wrt": ["u"]}
    reply = api.post("/v1/vjp", body | {"nodes": [call]}).ok().json()
    assert (reply["outputs"]["y"]["data"], reply["grads"]["u"]["data"]) == ([14, 16], [1, 3])
    for change, status, code, at in [
        ({"inputs": []}, 422, "bad_attribute", "nodes/0"),
        ({"inputs": ["layer", "u"]}, 422, "bad_attribute", "nodes/0"),
        ({"inputs": [3]}, 422, "bad_attribute", "nodes/0"),
        ({"inputs": ["other"]}, 404, "not_found", "nodes/0"),
        ({"attrs": {"x": [1, None]}}, 400, "bad_tensor", "nodes/0/attrs/x"),
    ]:
        api.post("/v1/vjp", body | {"nodes": [call | change]}).fails(status, code, at)
