"""The language: its page's examples, grad(), call(), computed attributes and the type rules."""

import json
import re

import numpy as np
import pytest
from harness import ROOT
from numpy.testing import assert_allclose, assert_array_equal

PAGE = (ROOT / "docs/programs.md").read_text()
EXAMPLES = "\n\n".join(re.findall(r"```python\n(.*?)\n```", PAGE, re.DOTALL)).split("\n\n")


def attempt(api, program, **keys):
    return api.post("/v1/run", {"program": program, **keys})


def define(api, **graphs):
    for name, definition in graphs.items():
        api.put(f"/v1/graphs/{name}", definition).ok()


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_pages_examples(api, example):
    for name, data in re.findall(r"`(\w+)` (?:stored )?as `(\[.*?\])`", PAGE):
        api.store(name, np.float32(json.loads(data)))
    define(api, model=re.search(r"`(.*)` stored as `model`", PAGE)[1].split("`")[-1])
    want = example.split("=> ")[1]
    if re.fullmatch("[a-z_]+", want):
        attempt(api, example).fails(422, want)
    else:
        assert api.run(example).tolist() == json.loads(want)


def test_the_pages_request(api):
    path, body, want = re.search(r"curl localhost:8470(\S+) -d '(.*)'\n# (.*)", PAGE).groups()
    assert api.post(path, body).ok().json() == json.loads(want)


# ---- grad() ----

X = np.array([0.5, -1.5, 2.0])


@pytest.mark.parametrize(
    ("program", "want"),
    [
        ("grad(grad(grad(grad(sin(2 * x), x), x), x), x)", 16 * np.sin(2 * X)),
        ("grad(grad(grad(x, x), x), x)", 0 * X),
        ("a = 2 * x; b = 2 * x; grad(a + b, a)", 1 + 0 * X),
        ("a = x * 1; grad(a * x, a)", X),
        ("a = x.T; grad(a * x, a)", X),
        ("a = x; grad(a * x, a)", 2 * X),
        ("h = x * x; grad(grad(h * h * x, h), x)", 6 * X**2),
        ("grad(x * grad(x * x, x), x)", 4 * X),
        ("c = 2.0; grad(c * c * x, c)", 4 * X.sum()),
        ("c = [1.0, 2, 3]; grad(c * x, c)", X),
        ("c = [x[0], x[1]]; grad(c * c, c)", 2 * X[:2]),
        ("grad(floor(x), x)", 0 * X),
        ("grad(grad(cumsum(x) ** 2, x)[0], x)", [6, 4, 2]),
        ("grad(grad(grad(sort(x)[0] ** 3, x), x), x)", [0, 6, 0]),
        ("grad(grad(trace(diag(x) @ diag(x)), x), x)", [2, 2, 2]),
    ],
)
def test_grad(api, program, want):
    assert_allclose(api.run(program, x=X), want, rtol=1e-13)


def test_the_verbs_differentiate_grad(api):
    program = "u = sin(a * t); sum((grad(grad(u, t), t) + u) ** 2)"
    got = api.call("grad", program, inputs={"a": 2.0, "t": X}, wrt=["a"])
    residual, by_a = -3 * np.sin(2 * X), -4 * np.sin(2 * X) - 3 * X * np.cos(2 * X)
    assert_allclose(got["grads/a"], np.sum(2 * residual * by_a))


@pytest.mark.parametrize(
    "program",
    ["y = x * 2; grad(x, y)", "grad(x * 2, x * 1)", "n = 2; grad(x * n, n)", "grad(x > 0, x)"],
)
def test_grad_refuses(api, program):
    attempt(api, program, inputs={"x": X}).fails(422, "not_differentiable", "program:1:")


# ---- call() ----


def test_calls_nest_and_are_differentiated(api):
    define(api, square="v * v", fourth='call("square", v=call("square", v=u))')
    assert_allclose(
        api.run('grad(call("fourth", u=x) + call("square", v=x), x)', x=X), 4 * X**3 + 2 * X
    )


