/* The factorisations and triangular systems, by their residuals, at the edges of their blocks. */
#include <float.h>
#include <string.h>

#include "core/kernel/linalg.h"
#include "core/kernel/linalg_kernels.h"
#include "tests/unit/kernel/operands.h"

/* Either side of a lane's limit, a leaf, a substituted block, a tile and a strip's rows; and one of
 * several tiles. Two matrices of the last size are done in turn, and two of the others side by
 * side. */
static const int64_t sides[] = {1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 64, 65, 130, 257, 500};

enum {
    BATCH = 2,
    PROBES = 300 /* elements of a residual that are checked, beside its last row */
};

typedef struct trial {
    td_ctx *cx, *alone; /* with three workers, and with one */
    operands o;
    td_dtype dtype;
    int64_t n;
} trial;

static void for_each_trial(td_ctx *cx, void (*check)(trial *t))
{
    uint64_t seed = 1;
    trial t = {cx, context_new((td_options){.workers = 1}), .o = {.seed = &seed}};
    FOR_EACH_ISA (cx) {
        t.alone->isa = cx->isa;
        for (size_t i = 0; i < 2 * TD_COUNT_OF(sides); i++) {
            t.dtype = i % 2 ? TD_FLOAT32 : TD_FLOAT64;
            t.n = sides[i / 2];
            if (t.n < 200 || (t.dtype == TD_FLOAT64) == (cx->isa != TD_ISA_PORTABLE))
                check(&t);
            operands_free(&t.o);
        }
    }
    context_free(t.alone);
}

static size_t bytes_of(const td_view *x)
{
    return (size_t)td_shape_count(&x->shape) * td_dtype_size(x->dtype);
}

static char *place(const td_view *x, int64_t member, int64_t row, int64_t col)
{
    return address_at(x, (int64_t[]){member, row, col});
}

static double at(const td_view *x, int64_t member, int64_t row, int64_t col)
{
    return td_load_real(x->dtype, place(x, member, row, col));
}

static td_view *result(trial *t, td_dtype dtype, int64_t rows, int64_t cols)
{
    add_result(&t->o, dtype, (td_shape){3, {BATCH, rows, cols}});
    return &t->o.views[t->o.count - 1];
}

static td_view *drawn(trial *t, int64_t rows, int64_t cols)
{
    td_view *x = result(t, t->dtype, rows, cols);
    for (size_t i = 0; i < bytes_of(x); i += td_dtype_size(x->dtype))
        td_store_real(x->dtype, x->data + i, random_real(t->o.seed, -1, 1));
    return x;
}

static td_view *copy_of(trial *t, const td_view *x)
{
    td_view *copy = result(t, x->dtype, x->shape.dims[1], x->shape.dims[2]);
    memcpy(copy->data, x->data, bytes_of(x));
    return copy;
}

static void expect_same_bits(const td_view *x, const td_view *y)
{
    assert_true(memcmp(x->data, y->data, bytes_of(x)) == 0);
}

/* An element of a residual. A wrong block spoils all that is computed after it, so a few will do.
 */
typedef struct probe {
    int64_t member, row, col;
    double sum, size;
} probe;

static probe probe_at(trial *t, int64_t index, int64_t rows, int64_t cols)
{
    if (index < cols)
        return (probe){BATCH - 1, rows - 1, index, 0, 0};
    return (probe){index % BATCH, random_integer(t->o.seed, 0, rows - 1),
                   random_integer(t->o.seed, 0, cols - 1), 0, 0};
}

static void add_term(probe *p, double term)
{
    p->sum += term;
    p->size += fabs(term);
}

static void expect_sum(const trial *t, const probe *p, double wanted)
{
    double rounding = t->dtype == TD_FLOAT32 ? FLT_EPSILON : DBL_EPSILON;
    if (!(fabs(p->sum - wanted) <= 32 * rounding * p->size))
        fail_msg("%s of side %d at [%d,%d,%d]: %.17g is not %.17g", td_dtype_name(t->dtype),
                 (int)t->n, (int)p->member, (int)p->row, (int)p->col, p->sum, wanted);
}

