/* softmax and log_softmax, along any axis. */
#include "core/ops/softmax.h"

#include <math.h>

static td_val sum_along(td_builder *b, td_val x, int axis)
{
    return td_sum(b, x, (td_axes)1 << axis);
}

td_val td_softmax_shift(td_builder *b, td_val x, int axis)
{
    if (!td_dim(x, axis))
        return td_scalar(b, 0);
    td_val top = td_amax(b, td_stop_gradient(b, x), (td_axes)1 << axis);
    return td_where(b, td_equals(b, top, -INFINITY), td_scalar(b, 0), top);
}

td_val td_plain_softmax(td_builder *b, td_val x, int axis)
{
    td_val powers = td_exp(b, td_sub(b, x, td_softmax_shift(b, x, axis)));
    td_val total = sum_along(b, powers, axis);
    return td_div(b, powers, td_where(b, td_equals(b, total, 0), td_scalar(b, 1), total));
}

td_val td_plain_softmax_slope(td_builder *b, td_val y, td_val dx, int axis)
{
    return td_chain(b, td_sub(b, dx, sum_along(b, td_chain(b, dx, y), axis)), y);
}

static td_val plain_log_softmax(td_builder *b, td_val x, int axis)
{
    td_val shifted = td_sub(b, x, td_softmax_shift(b, x, axis));
    return td_sub(b, shifted, td_log(b, sum_along(b, td_exp(b, shifted), axis)));
}

static td_val softmax_build(td_builder *b, const td_args *a)
{
    td_val x = td_insert_axes(b, a->in[0], !td_rank(a->in[0]));
    int axis = td_axis(b, a->attr[0].integer, td_rank(x));
    td_val y = (a->op == &td_op_softmax ? td_plain_softmax : plain_log_softmax)(b, x, axis);
    return td_reshape(b, y, a->in[0]->shape);
}

const td_op td_op_softmax = {
    TD_OP("softmax", "`exp(x)` over its sum along an axis, or zeros where all are `-inf`.", "x"),
    TD_ATTRS(TD_DEFAULT("axis", INT, -1)),
    .types = TD_TYPES_FLOAT,
    .build = softmax_build,
};

const td_op td_op_log_softmax = {
    TD_OP("log_softmax", "`x - logsumexp(x)` along an axis.", "x"),
    TD_ATTRS(TD_DEFAULT("axis", INT, -1)),
    .types = TD_TYPES_FLOAT,
    .build = softmax_build,
};
