/* Substitution and factorisation of blocks that are too small to gain from the GEMM. */
#include <tgmath.h>

#include "core/base/arith.h"
#include "core/kernel/linalg_kernels.h"
#include "core/kernel/simd/simd.h"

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

TD_INLINE void eliminate_columns(real *a, int64_t rows, int64_t cols, int64_t stride,
                                 int64_t *swaps)
{
    for (int64_t j = 0; j < cols; j++) {
        real *row = a + j, *column = row + j * stride;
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

/* The matrices of geometry are so small that setting up each loop would outweigh its work. */
static void eliminate(const td_submatrix *a, int64_t *swaps)
{
    real *data = (real *)a->data;
    int64_t side = a->rows == a->cols && a->rows == a->col_stride ? a->rows : 0;
    if (side == 2)
        eliminate_columns(data, 2, 2, 2, swaps);
    else if (side == 3)
        eliminate_columns(data, 3, 3, 3, swaps);
    else if (side == 4)
        eliminate_columns(data, 4, 4, 4, swaps);
    else
        eliminate_columns(data, a->rows, a->cols, a->col_stride, swaps);
}

/* The CPU cannot guess where swaps will land, so if they reach most lines, those are fetched. */
static void exchange(const td_submatrix *a, const int64_t *swaps, int64_t count)
{
    const int64_t rows = a->rows, stride = a->col_stride, fetched = count * LINE >= rows ? rows : 0;
    for (int64_t k = 0; k < a->cols; k++) {
        real *column = (real *)a->data + k * stride;
        for (int64_t i = 0; k + 1 < a->cols && i < fetched; i += LINE)
            __builtin_prefetch(column + stride + i, 1);
        for (int64_t j = 0; j < count; j++)
            swap(column + j, swaps[j]);
    }
}

const td_linalg_kernels TD_VARIANT(td_linalg_kernels) = {
    .negate = negate,
    .substitute = substitute,
    .cholesky = cholesky,
    .cholesky_back = cholesky_back,
    .eliminate = eliminate,
    .exchange = exchange,
};