def test_a_graph_that_holds_grad_sees_only_its_own_use_of_an_argument(api):
    define(api, partial="grad(a * a * b, a)")
    assert_allclose(api.run('call("partial", a=x, b=x)', x=X), 2 * X**2)
    assert_allclose(api.run('grad(call("partial", a=x, b=x), x)', x=X), 4 * X)
    assert_allclose(api.run('call("partial", a=b)', b=X), 2 * X**2)
    assert api.run('call("partial", a=1.5, b=2) * x', x=np.float32(1)).dtype == np.float32


def test_arguments_can_be_attributes(api):
    define(api, fold="cast(reshape(v, to), kind)")
    got = api.run('call("fold", v=x, to=[1, -1], kind="int8")', x=X)
    assert_array_equal(got, np.int8([[0, -1, 2]]), strict=True)


def test_output_picks_a_value_and_needs_only_its_inputs(api):
    define(api, g={"program": "h = 2 * v; loss = h - y; other = -h", "outputs": ["loss", "other"]})
    assert api.run('call("g", v=3, y=1)') == 5
    assert api.run('call("g", v=3, output="h")') == 6
    attempt(api, 'call("g", v=3)').fails(422, "unknown_name", '"y"')
    attempt(api, 'call("g", v=3, output="los")').fails(422, "unknown_name", '"loss"')
    attempt(api, 'call("g", vv=3)').fails(422, "unknown_name", '"v"')
    attempt(api, 'call("g", v=1, v=2)').fails(422, "bad_attribute", "twice")


def test_bound_names_become_the_callers(api):
    define(api, layer={"program": "v * W", "bind": {"W": "layer.W"}}, outer='call("layer", v=x)')
    api.post("/v1/tensors", {"layer.W": 2, "W": 100, "spare": 5, "x": 3}).ok()
    program = 'W = 7; call("outer") + W'
    got = api.call("grad", program, wrt=["layer.*"])
    assert (got["outputs/out"], got["grads/layer.W"]) == (13, 3)
    assert api.run(program, **{"layer.W": 4}) == 19
    assert api.call("run", program, bind={"layer.W": "spare"})["outputs/out"] == 22


def test_cycles(api):
    define(api, a='call("b", x=x)', b="x")
    api.put("/v1/graphs/b", 'call("a", x=x)')
    attempt(api, '1 + call("a", x=1)').fails(422, "unsupported", "cycle", "program:1:5")
    define(api, b="x + 1")
    assert api.run('call("a", x=1) + call("b", x=1)') == 4


def test_depth(api):
    define(api, g0="x + 1", **{f"g{i}": f'call("g{i - 1}", x=x) + 1' for i in range(1, 17)})
    assert api.run('call("g15", x=0)') == 16
    for program in 'call("g16", x=0)', 'call("g8", x=0) + call("g16", x=0)':
        attempt(api, program).fails(413, "too_large", "16")


def test_calls_that_multiply_meet_the_node_limit(api):
    wide = {f"g{i}": " + ".join([f'call("g{i - 1}", x=x)'] * 30) for i in range(1, 4)}
    define(api, g0="x + 1", **wide)
    attempt(api, " + ".join(['call("g3", x=1)'] * 30)).fails(413, "too_large", "nodes")


def test_a_signatures_words_hold_within_each_call(api):
    signature = [{"name": name, "dtype": "float32", "shape": ["n"]} for name in "ab"]
    define(api, g={"program": "sum(a * b)", "signature": signature}, h='call("g", a=v, b=v)')
    for name, a, b in ("g", "a=[1, 2], b=[3, 4]", "a=[5], b=[1]"), ("h", "v=[1, 3, 1]", "v=[1, 2]"):
        got = api.run(f'call("{name}", {a}) + call("{name}", {b})')
        assert_array_equal(got, np.float32(16), strict=True)
    attempt(api, 'call("g", a=[1, 2], b=[3])').fails(422, "shape_mismatch", "n = 2")
    reply = api.post("/v1/graphs/g/run", {"inputs": {"a": [1, 2], "b": [3]}})
    reply.fails(422, "shape_mismatch", '"b"', "n = 2")


