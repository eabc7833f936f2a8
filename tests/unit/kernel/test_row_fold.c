/* Holds the row folds to plain loops in a wider type. */
#include "tests/unit/support/fixture.h"

#include <float.h>
#include <math.h>

#include "core/kernel/pointwise.h"
#include "core/tensor/dtype.h"

enum {
    ROWS = 19,
    MOST_COLS = 1024
};

static const td_kernel folds[] = {TD_KERNEL_ADD, TD_KERNEL_MUL, TD_KERNEL_MAXIMUM,
                                  TD_KERNEL_MINIMUM};

static size_t next_cols(size_t cols)
{
    return cols < 70              ? cols + 1
           : cols < MOST_COLS - 1 ? (size_t)td_min((int64_t)cols * 3 / 2, MOST_COLS - 1)
                                  : cols + 1;
}

static long double join(td_kernel kernel, long double x, long double y)
{
    if (kernel == TD_KERNEL_ADD || isnan(x) || isnan(y))
        return x + y;
    return kernel == TD_KERNEL_MUL       ? x * y
           : kernel == TD_KERNEL_MAXIMUM ? fmaxl(x, y)
                                         : fminl(x, y);
}

/* Each row has one sign, so that a wrong identity shows. Row 1 holds a NaN and row 2 an infinity.
 * Row 3 is constant, where the roundings of a sum all lean one way. */
static void fill_reals(td_dtype dtype, size_t cols, char *in)
{
    size_t size = td_dtype_size(dtype);
    uint64_t seed = cols;
    for (size_t i = 0; i < ROWS * cols; i++) {
        double x = i / cols == 3 ? 1.01 : random_real(&seed, 0.9, 1.1);
        td_store_real(dtype, in + i * size, i / cols % 2 ? x : -x);
    }
    td_store_real(dtype, in + (cols + random_bits(&seed) % cols) * size, NAN);
    td_store_real(dtype, in + (3 * cols - 1) * size, INFINITY);
}

static void check_reals(td_ctx *cx, td_kernel kernel, td_dtype dtype, size_t cols)
{
    size_t size = td_dtype_size(dtype);
    char *in = td_alloc(cx, ROWS * cols * size), *out = td_alloc(cx, (ROWS + 1) * size);
    double roundings = kernel == TD_KERNEL_ADD ? 6 : kernel == TD_KERNEL_MUL ? (double)cols : 0;
    double allowed = roundings * (dtype == TD_FLOAT32 ? FLT_EPSILON : DBL_EPSILON) / 2;
    fill_reals(dtype, cols, in);
    td_store_real(dtype, out + ROWS * size, 42);
    td_row_fold_fn *fold = td_row_fold_kernel(cx->isa, kernel, dtype);
    fold(ROWS, cols, out, in);
    assert_true(td_load_real(dtype, out + ROWS * size) == 42);
    for (size_t row = 0; row < ROWS; row++) {
        long double want = td_load_real(dtype, in + row * cols * size);
        for (size_t col = 1; col < cols; col++)
            want = join(kernel, want, td_load_real(dtype, in + (row * cols + col) * size));
        double got = td_load_real(dtype, out + row * size);
        if (isnan(want) ? !isnan(got) : got != want && !(fabsl(got / want - 1) <= allowed))
            fail_msg("%s fold %d of %zu %s, row %zu: %.17g, not %.17Lg", td_isa_name(cx->isa),
                     kernel, cols, td_dtype_name(dtype), row, got, want);
        fold(1, cols, out + ROWS * size, in + row * cols * size);
        assert_true(isnan(got) || td_load_real(dtype, out + ROWS * size) == got);
    }
    td_free(in);
    td_free(out);
}

static void float_rows(void **state)
{
    td_ctx *cx = *state;
    FOR_EACH_ISA (cx)
        for (size_t i = 0; i < TD_COUNT_OF(folds); i++)
            for (size_t cols = 1; cols <= MOST_COLS; cols = next_cols(cols)) {
                check_reals(cx, folds[i], TD_FLOAT32, cols);
                check_reals(cx, folds[i], TD_FLOAT64, cols);
            }
}

static int64_t join_integers(td_kernel kernel, __int128 x, __int128 y)
{
    if (kernel == TD_KERNEL_ADD || kernel == TD_KERNEL_MUL)
        return (int64_t)(kernel == TD_KERNEL_ADD ? x + y : x * y);
    return (int64_t)((x > y) == (kernel == TD_KERNEL_MAXIMUM) ? x : y);
}

static void integer_rows_wrap(void **state)
{
    static int64_t in[ROWS * MOST_COLS];
    td_ctx *cx = *state;
    uint64_t seed = 1;
    for (size_t i = 0; i < TD_COUNT_OF(in); i++)
        in[i] = (int64_t)(random_bits(&seed) | 1); /* odd, or every product would be 0 */
    FOR_EACH_ISA (cx)
        for (size_t i = 0; i < TD_COUNT_OF(folds); i++)
            for (size_t cols = 1; cols <= MOST_COLS; cols = next_cols(cols)) {
                int64_t out[ROWS];
                td_row_fold_kernel(cx->isa, folds[i], TD_INT64)(ROWS, cols, out, in);
                for (size_t row = 0; row < ROWS; row++) {
                    int64_t want = in[row * cols];
                    for (size_t col = 1; col < cols; col++)
                        want = join_integers(folds[i], want, in[row * cols + col]);
                    assert_int_equal(out[row], want);
                }
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {CONTEXT_TEST(float_rows), CONTEXT_TEST(integer_rows_wrap)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
