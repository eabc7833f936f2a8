"""einsum, tensordot, dot and outer against NumPy."""

import string

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def assert_close(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert_allclose(got, want, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("", [()]),
        (",", [(), ()]),
        ("ji", [(2, 3)]),
        ("aB", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("iji->ji", [(3, 2, 3)]),
        ("iii->i", [(3, 3, 3)]),
        (" i j , j k -> k i ", [(2, 3), (3, 4)]),
        ("ij,jk", [(2, 0), (0, 4)]),
        ("ij,jk", [(2, 1), (0, 4)]),
        ("ij,jk", [(2, 3), (1, 4)]),
        ("bi,bi->b", [(5, 3), (5, 3)]),
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 1, 6, 5)]),
        ("...ij,...jk", [(4, 1, 2, 3), (5, 3, 2)]),
        ("i...j,j...->...i", [(2, 4, 5, 3), (3, 5)]),
        ("...ii->...i", [(2, 3, 3)]),
        ("...i->i", [(3,)]),
        ("i,j,k", [(2,), (3,), (4,)]),
        ("bi,oij,bj->bo", [(5, 2), (4, 2, 3), (5, 3)]),
    ],
)
def test_einsum(api, rng, equation, shapes):
    operands = [np.asarray(rng.normal(size=shape)) for shape in shapes]
    want = np.asarray(np.einsum(equation, *operands))
    assert_close(api.op("einsum", *operands, equation=equation), want)


@pytest.mark.parametrize("count", [1, 2, 3, 5, 10, 11, 20])
def test_random_equations(api, rng, count):
    for _ in range(40):
        sizes = dict(zip("abcdeF", rng.integers(1, 4, 6), strict=True))
        terms = ["".join(rng.choice(list(sizes), rng.integers(0, 5))) for _ in range(count)]
        used = sorted(set("".join(terms)))
        output = "".join(rng.permutation(used)[: rng.integers(0, 4)])
        equation = ",".join(terms) + (f"->{output}" if rng.random() < 0.7 else "")
        operands = []
        for term in terms:
            own = {label: size if rng.random() < 0.8 else 1 for label, size in sizes.items()}
            operands.append(np.asarray(rng.normal(size=[own[label] for label in term])))
        want = np.asarray(np.einsum(equation, *operands))
        assert_close(api.op("einsum", *operands, equation=equation), want)


@pytest.mark.parametrize("count", [3, 10, 40])
def test_a_chain_ending_in_a_vector_makes_only_vectors(api, rng, count):
    links = rng.permutation([string.ascii_letters[i : i + 2] for i in range(count - 1)])
    equation = ",".join([*links, string.ascii_letters[count - 1]]) + "->a"
    program = f'einsum("{equation}", {"M, " * (count - 1)} v)'
    inputs = {"M": rng.normal(size=(30, 30)) / 5, "v": rng.normal(size=30)}
    want = np.linalg.matrix_power(inputs["M"], count - 1) @ inputs["v"]
    assert_close(api.run(program, **inputs), want)
    steps = api.profile("run", program, inputs=inputs)["steps"]
    made = [(step["op"], np.prod(step["shape"])) for step in steps]
    assert made == [("matmul", 30)] * (count - 1)


def test_a_chain_is_split_at_its_narrowest(api):
    sizes = [30, 35, 15, 5, 10, 20, 25]
    inputs = {f"m{i}": np.ones(sizes[i : i + 2]) for i in range(6)}
    program = f'einsum("ab,bc,cd,de,ef,fg", {", ".join(inputs)})'
    made = api.profile("run", program, inputs=inputs)["steps"]
    assert sorted(np.prod(s["shape"]) for s in made) == [5 * 20, 5 * 25, 30 * 5, 35 * 5, 30 * 25]


def test_thousands_of_operands(api):
    program = f'einsum("{",".join(["ij", "jk", "ki"] * 3000)}->ij", {", ".join(["x"] * 9000)})'
    assert_array_equal(api.run(program, x=np.eye(2)), np.eye(2))


@pytest.mark.parametrize("equation", ["ij,jk->ik", "ji,kj->ki", "bij,bkj->bki", "abj,jk->abk"])
def test_a_plain_product_is_one_step(api, equation):
    a, b = (np.ones([3] * len(term)) for term in equation.split("->")[0].split(","))
    assert api.steps("run", f'einsum("{equation}", a, b)', inputs={"a": a, "b": b}) == ["matmul"]