def test_bind_and_signature_are_checked_against_the_called_graphs(api):
    define(api, model="weight * 2")
    api.store("weight", np.float64(1))
    api.store("tuned", np.float64(5))
    assert api.call("run", 'call("model")', bind={"weight": "tuned"})["outputs/out"] == 10
    for keys in {"bind": {"wieght": "tuned"}}, {"signature": [{"name": "wieght"}]}:
        reply = attempt(api, 'call("model")', **keys)
        reply.fails(422, "unknown_name", 'did you mean "weight"', *keys)


def test_bare_numbers_are_read_in_the_signatures_dtype(api):
    odd = 2**53 + 1
    keys = {"signature": [{"name": "x", "dtype": "int64"}]}
    for x in [odd], {"data": [odd]}:
        assert api.call("run", "x", inputs={"x": x}, **keys)["outputs/out"].tolist() == [odd]
    attempt(api, "x", inputs={"x": [1, None]}, **keys).fails(400, "bad_tensor", "null")
    keys = {"signature": [{"name": "x", "dtype": "float32"}]}
    attempt(api, "x", inputs={"x": [1, 1e60]}, **keys).fails(422, "bad_dtype", "[1]", "inputs/x")


def test_a_signature_refuses_what_does_not_fit(api):
    keys = {"signature": [{"name": "i", "dtype": "uint8"}]}
    assert api.call("run", "i + 1", inputs={"i": [255]}, **keys)["outputs/out"] == 0
    for value in 256, 0.5:
        attempt(api, "i + 1", inputs={"i": [value]}, **keys).fails(422, "bad_dtype", "uint8")


@pytest.mark.parametrize(
    ("program", "want"),
    [
        ("a = 3.0; grad([a, 2.0] ** 2, a)", 6),
        ("a = 3.0; grad([[1, a], [a, a]] ** 2, a)", 18),
        ("a = [1.0, 2.0]; grad([a, a] ** 2, a)", [4, 8]),
        ('a = 3.0; grad(call("twice", v=a), a)', 12),
        ('a = [1.0, 2.0]; grad(call("twice", v=a), a)', [4, 8]),
        ('a = call("same", v=3.0); grad([a, a] ** 2, a)', 12),
    ],
)
def test_grad_by_a_named_literal_runs_through_lists(api, program, want):
    define(api, twice="[v, v] ** 2", same="v")
    assert_array_equal(api.run(program), np.float64(want), strict=True)


def test_grad_by_a_list_of_operands_is_refused(api):
    reply = attempt(api, "a = [x, x]; grad(concat(a), a)", inputs={"x": [1, 2]})
    reply.fails(422, "not_differentiable", "concat", "stack x first")


def test_a_literal_that_is_no_tensor_has_a_place(api):
    attempt(api, "a = 1\nb = [[1, 2], [3]]").fails(400, "bad_tensor", "program:2:5")
    attempt(api, "a = 1\nb = 'a'").fails(422, "bad_dtype", "program:2:5")


# ---- Attributes that are computed ----


@pytest.mark.parametrize(
    ("program", "want"),
    [
        ("reshape(x, [n, -1])", lambda x, n: x.reshape(n, -1)),
        ("x[n - 1 : : n]", lambda x, n: x[n - 1 :: n]),
        ("x[:1] + arange(sum([n, n]))", lambda x, n: x[:1] + np.arange(2 * n)),
        ("topk(x, argsort([2.5, n])[0] + 1)", lambda x, n: x[::-1][: 1 + (n < 2.5)]),
        ("leaky_relu(-x, slope=1 / n)", lambda x, n: -x / n),
        ("x[: x[n]]", lambda x, n: x[: int(x[n])]),
    ],
)
def test_the_plan_follows_the_value(api, program, want):
    for start, n in (0, 2), (0, 3), (0, 2), (1, 2), (1, 1):
        x = np.arange(start, start + 6.0)
        api.store("n", np.int32(n))
        for got in api.run(program, x=x), api.run(program, x=x, n=n):
            assert got.shape == want(x, n).shape
            assert_allclose(got, want(x, n))


def test_attributes_that_cannot_be_computed(api):
    api.store("big", np.ones(5000))
    attempt(api, "zeros([sum(big)])").fails(422, "bad_attribute", "4096")
    assert api.run("zeros(shape(big * 2))").shape == (5000,)
    attempt(api, "zeros([n])", inputs={"n": 1.5}).fails(422, "bad_attribute", "1.5")


