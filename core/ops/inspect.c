/* The ops that tell a shape, and positions in one. */
#include "core/base/arith.h"
#include "core/ops/formula.h"

static td_val untyped(td_val x)
{
    x->untyped = true;
    return x;
}

static td_val shape_build(td_builder *b, const td_args *a)
{
    const td_shape *shape = a->in[0]->shape;
    return untyped(td_constant(b, TD_INT64, &(td_shape){1, {shape->rank}}, shape->dims));
}

const td_op td_op_shape = {
    TD_OP("shape", "The dimensions, as untyped integers.", "x"),
    TD_DISCRETE,
    .build = shape_build,
};

static td_val size_build(td_builder *b, const td_args *a)
{
    td_axes axes = td_axes_from(b, &a->attr[0], td_rank(a->in[0]), NULL);
    return untyped(td_integer(b, td_count_along(a->in[0], axes)));
}

const td_op td_op_size = {
    TD_OP("size", "The number of elements along `axis`, or in all, as an untyped integer.", "x"),
    TD_DISCRETE,
    TD_ATTRS(TD_OPTIONAL("axis", INTS)),
    .build = size_build,
};

static td_val ndim_build(td_builder *b, const td_args *a)
{
    return untyped(td_integer(b, td_rank(a->in[0])));
}

const td_op td_op_ndim = {
    TD_OP("ndim", "The number of axes, as an untyped integer.", "x"),
    TD_DISCRETE,
    .build = ndim_build,
};

static td_val len_build(td_builder *b, const td_args *a)
{
    if (td_rank(a->in[0]) == 0)
        return td_reject(b, TD_SHAPE_MISMATCH, "a scalar has no axis to measure");
    return untyped(td_integer(b, td_dim(a->in[0], 0)));
}

const td_op td_op_len = {
    TD_OP("len", "The size of the first axis, as an untyped integer.", "x"),
    TD_DISCRETE,
    .build = len_build,
};

/* ---- Between row-major positions and coordinates, which lie along the last axis ---- */

static td_val unravel_build(td_builder *b, const td_args *a)
{
    td_shape shape = td_shape_from(b, &a->attr[0]), list = {1, {shape.rank}};
    td_val i = td_require_indices(b, a->in[0], td_shape_count(&shape));
    /* No index fits an empty shape, so any divisor but 0 will do there. */
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = td_max(shape.dims[axis], 1);
    td_view dense = td_view_dense(TD_INT64, &shape, NULL);
    td_val strides = td_constant(b, TD_INT64, &list, dense.strides);
    td_val dims = td_constant(b, TD_INT64, &list, shape.dims);
    td_val column = td_insert_axes(b, i, td_axis_bit(td_rank(i)));
    return td_binary(b, &td_op_remainder, td_binary(b, &td_op_floor_divide, column, strides), dims);
}

const td_op td_op_unravel_index = {
    TD_OP("unravel_index",
          "The coordinates, on a new last axis, of row-major positions in `shape`.", "i"),
    TD_DISCRETE,
    TD_ATTRS(TD_REQUIRED("shape", INTS)),
    .build = unravel_build,
};

static td_val ravel_build(td_builder *b, const td_args *a)
{
    td_val coords = a->in[0];
    td_shape shape = td_shape_from(b, &a->attr[0]), rest = *coords->shape;
    if (rest.rank == 0 || rest.dims[--rest.rank] != shape.rank)
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "shape %s needs a last axis of %d coordinates, but coords is %s",
                         td_shape_show(&shape).text, shape.rank, TD_SHOW(coords));
    td_val position = td_full(b, TD_INT64, &rest, 0);
    for (int axis = 0; axis < shape.rank; axis++) {
        td_val along = td_reshape(b, td_slice_axis(b, coords, rest.rank, axis, 1), &rest);
        position = td_add(b, td_mul(b, position, td_integer(b, shape.dims[axis])),
                          td_require_indices(b, along, shape.dims[axis]));
    }
    return position;
}

const td_op td_op_ravel_index = {
    TD_OP("ravel_index", "The row-major positions in `shape` of coordinates on the last axis.",
          "coords"),
    TD_DISCRETE,
    TD_ATTRS(TD_REQUIRED("shape", INTS)),
    .build = ravel_build,
};
