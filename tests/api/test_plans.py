"""What the passes make of a program, as its profile shows, and how large a program may be."""

import numpy as np


def test_a_pointwise_loss_and_its_gradient_are_one_loop(api, rng):
    for name in "xab":
        api.store(name, rng.normal(size=5000))
    program = "mean(tanh(x * a + b) * sigmoid(x))"
    steps = api.profile("grad", program, wrt=["*"])["steps"]
    assert [step["shape"] for step in steps].count([5000]) == 1


def test_views_take_no_step(api, rng):
    api.store("x", rng.normal(size=(6, 8)))
    assert api.steps("run", "x.T[::-2] @ broadcast_to(x[:, :1], [6, 3])") == ["matmul"]


def test_equal_values_are_computed_once_and_unused_ones_never(api, rng):
    api.store("x", rng.normal(size=(6, 6)))
    assert api.steps("run", "unused = x.T @ x; (x @ x) * (x @ x)") == ["matmul", "mul"]


def test_memory_is_reused_along_a_chain(api, rng):
    x = rng.normal(size=(4000, 8))
    api.store("x", x)
    api.store("W", np.eye(8))
    program = "x = tanh(x @ W)\n" * 50 + "sum(x)"
    assert api.profile("run", program)["peak_bytes"] < 2.5 * x.nbytes


def test_a_transpose_is_copied_once_and_then_stands_for_its_source(api, rng):
    x = rng.normal(size=(3, 4, 5))
    api.store("x", x)
    program = "e = exp(x); t = transpose(e, [1, 2, 0]); a = t.reshape([4, 15]) @ t.reshape([15, 4])"
    program += "; e * sum(a)"
    assert api.steps("run", program).count("copy") == 1
    t = np.exp(x).transpose(1, 2, 0)
    want = np.exp(x) * (t.reshape(4, 15) @ t.reshape(15, 4)).sum()
    np.testing.assert_allclose(api.run(program), want, rtol=1e-12)


def test_what_a_verb_adds_does_not_count_against_the_node_limit(api):
    program = "x = x * a + 1\n" * 40_000
    body = {"program": program, "inputs": {"x": 0, "a": 1}, "wrt": ["a"]}
    grads = api.post("/v1/grad", body).ok().json()["grads"]
    assert grads["a"]["data"] == 40_000 * 39_999 / 2


def test_gradients_that_double_the_graph_meet_the_node_limit(api):
    program = "y = exp(sin(x) * x)\n" + "y = grad(y, x)\n" * 40
    api.post("/v1/run", {"program": program, "inputs": {"x": 1}}).fails(413, "too_large", "nodes")


def test_a_bad_index_is_named_with_its_position_through_a_broadcast(api):
    body = {"program": "x[broadcast_to(i, [300, 2])]", "inputs": {"x": [1, 2], "i": [0, 7]}}
    api.post("/v1/run", body).fails(422, "index_out_of_range", "7 at [0][1]")


def test_attention_has_its_gradient_after_its_result_has_moved_to_a_copy(api, rng):
    q, k, v = rng.normal(size=(3, 2, 9, 4))
    w = rng.normal(size=(9, 8))
    loss = "; sum(reshape(swapaxes(y, 0, 1), [9, 8]) * w)"
    fused, plain = (
        api.call("grad", y + loss, inputs={"q": q, "k": k, "v": v, "w": w}, wrt=["q", "k"])
        for y in ("y = attention(q, k, v)", "y = softmax(q @ swapaxes(k, 1, 2) / 2) @ v")
    )
    for path in "grads/q", "grads/k":
        np.testing.assert_allclose(fused[path], plain[path], atol=1e-12)
