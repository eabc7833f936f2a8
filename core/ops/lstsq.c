/* Least squares, by a QR factorisation. */
#include <float.h>
#include <math.h>

#include "core/base/arith.h"
#include "core/kernel/linalg.h"
#include "core/ops/linalg.h"

enum {
    BAND_ELEMENTS = 1 << 15
};

static bool qr_run(td_ctx *cx, const td_launch *l)
{
    return td_load_first(cx, l) && td_qr_run(cx, &l->out[0], &l->out[1], &l->out[2]);
}

static double qr_cost(const td_launch *l)
{
    int64_t n = l->out[1].shape.dims[l->out[1].shape.rank - 1];
    return td_batch_cost(l, td_qr_work(td_first_size(l, -1), n, td_first_size(l, -2) - n));
}

static const td_op op_qr = {TD_PRIMITIVE("qr"), .run = qr_run, .cost = qr_cost, .in_place = true};

/* ---- gram_solve(y, a, r, pivots) is inverse(a.T @ a) @ y, which only derivatives need ---- */

enum {
    MATRIX = 1,
    FACTOR,
    PIVOTS,
    RIGHT_SIDE /* of lstsq, whose inputs start in the same way */
};

static const td_op op_gram_solve;

static td_val gram_solve(td_builder *b, const td_node *s, td_val y)
{
    return td_emit(b, &(td_recipe){&op_gram_solve,
                                   TD_IN(y, s->in[MATRIX], s->in[FACTOR], s->in[PIVOTS]),
                                   .out = {{y->dtype, y->shape}}});
}

static void gram_solve_expand(td_builder *b, const td_node *s, td_val *results)
{
    td_val r = s->in[FACTOR], pivots = s->in[PIVOTS];
    td_val half = td_substituted(b, td_transposed(b, r), pivots, true, s->in[0]);
    results[0] = td_substituted(b, r, pivots, false, half);
}

static td_val transposed_times(td_builder *b, td_val x, td_val y)
{
    return td_matmul(b, td_transposed(b, x), y);
}

static td_val gram_solve_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val a = s->in[MATRIX], da = dx[MATRIX];
    td_val change = td_add(b, transposed_times(b, da, td_matmul(b, a, s->out)),
                           transposed_times(b, a, td_matmul(b, da, s->out)));
    return gram_solve(b, s, td_sub(b, dx[0], change));
}

static void gram_solve_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    dx[0] = gram_solve(b, s, dy);
}

static const td_op op_gram_solve = {
    TD_PRIMITIVE("gram_solve"),
    .expand = gram_solve_expand,
    .jvp = gram_solve_jvp,
    .transpose = gram_solve_transpose,
};

/* ---- lstsq ---- */

/* The residual stays at right angles to the columns of a. */
static td_val lstsq_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val a = s->in[MATRIX], da = dx[MATRIX];
    td_val residual = td_sub(b, s->in[RIGHT_SIDE], td_matmul(b, a, s->out));
    td_val change = td_sub(b, dx[RIGHT_SIDE], td_matmul(b, da, s->out));
    return gram_solve(b, s,
                      td_add(b, transposed_times(b, da, residual), transposed_times(b, a, change)));
}

static td_axes rows_of(td_val x)
{
    return td_rank(x) < 2 ? 0 : td_axis_bit(td_rank(x) - 2);
}

/* Rounding leaves a little of a column that those before it span. */
static td_val is_negligible(td_builder *b, td_val r, int64_t m)
{
    td_axes rows = rows_of(r);
    td_val norms = td_remove_axes(b, td_sqrt(b, td_sum(b, td_square(b, r), rows)), rows);
    double rounding = (r->dtype == TD_FLOAT64 ? DBL_EPSILON : FLT_EPSILON) * (8 + sqrt((double)m));
    return td_le(b, td_abs(b, td_pivots_of(b, r)), td_scale(b, norms, rounding));
}

