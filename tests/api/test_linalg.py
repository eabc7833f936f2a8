"""Linear algebra against NumPy: shapes, failures, edges, and the sharing of factorisations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

SINGULAR = [[1.0, 2.0], [2.0, 4.0]]


def assert_close(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    assert_allclose(got, want, rtol=1e-9, atol=1e-9)


def refusal(api, program):
    return api.post("/v1/run", {"program": program})


def gradient(api, program, a):
    return api.call("grad", program, inputs={"a": a}, wrt=["a"])["grads/a"]


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((0, 0), (0, 3)),
        ((3, 3), (3, 0)),
        ((0, 3, 3), (3, 2)),
        ((3, 3, 3), (1, 3, 3)),
        ((4, 4), (2, 3, 4, 5)),
        ((2, 1, 3, 4, 4), (5, 1, 4, 2)),
        ((900, 4, 4), (900, 4, 1)),
        ((300, 300), (300, 70)),
    ],
)
def test_systems_broadcast(api, rng, left, right):
    a, b = rng.normal(size=left) + 5 * np.eye(left[-1])[::-1], rng.normal(size=right)
    want = np.linalg.inv(a) @ b
    assert_close(api.op("solve", a, b), want)
    assert_close(api.op("lstsq", a, b), want)
    assert_close(api.op("inv", a), np.linalg.inv(a))
    a = a / 8 + 3 * np.eye(left[-1])
    assert_close(api.op("solve_triangular", a, b), np.linalg.inv(np.triu(a)) @ b)


def test_only_a_right_side_of_rank_1_is_a_vector(api, rng):
    a, b = rng.normal(size=(3, 3, 3)), rng.normal(size=(3, 3))
    assert_close(api.op("solve", a, b), np.linalg.inv(a) @ b)
    assert_close(api.op("solve", a, b[0]), np.linalg.inv(a) @ b[0])


@pytest.mark.parametrize("shape", [(0, 0), (2, 0, 0), (1, 1), (0, 2, 2), (50, 3, 3), (90, 90)])
def test_determinants_and_cholesky(api, rng, shape):
    a = rng.normal(size=shape)
    sign, logarithm = map(np.asarray, np.linalg.slogdet(a))
    assert_close(api.op("det", a), np.asarray(np.linalg.det(a)))
    assert_close(api.op("logabsdet", a), logarithm)
    assert_close(api.op("logdet", a), np.where(sign < 0, np.nan, logarithm))
    a = a @ a.swapaxes(-1, -2) + np.eye(shape[-1])
    factor = np.linalg.cholesky(a)
    assert_close(api.op("cholesky", np.tril(a)), factor)
    assert_close(api.op("cholesky", np.triu(a), upper=True), factor.swapaxes(-1, -2))


def test_integers_and_literals_become_floats(api):
    assert_close(api.run("solve([[0, 2], [4, 0]], [1, 1])"), np.array([0.25, 0.5]))
    assert_close(api.op("det", np.int8([[100, 1], [0, 100]])), np.array(1e4))
    assert api.run("inv([[2]]) @ x", x=np.float32([1])).dtype == np.float32


def test_a_determinant_may_pass_through_an_overflow(api):
    a = np.diag(np.float32([1e30, 1e30, 1e-30, 1e-30]))
    assert api.op("det", a) == pytest.approx(1)
    assert api.op("logdet", 1e300 * np.eye(3)) == pytest.approx(3 * np.log(1e300))


@pytest.mark.parametrize("shape", [(9, 4), (2, 5000, 13), (3000, 50)])
def test_least_squares_of_tall_systems(api, rng, shape):
    a, b = rng.normal(size=shape), rng.normal(size=(shape[-2], 2))
    a[..., : shape[-2] // 2, 1] = 0  # so whole bands of rows have dependent columns
    assert_close(api.op("lstsq", a, b), np.linalg.pinv(a) @ b)


def test_least_squares_of_a_column_that_fades_until_its_squares_underflow(api, rng):
    a, b = np.ones((40_000, 2), np.float32), rng.normal(size=40_000).astype(np.float32)
    a[:, 0] = np.where(np.arange(40_000) < 9000, rng.uniform(size=40_000), 4e-23)
    b[9000:] += 5
    api.store("a", a)
    api.store("b", b)
    assert_allclose(api.run("lstsq(a, b)"), np.linalg.pinv(a.astype(float)) @ b, rtol=1e-4)


def test_least_squares_do_not_square_the_condition(api):
    a = np.vander(np.linspace(0, 1, 200), 13) * np.logspace(-200, 200, 13)
    x = np.logspace(200, -200, 13)
    assert_allclose(api.op("lstsq", a, a @ x), x, rtol=1e-5)  # the normal equations get no digit


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("solve(a, [1, 1])", ["solve: 0 at [1][1] among the pivots", "batch", "is singular"]),
        ("inv(a[1])", ["inv: 0 at [1] among the pivots: the matrix is singular"]),
        ("solve_triangular(1 - a[1], [1, 1])", ["solve_triangular: 0 at [0] ", "is singular"]),
        ("cholesky(a)", ["cholesky: 0 at [1][1] ", "is not positive definite"]),
        ("cholesky(a[1] - eye(2) / 2)[0, 0]", ["cholesky: -4.5 at [1] "]),
        ("cholesky(diag(where(arange(99) == 70, -2, 1)))", ["cholesky: -2 at [70] "]),
        ("lstsq(tile(a, [1, 9, 1]) * [0.1, 0.7], ones([18]))", ["lstsq: ", "[1][1]", "depends on"]),
        ("lstsq(zeros([3, 2]), ones([3]))", ["lstsq: 0 at [0] "]),
    ],
)
def test_a_bad_pivot_is_named(api, program, words):
    api.store("a", np.array([np.eye(2), SINGULAR]))
    reply = refusal(api, program)
    reply.fails(422, "diverged", *words)
    assert reply.json()["error"]["at"] == "program:1:1"


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("inv(ones([2, 3]))", "square matrices in the last two axes, not [2,3]"),
        ("det(ones([1]))", "square matrices"),
        ("solve(eye(2), 1)", "not a scalar"),
        ("solve(eye(2), ones([3]))", "a [2,2] has 2 rows, but b [3] has 3"),
        ("solve(ones([5, 2, 2]), ones([5, 2]))", "expand_dims(b, -1)"),
        ("solve_triangular(ones([5, 2, 2]), ones([4, 2, 2]))", "do not broadcast"),
        ("lstsq(ones([2, 3]), ones([2]))", "at least as many rows"),
    ],
)
def test_shapes_are_checked(api, program, words):
    refusal(api, program).fails(422, "shape_mismatch", words)


@pytest.mark.parametrize("op", ["inv", "cholesky", "det", "logdet", "solve", "lstsq"])
def test_nan_is_passed_on_and_spoils_no_other_matrix(api, op):
    a = np.array([[[1, 0], [np.nan, 1]], np.eye(2)])
    got = api.op(op, a, *[np.ones(2)] * (op in ("solve", "lstsq")))
    assert np.isnan(got[0]).any() and np.isfinite(got[1]).all()


def cofactors(a):
    def cofactor(i, j):
        return (-1) ** (i + j) * np.linalg.det(np.delete(np.delete(a, i, 0), j, 1))

    return np.array([[cofactor(i, j) for j in range(len(a))] for i in range(len(a))])


@pytest.mark.parametrize(
    "a",
    [
        SINGULAR,
        [[0.0]],
        np.zeros((2, 2)),
        np.ones((3, 3)),
        np.eye(4, k=1),
        [[0.0, 2, 3], [0, 5, 6], [0, 8, 1]],
        [[2.0, 1, 3], [4, 2, 1], [8, 4, 7]],
    ],
)
def test_a_singular_determinant_is_zero_and_has_its_cofactors_as_gradient(api, a):
    a = np.array(a)
    assert_array_equal(api.op("det", a).view(np.int64), 0)
    assert api.op("logdet", a) == api.op("logabsdet", a) == -np.inf
    assert_allclose(gradient(api, "det(a)", a), cofactors(a), atol=1e-12)


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e5), ("float64", 1e12)])
def test_the_cofactors_of_a_singular_matrix_are_right_at_unlike_scales(api, dtype, scale):
    for a in np.diag([scale, 1, 0]), np.array([[0, 2, 3], [0, 5 * scale, 6 * scale], [0, 8, 1]]):
        want, got = cofactors(a), gradient(api, "det(a)", a.astype(dtype))
        assert_allclose(got, want, rtol=0, atol=64 * np.finfo(dtype).eps * abs(want).max())


def test_a_singular_determinant_gives_no_wrong_second_derivative(api):
    got = api.run("grad(sum(grad(det(a), a)), a)", a=np.array(SINGULAR))
    assert np.isnan(got).all()


def test_the_gradient_of_cholesky_is_symmetric(api):
    a = np.array([[4.0, 1], [1, 3]])
    assert_close(gradient(api, "2 * sum(log(diag(cholesky(a))))", np.tril(a)), np.linalg.inv(a))


@pytest.mark.parametrize("shape", [(3, 17, 17), (520, 520)])
def test_the_blocked_gradient_of_cholesky_is_its_formula(api, rng, shape):
    a, w = rng.normal(size=(2, *shape))
    a = a @ a.swapaxes(-1, -2) + shape[-1] * np.eye(shape[-1])
    upper = np.linalg.cholesky(a).swapaxes(-1, -2)
    half = np.tril(upper @ w) * (1 - np.eye(shape[-1]) / 2)
    want = np.linalg.inv(upper) @ half @ np.linalg.inv(upper).swapaxes(-1, -2)
    api.store("a", a)
    api.store("w", w)
    got = api.call("grad", "sum(w * cholesky(a))", wrt=["a"])["grads/a"]
    assert_close(got, (want + want.swapaxes(-1, -2)) / 2)


@pytest.mark.parametrize(
    ("program", "factorisation"),
    [
        ("y @ solve(a, y) + logdet(a) + det(a) + sum(inv(a))", "lu"),
        ("sum(solve_triangular(cholesky(a), y, lower=true) ** 2)", "cholesky"),
        ("sum(lstsq(a, y) ** 2)", "qr"),
    ],
)
def test_derivatives_share_one_factorisation(api, rng, program, factorisation):
    a, y, tangent = 3 * np.eye(5) + 0.2, rng.normal(size=5), rng.normal(size=(5, 5))
    keys = {"inputs": {"a": a, "y": y}, "wrt": ["a"]}
    steps = api.steps("hvp", program, tangents={"a": tangent}, **keys)
    assert steps.count(factorisation) == 1
    hessian = api.call("hessian", program, **keys)["hessian/a/a"]
    product = api.call("hvp", program, tangents={"a": tangent}, **keys)["hvp/a"]
    assert_close(np.tensordot(hessian, tangent), product)


def test_the_gradient_of_a_solve_makes_no_product_of_matrices(api):
    inputs = {"a": np.eye(9), "y": np.ones(9)}
    steps = api.profile("grad", "sum(solve(a, y))", inputs=inputs, wrt=["a"])["steps"]
    assert [step["shape"] for step in steps if step["op"] == "substitute"] == [[9, 1]] * 4


def test_lbfgs_steps_back_from_a_matrix_that_is_not_positive_definite(api):
    body = {
        "program": "1000 * w - sum(log(diag(cholesky(w * eye(2)))))",
        "wrt": ["w"],
        "optimizer": "lbfgs",
    }
    api.store("w", np.array(0.01))  # the first trial is at -0.99
    assert api.post("/v1/train", body).ok().json()["converged"]
    assert_allclose(api.load("w"), 0.001, rtol=1e-6)
    api.store("w", np.array(-1.0))
    api.post("/v1/train", body).fails(422, "diverged", "cholesky: -1 at [0]")
