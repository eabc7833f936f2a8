/* Ops that lay elements out anew: repeated, rolled, padded, or as a stack of sub-tensors. */
#include <inttypes.h>

#include "core/base/arith.h"
#include "core/ops/formula.h"

/* A size that has saturated stays too large for any shape. */
static int64_t as_dim(size_t size)
{
    return size > INT64_MAX ? INT64_MAX : (int64_t)size;
}

/* One axis at a time, from the inside out: all at once would take twice the rank. */
static td_val tiled_from(td_builder *b, td_val x, const td_shape *own, const td_shape *tiled)
{
    int64_t outer = td_shape_count(own), inner = 1;
    for (int axis = own->rank - 1; axis >= 0; axis--) {
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): neither shape is empty */
        int64_t dim = own->dims[axis], reps = tiled->dims[axis] / dim;
        outer /= dim;
        if (reps > 1)
            x = td_broadcast(b, td_reshape(b, x, &(td_shape){3, {outer, 1, dim * inner}}),
                             &(td_shape){3, {outer, reps, dim * inner}});
        inner *= dim * reps;
    }
    return td_reshape(b, x, tiled);
}

static td_val tile_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    td_shape reps = td_shape_from(b, &a->attr[0]);
    td_shape own = {.rank = (int)td_max(td_rank(x), reps.rank)}, tiled = own;
    for (int back = 1; back <= own.rank; back++) {
        int64_t dim = td_dim(x, -back), times = back <= reps.rank ? reps.dims[reps.rank - back] : 1;
        own.dims[own.rank - back] = dim;
        tiled.dims[own.rank - back] = as_dim(td_size_mul((size_t)dim, (size_t)times));
    }
    if (!td_shape_check(b->cx, TD_SHAPE_MISMATCH, &tiled))
        return &b->poison;
    return td_shape_count(&tiled) ? tiled_from(b, x, &own, &tiled)
                                  : td_full(b, x->dtype, &tiled, 0);
}

const td_op td_op_tile = {
    TD_OP("tile", "Repeats `x` along each of its last axes, as often as `reps` says.", "x"),
    TD_ATTRS(TD_REQUIRED("reps", INTS)),
    .types = TD_TYPES_SAME,
    .build = tile_build,
};

/* `x` and its axis, or without one all of `x` as a vector. */
static td_val line_up(td_builder *b, td_val x, const td_attr *given, int *axis)
{
    *axis = given->given ? td_axis(b, given->integer, td_rank(x)) : 0;
    return given->given ? x : td_reshape(b, x, &(td_shape){1, {td_count(x)}});
}

static td_val repeat_build(td_builder *b, const td_args *a)
{
    int axis;
    td_val x = line_up(b, a->in[0], &a->attr[1], &axis);
    int64_t times = a->attr[0].integer;
    if (times < 0)
        return td_reject(b, TD_BAD_ATTRIBUTE, "repeats is %" PRId64 ", and cannot be negative",
                         times);
    td_shape shape = *x->shape;
    shape.dims[axis] = as_dim(td_size_mul((size_t)td_dim(x, axis), (size_t)times));
    if (td_broken(b) || !td_shape_check(b->cx, TD_SHAPE_MISMATCH, &shape))
        return &b->poison;
    if (!td_shape_count(&shape))
        return td_full(b, x->dtype, &shape, 0);
    int64_t outer = td_count_along(x, td_axes_all(axis + 1)), inner = td_count(x) / outer;
    x = td_reshape(b, x, &(td_shape){3, {outer, 1, inner}});
    return td_reshape(b, td_broadcast(b, x, &(td_shape){3, {outer, times, inner}}), &shape);
}

const td_op td_op_repeat = {
    TD_OP("repeat",
          "Repeats each element along an axis, or of the flattened `x`. For PyTorch's `repeat`, "
          "use `tile`.",
          "x"),
    TD_ATTRS(TD_REQUIRED("repeats", INT), TD_OPTIONAL("axis", INT)),
    .types = TD_TYPES_SAME,
    .build = repeat_build,
};

static td_val roll_build(td_builder *b, const td_args *a)
{
    int axis;
    td_val x = line_up(b, a->in[0], &a->attr[1], &axis);
    int64_t size = td_dim(x, axis), shift = size ? a->attr[0].integer % size : 0;
    if (!shift || td_broken(b))
        return a->in[0];
    int64_t cut = shift < 0 ? -shift : size - shift;
    td_val parts[2] = {td_slice_axis(b, x, axis, cut, size - cut)};
    parts[1] = td_slice_axis(b, x, axis, 0, cut);
    return td_reshape(b, td_concat(b, parts, 2, axis), a->in[0]->shape);
}

const td_op td_op_roll = {
    TD_OP("roll",
          "Shifts the elements along an axis, or in row-major order. Those that pass one end come "
          "in at the other.",
          "x"),
    TD_ATTRS(TD_REQUIRED("shift", INT), TD_OPTIONAL("axis", INT)),
    .types = TD_TYPES_SAME,
    .build = roll_build,
};

