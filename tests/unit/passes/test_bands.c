/* Steps that take tall data through together, a band of rows at a time. */
#include "tests/unit/passes/comparison.h"

/* In `form`, "$" is the tall input and "#" the other. */
typedef struct model {
    td_shape tall, other;
    const char *form;
    const char *step; /* a part of its name */
} model;

static void check_model(runtimes *r, const model *m, td_dtype dtype, bool banded)
{
    composer *c = composer_new(r, 0, dtype, 0);
    int x = compose_input(c, &m->tall), w = compose_input(c, &m->other);
    compose_output(c, compose(c, &(td_shape){0}, x, w, "%s", m->form));
    expect_step(r, c, m->step, banded);
    compare(r, c, FIRST_ORDER);
}

static void each_kind_of_step_is_cut(void **state)
{
    static const model models[] = {
        {{2, {9001, 61}}, {1, {61}}, "sin($ @ #) @ $ / 100", "matmul | sin | matmul"},
        {{2, {61, 9001}}, {1, {61}}, "$ @ sin(# @ $) / 100", "matmul | sin | matmul"},
        {{2, {12007, 17}}, {2, {17, 19}}, "$.T @ softmax($ @ #) / 100", "softmax | matmul"},
        {{2, {12007, 23}}, {1, {23}}, "mean(sin(layer_norm(sin($), #, #)))", "sin | norm | "},
        {{3, {4507, 5, 7}}, {3, {4507, 7, 6}}, "mean(sin(sin($) @ #), 0)", "sin | matmul | "},
        {{3, {1, 40009, 7}}, {1, {7}}, "sin(flip(sin($), 2)[..., 1:] @ #[1:] + $[..., 0])", " | "},
        {{3, {9001, 4, 6}}, {1, {24}}, "reshape(swapaxes(sin($), 1, 2), [-1, 24]) @ #", "| copy |"},
    };
    for (size_t i = 0; i < TD_COUNT_OF(models); i++)
        check_model(*state, &models[i], TD_FLOAT64, true);
}

/* The last band is full, has one row, and lacks one. */
static void folds_join_over_bands(void **state)
{
    static const char form[] = "max($ * ($ @ #)[:, None], 0) + min($ @ #) + sum($ @ # > 0) / 1e4 + "
                               "prod(1 + $ @ # / 1e5) + mean($ @ #)";
    static const int64_t heights[] = {24 * 384, 24 * 384 + 1, 25 * 384 - 1};
    for (size_t i = 0; i < TD_COUNT_OF(heights); i++) {
        model m = {{2, {heights[i], 120}}, {1, {120}}, form, "matmul | "};
        check_model(*state, &m, TD_FLOAT32, true);
    }
}

static void a_piece_folds_several_bands(void **state)
{
    model m = {{2, {11003, 1}},
               {1, {200}},
               "max(softmax($ * #), 0) + sum(softmax($ * #), 0) / 50",
               "softmax | "};
    check_model(*state, &m, TD_FLOAT64, true);
}

/* Each reads rows that another band makes, or a fold that is not finished. */
static void a_step_that_needs_all_rows_waits(void **state)
{
    static const char *const forms[] = {
        "($ @ # - mean($ @ #)) @ $ / 100", "flip($ @ #) @ $ / 100",
        "($ @ # - ($ @ #)[0]) @ $ / 100",  "softmax($ @ #) @ $",
        "cumsum($ @ #) @ $ / 1e4",
    };
    for (size_t i = 0; i < TD_COUNT_OF(forms); i++) {
        composer *c = composer_new(*state, 0, TD_FLOAT64, 0);
        int x = compose_input(c, &(td_shape){2, {9001, 61}});
        int w = compose_input(c, &(td_shape){1, {61}});
        compose_output(c, compose(c, &(td_shape){1, {61}}, x, w, "%s", forms[i]));
        compare(*state, c, FIRST_ORDER);
    }
}

static void large_weights_and_short_data_are_left_alone(void **state)
{
    static const model models[] = {
        {{2, {3001, 100}}, {2, {100, 100}}, "sin($ @ # / 10) @ # / 10", " | "},
        {{2, {3001, 61}}, {1, {61}}, "sin($ @ #) @ $ / 100", " | "},
    };
    for (size_t i = 0; i < TD_COUNT_OF(models); i++)
        check_model(*state, &models[i], TD_FLOAT64, false);
}

static void random_programs_on_tall_data(void **state)
{
    for (int number = 0; number < 8; number++) {
        composer *c = composer_new(*state, (uint64_t)number, TD_FLOAT64, 400000);
        compose_input(c, &(td_shape){2, {10007 + number, 5 + number}});
        for (int step = 0; step < 6; step++)
            number % 2 ? compose_fused(c) : compose_random(c, false);
        compare(*state, c, FIRST_ORDER);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        COMPARISON_TEST(each_kind_of_step_is_cut),
        COMPARISON_TEST(folds_join_over_bands),
        COMPARISON_TEST(a_piece_folds_several_bands),
        COMPARISON_TEST(a_step_that_needs_all_rows_waits),
        COMPARISON_TEST(large_weights_and_short_data_are_left_alone),
        COMPARISON_TEST(random_programs_on_tall_data),
    };
    return cmocka_run_group_tests_name("bands", tests, NULL, NULL);
}
