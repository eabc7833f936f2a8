"""NumPy's habits in programs: properties, shapes without brackets, unpacking and assigning."""

import numpy as np
import pytest
from harness import Daemon
from numpy.testing import assert_array_equal

X = np.arange(24.0).reshape(2, 3, 4)


def attempt(api, program, **keys):
    return api.post("/v1/run", {"program": program, **keys})


@pytest.mark.parametrize(
    "program",
    [
        "out = x.shape",
        "out = [x.shape[0], x.shape[-1], x.size, x.ndim, len(x), len(x.shape)]",
        "out = x.T.shape",
        "out = x.T.T.shape[1:]",
        "out = [(x * 2).shape[1], x[0].size, x.sum(0).ndim, len(x[0])]",
        "x = x[0]; a = x.shape; x = x.T; out = [a[0], x.shape[0]]",
        "out = zeros(x.shape)",
        "out = x.sum() / x.size",
        "out = x[x.shape[0] - 1, :len(x)]",
        "out = x.reshape(x.shape[0], -1)",
        "out = x.reshape(-1, 1)",
        "out = x.transpose(1, 0, 2)",
        "n, m, k = x.shape; out = x.reshape(n * m, k)",
        "n, = x[0, 0].shape; out = n",
        "a, b = x; a, b = b, a + b; out = a * b",
        "out = 3 * x; out += 1; out *= x - 2; out -= x; out **= 2; out //= 7; out %= 5; out /= 2",
        "x += 1; out = x <= 3",
        "x[0] = 1; x[1, ::-2, 1:] = [7, 8, 9]; x[..., -1] = x[..., 0] * 2; out = x",
        "x[1] += x[0]; x[:, None, 1] **= 2; x[:, 1:] -= x[:, :-1]; x[:0] = 5; out = x",
        "out = zeros(3); out[len(x)] = 4; out[0] += 1",
        "i = x[0, 0].argmin() - 1; x[i] *= 2; x[0, i, 1:] = [5, 6, 7]; x[..., i] = 3; out = x",
        "out = x[0, 0, 1] == 1",
        "out = zeros(x.shape, x.dtype) + (x > 3).astype(x.T.dtype)",
        "kind = (x > 3).dtype; out = zeros(2, kind)",
    ],
)
def test_a_program_means_what_it_means_in_python(api, program):
    names = {"x": X.copy(), "zeros": np.zeros}
    exec(program, names)
    assert_array_equal(api.run(program, x=X), np.array(names["out"]), strict=True)
    api.store("x", X)
    assert_array_equal(api.run(program), names["out"])


def test_integers_make_one_list_where_they_can_mean_nothing_else(api):
    assert_array_equal(api.run('ones(3, 2, "int8")'), np.ones((3, 2), "int8"), strict=True)
    assert api.run('zeros(n, d, dtype="bool")', n=1, d=2).shape == (1, 2)
    assert api.run("zeros(n, 2)", n=[3]).shape == (3, 2)  # as R sends a number
    assert api.run("tile(x, 2, 1, 1)", x=X).shape == (4, 3, 4)
    assert api.run("normal(3, 5, 0)").tolist() == [5, 5, 5]
    assert api.run("sum(x, 0, 1)", x=X).shape == (1, 3, 4)
    api.put("/v1/graphs/blank", "zeros(3, kind)").ok()
    assert api.run('call("blank", kind="int8")').dtype == np.int8
    assert api.run('call("blank", kind=2)').shape == api.run("zeros(3, d)", d=2).shape == (3, 2)
    assert_array_equal(
        api.run("ones(3, 2, n.dtype)", n=np.int8(1)), np.ones((3, 2), "int8"), strict=True
    )
    assert api.run("zeros(3, x.size)", x=X).shape == (3, 24)
    attempt(api, "zeros([3], d)", inputs={"d": 2}).fails(422, "bad_attribute", "in one list")


