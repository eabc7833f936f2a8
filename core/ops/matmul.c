/* The matrix product. */
#include <inttypes.h>

#include "core/kernel/packed.h"
#include "core/ops/formula.h"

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
    return results * (double)a->dims[a->rank - 1] / 16 + moved / 2;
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

static td_shape batch_of(td_val x)
{
    td_shape batch = *x->shape;
    batch.rank = batch.rank > 2 ? batch.rank - 2 : 0;
    return batch;
}

static td_shape batched(td_shape batch, int64_t rows, int64_t cols)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = cols;
    return batch;
}

static td_val emit(td_builder *b, td_val x, td_val y, td_shape batch)
{
    int64_t m = td_dim(x, -2), k = td_dim(x, -1), n = td_dim(y, -1);
    td_shape left = batched(batch, m, k), right = batched(batch, k, n), out = batched(batch, m, n);
    td_val in[] = {td_broadcast(b, td_widen(b, x), &left), td_broadcast(b, td_widen(b, y), &right)};
    td_val product =
        td_emit(b, &(td_recipe){&td_op_matmul, in, 2, {{in[0]->dtype, &out}}, NULL, 0});
    return td_cast(b, product, x->dtype);
}

/* A batch that shares its right operand is one tall product. That is faster, and makes the shared
 * operand's gradient one product too, where it would be a batch of them and a sum. */
td_val td_matmul(td_builder *b, td_val x, td_val y)
{
    if (!x || !y)
        return NULL;
    td_shape left = batch_of(x), right = batch_of(y), batch = td_joint_shape(b, &left, &right);
    if (td_shape_count(&right) != 1 || batch.rank == 0)
        return emit(b, x, y, batch);
    int64_t m = td_dim(x, -2), k = td_dim(x, -1), n = td_dim(y, -1);
    td_shape out = batched(batch, m, n);
    x = td_reshape(b, x, &(td_shape){2, {td_shape_count(&left) * m, k}});
    y = td_reshape(b, y, &(td_shape){2, {k, n}});
    return td_reshape(b, emit(b, x, y, (td_shape){0}), &out);
}

static bool can_multiply(td_builder *b, td_val x, td_val y)
{
    int64_t k = td_dim(x, -1), rows = td_dim(y, td_rank(y) > 1 ? -2 : 0);
    td_shape left = batch_of(x), right = batch_of(y), both;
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

static td_val matmul_build(td_builder *b, const td_args *a)
{
    td_val in[2];
    for (int i = 0; i < 2; i++)
        in[i] = a->attr[i].integer && td_rank(a->in[i]) > 1 ? td_transposed(b, a->in[i]) : a->in[i];
    if (!can_multiply(b, in[0], in[1]))
        return &b->poison;
    if (!td_is_float(a->dtype))
        return td_reject(b, TD_UNSUPPORTED, "cannot multiply %s matrices; cast them to a float",
                         td_dtype_name(a->dtype));
    /* A vector is a row on the left or a column on the right, and that axis is dropped after. */
    bool row = td_rank(in[0]) == 1, column = td_rank(in[1]) == 1;
    td_val y = td_matmul(b, td_insert_axes(b, in[0], row), td_insert_axes(b, in[1], column << 1));
    return td_broken(b) ? y
                        : td_remove_axes(b, y, (td_axes)(row | column << 1) << (td_rank(y) - 2));
}

const td_op td_op_matmul = {
    TD_OP("matmul", "`a @ b`, with batch axes broadcast. A flag swaps an operand's last two axes.",
          "a", "b"),
    TD_ATTRS(TD_DEFAULT("transpose_a", BOOL, false), TD_DEFAULT("transpose_b", BOOL, false)),
    .types = TD_TYPES_SAME,
    .build = matmul_build,
    .run = matmul_run,
    .workspace = matmul_workspace,
    .cost = matmul_cost,
    .jvp = matmul_jvp,
    .transpose = matmul_transpose,
};
