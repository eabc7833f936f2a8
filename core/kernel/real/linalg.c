/* Substitution and factorisation of blocks that are too small to gain from the GEMM. */
#include <tgmath.h>

#include "core/base/arith.h"
#include "core/kernel/linalg_kernels.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/simd/bits.h"

enum {
    LINE = 64 / sizeof(real),
    WIDE = 8 /* vectors: enough running sums to hide an FMA's latency */
};

static void negate(const td_submatrix *to, const td_submatrix *from)
{
    const int64_t cols = from->cols, step = from->col_stride;
    for (int64_t i = 0; i < from->rows; i++) {
        real *restrict y = (real *)to->data + i * to->row_stride;
        const real *restrict x = (const real *)from->data + i * from->row_stride;
        if (step == 1)
            for (int64_t j = 0; j < cols; j++)
                y[j] = -x[j];
        else
            for (int64_t j = 0; j < cols; j++)
                y[j] = -x[j * step];
    }
}

/* ---- Substitution ---- */

/* A lower system. An upper one is such a system when read backwards. */
typedef struct forward {
    const real *t, *pivots;
    real *x;
    int64_t rows, t_row, t_col, pivot_step, x_row;
} forward;

static forward forward_of(const td_triangle *t, const td_submatrix *x)
{
    int64_t first = t->lower ? 0 : x->rows - 1, way = t->lower ? 1 : -1;
    const td_submatrix *square = &t->square, *pivots = &t->pivots;
    return (forward){
        .t = (const real *)square->data + first * (square->row_stride + square->col_stride),
        .pivots = pivots->data ? (const real *)pivots->data + first * pivots->row_stride : NULL,
        .x = (real *)x->data + first * x->row_stride,
        .rows = x->rows,
        .t_row = way * square->row_stride,
        .t_col = way * square->col_stride,
        .pivot_step = way * pivots->row_stride,
        .x_row = way * x->row_stride};
}

TD_INLINE td_vec load_some(const real *from, int lanes)
{
    return lanes == TD_LANES ? td_vec_load(from)
           : lanes == 1      ? td_vec_splat(*from)
                             : td_vec_load_first(from, lanes);
}

/* For the columns from `col` on that fill so many `lanes` of so many `vectors`. */
TD_INLINE void substitute_columns(const forward *f, int64_t col, int vectors, int lanes)
{
    td_vec negated[TD_MOST_SUBSTITUTED * WIDE]; /* the rows that are solved */
    for (int64_t i = 0; i < f->rows; i++) {
        const real *t = f->t + i * f->t_row;
        real *x = f->x + i * f->x_row + col;
        td_vec sums[WIDE];
        TD_UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] = load_some(x + v * TD_LANES, lanes);
        for (int64_t j = 0; j < i; j++) {
            td_vec factor = td_vec_splat(t[j * f->t_col]);
            TD_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] = td_vec_fma(factor, negated[j * vectors + v], sums[v]);
        }
        TD_UNROLL
        for (int v = 0; v < vectors; v++) {
            td_vec solved = f->pivots ? sums[v] / f->pivots[i * f->pivot_step] : sums[v];
            negated[i * vectors + v] = -solved;
            td_vec_store_first(x + v * TD_LANES, solved, lanes);
        }
    }
}

static void substitute(const td_triangle *t, const td_submatrix *x)
{
    const forward f = forward_of(t, x);
    int64_t col = 0, cols = x->cols;
    for (; col + WIDE * TD_LANES <= cols; col += WIDE * TD_LANES)
        substitute_columns(&f, col, WIDE, TD_LANES);
    for (; col + WIDE / 2 * TD_LANES <= cols; col += WIDE / 2 * TD_LANES)
        substitute_columns(&f, col, WIDE / 2, TD_LANES);
    for (; col + TD_LANES <= cols; col += TD_LANES)
        substitute_columns(&f, col, 1, TD_LANES);
    if (col + 1 == cols)
        substitute_columns(&f, col, 1, 1);
    else if (col < cols)
        substitute_columns(&f, col, 1, (int)(cols - col));
}

/* ---- Cholesky ---- */

TD_INLINE real less_products(real x, const real *a, const real *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        x -= a[i] * b[i];
    return x;
}

static void cholesky(const td_submatrix *a)
{
    const int64_t n = a->rows, stride = a->row_stride;
    for (int64_t j = 0; j < n; j++) {
        real *top = (real *)a->data + j * stride;
        real pivot = less_products(top[j], top, top, j);
        real root = top[j] = pivot > 0 ? sqrt(pivot) : pivot;
        for (int64_t i = j + 1; i < n; i++) {
            real *row = (real *)a->data + i * stride;
            row[j] = less_products(row[j], row, top, j) / root;
        }
    }
}