def test_a_sum_of_shapes_is_refused_as_python_would_join_them(api):
    api.store("x", X)
    for program in (
        "zeros(x.shape + (1,))",
        "zeros((5,) + x.shape[1:])",
        "zeros(x.shape[:1] + (x * 2).shape[-1:])",
        "s = x.T.shape; s += (len(x),); zeros(s)",
    ):
        attempt(api, program).fails(422, "unsupported", "concat([x.shape, [1]])", "program:1:")
    assert api.run("zeros(concat([x.shape, [1]]))").shape == (2, 3, 4, 1)
    assert api.run("zeros(shape(x) + [0, 2, 2])").shape == (2, 5, 6)
    assert api.run("x.shape[0] + [1, 2]").tolist() == [3, 4]
    assert api.run("prior.shape + [1, 2]", **{"prior.shape": 5}).tolist() == [6, 7]


def test_assigning_to_a_part_changes_only_that_name(api):
    api.store("x", np.float32([1, 2, 3]))
    got = api.call("grad", "y = x; x[i] *= 5; x[0] = 0; sum(x + y)", inputs={"i": 1}, wrt=["x"])
    assert_array_equal(got["grads/x"], np.float32([1, 6, 2]), strict=True)
    assert api.load("x").tolist() == [1, 2, 3]
    assert api.run("y = zeros(2); y[i] = x[0]", i=1).dtype == np.float32
    assert api.run("y = zeros(2); y[i] = 1; y * x[0]", i=1).dtype == np.float32
    attempt(api, "x[i] = 0", inputs={"i": 3}).fails(422, "index_out_of_range", "program:1:")
    attempt(api, "x[1:] = x").fails(422, "shape_mismatch", "program:1:7")


def test_the_advice_on_where_gives_numpys_result(api):
    mask = X[0] % 3 > 0
    for op, more in ("sum", {}), ("mean", {}), ("max", {"initial": 0}), ("all", {}):
        error = attempt(api, f"{op}(x, where=mask)").json()["error"]
        got = api.run(error["message"].partition("; write ")[2], x=X, mask=mask)
        assert got == getattr(np, op)(X, where=mask, **more)


def test_a_comparison_with_a_negative_is_not_called_an_arrow(api):
    for program in "mu < -2", "mu<2-1", "where(mu<-2, 0, 1)":
        assert "assign" not in attempt(api, program).json()["error"]["message"]


def test_a_stored_graph_keeps_its_properties_through_a_restart(start, tmp_path):
    program = "n, d = x.shape; y = zeros(n, x.dtype); y[0] = x.T.size * x[0, 0]; y"
    with Daemon("--data-dir", str(tmp_path)) as daemon, daemon.client() as api:
        api.put("/v1/graphs/g", program).ok()
        before = api.get("/v1/graphs/g").json()
    with start("--data-dir", str(tmp_path)).client() as api:
        assert api.get("/v1/graphs/g").json() == before and before["free"] == ["x"]
        api.put("/v1/graphs/copy", before).ok()
        assert b"_ with [0] = _" in api.get("/v1/graphs/copy?format=dot").body
        for name in "g", "copy":
            got = api.run(f'call("{name}")', x=np.ones((2, 3), "int8"))
            assert_array_equal(got, np.int8([6, 0]), strict=True)


def test_a_name_that_looks_like_a_property_wins_if_it_has_a_tensor(api):
    program = "sum(x) * x.size"
    assert api.run(program, x=[1, 2]) == 6
    assert api.run(program, **{"x": [1, 2], "x.size": 5}) == 15
    assert api.run(f"x.size = 4; {program}", x=[1, 2]) == 12
    api.store("other", np.array(7.0))
    keys = {"inputs": {"x": [1, 2]}}
    assert api.call("run", program, bind={"x.size": "other"}, **keys)["outputs/out"] == 21
    attempt(api, program, signature=[{"name": "x.size"}], **keys).fails(422, "unknown_name")
    attempt(api, "x * `x.size`", **keys).fails(422, "unknown_name", '"x.size"')
    assert api.put("/v1/graphs/g", program).json()["free"] == ["x"]
    assert b"size(_)" in api.get("/v1/graphs/g?format=dot").body
    for stored, want in (None, 6), (10.0, 30):
        if stored:
            api.store("x.size", np.array(stored))
        assert api.post("/v1/graphs/g/run", keys).json()["outputs"]["out"]["data"] == want
    assert api.get("/v1/graphs/g").json()["free"] == ["x", "x.size"]
    assert api.call("grad", program, wrt=["x.*"], **keys)["grads/x.size"] == 3


