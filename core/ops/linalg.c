/* The operands of linear algebra, by NumPy's rules, and the checks on its pivots. */
#include "core/ops/linalg.h"

#include <inttypes.h>

#include "core/base/arith.h"
#include "core/kernel/copy.h"
#include "core/ops/diagonal.h"
#include "core/ops/matmul.h"

bool td_is_square(td_builder *b, td_val a)
{
    if (td_rank(a) < 2 || td_dim(a, -2) != td_dim(a, -1))
        td_reject(b, TD_SHAPE_MISMATCH, "takes square matrices in the last two axes, not %s",
                  TD_SHOW(a));
    return !td_broken(b);
}

bool td_is_right_side(td_builder *b, td_val a, td_val rhs)
{
    int64_t rows = td_dim(a, -2), given = td_dim(rhs, td_rank(rhs) > 1 ? -2 : 0);
    td_shape left = td_batch_of(a), right = td_batch_of(rhs), both;
    if (!td_rank(rhs))
        td_reject(b, TD_SHAPE_MISMATCH, "b is a vector or matrices, not a scalar");
    else if (given != rows)
        td_reject(b, TD_SHAPE_MISMATCH, "a %s has %" PRId64 " rows, but b %s has %" PRId64 "%s",
                  TD_SHOW(a), rows, TD_SHOW(rhs), given,
                  td_dim(rhs, -1) == rows ? "; for a batch of vectors, give expand_dims(b, -1)"
                                          : "");
    else if (!td_shape_broadcast(&left, &right, &both))
        td_reject(b, TD_SHAPE_MISMATCH, "the batches of a %s and b %s do not broadcast", TD_SHOW(a),
                  TD_SHOW(rhs));
    return !td_broken(b);
}

/* The shape of some matrices in the joint batch, and the axes of it that become columns. */
typedef struct packing {
    td_shape shape;
    td_axes columns;
} packing;

static packing packing_of(td_builder *b, td_val a, td_val rhs, int64_t rows)
{
    td_shape left = td_batch_of(a), right = td_batch_of(rhs);
    td_shape batch = td_joint_shape(b, &left, &right);
    packing p = {td_batched(batch, rows, td_rank(rhs) > 1 ? td_dim(rhs, -1) : 1),
                 td_axis_bit(batch.rank + 1)};
    for (int axis = 0; axis < batch.rank; axis++)
        if (td_dim(a, axis - p.shape.rank) == 1)
            p.columns |= td_axis_bit(axis);
    return p;
}

td_val td_side_by_side(td_builder *b, td_val a, td_val rhs)
{
    packing p = packing_of(b, a, rhs, td_dim(a, -2));
    td_val wide = td_broadcast(b, td_as_columns(b, rhs), &p.shape);
    if (td_broken(b))
        return &b->poison;
    wide = td_merge_last(b, wide, p.columns);
    td_shape shape = td_batched(td_batch_of(a), td_dim(a, -2), td_dim(wide, -1));
    return td_reshape(b, wide, &shape);
}

td_val td_one_by_one(td_builder *b, td_val x, td_val a, td_val rhs)
{
    packing p = packing_of(b, a, rhs, td_dim(a, -1));
    td_shape apart = {0};
    int order[TD_MAX_RANK] = {0};
    for (int merged = 0; merged < 2; merged++) {
        for (int axis = 0; axis < p.shape.rank; axis++) {
            if (td_axes_has(p.columns, axis) == merged) {
                order[axis] = apart.rank;
                apart.dims[apart.rank++] = p.shape.dims[axis];
            }
        }
    }
    x = td_permute(b, td_reshape(b, x, &apart), order);
    return td_rank(rhs) > 1 ? x : td_remove_axes(b, x, td_axis_bit(p.shape.rank - 1));
}

td_val td_pivots_of(td_builder *b, td_val a)
{
    return td_broken(b) ? &b->poison : td_diagonal(b, a, td_rank(a) - 2, td_rank(a) - 1);
}

/* The code is that of a loss that is not finite, which a line search steps back from. */
td_val td_require_pivots(td_builder *b, td_val pivots, td_val bad, const char *fault)
{
    return td_require(b, pivots, td_not(b, bad), TD_DIVERGED, "among the pivots%s: the matrix %s",
                      td_rank(pivots) > 1 ? ", where all but the last index are the batch's" : "",
                      fault);
}

td_val td_nonzero_pivots(td_builder *b, td_val a)
{
    td_val pivots = td_pivots_of(b, a);
    return td_require_pivots(b, pivots, td_equals(b, pivots, 0), "is singular");
}

void td_as_given(td_builder *b, const td_node *s, td_val *results)
{
    (void)b;
    results[0] = s->in[0];
}

bool td_load_first(td_ctx *cx, const td_launch *l)
{
    return l->out->data == l->in->data || td_copy(cx, l->out, l->in);
}

int64_t td_first_size(const td_launch *l, int axis)
{
    return l->in->shape.dims[l->in->shape.rank + axis];
}

double td_batch_cost(const td_launch *l, double work)
{
    td_shape batch = l->in->shape;
    batch.rank -= 2;
    return (double)td_shape_count(&batch) * work / 12;
}
