/* The fused ops as programs meet them: beside their expansions, on any number of workers, and at
 * the edges. */
#include <math.h>
#include <stdio.h>

#include "tests/unit/support/bindings.h"

typedef struct example {
    const char *text;
    td_shape inputs[3]; /* a, b and c */
} example;

#define LABELS "cast(abs(b) * 4, 'int64')"
#define HEADS(x) "transpose(reshape(" x ", [2, -1, 3, 8]), [0, 2, 1, 3])"

static const example examples[] = {
    {"softmax(a)", {{2, {4001, 10}}}},
    {"softmax(a.T)", {{2, {130, 301}}}},
    {"softmax(a, axis=1)", {{3, {5, 70, 99}}}},
    {"softmax(a)", {{1, {70000}}}},
    {"log_softmax(a[:, ::2])", {{2, {301, 200}}}},
    {"log_softmax(a, axis=0)", {{2, {5000, 3}}}},
    {"cross_entropy(a, " LABELS ", ignore_index=2)", {{2, {4001, 10}}, {1, {4001}}}},
    {"cross_entropy(a, " LABELS ", reduction='none')", {{3, {3, 50, 257}}, {2, {3, 50}}}},
    {"layer_norm(a, b, c)", {{3, {7, 101, 67}}, {1, {67}}, {1, {67}}}},
    {"layer_norm(a.T)", {{2, {300, 150}}}},
    {"rms_norm(a, b)", {{2, {3001, 9}}, {1, {9}}}},
    {"attention(" HEADS("a[..., :24]") "," HEADS("a[..., 24:48]") "," HEADS(
         "a[..., 48:]") ", causal=true)",
     {{3, {2, 70, 72}}}},
    {"attention(a, b, c, mask=b[:, 0] > 0)", {{3, {2, 300, 4}}, {2, {270, 4}}, {2, {270, 5}}}},
    {"attention(a, b, b, bias=stop_gradient(c))", {{3, {2, 9, 4}}, {3, {1, 70, 4}}, {2, {9, 70}}}},
    {"attention(a, b, b, bias=c, causal=true)", {{3, {2, 9, 4}}, {3, {1, 70, 4}}, {2, {9, 70}}}},
};

static bindings draw_inputs(td_ctx *cx, const example *e, td_dtype dtype)
{
    bindings given = {0};
    uint64_t seed = 1;
    for (int i = 0; i < 3 && e->inputs[i].rank; i++) {
        bind_tensor(&given, random_tensor(cx, &seed, dtype, &e->inputs[i], -2, 2), "%c", 'a' + i);
        bind_tensor(&given, random_tensor(cx, &seed, dtype, &e->inputs[i], -1, 1), "tangents/%c",
                    'a' + i);
    }
    return given;
}

/* The value, the gradients, and the Hessian times the tangents. */
static bindings differentiate(td_ctx *cx, const example *e, const bindings *given)
{
    char text[512];
    snprintf(text, sizeof text, "y = %s; out = sum(sin(y))", e->text);
    td_call call = {.verb = TD_HVP, .of = "out", .outputs = {(const char *[]){"y"}, 1}};
    bindings answer = call_text(cx, call, text, given);
    assert_ok(cx);
    return answer;
}

static void expect_agreement(td_ctx *cx, td_options options, double roundings)
{
    td_ctx *other = context_new(options);
    for (const example *e = examples; e < examples + TD_COUNT_OF(examples); e++) {
        for (td_dtype dtype = TD_FLOAT32; dtype <= TD_FLOAT64; dtype++) {
            bindings given = draw_inputs(cx, e, dtype);
            bindings got = differentiate(cx, e, &given), wanted = differentiate(other, e, &given);
            const char *difference = bindings_difference(&got, &wanted, roundings * epsilon(dtype));
            if (difference)
                fail_msg("%s: %s", e->text, difference);
            bindings_free(&wanted);
            bindings_free(&got);
            bindings_free(&given);
        }
    }
    context_free(other);
}

static void fused_ops_match_their_expansions(void **state)
{
    expect_agreement(*state, (td_options){.no_passes = true}, 128);
}

static void bits_do_not_depend_on_the_workers(void **state)
{
    (void)state;
    td_ctx *cx = context_new((td_options){.workers = 1});
    expect_agreement(cx, (td_options){.workers = 2}, 0);
    expect_agreement(cx, (td_options){.workers = 5}, 0);
    context_free(cx);
}

