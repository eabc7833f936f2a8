"""npz files and gzip bodies, held to NumPy, zipfile and gzip."""

import gzip
import io
import json
import struct
import zipfile
import zlib

import numpy as np
import pytest
from harness import SAFETENSORS_DTYPES, to_npy

GZIP = {"Content-Encoding": "gzip"}


def to_npz(arrays, save=np.savez):
    file = io.BytesIO()
    save(file, **arrays)
    return file.getvalue()


def to_zip(entries, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return file.getvalue()


def from_npz(reply):
    assert reply.ok().headers["Content-Type"] == "application/x-npz"
    assert zipfile.ZipFile(io.BytesIO(reply.body)).testzip() is None
    return dict(np.load(io.BytesIO(reply.body)))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_goes_both_ways(api, rng, save):
    arrays = {name: (rng.random((3, 4)) * 9).astype(name) for name in SAFETENSORS_DTYPES.values()}
    arrays |= {
        "größe/1": np.asfortranarray(rng.random((300, 700))),
        "empty": np.zeros((0, 2)),
        "scalar.npy": np.array(2.5),
    }
    api.post("/v1/tensors?prefix=m.", to_npz(arrays, save)).ok()
    exported = api.get("/v1/tensors?prefix=m.&format=npz")
    api.post("/v1/tensors?prefix=again.", exported.body).ok()
    got = from_npz(api.get("/v1/tensors?prefix=again.", {"Accept": "application/x-npz"}))
    with zipfile.ZipFile(io.BytesIO(exported.body)) as archive:
        assert sorted(archive.namelist()) == sorted(f"{name}.npy" for name in arrays)
    assert got.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(got[name], array, strict=True)


def test_npz_of_one_of_none_and_of_very_many(api):
    assert from_npz(api.get("/v1/tensors?format=npz")) == {}
    assert api.post("/v1/tensors", to_npz({})).ok().json() == {"tensors": []}
    api.put("/v1/tensors/x?dtype=int8", to_npz({"any": np.arange(3)})).ok()
    assert from_npz(api.get("/v1/tensors/x?format=npz"))["x"].dtype == np.int8
    api.put("/v1/tensors/x", to_npz({"a": 1, "b": 2})).fails(400, "bad_file", "2 tensors")

    api.post("/v1/tensors?prefix=n", {str(i): i for i in range(66000)}).ok()
    many = np.load(io.BytesIO(api.get("/v1/tensors?prefix=n&format=npz").ok().body))
    assert len(many.files) == 66000
    assert many["65999"] == 65999
    api.delete("/v1/tensors?prefix=n").ok()


def test_a_call_may_be_npz_both_ways(api):
    request = {"program": "sum(x * x)", "wrt": ["x"], "store": {"outputs/out": "loss"}}
    body = to_zip([("inputs/x.npy", to_npy([1.0, 2.0])), ("request.json", json.dumps(request))])
    got = from_npz(api.post("/v1/grad?format=npz", body))
    assert got["grads/x"].tolist() == [2, 4]
    assert json.loads(got["reply.json"])["outputs"]["out"]["name"] == "loss"
    assert from_npz(api.post("/v1/ops/neg?format=npz", {"inputs": [3]}))["out"] == -3


def test_a_request_entry_is_read_as_editors_save_it(api):
    def call(encoding):
        request = '{"attrs": {"axis": 0}}'.encode(encoding)
        entries = [("inputs/0.npy", to_npy([[1, 2]])), ("request.json", request)]
        return api.post("/v1/ops/sum", to_zip(entries))

    for encoding in "utf-8-sig", "utf-16":
        assert call(encoding).ok().json()["data"] == [1, 2]
    call("utf-16-be").fails(400, "bad_file", "UTF-16 without its mark")


def test_a_zipped_folder_is_read(api):
    entries = [("d/", ""), ("d/a.npy", to_npy([1])), ("__MACOSX/d/._a.npy", "x")]
    (stored,) = api.post("/v1/tensors", to_zip(entries)).ok().json()["tensors"]
    assert stored["name"] == "d/a"


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_bad_npz_stores_nothing(api):
    npy = to_npy(np.arange(50.0))
    good = to_zip([("a.npy", npy), ("b.npy", npy)])
    at = good.rindex(npy) + 200
    for body, words in [
        (good[:-30], ["cut off"]),
        (good[:at] + b"\xff" + good[at + 1 :], ["CRC", "b.npy"]),
        (to_zip([("a.npy", npy), ("a.npy", npy)]), ["two entries"]),
        (to_zip([("a.npy", npy)], zipfile.ZIP_BZIP2), ["neither stored nor deflated"]),
        (to_zip([("xl/workbook.xml", "")]), ["workbook.xml", "CSV"]),
        (to_npz({"a": 1, "o": np.array([{}])}), ["pickled", "o.npy"]),
    ]:
        api.post("/v1/tensors", body).fails(400, "bad_file", *words)
    assert api.get("/v1/tensors").json()["tensors"] == []
    api.put("/v1/tensors/h?dtype=bfloat16", [1]).ok()
    api.get("/v1/tensors?format=npz").fails(406, "not_acceptable", "bfloat16")


def test_zip64_and_streamed_archives_are_read(api, monkeypatch):
    class Pipe(io.BytesIO):
        def seek(self, *_):
            raise OSError

    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    for file in [io.BytesIO(), Pipe()]:
        np.savez_compressed(file, a=np.eye(2), b=np.arange(3))
        assert b"PK\6\6" in file.getvalue()
        api.post("/v1/tensors", file.getvalue()).ok()
        assert api.load("b").tolist() == [0, 1, 2]
        api.delete("/v1/tensors/b").ok()


def test_a_long_list_of_entries_is_paid_for_or_refused(start):
    def stating(count):
        end64 = struct.pack("<4sQ12x4Q", b"PK\6\6", 44, count, count, 0, 0)
        return b"PK\3\4" + end64 + struct.pack("<4sIQI4s18x", b"PK\6\7", 0, 4, 1, b"PK\5\6")

    folder = zipfile.ZipInfo("d/")
    folder.extra = b"\xfe\xca\0\0" * 16000  # each empty field costs libzip an allocation
    one = to_zip([(folder, "")])
    at, end = one.index(b"PK\1\2"), one.index(b"PK\5\6")
    tail = struct.pack("<4s4x2H2I2x", b"PK\5\6", 100, 100, 100 * (end - at), at)
    with start("--max-memory", "64M").client() as api:
        api.post("/v1/tensors", one).ok()
        assert api.post("/v1/tensors", one[:at] + one[at:end] * 100 + tail).status in (503, 507)
        api.post("/v1/tensors", stating(10**9)).fails(
            413, "too_large", "list of entries", "safetensors"
        )
        ends = struct.pack("<4s4x2H10x", b"PK\5\6", 65535, 65535) * 2000
        api.post("/v1/tensors", ends).fails(413, "too_large", "list of entries")
        lookalike = np.frombuffer(ends + stating(10**9), np.uint8)
        api.post("/v1/tensors", to_npz({"x": lookalike})).ok()
        np.testing.assert_array_equal(api.load("x"), lookalike, strict=True)


def test_any_body_may_be_gzip(api, rng):
    array = rng.integers(0, 3, (500, 400))
    npy = to_npy(array)
    members = gzip.compress(npy[:1000]) + gzip.compress(b"") + gzip.compress(npy[1000:]) + b"\0\0"
    for body, name in [
        (gzip.compress(npy, 1), "GZIP"),
        (members, "x-gzip"),
        (zlib.compress(npy), "deflate"),
    ]:
        api.put("/v1/tensors/x", body, {"Content-Encoding": name}).ok()
        np.testing.assert_array_equal(api.load("x"), array, strict=True)
    api.put("/v1/graphs/g", gzip.compress(b"sum(x)"), GZIP).ok()
    reply = api.post("/v1/graphs/g/run", gzip.compress(b"{}"), GZIP)
    assert reply.ok().json()["outputs"]["out"]["data"] == array.sum()
    api.get("/v1/tensors", GZIP).ok()


def test_bad_gzip_is_explained(api):
    good = gzip.compress(b"[1, 2, 3]")
    for body, words in [
        (good[:-1], "cut off"),
        (good[:-8] + b"\0\0\0\0" + good[-4:], "incorrect data check"),
        (good + b"more", "damaged"),
        (b"[1, 2, 3]", "not gzip"),
    ]:
        api.put("/v1/tensors/x", body, GZIP).fails(400, "bad_request", words)
    api.put("/v1/tensors/x", good).fails(415, "unsupported_media_type", "Content-Encoding: gzip")


def test_the_limit_holds_after_inflating(start):
    with start("--max-body", "64K").client() as api:
        fits = b"[1]".ljust(65536)
        api.put("/v1/tensors/x", gzip.compress(fits), GZIP).ok()
        zeros = {"inputs/0": np.zeros(5000), "inputs/1": np.zeros(5000)}
        for reply in [
            api.put("/v1/tensors/x", gzip.compress(fits + b" "), GZIP),
            api.put("/v1/tensors/x", gzip.compress(fits) + gzip.compress(b" "), GZIP),
            api.put("/v1/tensors/x", gzip.compress(fits * 100), GZIP),
            api.post("/v1/tensors", to_npz(zeros, np.savez_compressed)),
            api.post("/v1/ops/add", to_npz(zeros, np.savez_compressed)),
        ]:
            reply.fails(413, "too_large", "65536", "--max-body")