static void check_system(trial *t, int64_t k, bool lower, bool unit)
{
    int64_t n = t->n;
    double small = 1 / sqrt((double)n);
    td_view *a = add_input(&t->o, t->dtype, (td_shape){3, {BATCH, n, n}}, -small, small);
    td_view *pivots = unit ? NULL : add_input(&t->o, t->dtype, (td_shape){3, {BATCH, n, 1}}, 1, 2);
    td_view *b = drawn(t, n, k), *x = copy_of(t, b), *again = copy_of(t, b);
    assert_true(td_substitute_run(t->cx, x, a, pivots, lower));
    assert_true(td_substitute_run(t->alone, again, a, pivots, lower));
    expect_same_bits(x, again);
    for (int64_t i = 0; i < k + PROBES; i++) {
        probe p = probe_at(t, i, n, k);
        p.row = lower ? p.row : n - 1 - p.row;
        add_term(&p, (unit ? 1 : at(pivots, p.member, p.row, 0)) * at(x, p.member, p.row, p.col));
        for (int64_t j = lower ? 0 : p.row + 1; j < (lower ? p.row : n); j++)
            add_term(&p, at(a, p.member, p.row, j) * at(x, p.member, j, p.col));
        expect_sum(t, &p, at(b, p.member, p.row, p.col));
    }
    operands_free(&t->o);
}

static void check_systems(trial *t)
{
    static const int64_t widths[] = {1, 127, 3, 65};
    for (int i = 0; i < (t->n < 200 ? 4 : 2); i++)
        check_system(t, widths[i], (i + t->n) % 2, i >= 2);
}

static void triangular_systems_are_solved_in_any_layout(void **state)
{
    for_each_trial(*state, check_systems);
}

static void check_cholesky(trial *t)
{
    int64_t n = t->n;
    td_view *a = drawn(t, n, n);
    for (int64_t i = 0; i < BATCH * n; i++) {
        td_store_real(t->dtype, place(a, i / n, i % n, n - 1), NAN); /* which is not read */
        td_store_real(t->dtype, place(a, i / n, i % n, i % n), 2 * sqrt((double)n) + 1);
    }
    td_view *l = copy_of(t, a), *again = copy_of(t, a);
    assert_true(td_cholesky_run(t->cx, l) && td_cholesky_run(t->alone, again));
    expect_same_bits(l, again);
    for (int64_t i = 0; i < n + PROBES; i++) {
        probe p = probe_at(t, i, n, n);
        for (int64_t j = 0; j < n; j++)
            add_term(&p, at(l, p.member, p.row, j) * at(l, p.member, p.col, j));
        expect_sum(t, &p, at(a, p.member, td_max(p.row, p.col), td_min(p.row, p.col)));
        assert_true(p.col <= p.row || at(l, p.member, p.row, p.col) == 0);
    }
}

static void cholesky_factors_multiply_to_their_matrices(void **state)
{
    for_each_trial(*state, check_cholesky);
}

static void check_order(const td_view *orders, const td_view *signs, int64_t member, int64_t n)
{
    const int64_t *order = (const int64_t *)place(orders, member, 0, 0), *inverse = order + n;
    int64_t inversions = 0;
    for (int64_t i = 0; i < n; i++) {
        assert_int_equal(inverse[order[i]], i);
        for (int64_t j = 0; j < i; j++)
            inversions += order[j] > order[i];
    }
    assert_true(at(signs, member, 0, 0) == (inversions % 2 ? -1 : 1));
}

static void check_lu(trial *t)
{
    int64_t n = t->n;
    td_view *a = drawn(t, n, n), *lu = drawn(t, n, n), *again = copy_of(t, a);
    td_view *orders = result(t, TD_INT64, 2, n), *signs = result(t, t->dtype, 1, 1);
    assert_true(td_lu_run(t->alone, again, orders, signs, again));
    assert_true(td_lu_run(t->cx, lu, orders, signs, a));
    expect_same_bits(lu, again);
    for (int64_t member = 0; member < BATCH; member++)
        check_order(orders, signs, member, n);
    for (int64_t i = 0; i < n + PROBES; i++) {
        probe p = probe_at(t, i, n, n);
        for (int64_t j = 0; j <= td_min(p.row, p.col); j++) {
            double multiplier = j == p.row ? 1 : at(lu, p.member, j, p.row);
            assert_true(fabs(multiplier) <= 1);
            add_term(&p, multiplier * at(lu, p.member, p.col, j));
        }
        expect_sum(t, &p, at(a, p.member, p.col, (int64_t)at(orders, p.member, 0, p.row)));
    }
}

static void lu_factors_multiply_to_their_pivoted_matrices(void **state)
{
    for_each_trial(*state, check_lu);
}