def test_a_random_attribute_is_refused(api):
    attempt(api, "zeros([floor(9 * uniform([]))])").fails(422, "bad_attribute", "before the run")


# ---- Types ----

TYPED = {
    "b": "bool",
    "u8": "uint8",
    "i8": "int8",
    "i32": "int32",
    "i64": "int64",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
}


@pytest.fixture
def typed(api):
    ones = {
        name: {"dtype": dtype, "data": [True if name == "b" else 1]}
        for name, dtype in TYPED.items()
    }
    api.post("/v1/tensors", ones).ok()
    return api


@pytest.mark.parametrize(
    ("dtype", "programs"),
    [
        ("bool", ["b & b", "f32 > 1", "~b", "sort(b)", "tril(b)"]),
        ("uint8", ["b + u8", "u8 + 1", "u8 * (2 + 3)", "u8 // 2", "u8 * size(f32)", "abs(u8)"]),
        ("int16", ["u8 + i8", "where(f64, u8, i8)", "concat([u8, i8])"]),
        ("int32", ["i32 ** 2", "max(i32)", "i32 - shape(i8)", "topk(i32, 1)", "i32[f32 - 1]"]),
        ("int64", ["2 * 3", "b + 1", "sum(b)", "prod(u8)", "cumsum(i8)", "argmax(f32)", "2 ** 3"]),
        ("float16", ["i64 + f16", "f16 * 0.1", "sum(f16)", "cumsum(f16)", "exp(f16)"]),
        ("bfloat16", ["bf16 / 3", "dot(bf16, bf16)", "where(b, bf16, 0)"]),
        ("float32", ["f16 + bf16", "u8 / 255 * f32", "sqrt(i64) + f32", "f32 + ones([1])"]),
        ("float32", ["f32 * mean(i32)", "f32 * arange(1)", "[f32[0], 1]", "(i32 + 0.5) * f32"]),
        ("float32", ["f32 * cumsum([0.5])", "dot(f32, [1])", "f32 * trace(eye(2))"]),
        ("float32", ["f32 * sort(1 / i8)", "f32 * grad(f32 * f64, f32)", "f32 / size(f32)"]),
        ("float64", ["u8 / 255", "2 ** -1", "1.0", "i32 * 1.0", "f32 * f64", "arange(3)"]),
        ("float64", ['f32 * ones([1], dtype="float64")', 'f32 * cast(1, "float64")']),
    ],
)
def test_result_types(typed, dtype, programs):
    for program in programs:
        for verb in "run", "shapes":
            reply = typed.post(f"/v1/{verb}", {"program": program}).ok().json()
            assert reply["outputs"]["out"]["dtype"] == dtype, program


def test_a_bare_json_number_is_an_untyped_float(typed):
    assert typed.run("f16 * n", n=2).dtype == np.float16
    assert typed.run("i32 * n", n=2).dtype == np.float64


@pytest.mark.parametrize(
    ("program", "want"),
    [
        ("u8 - 2", [255]),
        ("i8 * 127 + 1", [-128]),
        ("sum(tile(u8 * 255, 300))", 76500),
        ("-7 * i32 // 2", [-4]),
        ("2 ** -2", 0.25),
        ('cast([nan, 1e9, -1e9, -1.9], "int8")', [0, 127, -128, -1]),
    ],
)
def test_integer_arithmetic(typed, program, want):
    assert typed.run(program).tolist() == want


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("u8 + 256", "does not fit uint8"),
        ("u8 * -1", "does not fit uint8"),
        ("i32 // (i32 - 1)", "zero"),
        ("i32 % 0", "zero"),
        ("f32[f32 / 2]", "whole number"),
        ("f32[i8]", "out of range"),
        ("take(f32, b)", "bool"),
    ],
)
def test_type_errors(typed, program, words):
    reply = attempt(typed, program)
    assert reply.status == 422 and words in reply.json()["error"]["message"]


# ---- Arguments ----