def test_with_neither_reading_it_is_a_name(api):
    assert api.put("/v1/graphs/g", "2 * batch.size").json()["free"] == ["batch.size"]
    attempt(api, "2 * batch.size").fails(422, "unknown_name", '"batch" to take the size', ":1:5")
    api.store("batch.size", np.array(4.0))
    assert api.run('call("g")') == 8


def test_properties_in_called_graphs(api):
    api.put("/v1/graphs/g", "ones(v.shape)").ok()
    api.put("/v1/graphs/bound", {"program": "v * v.size", "bind": {"v.size": "k"}}).ok()
    assert api.run('call("g", v=x).sum() + x.ndim', x=X) == 27
    assert api.run('call("g")', v=[5, 6]).tolist() == [1, 1]
    assert api.run('call("g", v.shape=[3])').tolist() == [1, 1, 1]
    assert api.run('call("bound", v=2)', k=5) == 10


def test_gradients_run_through_them(api):
    got = api.call("grad", "a, b = x; s = a * b; s.sum() / s.size", inputs={"x": X}, wrt=["*"])
    assert_array_equal(got["grads/x"], X[::-1] * (1 / 12))


def test_mistakes_have_their_cause_and_place(api):
    for program, status, code, *words in (
        ("y = x\nn, d = y.shape", 422, "shape_mismatch", "2 names", "[3]", "program:2:1"),
        ("a, b = 1", 422, "shape_mismatch", "2 names"),
        ("a, b = x, x, x", 400, "syntax_error", "2 names for 3 values"),
        ("a, pi = x", 400, "syntax_error", "literal", "program:1:4"),
        ("a, b += x", 400, "syntax_error"),
        ("len(sum(x))", 422, "shape_mismatch", "scalar"),
        ("x.dtype", 422, "bad_dtype", "only an attribute"),
        ("x[0 = 1", 400, "syntax_error"),
        ("x[] = 1", 400, "syntax_error", "program:1:3"),
        ("sum(x).real", 400, "syntax_error", ".shape"),
    ):
        attempt(api, f"{program}; ", inputs={"x": X} if "x" in program else {}).fails(
            status, code, *words
        )


@pytest.mark.parametrize(
    ("op", "body", "at"),
    [
        ("sum", {"inputs": [[1]], "attrs": {"axis": 3}}, "attrs/axis"),
        ("sum", {"inputs": [[1]], "attrs": {"keepdims": True, "dim": 3}}, "attrs/dim"),
        ("sum", {"inputs": [[1], 3]}, "inputs/1"),
        ("sum", {"inputs": [[1]], "attrs": {"axis": 0, "keepdims": 7}}, "attrs/keepdims"),
        ("sum", {"inputs": [[1]], "attrs": {"axs": 0}}, "attrs/axs"),
        ("sum", {"inputs": [[1], 0], "attrs": {"axis": 0}}, "attrs/axis"),
        ("exp", {"inputs": [1, 2]}, "inputs/1"),
        ("add", {"inputs": [1]}, "inputs/1"),
        ("reshape", {"inputs": [[1]]}, "attrs/shape"),
        ("cumsum", {"inputs": [[[1]]]}, "attrs/axis"),
        ("cast", {"inputs": [1], "attrs": {"dtype": "flot"}}, "attrs/dtype"),
        ("topk", {"inputs": [[1]], "attrs": {"k": 2, "axis": 0}}, "attrs/k"),
        ("slice", {"inputs": [[1]], "attrs": {"index": "4"}}, "attrs/index"),
        ("zeros", {"attrs": {"shape": [-1]}}, "attrs/shape"),
        ("concat", {"inputs": []}, "inputs"),
        ("matmul", {"inputs": [[1, 2], [1]]}, "inputs"),
        ("trace", {"inputs": [[1]]}, "inputs/0"),
        ("take", {"inputs": [[1], [4]]}, "inputs/1"),
    ],
)
def test_a_single_ops_error_has_its_path(api, op, body, at):
    assert api.post(f"/v1/ops/{op}", body).json()["error"].get("at") == at
