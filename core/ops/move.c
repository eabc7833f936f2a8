/* Ops that rearrange axes. */
#include <inttypes.h>

#include "core/ops/formula.h"

#define MOVE(id, doc) TD_OP(#id, doc, "x"), .types = TD_TYPES_SAME, .build = id##_build

static td_val transpose_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    int order[TD_MAX_RANK] = {0};
    for (int axis = 0; axis < td_rank(x); axis++)
        order[axis] = td_rank(x) - 1 - axis;
    if (a->attr[0].given && a->attr[0].count != td_rank(x))
        return td_reject(b, TD_BAD_ATTRIBUTE, "axes lists %d, but shape %s has %d",
                         a->attr[0].count, TD_SHOW(x), td_rank(x));
    td_axes_from(b, &a->attr[0], td_rank(x), order);
    return td_permute(b, x, order);
}

const td_op td_op_transpose = {
    MOVE(transpose, "Puts the axes in the order of `axes`, or reverses them."),
    TD_ATTRS(TD_OPTIONAL("axes", INTS)),
};

static td_val swapaxes_build(td_builder *b, const td_args *a)
{
    int first = td_axis(b, a->attr[0].integer, td_rank(a->in[0]));
    return td_swap_axes(b, a->in[0], first, td_axis(b, a->attr[1].integer, td_rank(a->in[0])));
}

const td_op td_op_swapaxes = {
    MOVE(swapaxes, "Exchanges two axes."),
    TD_ATTRS(TD_REQUIRED("axis1", INT), TD_REQUIRED("axis2", INT)),
};

static td_val moveaxis_build(td_builder *b, const td_args *a)
{
    int rank = td_rank(a->in[0]), order[TD_MAX_RANK] = {0};
    int from = td_axis(b, a->attr[0].integer, rank), to = td_axis(b, a->attr[1].integer, rank);
    for (int axis = 0, next = 0; axis < rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return td_permute(b, a->in[0], order);
}

const td_op td_op_moveaxis = {
    MOVE(moveaxis, "Moves one axis to another position, and keeps the order of the rest."),
    TD_ATTRS(TD_REQUIRED("source", INT), TD_REQUIRED("destination", INT)),
};

static td_val reshape_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    td_attr known = a->attr[0];
    int64_t dims[TD_MAX_RANK] = {0};
    int open = -1;
    for (int axis = 0; axis < known.count && axis < TD_MAX_RANK; axis++) {
        if (known.ints[axis] == -1 && open >= 0)
            return td_reject(b, TD_BAD_ATTRIBUTE, "only one dimension of shape may be -1");
        open = known.ints[axis] == -1 ? axis : open;
        dims[axis] = open == axis ? 1 : known.ints[axis];
    }
    known.ints = dims;
    td_shape shape = td_shape_from(b, &known), asked = shape;
    int64_t rest = td_shape_count(&shape);
    if (open >= 0) {
        asked.dims[open] = -1;
        shape.dims[open] = rest ? td_count(x) / rest : 0;
    }
    if (td_shape_count(&shape) != td_count(x) || (open >= 0 && !rest))
        return td_reject(b, TD_SHAPE_MISMATCH, "cannot fit the %" PRId64 " elements of %s to %s",
                         td_count(x), TD_SHOW(x), td_shape_show(&asked).text);
    return td_reshape(b, x, &shape);
}

const td_op td_op_reshape = {
    MOVE(reshape, "The same elements, row-major, in another shape. One dimension may be -1."),
    TD_ATTRS(TD_REQUIRED("shape", INTS)),
};

static td_val flatten_build(td_builder *b, const td_args *a)
{
    td_val x = td_at_least_vector(b, a->in[0]);
    int first = td_axis(b, a->attr[0].integer, td_rank(x));
    int last = td_axis(b, a->attr[1].integer, td_rank(x));
    if (first > last)
        return td_reject(b, TD_BAD_ATTRIBUTE, "start_dim %d comes after end_dim %d", first, last);
    td_shape shape = {0};
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (axis > first && axis <= last)
            shape.dims[first] *= td_dim(x, axis);
        else
            shape.dims[shape.rank++] = td_dim(x, axis);
    }
    return td_reshape(b, x, &shape);
}

const td_op td_op_flatten = {
    MOVE(flatten, "Merges the axes from `start_dim` to `end_dim` into one."),
    TD_ATTRS(TD_DEFAULT("start_dim", INT, 0), TD_DEFAULT("end_dim", INT, -1)),
};

static td_val squeeze_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    td_axes axes = td_axes_of(b, &a->attr[0], x);
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (!td_axes_has(axes, axis) || td_dim(x, axis) == 1)
            continue;
        if (a->attr[0].given)
            return td_reject(b, TD_SHAPE_MISMATCH, "axis %d of %s does not have size 1", axis,
                             TD_SHOW(x));
        axes &= ~td_axis_bit(axis);
    }
    return td_remove_axes(b, x, axes);
}

const td_op td_op_squeeze = {
    MOVE(squeeze, "Removes axes of size 1: those named, or all."),
    TD_ATTRS(TD_OPTIONAL("axis", INTS)),
};

static td_val expand_dims_build(td_builder *b, const td_args *a)
{
    int rank = td_rank(a->in[0]) + a->attr[0].count;
    if (rank > TD_MAX_RANK)
        return td_reject(b, TD_BAD_ATTRIBUTE, "rank %d is past the limit of %d", rank, TD_MAX_RANK);
    return td_insert_axes(b, a->in[0], td_axes_from(b, &a->attr[0], rank, NULL));
}

const td_op td_op_expand_dims = {
    MOVE(expand_dims, "Adds axes of size 1, at those positions of the result."),
    TD_ATTRS(TD_REQUIRED("axis", INTS)),
};

static td_val flip_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    td_axes axes = td_axes_from(b, &a->attr[0], td_rank(x), NULL);
    td_window window = td_whole_window(x);
    for (int axis = 0; axis < td_rank(x); axis++) {
        if (td_axes_has(axes, axis) && td_dim(x, axis) > 1) {
            window.start[axis] = td_dim(x, axis) - 1;
            window.step[axis] = -1;
        }
    }
    return td_slice(b, x, &window);
}

const td_op td_op_flip = {
    MOVE(flip, "Reverses the named axes, or all."),
    TD_ATTRS(TD_OPTIONAL("axis", INTS)),
};

static td_val broadcast_to_build(td_builder *b, const td_args *a)
{
    td_shape shape = td_shape_from(b, &a->attr[0]);
    return td_broadcast(b, a->in[0], &shape);
}

const td_op td_op_broadcast_to = {
    MOVE(broadcast_to, "Repeats `x` to fill a shape."),
    TD_ATTRS(TD_REQUIRED("shape", INTS)),
};
