/* Ops and programs at the edges of what they take, beside answers that are worked by hand. */
#include "tests/unit/support/bindings.h"

static void expect_pairs(td_ctx *cx, const char *const (*pairs)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect_equal_programs(cx, pairs[i][0], pairs[i][1], 0);
}

static void a_scalar_has_one_axis_to_take_away(void **state)
{
    static const char *const pairs[][2] = {
        {"sum(5.0, axis=0)", "5.0"},          {"max(5.0, axis=-1, keepdims=true)", "5.0"},
        {"argmin(5.0, axis=0)", "0"},         {"squeeze(5.0, 0)", "5.0"},
        {"take(5.0, [0, -1])", "[5.0, 5.0]"}, {"x = 5.0; grad(take(x, [0, 0], axis=0), x)", "2.0"},
    };
    expect_pairs(*state, pairs, TD_COUNT_OF(pairs));
    expect_refusal(*state, "sum(5.0, axis=1)", TD_BAD_ATTRIBUTE, "axis 1 is out of range");
}

static void uniform_never_rounds_up_to_high(void **state)
{
    static const char *const pairs[][2] = {
        {"max(uniform([20000], seed=1, dtype='bfloat16')) == 1 - 2 ** -8", "true"},
        {"max(uniform([20000], seed=1, dtype='float16')) == 1 - 2 ** -11", "true"},
        {"max(uniform([999], 1024, 1024 + 2 ** -10, 1, 'float32')) == 1024 + 7 * 2 ** -13", "true"},
        {"uniform([2], 3, 3, seed=1)", "[3.0, 3.0]"},
    };
    expect_pairs(*state, pairs, TD_COUNT_OF(pairs));
}

static void int64_is_exact_to_its_ends(void **state)
{
    static const char *const pairs[][2] = {
        {"-9223372036854775808", "-9223372036854775807 - 1"},
        {"-9223372036854775808.0", "-2.0 ** 63"},
        {"arange(0, 2 ** 53 + 1, 2 ** 53, 'int64')", "[0, 9007199254740992]"},
        {"arange(0, -2 ** 53 - 1, -2 ** 53, 'int64')", "[0, -9007199254740992]"},
        {"arange(7, 0, -3, 'int64')", "[7, 4, 1]"},
        {"size(arange(0, 1, -3))", "0"},
    };
    expect_pairs(*state, pairs, TD_COUNT_OF(pairs));
    expect_refusal(*state, "arange(0, 1, 0)", TD_BAD_ATTRIBUTE, "steps of 0");
}

/* Whether a power of integers is a float is decided from small constants alone. */
static void a_negative_power_is_seen_in_small_constants(void **state)
{
    static const char *const pairs[][2] = {{"2 ** sum(broadcast_to(-1, [4096]))", "0.0"}};
    expect_pairs(*state, pairs, TD_COUNT_OF(pairs));
    expect_refusal(*state, "2 ** sum(broadcast_to(-1, [4097]))", TD_BAD_DTYPE, "negative power");
}

static void any_input_can_go_by_keyword(void **state)
{
    static const char *const pairs[][2] = {
        {"einsum(x=[[1, 2], [3, 4]], equation='i,i')", "11"},
        {"t = 3.0; grad(x=t, y=t * t)", "6.0"},
    };
    expect_pairs(*state, pairs, TD_COUNT_OF(pairs));
    expect_refusal(*state, "einsum('i')", TD_BAD_ATTRIBUTE, "one or more");
    expect_refusal(*state, "t = 3.0; grad(t, y=t)", TD_BAD_ATTRIBUTE, "y is given twice");
}

static void a_wrong_word_is_shown_the_right_ones(void **state)
{
    expect_refusal(*state, "gelu(1, 'tan')", TD_BAD_ATTRIBUTE,
                   "approximate is \"tan\", not \"none\" or \"tanh\"");
    expect_refusal(*state, "pad([1], 1, mode='mirror')", TD_BAD_ATTRIBUTE,
                   "not \"constant\", \"edge\", \"reflect\" or \"wrap\"");
    expect_refusal(*state, "1 < 2 and 2 < 3", TD_SYNTAX_ERROR, "(a) & (b)");
    expect_refusal(*state, "1 if true else 2", TD_SYNTAX_ERROR, "where(condition, a, b)");
}

/* A list that is joined has no gradient, but that is no concern of a y that is made without it. */
static void grad_looks_only_at_what_y_is_made_of(void **state)
{
    static const char *const pairs[][2] = {
        {"c = [1.0, 2.0]; other = stack(c); grad(c * c, c)", "[2.0, 4.0]"},
    };
    expect_pairs(*state, pairs, TD_COUNT_OF(pairs));
    expect_refusal(*state, "c = [1.0, 2.0]; grad(c * stack(c), c)", TD_NOT_DIFFERENTIABLE, "list");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(a_scalar_has_one_axis_to_take_away),
        CONTEXT_TEST(uniform_never_rounds_up_to_high),
        CONTEXT_TEST(int64_is_exact_to_its_ends),
        CONTEXT_TEST(a_negative_power_is_seen_in_small_constants),
        CONTEXT_TEST(any_input_can_go_by_keyword),
        CONTEXT_TEST(a_wrong_word_is_shown_the_right_ones),
        CONTEXT_TEST(grad_looks_only_at_what_y_is_made_of),
    };
    return cmocka_run_group_tests_name("edges", tests, NULL, NULL);
}
