"""The stored tensors as a dict."""

import time
from collections.abc import MutableMapping

import numpy as np
import pytest
from harness import wait_until
from numpy.testing import assert_array_equal
from tensord import errors


@pytest.fixture
def store(client):
    return client.tensors


def test_it_is_a_mapping(store):
    assert isinstance(store, MutableMapping) and not store
    store["b"] = [1, 2]
    store.update({"a": np.int8(3)}, c=[True])
    assert {name: (x.dtype.name, x.tolist()) for name, x in store.items()} == {
        "a": ("int8", 3),
        "b": ("float64", [1, 2]),
        "c": ("bool", [True]),
    }
    assert store.pop("a") == 3 and store.get("a") is None and len(store) == 2
    assert "b" in store and not any(name in store for name in ("a", "", "\n", "x" * 256, 1))
    with pytest.raises(KeyError, match='no tensor "a"'):
        del store["a"]
    with pytest.raises(TypeError, match="name is a str"):
        store[0]
    store.clear()
    assert list(store) == []


@pytest.mark.parametrize(
    "name",
    ["a/b", "/", ".", "..", "a b+c", "50%2F", "?x=1&y#", "é温度🙂", "__metadata__", "NaN", '"\\'],
)
def test_any_name(store, api, name):
    store[name] = np.arange(3)
    assert_array_equal(api.load(name), [0, 1, 2])
    store.update({name: np.arange(3) * 2})
    store[name, 0] = 7
    assert list(store) == [name] and list(store.under(name)) == [""]
    assert_array_equal(store[name, :2], [7, 2])
    del store[name]
    assert name not in store


def test_pages_and_prefixes(store):
    names = [f"{i:04} &+" for i in range(2100)]
    many = store.under("many/")
    many.update(dict.fromkeys(names, 0))
    store["other"] = 1
    assert list(many) == names and len(store) == 2101
    assert many.describe(names[5]).name == "many/0005 &+"
    many.clear()
    assert list(store) == ["other"]


@pytest.mark.parametrize(
    "index",
    [
        np.s_[1,],
        np.s_[-1, ::2],
        np.s_[:, 1:, ::-1],
        np.s_[..., np.int64(2)],
        np.s_[1, 2, 3],
        np.s_[:0,],
    ],
    ids=str,
)
def test_slices_are_numpys(store, index):
    x = store["x"] = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    part = store[("x", *index)]
    assert part.shape == x[index].shape
    assert_array_equal(part, x[index])
    for value in (-part, 0.5):
        store[("x", *index)] = x[index] = value
        assert_array_equal(store["x"], x)


@pytest.mark.parametrize("index", [[0, 1], True, 0.5, "0", np.array([0, 1])], ids=str)
def test_other_indices_are_refused(store, index):
    store["x"] = [1, 2]
    with pytest.raises(TypeError):
        store["x", index]
    with pytest.raises(IndexError):
        store["x", 2]


def test_ttl(store):
    assert store.put("later", 1, ttl=3600).expires == pytest.approx(time.time() + 3600, abs=120)
    store.put_all({"soon": 1}, ttl=0.02)
    wait_until(lambda: list(store) == ["later"])


def test_conditions(store):
    first = store.put("x", 1, if_absent=True)
    store.put("x", 2, if_version=first.version)
    for condition in ({"if_absent": True}, {"if_version": first.version}):
        with pytest.raises(errors.PreconditionFailed):
            store.put("x", 3, **condition)
    assert store["x"] == 2


def test_an_update_is_all_or_none(store):
    with pytest.raises(errors.BadTensor, match="ragged"):
        store.update(good=np.ones(2), bad=[[1], [2, 3]])
    store.update()
    assert not store


def test_files(store, tmp_path):
    (tmp_path / "t.CSV").write_text('Readings\n"a, b";c;d\n1;2;NA\n4;5;6\n')
    read = store.put_file("t", tmp_path / "t.CSV", columns=["d", "a, b"], missing="nan")
    assert (read.columns, read.skipped) == (["d", "a, b"], [{"row": 1, "why": "title"}])
    assert_array_equal(store["t"], [[np.nan, 1], [6, 4]])
    np.save(tmp_path / "x.npy", np.eye(2))
    assert store.put_file("x", tmp_path / "x.npy", dtype="int8").bytes == 4
