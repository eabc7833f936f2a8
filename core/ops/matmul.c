/* The matrix product. */
#include "core/ops/matmul.h"

#include <inttypes.h>

#include "core/base/arith.h"
#include "core/graph/evaluate.h"
#include "core/kernel/packed.h"

static td_gemm gemm_of(const td_launch *l)
{
    return (td_gemm){.a = l->in[0], .b = l->in[1], .c = *l->out, .workspace = l->workspace};
}

static bool matmul_run(td_ctx *cx, const td_launch *l)
{
    td_gemm gemm = gemm_of(l);
    return td_gemm_run_cached(cx, &gemm, l->sources);
}

static size_t matmul_workspace(const td_ctx *cx, const td_launch *l)
{
    td_gemm gemm = gemm_of(l);
    return td_gemm_workspace(cx, &gemm);
}

static double matmul_cost(const td_launch *l)
{
    const td_shape *a = &l->in[0].shape, *b = &l->in[1].shape;
    double results = (double)td_shape_count(&l->out->shape);
    double moved = (double)td_shape_count(a) + (double)td_shape_count(b) + results;
    return results * (double)a->dims[a->rank - 1] / (l->out->dtype == TD_INT64 ? 4 : 16) +
           moved / 2;
}

/* Along the result's leading axis, or else along the sum. */
static bool matmul_cut(const td_launch *l, int64_t rows, td_row_cut *cuts)
{
    int last = l->out->shape.rank - 1, axis = td_leading_axis(&l->out->shape);
    if (l->out->shape.dims[axis] == rows) {
        cuts[0].axis = axis == last ? TD_UNCUT : axis;
        cuts[1].axis = axis == last - 1 ? TD_UNCUT : axis;
        cuts[2].axis = axis;
        return true;
    }
    cuts[0].axis = last;
    cuts[1].axis = last - 1;
    return l->in->shape.dims[last] == rows && td_is_float(l->out->dtype);
}

static td_val matmul_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_add(b, td_matmul(b, dx[0], s->in[1]), td_matmul(b, s->in[0], dx[1]));
}

td_val td_transposed(td_builder *b, td_val x)
{
    return x ? td_swap_axes(b, x, td_rank(x) - 2, td_rank(x) - 1) : NULL;
}

static bool is_transposed(td_val x)
{
    const int *order = x->node->params;
    return td_made_by(x, &td_op_permute) && order[td_rank(x) - 2] == td_rank(x) - 1;
}

/* The cotangent of a transposed operand is made as the transpose of a product, so that the two
 * transposes cancel and the gradient of W in x @ W.T is written in place, with no copy. */
static void matmul_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    int side = s->in[1]->linear;
    td_val other = td_transposed(b, s->in[1 - side]);
    td_val left = side ? other : dy, right = side ? dy : other;
    dx[side] = is_transposed(s->in[side])
                   ? td_transposed(b, td_matmul(b, td_transposed(b, right), td_transposed(b, left)))
                   : td_matmul(b, left, right);
}

td_shape td_batch_of(td_val x)
{
    td_shape batch = *x->shape;
    batch.rank = batch.rank > 2 ? batch.rank - 2 : 0;
    return batch;
}

td_shape td_batched(td_shape batch, int64_t rows, int64_t cols)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = cols;
    return batch;
}

/* The dtype in which the GEMM reads the operands of a product of `dtype`. Bools are multiplied as
 * numbers, so the count of true terms must not wrap to 0. */
static td_dtype operand_dtype(td_dtype dtype, int64_t k)
{
    if (dtype == TD_BOOL)
        return k <= UINT32_MAX ? TD_UINT8 : TD_INT64;
    return dtype == TD_INT16 || dtype == TD_INT32 ? TD_INT32 : td_wide_dtype(dtype);
}

static td_val emit(td_builder *b, td_val x, td_val y, td_shape batch)
{
    int64_t m = td_dim(x, -2), k = td_dim(x, -1), n = td_dim(y, -1);
    td_shape left = td_batched(batch, m, k), right = td_batched(batch, k, n),
             out = td_batched(batch, m, n);
    td_dtype dtype = TD_INT32;
    if (!td_is_byte(x->dtype) || !td_is_byte(y->dtype)) {
        dtype = td_dtype_promote(x->dtype, y->dtype);
        x = td_cast(b, x, operand_dtype(dtype, k));
        y = td_cast(b, y, operand_dtype(dtype, k));
    }
    td_val in[] = {td_broadcast(b, x, &left), td_broadcast(b, y, &right)};
    td_type sums = {td_is_byte(x->dtype) ? TD_INT32 : x->dtype, &out};
    return td_cast(b, td_emit(b, &(td_recipe){&td_op_matmul, in, 2, .out = {sums}}), dtype);
}

/* A batch that shares its right operand is one tall product. That is faster, and makes the shared
 * operand's gradient one product too, where it would be a batch of them and a sum. */