static void edges_have_their_exact_values(void **state)
{
    /* Each pair is a program, and a formula for what it gives. */
    static const char *const edges[][2] = {
        {"softmax([[1, 1, -inf], [-inf, -inf, -inf]])", "[[0.5, 0.5, 0], [0, 0, 0]]"},
        {"x = full([2, 70], -inf); grad(softmax(x) * arange(70), x)", "zeros([2, 70])"},
        {"x = [-inf, -inf]; grad(grad(softmax(x)[0], x)[1], x)", "zeros([2])"},
        {"softmax([1e300, 1e300, -1e300])", "[0.5, 0.5, 0]"},
        {"isnan(softmax([[0, nan], [0, inf], [0, 0]])[:, 0])", "[1, 1, 0] > 0"},
        {"softmax(7.0)", "1.0"},
        {"x = [0, -inf, 0]; grad(log_softmax(x)[0], x)", "[0.5, 0, -0.5]"},
        {"cross_entropy([[1e9, -inf, 1e9]], [2])", "log(2)"},
        {"x = [[0, -inf, 0], [nan, inf, 0]]; grad(cross_entropy(x, [0, -100]), x)",
         "[[-0.5, 0, 0.5], [0, 0, 0]]"},
        {"x = [[1.0, 2]]; grad(cross_entropy(x, [1], ignore_index=1), x)", "zeros([1, 2])"},
        {"layer_norm([1e15 - 1, 1e15 + 1], eps=0)", "[-1.0, 1]"},
        {"layer_norm(full([3], 0.1))", "zeros([3])"},
        {"x = 0.0; grad(grad(binary_cross_entropy_with_logits(x, 1.0), x), x)", "0.25"},
        {"binary_cross_entropy_with_logits([50, -50.0], [1, 0]) * exp(50)", "1.0"},
        {"x = ones([5, 2]); attention(x, x, x, mask=zeros([5], 'bool'))", "zeros([5, 2])"},
        {"x = ones([5, 2]); grad(attention(x, x, x, bias=-inf), x)", "zeros([5, 2])"},
        {"x = ones([4, 2]); v = x + 1; grad(attention(x, x, v, bias=-1e30), v)", "ones([4, 2])"},
        {"attention(zeros([4, 1]), zeros([2, 1]), [[2], [4]], causal=true)",
         "[[2.0], [3], [3], [3]]"},
        {"attention(ones([5, 2]), ones([0, 2]), ones([0, 3]))", "zeros([5, 3])"},
    };
    td_ctx *both[] = {*state, context_new((td_options){.no_passes = true})};
    for (size_t i = 0; i < 2 * TD_COUNT_OF(edges); i++)
        expect_equal_programs(both[i % 2], edges[i / 2][0], edges[i / 2][1], 1e-15);
    context_free(both[1]);
}

static void mistakes_are_named(void **state)
{
    static const struct {
        const char *text;
        td_code code;
        const char *words;
    } mistakes[] = {
        {"softmax([1, 2], axis=1)", TD_BAD_ATTRIBUTE, "axis 1"},
        {"layer_norm(ones([2, 3]), ones([2]))", TD_SHAPE_MISMATCH, "weight is [2]"},
        {"rms_norm(1.0)", TD_SHAPE_MISMATCH, "scalar"},
        {"layer_norm([1, 2], eps=-1)", TD_BAD_ATTRIBUTE, "eps"},
        {"attention([1], [1], [1])", TD_SHAPE_MISMATCH, "length, width"},
        {"attention([[1]], [[1, 2]], [[1]])", TD_SHAPE_MISMATCH, "differ in width"},
        {"attention([[1]], [[1]], [[1], [2]])", TD_SHAPE_MISMATCH, "differ in length"},
        {"attention([[1]], [[1]], [[1]], [[0.0]])", TD_BAD_DTYPE, "bias"},
        {"attention([[1]], [[1]], [[1]], bias=[1, 2])", TD_SHAPE_MISMATCH, "bias is [2]"},
        {"dropout([1], 1.5)", TD_BAD_ATTRIBUTE, "rate"},
        {"cross_entropy([[1, 2]], [2])", TD_INDEX_OUT_OF_RANGE, "2 at [0]"},
        {"cross_entropy([[1, 2]], [-1])", TD_INDEX_OUT_OF_RANGE, "-1 at [0]"},
        {"cross_entropy([[1, 2]], [0.5])", TD_INDEX_OUT_OF_RANGE, "whole number"},
        {"cross_entropy([[1, 2]], [[0, 1]])", TD_SHAPE_MISMATCH, "labels is [1,2]"},
        {"cross_entropy([[1, 2]], [1] > 0)", TD_BAD_DTYPE, "bool"},
        {"mse([1, 2], [[1], [2]])", TD_SHAPE_MISMATCH, "never broadcasts"},
        {"mse([1], [1], reduction='avg')", TD_BAD_ATTRIBUTE, "avg"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(mistakes); i++)
        expect_refusal(*state, mistakes[i].text, mistakes[i].code, mistakes[i].words);
}

static void dropout_keeps_its_share_and_only_acts_in_training(void **state)
{
    const char *text =
        "x = ones([10000]); y = dropout(x, 0.25); [mean(y == 0), max(y), max(abs(grad(y, x) - y))]";
    for (int training = 0; training < 2; training++) {
        bindings answer = call_text(*state, (td_call){.training = training}, text, &(bindings){0});
        const td_tensor *out = bound(&answer, "outputs/out");
        assert_true(fabs(element(out, 0) - training * 0.25) <= training * 0.02);
        assert_true(element(out, 1) == (training ? 1 / 0.75 : 1));
        assert_true(element(out, 2) == 0);
        bindings_free(&answer);
    }
}

/* The scores alone would take 128 MiB. */
static void attention_needs_no_matrix_of_scores(void **state)
{
    (void)state;
    td_ctx *cx = context_new((td_options){.workers = 2, .max_memory = 16 << 20});
    td_tensor_unref(run_text(cx,
                             "x = normal([4096, 2]); grad(attention(x, x, x, x[:, 0] > 0, "
                             "arange(4096) / 99, causal=true), x)",
                             &(bindings){0}));
    context_free(cx);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(fused_ops_match_their_expansions),
        cmocka_unit_test(bits_do_not_depend_on_the_workers),
        CONTEXT_TEST(edges_have_their_exact_values),
        CONTEXT_TEST(mistakes_are_named),
        CONTEXT_TEST(dropout_keeps_its_share_and_only_acts_in_training),
        cmocka_unit_test(attention_needs_no_matrix_of_scores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