def test_a_habit_from_python_is_shown_what_to_write(api):
    for program, code, words in (
        ("x.detach()", "unknown_op", "stop_gradient"),
        ("eigvalsh(x)", "unknown_op", "in the client"),
        ("slogdet(x)", "unknown_op", "logabsdet"),
        ("np.linalg.solve(x, x)", "bad_attribute", 'leave out "np.linalg."'),
        ("linalg.inv(x)", "bad_attribute", 'leave out "linalg."'),
        ("linalg.cholesky(eye(2))", "unknown_name", 'leave out "linalg."'),
        ("mse_loss(x, x)", "unknown_op", '"mse"'),
        ("import numpy", "syntax_error", "no modules"),
        ("for i in x: i", "syntax_error", "no loops"),
        ("y = x if x else 0", "syntax_error", "where("),
        ("x[0][1] = 1", "syntax_error", "only a name or name[...]"),
        ("x.T += 1", "syntax_error", "only a name or name[...]"),
        ("x = [1, 2]; x[[0]] += 1", "unsupported", "index_add"),
        ("x = [1, 2]; x[x > 1] = 0", "unsupported", "where(mask, value, x)"),
        ("x, 2 * x", "syntax_error", "outputs"),
        ("np.sum(1)", "unknown_name", "no modules"),
        ("percentile(1, 5)", "unknown_op", "quantile(x, p / 100)"),
        ("(1 > 0) && true", "syntax_error", "(a) & (b)"),
        ("A %*% B", "syntax_error", "a @ b"),
        ("A[,1]", "syntax_error", "x[:, 0]"),
        ("// note", "syntax_error", "starts with #"),
        ("2x", "syntax_error", "needs its *"),
        ("a <- 2; a", "syntax_error", "not name <- "),
        ("mu<-2*y", "unknown_name", "to assign, write a = b"),
        ("y = 1; mu <- y + 1", "unknown_name", "to assign, write a = b"),
        ("max(0, [1, 2] * 1)", "bad_attribute", "maximum(a, b)"),
        ("min(1, 0.5)", "bad_attribute", "minimum(a, b)"),
        ("[1][:, newaxis]", "unknown_name", "write None"),
        ("cast(1, x.dtype)", "unknown_name", '"x" to take the dtype of'),
        ("np.pi", "unknown_name", "no modules"),
        ("cast(1, float32)", "unknown_name", "in quotes"),
    ):
        attempt(api, program).fails(400 if code == "syntax_error" else 422, code, words)
    attempt(api, "image + 1", inputs={"x": 1}).fails(422, "unknown_name", 'first is "image"')
    assert api.run("for = 1; not = for + 1") == 2


def test_a_wrong_argument_is_shown_the_right_ones(api):
    for program, words in {
        "floor(1.5, 1)": "too many arguments for (x) program",
        "np.exp(np.sin(1))": 'there are no modules, so leave out "np.": sin: too many',
        "reshape([1, 2], [2], 1)": "(x; shape); a shape, axes or tensors go in one list",
        "eye(2).transpose(0, 1)": "swapaxes(x, 0, 1)",
        "eye(2).transpose(-2, -1)": "swapaxes(x, -2, -1)",
        "transpose(ones(2, 3, 4), 0, -1)": "swapaxes(x, 0, -1)",
        "std([1, 2], correction=1)": '"correction" in (x; axis, keepdims, ddof)',
    }.items():
        attempt(api, program).fails(422, "bad_attribute", words)
    reply = api.post("/v1/ops/clamp", {"inputs": [5], "attrs": {"max": 3}})
    reply.fails(422, "bad_attribute", "max is a tensor", "position 2")


def test_an_equation_can_go_by_keyword(api):
    assert api.run('einsum(x, x, equation="i,i")', x=[1, 2]) == 5


@pytest.mark.parametrize("keyword", ["axis", "axes", "dim"])
def test_an_alias_reads_as_its_attribute_does(api, keyword):
    for axis in 0, [0], "0":
        assert_array_equal(api.op("sum", [[1, 2], [3, 4]], **{keyword: axis}), [4, 6])
        assert_array_equal(api.op("cumsum", [[1], [3]], **{keyword: axis}), [[1], [4]])
