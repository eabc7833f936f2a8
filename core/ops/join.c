/* Joining tensors along an axis. */
#include "core/kernel/join.h"
#include "core/base/arith.h"
#include "core/ops/formula.h"
#include "core/tensor/iter.h"

/* A step has room for this many inputs. More are joined as a tree. */
enum {
    MOST_PARTS = TD_MAX_OPERANDS - 1
};

static bool concat_run(td_ctx *cx, const td_launch *l)
{
    return td_join(cx, l->out, l->in, l->inputs, *(const int *)l->params);
}

static bool concat_cut(const td_launch *l, int64_t rows, td_row_cut *cuts)
{
    return td_cut_leading_axis(l, rows, cuts) && cuts->axis < *(const int *)l->params;
}

static void concat_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    int axis = *(const int *)s->params;
    int64_t start = 0;
    for (int i = 0; i < s->inputs; start += td_dim(s->in[i++], axis))
        dx[i] = td_slice_axis(b, dy, axis, start, td_dim(s->in[i], axis));
}

static td_val concat_batch(td_builder *b, const td_node *s, const td_val *in, unsigned shared)
{
    (void)shared;
    return td_concat(b, in, s->inputs, *(const int *)s->params + 1);
}

td_val td_concat(td_builder *b, const td_val *parts, int count, int axis)
{
    if (count == 1)
        return parts[0];
    td_val groups[MOST_PARTS];
    int inputs = 0, group_size = (int)td_ceil_div(count, MOST_PARTS);
    td_shape shape = *parts[0]->shape;
    shape.dims[axis] = 0;
    for (int first = 0; first < count; first += group_size) {
        groups[inputs] = td_concat(b, parts + first, (int)td_min(group_size, count - first), axis);
        shape.dims[axis] += td_dim(groups[inputs++], axis);
    }
    return td_emit(b, &(td_recipe){&td_op_concat, groups, inputs,
                                   .out = {{parts[0]->dtype, &shape}}, TD_PARAMS(axis)});
}

/* Whether all inputs have the first one's shape, except on the `joined` axis. */
static bool parts_agree(td_builder *b, const td_args *a, td_axes joined)
{
    for (int i = 1; i < a->inputs && !td_broken(b); i++)
        if (td_rank(a->in[i]) != td_rank(a->in[0]) ||
            td_differing_axes(a->in[i]->shape, a->in[0]->shape) & ~joined)
            td_reject(b, TD_SHAPE_MISMATCH, "cannot join %s and %s, which are items 0 and %d",
                      TD_SHOW(a->in[0]), TD_SHOW(a->in[i]), i);
    return !td_broken(b);
}

static td_val concat_build(td_builder *b, const td_args *a)
{
    int axis = td_axis(b, a->attr[0].integer, td_rank(a->in[0]));
    return parts_agree(b, a, td_axis_bit(axis)) ? td_concat(b, a->in, a->inputs, axis) : &b->poison;
}

const td_op td_op_concat = {
    TD_OP("concat", "Joins a list of tensors along an axis that they have.", "x"),
    .signature.variadic = true,
    TD_ATTRS(TD_DEFAULT("axis", INT, 0)),
    .types = TD_TYPES_SAME,
    .build = concat_build,
    .run = concat_run,
    .cut = concat_cut,
    .jvp = td_linear_jvp,
    .transpose = concat_transpose,
    .batch = concat_batch,
};

static td_val stack_build(td_builder *b, const td_args *a)
{
    int axis = td_axis(b, a->attr[0].integer, td_rank(a->in[0]) + 1);
    td_val *parts = TD_SCRATCH(b, td_val, (size_t)a->inputs);
    for (int i = 0; parts && i < a->inputs; i++)
        parts[i] = td_insert_axes(b, a->in[i], td_axis_bit(axis));
    return parts && parts_agree(b, a, 0) ? td_concat(b, parts, a->inputs, axis) : &b->poison;
}

const td_op td_op_stack = {
    TD_OP("stack", "Joins a list of tensors of one shape along a new axis.", "x"),
    .signature.variadic = true,
    TD_ATTRS(TD_DEFAULT("axis", INT, 0)),
    .types = TD_TYPES_SAME,
    .build = stack_build,
};