/* Q keeps inner products, so those of A's columns with A's and B's are those of R's. */
static void check_qr(trial *t)
{
    int64_t n = td_min(t->n, 257), m = n == 3 ? 70000 : n + n % 2 * 40, k = 2;
    td_view *a = drawn(t, n + k, m), *done = copy_of(t, a), *again = copy_of(t, a);
    td_view *r = result(t, t->dtype, n, n), *spare = result(t, t->dtype, n + k, n);
    assert_true(td_qr_run(t->alone, again, r, spare) && td_qr_run(t->cx, done, r, spare));
    expect_same_bits(done, again);
    for (int64_t i = 0; i < n + k + PROBES * n / m; i++) {
        probe p = probe_at(t, i, n, n + k);
        double wanted = 0;
        for (int64_t j = 0; j < n; j++)
            wanted += at(r, p.member, p.row, j) * at(p.col < n ? r : done, p.member, p.col, j);
        for (int64_t j = 0; j < m; j++)
            add_term(&p, at(a, p.member, p.row, j) * at(a, p.member, p.col, j));
        p.size = (double)m * (t->dtype == TD_FLOAT64 ? 2 : 1); /* allows for this loop's rounding */
        expect_sum(t, &p, wanted);
        assert_true(p.col >= p.row || at(r, p.member, p.col, p.row) == 0);
    }
}

static void reflections_keep_inner_products(void **state)
{
    for_each_trial(*state, check_qr);
}

/* ---- Batches of matrices that each take a lane ---- */

enum {
    OUTER = 2,
    INNER = 139, /* more than one task's, and no whole number of vectors */
    MEMBERS = OUTER * INNER
};

static void for_each_tiny_side(td_ctx *cx, void (*check)(trial *t))
{
    uint64_t seed = 3;
    trial t = {cx, .o = {.seed = &seed}};
    FOR_EACH_ISA (cx) {
        for (int i = 0; i < 2 * (TD_MOST_IN_LANE + 1); i++) {
            t.dtype = i % 2 ? TD_FLOAT32 : TD_FLOAT64;
            t.n = 1 + i / 2;
            check(&t);
            operands_free(&t.o);
        }
    }
}

static td_shape many(int64_t rows, int64_t cols)
{
    return (td_shape){4, {OUTER, INNER, rows, cols}};
}

static td_view *many_results(trial *t, td_dtype dtype, int64_t rows, int64_t cols)
{
    add_result(&t->o, dtype, many(rows, cols));
    return &t->o.views[t->o.count - 1];
}

/* In any layout. Some hold a NaN or an infinity, and whole numbers give others ties and zeros. */
static td_view *awkward_squares(trial *t)
{
    int64_t size = t->n * t->n;
    td_view *a = add_input(&t->o, t->dtype, many(t->n, t->n), -2, 2);
    for (int64_t member = 0; member < MEMBERS; member++) {
        for (int64_t i = member * size; member % 3 == 0 && i < (member + 1) * size; i++)
            set_nth_value(a, i, trunc(nth_value(a, i)));
        if (member % 7 == 0)
            set_nth_value(a, member * size + random_integer(t->o.seed, 0, size - 1),
                          member % 2 ? NAN : -INFINITY);
    }
    return a;
}

static void expect_same_value(double got, double wanted)
{
    if (isnan(wanted) ? !isnan(got) : got != wanted || !signbit(got) != !signbit(wanted))
        fail_msg("%.17g is not %.17g", got, wanted);
}

static double rounded(const trial *t, double x)
{
    return t->dtype == TD_FLOAT32 ? (float)x : x;
}

static void swap_values(double *x, double *y)
{
    double first = *x;
    *x = *y;
    *y = first;
}

/* On columns, of which the last numbers the rows. Returns the sign. */
static double plain_lu(const trial *t, double *a)
{
    double sign = 1;
    for (int64_t j = 0, n = t->n; j < n; j++) {
        double *column = a + j * n;
        int64_t best = j;
        for (int64_t i = j + 1; i < n; i++)
            if (!isnan(column[best]) && !(fabs(column[i]) <= fabs(column[best])))
                best = i;
        sign = best == j ? sign : -sign;
        for (int64_t k = 0; k <= n; k++)
            swap_values(&a[k * n + j], &a[k * n + best]);
        for (int64_t i = j + 1; i < n; i++) {
            column[i] = column[j] == 0 ? column[i] : rounded(t, column[i] / column[j]);
            for (int64_t k = j + 1; k < n; k++)
                a[k * n + i] = rounded(t, a[k * n + i] - rounded(t, a[k * n + j] * column[i]));
        }
    }
    return sign;
}

