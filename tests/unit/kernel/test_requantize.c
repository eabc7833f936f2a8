/* Holds td_requantize to its formula, on every instruction set present. */
#include <math.h>

#include "core/kernel/requantize.h"
#include "tests/unit/support/fixture.h"

enum {
    ROWS = 3,
    MOST_COLS = TD_REQUANTIZE_COLS + 37
};

static int32_t sums[ROWS * MOST_COLS];
static double terms[TD_REQUANTIZE_INPUTS][MOST_COLS];

/* Scales are powers of two, so that the formula is exact, and many results are ties. */
static void draw(uint64_t *seed)
{
    for (size_t i = 0; i < TD_COUNT_OF(sums); i++)
        sums[i] = (int32_t)random_integer(seed, -700, 700);
    for (int term = 1; term < TD_REQUANTIZE_INPUTS; term++) {
        bool scale = term == TD_REQUANTIZE_A_SCALE || term == TD_REQUANTIZE_B_SCALE ||
                     term == TD_REQUANTIZE_OUT_SCALE;
        for (int i = 0; i < MOST_COLS; i++)
            terms[term][i] = scale ? ldexp(1, (int)random_integer(seed, -2, 0))
                                   : (double)random_integer(seed, -9, 9);
    }
}

static int64_t expected(td_dtype dtype, const int64_t *strides, int64_t row, int64_t col)
{
    double exact = sums[row * strides[0] + col * strides[1]] -
                   terms[TD_REQUANTIZE_ROW_SUM][row] * terms[TD_REQUANTIZE_B_ZERO][col] -
                   terms[TD_REQUANTIZE_A_ZERO][row] * terms[TD_REQUANTIZE_COLUMN_SUM][col];
    exact *= terms[TD_REQUANTIZE_A_SCALE][row] * terms[TD_REQUANTIZE_B_SCALE][col];
    int64_t whole = llrint(exact / terms[TD_REQUANTIZE_OUT_SCALE][col]) +
                    (int64_t)terms[TD_REQUANTIZE_OUT_ZERO][col];
    return td_min(td_max(whole, td_dtype_min(dtype)), td_dtype_max(dtype));
}

static void check(td_ctx *cx, td_dtype dtype, int64_t cols, bool by_columns)
{
    static char results[ROWS * MOST_COLS];
    td_shape shape = {2, {ROWS, cols}};
    td_view out = td_view_dense(dtype, &shape, results), in[TD_REQUANTIZE_INPUTS];
    in[TD_REQUANTIZE_SUMS] = td_view_dense(TD_INT32, &shape, sums);
    if (by_columns)
        in[TD_REQUANTIZE_SUMS] = (td_view){(char *)sums, TD_INT32, shape, {1, ROWS}};
    for (int term = 1; term < TD_REQUANTIZE_INPUTS; term++) {
        bool by_row = term < TD_REQUANTIZE_COLUMN_SUM;
        in[term] = (td_view){(char *)terms[term], TD_FLOAT64, shape, {by_row, !by_row}};
    }
    assert_true(td_requantize(cx, &out, in));
    for (int64_t i = 0; i < ROWS * cols; i++)
        assert_int_equal(td_load_integer(dtype, results + i),
                         expected(dtype, in->strides, i / cols, i % cols));
}

static void rounds_halves_to_even_and_saturates(void **state)
{
    td_ctx *cx = *state;
    static const int64_t widths[] = {1, 7, 16, 33, TD_REQUANTIZE_COLS, MOST_COLS};
    uint64_t seed = 1;
    FOR_EACH_ISA (cx) {
        for (size_t i = 0; i < TD_COUNT_OF(widths); i++) {
            draw(&seed);
            check(cx, TD_INT8, widths[i], i % 2);
            check(cx, TD_UINT8, widths[i], i % 2 == 0);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(rounds_halves_to_even_and_saturates)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
