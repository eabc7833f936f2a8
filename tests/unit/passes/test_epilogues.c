/* Loops that run inside the product before them. */
#include "tests/unit/passes/comparison.h"

typedef struct layer {
    td_shape left, right;
    const char *product; /* of `left` as $ and `right` as # */
    td_shape result;
} layer;

static void check_epilogue(runtimes *r, const layer *l, td_dtype dtype, const char *form)
{
    composer *c = composer_new(r, 0, dtype, 0);
    int left = compose_input(c, &l->left), right = compose_input(c, &l->right);
    int bias = compose_input(c, &(td_shape){1, {l->result.dims[l->result.rank - 1]}});
    int x = compose(c, &l->result, left, right, "%s", l->product);
    compose_output(c, compose(c, &l->result, x, bias, "%s", form));
    expect_step(r, c, "matmul+", true);
    compare(r, c, FIRST_ORDER);
}

static void epilogues_of_each_kind_of_product(void **state)
{
    static const layer layers[] = {
        {{2, {3001, 5}}, {2, {5, 11}}, "$ @ # / 2", {2, {3001, 11}}},
        {{2, {109, 270}}, {2, {270, 301}}, "$ @ # / 16", {2, {109, 301}}},
        {{2, {70, 251}}, {2, {131, 70}}, "$.T @ #.T / 8", {2, {251, 131}}},
        {{2, {13, 9}}, {2, {9, 2523}}, "$ @ # / 3", {2, {13, 2523}}},
        {{3, {3, 113, 20}}, {2, {20, 97}}, "sin($) @ # / 4", {3, {3, 113, 97}}},
        {{3, {9, 29, 20}}, {3, {9, 20, 130}}, "$ @ cos(#) / 4", {3, {9, 29, 130}}},
    };
    static const char *const forms[] = {
        "relu($ + #)",      "tanh($) * $ + #",          "$ * cast($ > #, 'int8')",
        "mean(sin($ + #))", "$ + mean($ * #) + max($)",
    };
    for (size_t i = 0; i < TD_COUNT_OF(layers); i++)
        for (size_t j = 0; j < TD_COUNT_OF(forms); j++)
            check_epilogue(*state, &layers[i], (i + j) % 2 ? TD_FLOAT32 : TD_FLOAT64, forms[j]);
}

/* The first is multiplied in several rounds, and the second packs b in the workspace. */
static void epilogues_of_large_products(void **state)
{
    static const layer layers[] = {
        {{2, {130, 1500}}, {2, {1500, 400}}, "$ @ # / 40", {2, {130, 400}}},
        {{2, {515, 300}}, {2, {300, 170}}, "$ @ sin(#) / 16", {2, {515, 170}}},
    };
    for (size_t i = 0; i < TD_COUNT_OF(layers); i++)
        check_epilogue(*state, &layers[i], TD_FLOAT64, "tanh($ + #)");
}

/* The loop reads a factor for the last time, and must not write over it while the product runs. */
static void an_epilogue_leaves_the_factors_alone(void **state)
{
    static const td_shape square = {2, {290, 290}};
    composer *c = composer_new(*state, 0, TD_FLOAT64, 0);
    int x = compose(c, &square, compose_input(c, &square), 0, "sin($)");
    int y = compose(c, &square, x, 0, "$ @ $ / 16");
    int sum = compose(c, &square, x, y, "$ + #"), product = compose(c, &square, sum, y, "$ * #");
    compose_output(c, compose(c, &square, sum, product, "$ @ # / 16"));
    compare(*state, c, FIRST_ORDER);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        COMPARISON_TEST(epilogues_of_each_kind_of_product),
        COMPARISON_TEST(epilogues_of_large_products),
        COMPARISON_TEST(an_epilogue_leaves_the_factors_alone),
    };
    return cmocka_run_group_tests_name("epilogues", tests, NULL, NULL);
}
