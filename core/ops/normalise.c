/* layer_norm and rms_norm, over the last axis. They differ only in whether a row is centred. */
#include <inttypes.h>

#include "core/ops/formula.h"

typedef struct norm {
    double eps;
    int64_t centred;
} norm;

static td_val row_mean(td_builder *b, td_val x)
{
    return td_mean(b, x, td_axes_all(td_rank(x)) & ~(td_axes_all(td_rank(x)) >> 1));
}

/* Measuring from the first element keeps a large mean from cancelling. */
static td_val centre(td_builder *b, td_val x)
{
    if (td_rank(x) && td_dim(x, -1))
        x = td_sub(b, x, td_stop_gradient(b, td_slice_axis(b, x, td_rank(x) - 1, 0, 1)));
    return td_sub(b, x, row_mean(b, x));
}

static td_val plain_norm(td_builder *b, const norm *n, td_val x)
{
    x = n->centred ? centre(b, x) : x;
    return td_mul(b, x, td_rsqrt(b, td_shift(b, row_mean(b, td_square(b, x)), n->eps)));
}

static td_val norm_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0];
    norm n = {a->attr[0].number, a->op == &td_op_layer_norm};
    if (!td_rank(x))
        return td_reject(b, TD_SHAPE_MISMATCH, "x is a scalar, and has no axis to normalise");
    if (!(n.eps >= 0))
        return td_reject(b, TD_BAD_ATTRIBUTE, "eps is %g, and must be 0 or more", n.eps);
    td_shape row = {1, {td_dim(x, -1)}};
    td_val in[] = {x, td_full(b, x->dtype, &row, 1), td_full(b, x->dtype, &row, 0)};
    for (int i = 1; i < a->inputs; i++) {
        if (a->in[i] && !td_shape_equal(a->in[i]->shape, &row))
            return td_reject(b, TD_SHAPE_MISMATCH, "%s is %s, but x is %s and needs [%" PRId64 "]",
                             a->op->signature.inputs[i], TD_SHOW(a->in[i]), TD_SHOW(x),
                             row.dims[0]);
        in[i] = a->in[i] ? a->in[i] : in[i];
    }
    return td_add(b, td_mul(b, plain_norm(b, &n, x), in[1]), in[2]);
}

const td_op td_op_layer_norm = {
    TD_OP("layer_norm", "`(x - mean) / sqrt(var + eps) * weight + bias`, over the last axis.", "x",
          "weight", "bias"),
    .signature.optional = 2,
    TD_ATTRS(TD_DEFAULT("eps", FLOAT, 1e-5)),
    .types = TD_TYPES_FLOAT,
    .build = norm_build,
};

const td_op td_op_rms_norm = {
    TD_OP("rms_norm", "`x / sqrt(mean(x * x) + eps) * weight`, over the last axis.", "x", "weight"),
    .signature.optional = 1,
    TD_ATTRS(TD_DEFAULT("eps", FLOAT, 1e-6)),
    .types = TD_TYPES_FLOAT,
    .build = norm_build,
};
