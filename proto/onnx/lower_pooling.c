/* Poolings. Our kernels take the usual ones. The rest are pooled an axis at a time, from a slice
 * for each tap. */
#include "proto/onnx/sliding.h"

static bool rounds_up(const td_onnx_use *n)
{
    return td_onnx_int(n, "ceil_mode") && td_onnx_is(n, "auto_pad", "NOTSET");
}

static bool read_windows(td_builder *b, const td_onnx_use *n, td_sliding *s)
{
    if (!td_sliding_read(b, n, n->in[0], NULL, s))
        return false;
    td_sliding_pad_evenly(n, n->in[0], s);
    return true;
}

static bool suits_kernels(const td_sliding *s)
{
    for (int axis = 0; axis < s->axes; axis++)
        if (s->dilation[axis] > 1 ||
            td_max(s->pads[2 * axis], s->pads[2 * axis + 1]) >= s->kernel[axis])
            return false;
    return s->axes <= 2;
}

static td_val on_kernels(td_builder *b, const td_onnx_use *n, const td_sliding *s, const td_op *op)
{
    return td_use(
        b, (td_args){op, n->in, 1,
                     .attr = {td_ints_attr(s->kernel, s->axes), td_ints_attr(s->stride, s->axes),
                              td_pairs_attr(s->pads, s->axes), td_int_attr(rounds_up(n)),
                              td_int_attr(td_onnx_int(n, "count_include_pad") != 0)}});
}

/* With `fill` as far as the last of `count` windows reaches. */
static td_val padded_for(td_builder *b, const td_sliding *s, td_val x, int axis, int64_t count,
                         td_val fill)
{
    int64_t before = s->pads[2 * axis];
    int64_t reach = (count - 1) * s->stride[axis] + td_sliding_span(s, axis);
    return td_pad_axis(b, x, axis + 2, before, td_max(reach - before - td_dim(x, axis + 2), 0),
                       fill);
}

static td_val tap_of(td_builder *b, const td_sliding *s, td_val padded, int axis, int64_t tap,
                     int64_t count)
{
    td_window window = td_sliding_tap(s, padded, axis, tap, count);
    return td_slice(b, padded, &window);
}

static td_val sum_along(td_builder *b, const td_sliding *s, td_val x, int axis, int64_t count)
{
    td_val padded = padded_for(b, s, x, axis, count, td_scalar(b, 0)), sum = NULL;
    for (int64_t tap = 0; tap < s->kernel[axis] && !td_broken(b); tap++)
        sum = td_add(b, sum, tap_of(b, s, padded, axis, tap, count));
    return td_broken(b) ? &b->poison : sum;
}

/* For each window along an axis, how many of its taps a mean is over. */
static td_val taps_counted(td_builder *b, const td_onnx_use *n, td_sliding s, td_val x, int axis,
                           int64_t count)
{
    td_shape line = *x->shape;
    for (int other = 0; other < line.rank; other++)
        line.dims[other] = other == axis + 2 ? line.dims[other] : 1;
    td_val ones = td_full(b, x->dtype, &line, 1);
    if (td_onnx_int(n, "count_include_pad")) {
        ones =
            td_pad_axis(b, ones, axis + 2, s.pads[2 * axis], s.pads[2 * axis + 1], td_scalar(b, 1));
        s.pads[2 * axis] = 0;
    }
    return sum_along(b, &s, ones, axis, count);
}

static td_val average_pool(td_builder *b, const td_onnx_use *n)
{
    td_sliding s;
    if (!td_needs_floats(b, n->in[0]) || !read_windows(b, n, &s))
        return &b->poison;
    if (suits_kernels(&s))
        return on_kernels(b, n, &s, &td_op_avg_pool);
    td_val x = td_widen(b, n->in[0]);
    for (int axis = 0; axis < s.axes && !td_broken(b); axis++) {
        int64_t count = td_sliding_count(b, &s, x, axis, rounds_up(n));
        x = td_div(b, sum_along(b, &s, x, axis, count), taps_counted(b, n, s, x, axis, count));
    }
    return td_cast(b, x, n->in[0]->dtype);
}