td_val td_matmul(td_builder *b, td_val x, td_val y)
{
    if (!x || !y)
        return NULL;
    td_shape left = td_batch_of(x), right = td_batch_of(y),
             batch = td_joint_shape(b, &left, &right);
    if (td_shape_count(&right) != 1 || batch.rank == 0)
        return emit(b, x, y, batch);
    int64_t m = td_dim(x, -2), k = td_dim(x, -1), n = td_dim(y, -1);
    td_shape out = td_batched(batch, m, n);
    x = td_reshape(b, x, &(td_shape){2, {td_shape_count(&left) * m, k}});
    y = td_reshape(b, y, &(td_shape){2, {k, n}});
    return td_reshape(b, emit(b, x, y, (td_shape){0}), &out);
}

static bool is_known_identity(td_builder *b, td_val x)
{
    int64_t n = td_dim(x, 0);
    const char *data = x->foldable && n == td_dim(x, 1) ? td_evaluate(b, x) : NULL;
    for (int64_t i = 0; data && i < n * n; i++)
        if (td_load_real(x->dtype, data + (size_t)i * td_dtype_size(x->dtype)) !=
            (i % (n + 1) == 0))
            return false;
    return data != NULL;
}

/* A batch that shares a factor is one product, tall or wide, unless laying the members side by side
 * would cost more than it saves. */
static td_val matmul_batch(td_builder *b, const td_node *s, const td_val *in, unsigned shared)
{
    td_val x = s->in[0], y = s->in[1];
    int64_t size = td_dim(in[0], 0), m = td_dim(x, -2), k = td_dim(x, -1), n = td_dim(y, -1);
    if (td_rank(x) == 2 && shared == 2 && (m == 1 || !is_transposed(x)))
        return td_matmul(b, in[0], y);
    if (td_rank(x) > 2 || shared != 1 || (n > 1 && 8 * n > td_min(m, k)))
        return emit(b, in[0], in[1], td_batch_of(in[0]));
    td_val wide = td_reshape(b, td_first_axis_last(b, in[1]), &(td_shape){2, {k, n * size}});
    /* The Jacobian of x @ w is x itself. */
    td_val all = td_is_float(x->dtype) && is_known_identity(b, wide) ? x : td_matmul(b, x, wide);
    return td_last_axis_first(b, td_reshape(b, all, &(td_shape){3, {m, n, size}}));
}

bool td_can_multiply(td_builder *b, td_val x, td_val y)
{
    int64_t k = td_dim(x, -1), rows = td_dim(y, td_rank(y) > 1 ? -2 : 0);
    td_shape left = td_batch_of(x), right = td_batch_of(y), both;
    if (!td_rank(x) || !td_rank(y))
        td_reject(b, TD_SHAPE_MISMATCH, "cannot multiply %s by %s: use * for a scalar", TD_SHOW(x),
                  TD_SHOW(y));
    else if (k != rows)
        td_reject(b, TD_SHAPE_MISMATCH, "cannot multiply %s by %s: %" PRId64 " is not %" PRId64,
                  TD_SHOW(x), TD_SHOW(y), k, rows);
    else if (!td_shape_broadcast(&left, &right, &both))
        td_reject(b, TD_SHAPE_MISMATCH, "cannot multiply %s by %s: the batches do not broadcast",
                  TD_SHOW(x), TD_SHOW(y));
    return !td_broken(b);
}

td_val td_flagged(td_builder *b, td_val x, const td_attr *transpose)
{
    return transpose->integer && td_rank(x) > 1 ? td_transposed(b, x) : x;
}

td_val td_as_rows(td_builder *b, td_val x)
{
    return td_insert_axes(b, x, td_rank(x) == 1);
}

td_val td_as_columns(td_builder *b, td_val y)
{
    return td_insert_axes(b, y, (td_rank(y) == 1) << 1);
}

td_val td_without_vector_axes(td_builder *b, td_val product, td_val x, td_val y)
{
    td_axes last_two = (td_rank(x) == 1) | (td_rank(y) == 1) << 1;
    return td_broken(b) ? product : td_remove_axes(b, product, last_two << (td_rank(product) - 2));
}

static td_val matmul_build(td_builder *b, const td_args *a)
{
    td_val x = td_flagged(b, a->in[0], &a->attr[0]), y = td_flagged(b, a->in[1], &a->attr[1]);
    if (!td_can_multiply(b, x, y))
        return &b->poison;
    return td_without_vector_axes(b, td_matmul(b, td_as_rows(b, x), td_as_columns(b, y)), x, y);
}

const td_op td_op_matmul = {
    TD_OP("matmul",
          "`a @ b`, with batch axes broadcast. A flag swaps an operand's last two axes. "
          "8-bit integers give int32.",
          "a", "b"),
    TD_ATTRS(TD_DEFAULT("transpose_a", BOOL, false), TD_DEFAULT("transpose_b", BOOL, false)),
    .types = TD_TYPES_PRODUCT,
    .build = matmul_build,
    .run = matmul_run,
    .workspace = matmul_workspace,
    .cost = matmul_cost,
    .cut = matmul_cut,
    .jvp = matmul_jvp,
    .transpose = matmul_transpose,
    .batch = matmul_batch,
};