typedef enum pad_mode {
    CONSTANT,
    EDGE,
    REFLECT,
    WRAP
} pad_mode;

/* Which of `size` elements stands at each position, some of which lie outside them. */
static td_val source_of(td_builder *b, pad_mode mode, td_val at, int64_t size)
{
    td_val last = td_integer(b, size - 1);
    if (mode == EDGE || size == 1)
        return td_binary(b, &td_op_minimum, td_maximum(b, at, td_integer(b, 0)), last);
    if (mode == WRAP)
        return td_binary(b, &td_op_remainder, at, td_integer(b, size));
    at = td_binary(b, &td_op_remainder, at, td_integer(b, 2 * (size - 1)));
    return td_sub(b, last, td_abs(b, td_sub(b, at, last)));
}

static td_val pad_with_itself(td_builder *b, pad_mode mode, td_val x, const td_window *middle,
                              const td_shape *padded)
{
    for (int axis = 0; axis < padded->rank && !td_broken(b); axis++) {
        if (padded->dims[axis] == td_dim(x, axis))
            continue;
        if (!td_dim(x, axis))
            return td_reject(b, TD_SHAPE_MISMATCH, "axis %d has no elements to pad with", axis);
        td_val at = td_sub(b, td_iota(b, padded->dims[axis], axis, padded->rank),
                           td_integer(b, middle->start[axis]));
        at = source_of(b, mode, at, td_dim(x, axis));
        x = td_broken(b) ? x : td_gather(b, x, at, axis);
    }
    return x;
}

/* The widths are a table that broadcasts to [rank, 2]. */
static td_val pad_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    const td_attr *widths = &a->attr[0];
    int rows = widths->depth == 2 ? widths->rows : 1;
    int cols = widths->depth == 2 ? widths->first_row : widths->count;
    if (widths->ragged || cols < 1 || cols > 2 || (rows != 1 && rows != td_rank(x)))
        return td_reject(b, TD_BAD_ATTRIBUTE,
                         "widths is one number, one [before, after], or one such pair for each "
                         "axis of %s",
                         TD_SHOW(x));
    td_shape padded = *x->shape;
    td_window middle = td_whole_window(x);
    for (int axis = 0; axis < padded.rank; axis++) {
        const int64_t *pair = &widths->ints[rows > 1 ? axis * cols : 0];
        int64_t before = pair[0], after = pair[cols - 1];
        if (before < 0 || after < 0)
            return td_reject(b, TD_BAD_ATTRIBUTE, "a width is %" PRId64 ", and cannot be negative",
                             td_min(before, after));
        middle.start[axis] = before;
        padded.dims[axis] =
            as_dim(td_size_add((size_t)before + (size_t)after, (size_t)td_dim(x, axis)));
    }
    if (!td_shape_check(b->cx, TD_SHAPE_MISMATCH, &padded))
        return &b->poison;
    pad_mode mode = (pad_mode)td_choice(b, a, 2);
    if (mode != CONSTANT && a->attr[1].number != 0)
        return td_reject(b, TD_BAD_ATTRIBUTE, "value goes only with the mode \"constant\"");
    if (mode != CONSTANT)
        return pad_with_itself(b, mode, x, &middle, &padded);
    td_val ground = td_broadcast(b, td_attr_scalar(b, &a->attr[1], x->dtype), &padded);
    return td_update(b, ground, x, &middle);
}

const td_op td_op_pad = {
    TD_OP("pad",
          "Surrounds `x` with `value`. `widths` is one number, one `[before, after]`, or such a "
          "pair for each axis. The modes `\"edge\"`, `\"reflect\"` and `\"wrap\"` take the values "
          "from `x`.",
          "x"),
    TD_ATTRS(TD_REQUIRED("widths", INTS), TD_DEFAULT("value", FLOAT, 0),
             TD_CHOICE("mode", "constant", "edge", "reflect", "wrap")),
    .types = TD_TYPES_SAME,
    .build = pad_build,
};

static td_val subtensors_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    int spanned[TD_MAX_RANK] = {0}, order[TD_MAX_RANK] = {0}, placed = 0;
    td_axes axes = td_axes_from(b, &a->attr[0], td_rank(x), spanned);
    td_shape shape = {a->attr[0].count + 1, {td_count_along(x, ~axes)}};
    if (td_broken(b) || !td_shape_check(b->cx, TD_SHAPE_MISMATCH, &shape))
        return &b->poison;
    for (int axis = 0; axis < td_rank(x); axis++)
        if (!td_axes_has(axes, axis))
            order[placed++] = axis;
    for (int i = 0; i < a->attr[0].count; i++) {
        order[placed++] = spanned[i];
        shape.dims[i + 1] = td_dim(x, spanned[i]);
    }
    return td_reshape(b, td_permute(b, x, order), &shape);
}

const td_op td_op_subtensors = {
    TD_OP("subtensors",
          "Every sub-tensor that spans `axes`, stacked on a first axis that counts row-major over "
          "the others.",
          "x"),
    TD_ATTRS(TD_REQUIRED("axes", INTS)),
    .types = TD_TYPES_SAME,
    .build = subtensors_build,
};