static void cholesky_back(const td_submatrix *g, const td_submatrix *l)
{
    const int64_t n = g->rows, stride = g->row_stride, step = l->row_stride;
    for (int64_t j = n - 1; j >= 0; j--) {
        const real *column = (const real *)l->data + j * l->col_stride;
        real *top = (real *)g->data + j * stride;
        for (int64_t i = n - 1; i >= j; i--) {
            real *row = (real *)g->data + i * stride, sum = row[j];
            for (int64_t k = j + 1; k < n; k++)
                sum -= row[k] * column[k * step];
            row[j] = top[i] = sum / column[j * step];
        }
    }
}

/* ---- LU ---- */

/* Orders like |x|, with NaN above all, so that a NaN is passed on and not taken for a zero. */
TD_INLINE uint64_t magnitude(real x)
{
    TD_PASTE(TD_PASTE(uint, TD_REAL_BITS), _t) bits;
    memcpy(&bits, &x, sizeof bits);
    return bits << 1;
}

TD_INLINE int64_t first_largest(const real *x, int64_t count)
{
    int64_t found = 0;
    uint64_t most = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t size = magnitude(x[i]);
        found = size > most ? i : found;
        most = size > most ? size : most;
    }
    return found;
}

TD_INLINE void swap(real *x, int64_t distance)
{
    real first = x[0];
    x[0] = x[distance];
    x[distance] = first;
}

TD_INLINE void subtract_multiple(real *restrict y, const real *restrict x, real by, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        y[i] -= by * x[i];
}

static void eliminate(const td_submatrix *a, int64_t *swaps)
{
    const int64_t rows = a->rows, cols = a->cols, stride = a->col_stride;
    for (int64_t j = 0; j < cols; j++) {
        real *row = (real *)a->data + j, *column = row + j * stride;
        int64_t below = rows - j - 1, distance = swaps[j] = first_largest(column, below + 1);
        for (int64_t k = 0; k < cols; k++)
            swap(row + k * stride, distance);
        real pivot = *column;
        if (pivot != 0) /* or else all are zeros already */
            for (int64_t i = 1; i <= below; i++)
                column[i] /= pivot;
        for (int64_t k = j + 1; k < cols; k++)
            subtract_multiple(row + k * stride + 1, column + 1, row[k * stride], below);
    }
}

/* The CPU cannot guess where swaps will land, so if they reach most lines, those are fetched. */
static void exchange(const td_submatrix *a, const int64_t *swaps, int64_t count)
{
    const int64_t rows = a->rows, stride = a->col_stride, fetched = count * LINE >= rows ? rows : 0;
    for (int64_t k = 0; k < a->cols; k++) {
        real *column = (real *)a->data + k * stride;
        for (int64_t i = 0; k + 1 < a->cols && i < fetched; i += LINE)
            td_prefetch(column + stride + i, 0, TD_TO_WRITE);
        for (int64_t j = 0; j < count; j++)
            swap(column + j, swaps[j]);
    }
}

/* ---- A matrix to each lane ----
 *
 * Tiny matrices have no rows worth a vector, and their pivots defeat the branch predictor. These
 * do the arithmetic of the loops above, in the same order, on TD_LANES matrices at once. */

/* Where each lane's matrix is, in bytes from the start of a series. Spare lanes repeat the last
 * one. */
typedef struct places {
    int64_t of[TD_LANES];
} places;

TD_INLINE places places_of(int64_t first, int64_t count, int64_t step)
{
    places p;
    TD_UNROLL
    for (int lane = 0; lane < TD_LANES; lane++)
        p.of[lane] = td_min(first + lane, count - 1) * step;
    return p;
}

TD_INLINE td_vec load_across(const real *first, const places *p)
{
    td_vec v = {0};
    TD_UNROLL
    for (int lane = 0; lane < TD_LANES; lane++)
        v[lane] = *(const real *)((const char *)first + p->of[lane]);
    return v;
}

TD_INLINE void store_across(real *first, const places *p, td_vec v)
{
    TD_UNROLL
    for (int lane = 0; lane < TD_LANES; lane++)
        *(real *)((char *)first + p->of[lane]) = v[lane];
}

