"""The routes under /v1/tensors."""

import io
from urllib.parse import quote

import numpy as np
import pytest
from harness import (
    assert_same,
    from_safetensors,
    to_array,
    to_npy,
    to_safetensors,
)

RAW = {"Content-Type": "application/octet-stream"}


def names(api, query=""):
    return [t["name"] for t in api.get(f"/v1/tensors?{query}").ok().json()["tensors"]]


def test_create_replace_delete(api):
    created = api.put("/v1/tensors/W", [[1, 2], [3, 4]])
    version = created.json()["version"]
    description = {"name": "W", "dtype": "float64", "shape": [2, 2], "bytes": 32}
    assert (created.status, created.json()) == (201, description | {"version": version})
    assert created.headers["ETag"] == f'"{version}"'
    assert api.get("/v1/tensors/W?data=false").json() == created.json()
    assert api.get("/v1/tensors/W").json() == created.json() | {"data": [[1, 2], [3, 4]]}

    replaced = api.put("/v1/tensors/W", 5)
    assert replaced.status == 200 and replaced.json()["version"] > version
    deleted = api.delete("/v1/tensors/W")
    assert (deleted.status, deleted.body) == (204, b"")
    api.delete("/v1/tensors/W").fails(404, "not_found", '"W"')
    assert api.put("/v1/tensors/W", 5).json()["version"] > replaced.json()["version"]


def test_a_missing_tensor_is_offered_the_nearest(api):
    api.store("weights", np.zeros(1))
    api.get("/v1/tensors/wieghts").fails(404, "not_found", 'did you mean "weights"')


def test_a_reply_is_a_valid_upload(api):
    x = np.array([[1.5, np.nan, -np.inf]], np.float32)
    api.store("x", x)
    api.put("/v1/tensors/y", api.get("/v1/tensors/x").body).ok()
    assert_same(api.load("y"), x)


def test_a_name_as_the_body_copies(api):
    api.store("x", np.arange(3, dtype=np.int16))
    api.put("/v1/tensors/y", '"x"').ok()
    api.put("/v1/tensors/z?dtype=float32", '"x"').ok()
    api.delete("/v1/tensors/x").ok()
    assert_same(api.load("y"), np.arange(3, dtype=np.int16))
    assert_same(api.load("z"), np.arange(3, dtype=np.float32))
    api.put("/v1/tensors/y", '"x"').fails(404, "not_found", '"x"')


@pytest.mark.parametrize("name", ["a/b", "a b+c", "100%", "%2F", "é✓", '"\\', "?#&=", "x" * 255])
def test_names(api, name):
    assert api.store(name, np.ones(1))["name"] == name
    assert names(api, f"prefix={quote(name, safe='')}") == [name]


@pytest.mark.parametrize(
    "name",
    ["", "a%00b", "a%0Ab", "%7F", "%FF", "%C0%AF", "%ED%A0%80", "a%", "a%2", "%zz", "x" * 256],
)
def test_bad_names(api, name):
    api.put(f"/v1/tensors/{name}", [1]).fails(400, "bad_request")
    assert names(api) == []


def test_plus_is_a_space_only_in_the_query(api):
    api.put("/v1/tensors/a+b", 1).ok()
    api.put("/v1/tensors/a%20b", 1).ok()
    assert names(api, "prefix=a+") == ["a b"]
    assert names(api, "prefix=a%2B") == ["a+b"]


def test_conditional_writes(api):
    old = api.put("/v1/tensors/x", [1], {"If-None-Match": "*"}).ok().headers["ETag"]
    api.put("/v1/tensors/x", [2], {"If-None-Match": "*"}).fails(412, "precondition_failed")
    new = api.put("/v1/tensors/x", [3], {"If-Match": f'"0", {old}'}).ok().headers["ETag"]
    for method in "PUT", "PATCH", "DELETE":
        for stale in old, f"W/{new}":
            reply = api.request(method, "/v1/tensors/x", [4], {"If-Match": stale})
            reply.fails(412, "precondition_failed", new.strip('"'))
    api.put("/v1/tensors/y", [1], {"If-Match": "*"}).fails(412, "precondition_failed")
    assert api.load("x") == [3]
    api.delete("/v1/tensors/x", {"If-Match": new}).ok()


def test_conditional_reads(api):
    tag = api.put("/v1/tensors/x", [1]).headers["ETag"]
    for held in tag, f"W/{tag}", f'"0", {tag}', "*":
        reply = api.get("/v1/tensors/x", {"If-None-Match": held})
        assert (reply.status, reply.headers["ETag"], reply.body) == (304, tag, b"")
    api.put("/v1/tensors/x", [2]).ok()
    assert api.get("/v1/tensors/x", {"If-None-Match": tag}).json()["data"] == [2]


SLICES = {
    "0:2,::2,-1": np.s_[0:2, ::2, -1],
    "1": np.s_[1],
    "1,2,3": np.s_[1, 2, 3],
    "...,::-2": np.s_[..., ::-2],
    ":,3:1": np.s_[:, 3:1],
    "-100:100,1:": np.s_[-100:100, 1:],
}


@pytest.mark.parametrize("text", SLICES)
def test_slices(api, text):
    x = np.arange(60, dtype=np.int32).reshape(3, 4, 5)
    api.store("x", x)
    part = np.asarray(x[SLICES[text]])
    assert_same(to_array(api.get(f"/v1/tensors/x?slice={text}").ok().json()), part)
    assert_same(np.load(io.BytesIO(api.get(f"/v1/tensors/x?slice={text}&format=npy").body)), part)
    for value in -1, np.asarray(-2 * part):
        assert api.patch(f"/v1/tensors/x?slice={text}", value).status == 200
        x[SLICES[text]] = value
        assert_same(api.load("x"), x)