/* From the columns of A and B, those of R and of the first n rows of Q.T @ B. */
static td_val triangulated(td_builder *b, td_val columns, int64_t n)
{
    if (td_broken(b))
        return &b->poison;
    int axis = td_rank(columns) - 2;
    int64_t count = td_dim(columns, axis);
    td_dtype dtype = columns->dtype;
    td_shape square = td_batched(td_batch_of(columns), n, n);
    td_shape spare = td_batched(td_batch_of(columns), count, n);
    td_val done = td_emit(
        b, &(td_recipe){&op_qr, TD_IN(columns),
                        .out = {{dtype, columns->shape}, {dtype, &square}, {dtype, &spare}}});
    td_val sides = td_slice_axis(b, td_slice_axis(b, done, axis, n, count - n), axis + 1, 0, n);
    return td_concat(b, (td_val[]){td_sibling(b, done, 1), sides}, 2, axis);
}

/* A band of rows may stand for its own R. So a tall system shrinks by a batch of factorisations,
 * which run side by side and each within a cache. */
static td_val shortened(td_builder *b, td_val columns, int64_t n)
{
    int last = td_rank(columns) - 1;
    int64_t count = td_dim(columns, -2), height = td_max(BAND_ELEMENTS / count, 8 * n);
    while (td_dim(columns, -1) >= 2 * height && td_rank(columns) < TD_MAX_RANK) {
        int64_t m = td_dim(columns, -1), bands = m / height;
        td_shape apart = td_batched(td_batch_of(columns), count, bands);
        td_shape joined = td_batched(td_batch_of(columns), count, bands * n);
        apart.dims[apart.rank++] = height;
        td_val x = td_reshape(b, td_slice_axis(b, columns, last, 0, bands * height), &apart);
        x = triangulated(b, td_swap_axes(b, x, last - 1, last), n);
        td_val parts[] = {td_reshape(b, td_swap_axes(b, x, last - 1, last), &joined),
                          td_slice_axis(b, columns, last, bands * height, m % height)};
        columns = td_concat(b, parts, 2, last);
    }
    return columns;
}

/* Each column is factorised at a scale of 1, so that its squares stay in range. */
static td_val least_squares(td_builder *b, td_val a, td_val rhs)
{
    int rows = td_rank(a) - 2, cols = rows + 1;
    int64_t m = td_dim(a, rows), n = td_dim(a, cols), k = td_dim(rhs, -1);
    td_val fixed = td_stop_gradient(b, a), scales = td_amax(b, td_abs(b, fixed), rows_of(a));
    scales = td_where(b, scales, scales, td_scalar(b, 1));
    td_val parts[] = {td_transposed(b, td_div(b, fixed, scales)), td_transposed(b, rhs)};
    td_val both =
        td_transposed(b, triangulated(b, shortened(b, td_concat(b, parts, 2, rows), n), n));
    td_val scaled = td_slice_axis(b, both, cols, 0, n), r = td_mul(b, scaled, scales);
    td_val pivots = td_require_pivots(b, td_pivots_of(b, r), is_negligible(b, scaled, m),
                                      "has a column that depends on those before it");
    td_val x = td_substituted(b, r, pivots, false, td_slice_axis(b, both, cols, n, k));
    return td_emit(
        b, &(td_recipe){&td_op_lstsq, TD_IN(x, a, r, pivots, rhs), .out = {{x->dtype, x->shape}}});
}

static td_val lstsq_build(td_builder *b, const td_args *a)
{
    td_val matrix = a->in[0], rhs = a->in[1];
    if (td_rank(matrix) < 2 || td_dim(matrix, -2) < td_dim(matrix, -1))
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "takes matrices with at least as many rows as columns, not %s",
                         TD_SHOW(matrix));
    if (!td_is_right_side(b, matrix, rhs))
        return &b->poison;
    td_val wide = td_side_by_side(b, matrix, rhs);
    td_val x = td_dim(matrix, -1) ? least_squares(b, matrix, wide)
                                  : transposed_times(b, matrix, wide); /* as empty */
    return td_one_by_one(b, x, matrix, rhs);
}

const td_op td_op_lstsq = {
    TD_OP("lstsq",
          "The `x` with the least `norm(a @ x - b)`, for `b` as in `solve`. Columns of `a` that "
          "are not independent are an error.",
          "a", "b"),
    .types = TD_TYPES_FLOAT,
    .build = lstsq_build,
    .expand = td_as_given,
    .jvp = lstsq_jvp,
};