static td_val lp_pool(td_builder *b, const td_onnx_use *n)
{
    td_sliding s;
    double p = (double)td_onnx_int(n, "p");
    if (!td_needs_floats(b, n->in[0]) || !read_windows(b, n, &s))
        return &b->poison;
    td_val x = td_pow(b, td_abs(b, td_widen(b, n->in[0])), td_scalar(b, p));
    for (int axis = 0; axis < s.axes && !td_broken(b); axis++)
        x = sum_along(b, &s, x, axis, td_sliding_count(b, &s, x, axis, rounds_up(n)));
    return td_cast(b, td_pow(b, x, td_scalar(b, 1 / p)), n->in[0]->dtype);
}

/* Each element's place in the flattened input. With storage_order, planes are column-major. */
static td_val places_of(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int order[TD_MAX_RANK] = {0};
    td_shape shape = *x->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        order[axis] = axis > 1 && td_onnx_int(n, "storage_order") ? shape.rank + 1 - axis : axis;
        shape.dims[axis] = td_dim(x, order[axis]);
    }
    return td_permute_checked(b, td_reshape_to(b, td_iota(b, td_count(x), 0, 1), shape), order);
}

/* From the last axis to the first, so that of equal elements the first in row-major order wins. */
static td_val max_pool(td_builder *b, const td_onnx_use *n)
{
    td_sliding s;
    if (!read_windows(b, n, &s))
        return &b->poison;
    if (suits_kernels(&s) && !n->result)
        return on_kernels(b, n, &s, &td_op_max_pool);
    td_val x = n->in[0], places = places_of(b, n), nowhere = td_integer(b, -1);
    for (int axis = s.axes - 1; axis >= 0 && !td_broken(b); axis--) {
        int64_t count = td_sliding_count(b, &s, x, axis, rounds_up(n));
        td_val all = padded_for(b, &s, x, axis, count, td_extreme(b, x->dtype, false));
        td_val all_places = padded_for(b, &s, places, axis, count, nowhere);
        for (int64_t tap = 0; tap < s.kernel[axis] && !td_broken(b); tap++) {
            td_val next = tap_of(b, &s, all, axis, tap, count);
            td_val its_place = tap_of(b, &s, all_places, axis, tap, count);
            td_val wins = tap ? td_or(b, td_lt(b, x, next), td_ne(b, next, next)) : NULL;
            x = tap ? td_where(b, wins, next, x) : next;
            places = tap ? td_where(b, td_or(b, wins, td_eq(b, places, nowhere)), its_place, places)
                         : its_place;
        }
    }
    return n->result ? places : x;
}

static td_val global_pool(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int64_t axes[TD_MAX_RANK];
    for (int axis = 0; axis < TD_MAX_RANK; axis++)
        axes[axis] = axis + 2;
    td_needs_floats(b, x);
    td_needs_rank(b, x, "the input", 2, TD_MAX_RANK);
    return td_use(b, (td_args){n->row->op, &x, 1,
                               .attr = {td_ints_attr(axes, td_rank(x) - 2), td_int_attr(true),
                                        td_int_attr(td_onnx_int(n, "p"))}});
}

#define POOL_ATTRS(ceil_since, dilations_since)                                                \
    SLIDING_ATTRS, NEEDED(kernel_shape, INTS), ATTR(ceil_mode, INT, 0, .since = (ceil_since)), \
        ATTR(dilations, INTS, 0, .since = (dilations_since))

const td_onnx_operator td_onnx_pooling[] = {
    OPERATOR(AveragePool, 6, "T", average_pool,
             ATTRS(POOL_ATTRS(10, 19), ATTR(count_include_pad, INT, 0, .since = 7))),
    OPERATOR(GlobalAveragePool, 6, "T", global_pool, .op = &td_op_mean),
    OPERATOR(GlobalLpPool, 6, "T", global_pool, .op = &td_op_norm, ATTRS(ATTR(p, INT, 2))),
    OPERATOR(GlobalMaxPool, 6, "T", global_pool, .op = &td_op_max),
    OPERATOR(LpPool, 6, "T", lp_pool, ATTRS(POOL_ATTRS(18, 18), ATTR(p, INT, 2))),
    OPERATOR(MaxPool, 6, "T", max_pool, .more_outputs = 1,
             ATTRS(POOL_ATTRS(10, 10), ATTR(storage_order, INT, 0, .choices = "0 1", .since = 8))),
    END_OF_OPERATORS,
};