def test_a_patch_takes_the_stored_dtype(api):
    api.store("x", np.zeros(3, np.int64))
    api.store("seven", np.float32(7))
    api.patch("/v1/tensors/x?slice=0", 2**53 + 1).ok()
    api.patch("/v1/tensors/x?slice=1:2&dtype=int8", b"\xff", RAW).ok()
    api.patch("/v1/tensors/x?slice=2", '"seven"').ok()
    assert_same(api.load("x"), np.array([2**53 + 1, -1, 7]))


def test_a_bad_patch_changes_nothing(api):
    before = api.store("x", np.zeros(3, np.uint8))
    api.store("half", np.float64(0.5))
    for value in 300, 1.5, to_npy(np.int32(-1)), '"half"':
        api.patch("/v1/tensors/x?slice=0", value).fails(400, "bad_tensor", "uint8")
    api.patch("/v1/tensors/x?slice=0:2", [1, 2, 3]).fails(422, "shape_mismatch")
    api.patch("/v1/tensors/x?slice=3", 1).fails(422, "index_out_of_range")
    api.patch("/v1/tensors/y?slice=0", 1).fails(404, "not_found")
    assert api.get("/v1/tensors/x?data=false").json() == before


def test_listing_in_pages(api, rng):
    stored = {f"{group}.{i}" for group in "abé" for i in range(700)}
    api.post("/v1/tensors", dict.fromkeys(rng.permutation(sorted(stored)).tolist(), 0)).ok()
    for query, prefix, sizes in ("", "", [1000, 1000, 100]), ("limit=350", "b.", [350, 350]):
        pages, after = [], ""
        while after is not None:
            page = api.get(f"/v1/tensors?{query}&prefix={prefix}&after={quote(after)}").json()
            pages.append([t["name"] for t in page["tensors"]])
            after = page["next"]
        assert [len(page) for page in pages] == sizes
        listed = [name for page in pages for name in page]
        assert listed == sorted(name for name in stored if name.startswith(prefix))
    for limit in "0", "-1", "ten", "":
        api.get(f"/v1/tensors?limit={limit}").fails(400, "bad_request", "limit")


def test_import_and_export(api, rng):
    model = {"W": rng.normal(size=(200, 200)), "b": np.arange(3, dtype=np.int8)}
    api.store("other", np.ones(1))
    reply = api.post("/v1/tensors?prefix=m.", to_safetensors(model)).ok().json()
    assert sorted(t["name"] for t in reply["tensors"]) == ["m.W", "m.b"]
    exported = api.get("/v1/tensors?prefix=m.", {"Accept": "application/x-safetensors"})
    arrays = from_safetensors(exported.ok().body)
    assert arrays.keys() == model.keys()
    for name, array in model.items():
        assert_same(arrays[name], array)


def test_an_import_is_all_or_nothing(api):
    api.store("c", np.ones(1))
    api.post("/v1/tensors", {"a": 1, "b": [[1], [2, 3]]}).fails(400, "bad_tensor")
    api.post("/v1/tensors?prefix=p", {"a": 1, "b" * 255: 2}).fails(400, "bad_request", "255")
    reply = api.post("/v1/tensors", {"a": 1, "c": 2}, {"If-None-Match": "*"})
    reply.fails(412, "precondition_failed", '"c"')
    assert names(api) == ["c"]


def test_an_import_can_swap(api):
    api.post("/v1/tensors", {"a": 1, "b": 2}).ok()
    api.post("/v1/tensors", {"a": "b", "b": "a"}).ok()
    assert (api.load("a"), api.load("b")) == (2, 1)


def test_deleting_by_prefix(api):
    api.post("/v1/tensors", dict.fromkeys(["l", "m", "m.a", "m.b", "m/", "n"], 0)).ok()
    for query in "", "?prefix=":
        api.delete(f"/v1/tensors{query}").fails(400, "bad_request", "prefix")
    assert api.delete("/v1/tensors?prefix=m.").json() == {"deleted": 2}
    assert api.delete("/v1/tensors?prefix=m.").json() == {"deleted": 0}
    assert names(api) == ["l", "m", "m/", "n"]


def test_workspaces_are_apart(api, daemon):
    api.store("x", np.ones(1))
    api.put("/v1/graphs/g", "x + 1").ok()
    with daemon.client() as default:
        default.get("/v1/tensors/x").fails(404, "not_found")
        default.post("/v1/graphs/g/run", {}).fails(404, "not_found")
        default.post("/v1/run", {"program": "x + 1"}).fails(422, "unknown_name")
    api.get("/v1/tensors", {"Tensord-Workspace": "w" * 256}).fails(400, "bad_request", "Workspace")


def test_an_error_has_no_headers_of_the_reply_that_it_replaces(api):
    api.store("x", np.ones((1, 1, 1)))
    assert "ETag" in api.get("/v1/tensors/x").ok().headers
    for query, status in ("slice=5", 422), ("format=csv", 406):
        reply = api.get(f"/v1/tensors/x?{query}")
        assert reply.status == status and "ETag" not in reply.headers


def test_formats_that_do_not_fit(api):
    api.store("x", np.ones(1))
    api.get("/v1/tensors/x", {"Accept": "image/png"}).fails(406, "not_acceptable")
    api.get("/v1/tensors/x?format=nyp").fails(400, "bad_request", "npy")
    api.get("/v1/tensors/x?encoding=hex").fails(400, "bad_request", "base64")
    api.get("/v1/tensors/x?data=maybe").fails(400, "bad_request", "maybe")
    for header in {"Content-Type": "image/png"}, {"Content-Encoding": "compress"}:
        api.put("/v1/tensors/x", [1], header).fails(415, "unsupported_media_type")