/* Row by row, so that the divisions of one column overlap those of the next. */
static void substitute_in_lanes(const td_system_series *s)
{
    const forward f = forward_of(&s->t, &s->x);
    const int64_t cols = s->x.cols;
    for (int64_t at = 0; at < s->count; at += TD_LANES) {
        const places squares = places_of(at, s->count, s->square_step);
        const places pivots = places_of(at, s->count, s->pivots_step);
        const places xs = places_of(at, s->count, s->x_step);
        td_vec factors[TD_MOST_IN_LANE], negated[TD_MOST_IN_LANE][TD_MOST_IN_LANE];
        for (int64_t i = 0; i < f.rows; i++) {
            td_vec pivot =
                f.pivots ? load_across(f.pivots + i * f.pivot_step, &pivots) : (td_vec){0};
            for (int64_t j = 0; j < i; j++)
                factors[j] = load_across(f.t + i * f.t_row + j * f.t_col, &squares);
            for (int64_t col = 0; col < cols; col++) {
                real *x = f.x + i * f.x_row + col;
                td_vec sum = load_across(x, &xs);
                for (int64_t j = 0; j < i; j++)
                    sum = td_vec_fma(factors[j], negated[col][j], sum);
                td_vec solved = f.pivots ? sum / pivot : sum;
                negated[col][i] = -solved;
                store_across(x, &xs, solved);
            }
        }
    }
}

/* Brings the first largest of column j, from row j down, to that row. `a` has n + 1 columns.
 * Returns the lanes in which it moved. */
TD_INLINE td_mask raise_pivots(td_vec *a, int n, int j)
{
    td_vec most = td_vec_abs(a[j * n + j]), found = {0};
    for (int i = j + 1; i < n; i++) {
        td_vec size = td_vec_abs(a[j * n + i]);
        td_mask larger = (td_mask)size > (td_mask)most; /* as in `magnitude` */
        found = td_vec_select(larger, td_vec_splat((real)i), found);
        most = td_vec_select(larger, size, most);
    }
    for (int k = 0; k <= n; k++) {
        td_vec *column = a + k * n, top = column[j], raised = top;
        for (int i = j + 1; i < n; i++) {
            raised = td_vec_select(found == (real)i, column[i], raised);
            column[i] = td_vec_select(found == (real)i, top, column[i]);
        }
        column[j] = raised;
    }
    return found != 0;
}

/* Returns the signs. */
TD_INLINE td_vec eliminate_in_lanes(td_vec *a, int n)
{
    td_vec sign = td_vec_splat(1);
    for (int j = 0; j < n - 1; j++) {
        sign = td_vec_select(raise_pivots(a, n, j), -sign, sign);
        td_vec *column = a + j * n;
        td_vec pivot = td_vec_select(column[j] == 0, td_vec_splat(1), column[j]);
        for (int i = j + 1; i < n; i++) {
            td_vec multiplier = column[i] /= pivot;
            for (int k = j + 1; k < n; k++)
                a[k * n + i] -= a[k * n + j] * multiplier;
        }
    }
    return sign;
}

/* The rows' numbers go through the exchanges as one more column. */
TD_INLINE void lu_of_side(const td_lu_series *s, int n)
{
    const td_submatrix from = s->from;
    const int64_t count = s->count;
    real *columns = s->columns, *signs = s->signs;
    for (int64_t at = 0; at < count; at += TD_LANES) {
        const places p = places_of(at, count, n * n * (int64_t)sizeof(real));
        const places sources = places_of(at, count, s->from_step);
        const int lanes = (int)td_min(count - at, TD_LANES);
        td_vec a[(TD_MOST_IN_LANE + 1) * TD_MOST_IN_LANE], *rows = a + n * n;
        for (int i = 0; i < n; i++) {
            const real *row = (const real *)from.data + i * from.col_stride;
            for (int k = 0; k < n; k++)
                a[k * n + i] = load_across(row + k * from.row_stride, &sources);
            rows[i] = td_vec_splat((real)i);
        }
        td_vec_store_first(signs + at, eliminate_in_lanes(a, n), lanes);
        for (int i = 0; i < n * n; i++)
            store_across(columns + i, &p, a[i]);
        for (int lane = 0; lane < lanes; lane++) {
            int64_t *order = s->orders + 2 * n * (at + lane), *inverse = order + n;
            for (int i = 0; i < n; i++) {
                order[i] = (int64_t)rows[i][lane];
                inverse[order[i]] = i;
            }
        }
    }
}

/* The matrices of geometry are so small that setting up each loop would outweigh its work. */
static void lu_in_lanes(const td_lu_series *s)
{
    const int n = (int)s->from.rows;
    if (n == 2)
        lu_of_side(s, 2);
    else if (n == 3)
        lu_of_side(s, 3);
    else if (n == 4)
        lu_of_side(s, 4);
    else
        lu_of_side(s, n);
}

const td_linalg_kernels TD_VARIANT(td_linalg_kernels) = {
    .negate = negate,
    .substitute = substitute,
    .cholesky = cholesky,
    .cholesky_back = cholesky_back,
    .eliminate = eliminate,
    .exchange = exchange,
    .substitute_in_lanes = substitute_in_lanes,
    .lu_in_lanes = lu_in_lanes,
};
