"""The document is valid OpenAPI 3.1, and tells the truth about real requests and replies."""

import re
from urllib.parse import quote

import numpy as np
import pytest
from described import JSON, DescribedClient
from harness import ASYNC, Daemon, to_npy
from jsonschema import ValidationError
from openapi_spec_validator import OpenAPIV31SpecValidator


@pytest.fixture
def api(daemon):
    with DescribedClient(daemon.port) as client:
        yield client


def is_one_op(template):
    return re.fullmatch(r"/v1/ops/\w+", template)


def example_of(api, method, template):
    """The path and body that the document's own examples make."""
    operation = api.operations[method, template]
    values = {p["name"]: p.get("example") for p in map(api.resolve, operation["parameters"])}
    if "{version}" in template:
        values["version"] = api.get("/v1/graphs/squares").json()["version"]
    if template.startswith("/v1/jobs/"):
        values["name"] = api.post("/v1/run", {"program": "1"}, ASYNC).json()["id"]
        api.get(f"/v1/jobs/{values['name']}?wait=60").ok()
    body = api.resolve(operation.get("requestBody", {})).get("content", {}).get(JSON, {})
    query = "?prefix=b" if (method, template) == ("DELETE", "/v1/tensors") else ""
    return template.format_map(values) + query, body.get("example")


def test_it_is_valid_openapi(api):
    OpenAPIV31SpecValidator(api.document).validate()


def test_each_example_works(api):
    routes = [route for route in api.operations if not is_one_op(route[1])]
    assert len(routes) > 50
    for method, template in sorted(routes, key=lambda route: route[0] == "DELETE"):
        path, body = example_of(api, method, template)
        if template == "/v1/ops/{name}":
            path = "/v1/ops/permute"  # as `sum` has a path of its own
            body = body | {"attrs": {}}
        api.request(method, path, body).ok()
        assert any(seen[:2] == (method, template) for seen in api.seen)


def test_each_route_fails_as_described(api):
    for method, template in api.operations:
        path = template.format(name="x", version=1)
        assert api.request(method, path, None, {"Origin": "null"}).status == 403
    api.post("/v1/run", {"program": "1 +"}).fails(400, "syntax_error", "program:1")
    api.post("/v1/ops/matmul", {"inputs": ["W", [1]]}).fails(422, "shape_mismatch")
    api.put("/v1/tensors/W", [1], {"If-None-Match": "*"}).fails(412, "precondition_failed")
    api.post("/v1/run", {"program": "sum(sort(normal([99999999])))"}).fails(507, "out_of_memory")


def test_only_open_routes_say_that_they_need_no_token():
    with Daemon("--token", "secret") as guarded, DescribedClient(guarded.port) as stranger:
        for (method, template), operation in stranger.operations.items():
            if not is_one_op(template):
                reply = stranger.request(method, template.format(name="main.js", version=1))
                assert reply.status == (200 if operation.get("security") == [] else 401), template


def test_each_op_has_its_inputs_and_attributes(api):
    succeeded = 0
    for op in api.get("/v1/ops").json()["ops"]:
        path = f"/v1/ops/{op['name']}"
        schema = api.operations["POST", path]["requestBody"]["content"][JSON]["schema"]
        attrs = schema["properties"]["attrs"]["properties"]
        assert list(attrs) == [attr["name"] for attr in op["attrs"]]
        inputs = ["W"] * (len(op["inputs"]) - op["optional_inputs"])
        succeeded += api.post(path, {"inputs": inputs}).status == 200
    assert succeeded > 100


def test_an_attributes_choices_are_those_that_its_op_takes(api):
    calls = {
        "gelu": (["W"], "approximate"),
        "mse": (["W", "W"], "reduction"),
        "pad": (["W", 1], "mode"),
    }
    for op, (inputs, name) in calls.items():
        path = f"/v1/ops/{op}"
        schema = api.operations["POST", path]["requestBody"]["content"][JSON]["schema"]
        choices = schema["properties"]["attrs"]["properties"][name]["enum"]
        for choice in choices:
            api.post(path, {"inputs": inputs, "attrs": {name: choice}}).ok()
        refusal = api.post(path, {"inputs": inputs, "attrs": {name: "?"}}).fails(
            422, "bad_attribute"
        )
        assert {*re.findall(r'"(\w+)"', refusal.json()["error"]["message"])} == {*choices}


@pytest.mark.parametrize("name", ["decimal", "delimiter", "missing"])
def test_a_csv_options_choices_are_taken(api, name):
    for choice in api.document["components"]["parameters"][name]["schema"]["enum"]:
        api.put(f"/v1/tensors/c?format=csv&{name}={quote(choice)}", "7\n").ok()


def test_the_other_forms_of_replies(api):
    for name in api.document["components"]["schemas"]["Format"]["enum"]:
        api.get(f"/v1/tensors/W?format={name}").ok()
        api.post(f"/v1/ops/neg?format={name}", {"inputs": ["W"]}).ok()
    for name in api.document["components"]["schemas"]["FormatOfSeveral"]["enum"]:
        api.get(
            f"/v1/tensors?format={name}&limit=1" if name == "json" else f"/v1/tensors?format={name}"
        ).ok()
        api.post(f"/v1/run?format={name}", {"program": "W"}).ok()
    etag = api.get("/v1/tensors/W?encoding=base64&slice=0").ok().headers["ETag"]
    assert api.get("/v1/tensors/W", {"If-None-Match": etag}).status == 304
    api.put("/v1/tensors/n?ttl=60", to_npy(np.array([np.nan, np.inf]))).ok()
    api.get("/v1/tensors/n").ok()
    assert api.put("/v1/tensors/c?format=csv", "Title\n,a,b\n0,1,2\n1,3,4\n").json()["skipped"]

    nodes = [{"name": "s", "op": "sum", "inputs": ["x"], "attrs": {"axis": 0}}]
    api.put("/v1/graphs/g", {"nodes": nodes, "bind": {"x": "b"}}).ok()
    api.get("/v1/graphs/g?format=dot").ok()
    api.post("/v1/graphs/g/grad", {"wrt": ["x"], "store": {"grads/*": "d.*"}, "profile": True}).ok()
    api.post("/v1/ops/neg", {"inputs": ["W"], "store": "V", "profile": True}).ok()

    for path, body in (
        ("/v1/graphs/g/train", {"wrt": ["x"], "optimizer": {"name": "sgd", "lr": 0.1}}),
        ("/v1/run?format=npz", {"program": "W"}),
        ("/v1/ops/neg", {"inputs": ["nothing"]}),
    ):
        job = api.post(path, body, ASYNC).ok().headers["Location"]
        api.get(f"{job}?wait=60").ok()
        api.get(f"{job}/result")
    assert {job["state"] for job in api.get("/v1/jobs").json()["jobs"]} == {"done", "failed"}


@pytest.mark.parametrize(
    "change", [{"outputs": {"y": {"dtype": "float", "shape": []}}}, {"grads": {}}, {"outputs": []}]
)
def test_a_wrong_reply_would_be_noticed(api, change):
    reply = api.post("/v1/run", {"program": "1"}).json()
    with pytest.raises(ValidationError):
        api.validate(reply | change, {"$ref": "#/components/schemas/run"})
