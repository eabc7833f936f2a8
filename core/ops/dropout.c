/* Dropout. Its mask is drawn by counter, so the gradient sees the same one as the value. */
#include "core/ops/formula.h"

static td_val dropout_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    double rate = a->attr[0].number;
    if (!(rate >= 0 && rate <= 1))
        return td_reject(b, TD_BAD_ATTRIBUTE, "rate is %g, and must be from 0 to 1", rate);
    if (!b->training || rate == 0)
        return x;
    td_val kept = td_le(b, td_scalar(b, rate), td_random(b, TD_FLOAT32, x->shape, NULL, a->site));
    return td_where(b, kept, td_scale(b, x, rate < 1 ? 1 / (1 - rate) : 0), td_scalar(b, 0));
}

const td_op td_op_dropout = {
    TD_OP("dropout",
          "In training, zeroes each element with probability `rate` and divides the rest by "
          "`1 - rate`. Otherwise `x`.",
          "x"),
    TD_ATTRS(TD_REQUIRED("rate", FLOAT)),
    .types = TD_TYPES_FLOAT,
    .build = dropout_build,
};