static void check_tiny_lu(trial *t)
{
    int64_t n = t->n;
    td_view *a = awkward_squares(t), *lu = many_results(t, t->dtype, n, n);
    td_view *orders = many_results(t, TD_INT64, 2, n), *signs = many_results(t, t->dtype, 1, 1);
    assert_true(td_lu_run(t->cx, lu, orders, signs, a));
    for (int64_t member = 0; member < MEMBERS; member++) {
        double plain[(TD_MOST_IN_LANE + 2) * (TD_MOST_IN_LANE + 1)] = {0};
        for (int64_t i = 0; i < n * n + n; i++)
            plain[i] = i < n * n ? nth_value(a, member * n * n + i) : (double)(i - n * n);
        expect_same_value(nth_value(signs, member), plain_lu(t, plain));
        for (int64_t i = 0; i < n * n; i++)
            expect_same_value(nth_value(lu, member * n * n + i), plain[i]);
        const int64_t *order = (const int64_t *)orders->data + 2 * n * member, *inverse = order + n;
        for (int64_t i = 0; i < n; i++) {
            assert_int_equal(order[i], (int64_t)plain[n * n + i]);
            assert_int_equal(inverse[order[i]], i);
        }
    }
}

static void tiny_matrices_get_the_factors_of_a_plain_loop(void **state)
{
    for_each_tiny_side(*state, check_tiny_lu);
}

/* With too many right sides for a lane, each system is solved by itself. */
static void check_tiny_systems(trial *t)
{
    int64_t n = t->n, wide = TD_MOST_IN_LANE + 1;
    for (int kind = 0; kind < 4; kind++) {
        int64_t k = random_integer(t->o.seed, 1, TD_MOST_IN_LANE);
        td_view *a = awkward_squares(t);
        td_view *pivots = kind < 2 ? NULL : add_input(&t->o, t->dtype, many(n, 1), 1, 2);
        td_view *x = many_results(t, t->dtype, n, k), *alone = many_results(t, t->dtype, n, wide);
        for (int64_t i = 0; i < MEMBERS * n * k; i++) {
            set_nth_value(x, i, random_real(t->o.seed, -1, 1));
            set_nth_value(alone, i / k * wide + i % k, nth_value(x, i));
        }
        assert_true(td_substitute_run(t->cx, x, a, pivots, kind % 2));
        assert_true(td_substitute_run(t->cx, alone, a, pivots, kind % 2));
        for (int64_t i = 0; i < MEMBERS * n * k; i++)
            expect_same_value(nth_value(x, i), nth_value(alone, i / k * wide + i % k));
        operands_free(&t->o);
    }
}

static void tiny_systems_are_solved_as_they_are_alone(void **state)
{
    for_each_tiny_side(*state, check_tiny_systems);
}

static void work_stops_at_a_deadline(void **state)
{
    uint64_t seed = 2;
    trial t = {*state, .o = {.seed = &seed}, .dtype = TD_FLOAT32};
    for (int64_t n = 3; n < 1000; n *= 150) {
        td_view *a = drawn(&t, n, n), *r = drawn(&t, n, n), *spare = drawn(&t, n, n);
        t.cx->deadline = 1;
        assert_false(td_lu_run(t.cx, a, result(&t, TD_INT64, 2, n), result(&t, t.dtype, 1, 1), a));
        assert_error(t.cx, TD_DEADLINE_EXCEEDED, "");
        assert_false(td_cholesky_run(t.cx, a));
        assert_error(t.cx, TD_DEADLINE_EXCEEDED, "");
        assert_false(td_substitute_run(t.cx, r, a, NULL, true));
        assert_error(t.cx, TD_DEADLINE_EXCEEDED, "");
        assert_false(td_qr_run(t.cx, a, r, spare));
        assert_error(t.cx, TD_DEADLINE_EXCEEDED, "");
        operands_free(&t.o);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(triangular_systems_are_solved_in_any_layout),
        CONTEXT_TEST(cholesky_factors_multiply_to_their_matrices),
        CONTEXT_TEST(lu_factors_multiply_to_their_pivoted_matrices),
        CONTEXT_TEST(reflections_keep_inner_products),
        CONTEXT_TEST(tiny_matrices_get_the_factors_of_a_plain_loop),
        CONTEXT_TEST(tiny_systems_are_solved_as_they_are_alone),
        CONTEXT_TEST(work_stops_at_a_deadline),
    };
    return cmocka_run_group_tests_name("linalg", tests, NULL, NULL);
}