@pytest.mark.parametrize(
    ("left", "right", "axes"),
    [
        ((2, 3, 4), (3, 4, 5), 2),
        ((2, 3), (4,), 0),
        ((2, 3), (4,), [[], []]),
        ((2, 3), (2, 4), [0, 0]),
        ((2, 3, 4), (4, 5, 2), [[0, -1], [2, 0]]),
        ((2, 0), (0, 1), 1),
    ],
)
def test_tensordot(api, rng, left, right, axes):
    a, b = rng.normal(size=left), rng.normal(size=right)
    assert_close(api.op("tensordot", a, b, axes=axes), np.tensordot(a, b, axes))


@pytest.mark.parametrize("left", [(), (3,), (2, 3)])
@pytest.mark.parametrize("right", [(), (3,), (3, 4)])
def test_dot(api, rng, left, right):
    a, b = np.asarray(rng.normal(size=left)), np.asarray(rng.normal(size=right))
    assert_close(api.op("dot", a, b), np.asarray(np.dot(a, b)))


@pytest.mark.parametrize(
    ("left", "right"), [((), (3,)), ((2,), (3,)), ((5, 2), (5, 3)), ((4, 1, 2), (5, 3))]
)
def test_outer(api, rng, left, right):
    a, b = np.asarray(rng.normal(size=left)), rng.normal(size=right)
    want = np.atleast_1d(a)[..., :, None] * b[..., None, :]
    assert_close(api.op("outer", a, b), want)
    assert_close(api.op("outer", a, b, mean=True), want.reshape(-1, *want.shape[-2:]).mean(0))


def test_the_mean_of_integer_products_is_untyped(api):
    a = np.uint8([[200], [101]])
    got = api.run("outer(a, a, mean=true) * one", a=a, one=np.float32([1]))
    assert_array_equal(got, np.float32([[25100.5]]), strict=True)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int32", "int64", "float16"])
@pytest.mark.parametrize("equation", ["ij,jk", "ij,ij", "ij,kl->ik", "ij,jk,kl"])
def test_other_dtypes(api, rng, dtype, equation):
    high = {"bool": 2, "float16": 4, "int64": 2**40}.get(dtype, 127)
    operands = [rng.integers(0, high, (4, 4)).astype(dtype) for _ in equation.split(",")]
    want = np.einsum(equation, *operands, dtype="int32" if dtype.endswith("int8") else dtype)
    assert_array_equal(api.op("einsum", *operands, equation=equation), want, strict=True)


@pytest.mark.parametrize(
    ("program", "code", "words"),
    [
        ('einsum("ij,jk", x)', "bad_attribute", "2 operands, not 1"),
        ('einsum("ij")', "bad_attribute", "one or more"),
        ('einsum("i1", x)', "bad_attribute", "character 2"),
        ('einsum("...i...", x)', "bad_attribute", "character 5"),
        ('einsum("ij->i,j", x)', "bad_attribute", "character 6"),
        ('einsum("ij->k", x)', "bad_attribute", "k, which no operand has"),
        ('einsum("ij->ii", x)', "bad_attribute", "i twice"),
        ('einsum("...j->j", x)', "bad_attribute", "the output needs it"),
        ('einsum("abcdefghijklmnopq", x)', "bad_attribute", "limit of 16"),
        ('einsum("ijk", x)', "shape_mismatch", "3 axes of operand 0"),
        ('einsum("ii", x[:1])', "shape_mismatch", "i has size 1 in operand 0, but 3"),
        ('einsum("ij,jk", x, x)', "shape_mismatch", "j has size 3 in operand 0, but 2"),
        ('einsum("...,...", x, x.T)', "shape_mismatch", "an axis of ..."),
        ('einsum("ab,cd,ef,gh,ij,kl,mn,op,qr", x,x,x,x,x,x,x,x,x)', "shape_mismatch", "rank 18"),
        ("tensordot(x, x, 1)", "shape_mismatch", "3 is not 2"),
        ("tensordot(x, x, 3)", "bad_attribute", "3 axes"),
        ("tensordot(x, x, [[0, 1], [0]])", "bad_attribute", "one length"),
        ("tensordot(x, x, [[0, 0], [0, 1]])", "bad_attribute", "twice"),
        ("dot(x[None], x.T)", "shape_mismatch", "use matmul"),
        ("outer(x, x.T)", "shape_mismatch", "broadcast"),
    ],
)
def test_refusals(api, program, code, words):
    api.store("x", np.ones((2, 3)))
    api.post("/v1/run", {"program": program}).fails(422, code, words, "program:1:")
