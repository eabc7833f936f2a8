/* Normalisations. Statistics are taken in float32 at least. */
#include <inttypes.h>

#include "proto/onnx/lowering.h"

static td_val operand(td_builder *b, const td_onnx_use *n, int least_rank)
{
    td_val x = n->in[0];
    td_needs_floats(b, x);
    td_needs_rank(b, x, "the input", least_rank, TD_MAX_RANK);
    return td_cast(
        b, x,
        td_dtype_promote(td_wide_dtype(x->dtype), td_onnx_type(b, n, "stash_type", TD_FLOAT32)));
}

static td_val result(td_builder *b, const td_onnx_use *n, td_val y)
{
    return td_cast(b, y, n->in[0]->dtype);
}

static td_val variance(td_builder *b, td_val x, td_axes axes)
{
    return td_mean(b, td_square(b, td_sub(b, x, td_mean(b, x, axes))), axes);
}

static td_val inverse_spread(td_builder *b, const td_onnx_use *n, td_val var)
{
    return td_rsqrt(b, td_shift(b, var, td_onnx_real(n, "epsilon")));
}

/* Our fused norm, over the last axis of `rows`. */
static td_val fused(td_builder *b, const td_onnx_use *n, const td_op *op, td_val rows,
                    td_val weight, td_val bias)
{
    return td_use(b, (td_args){op, (td_val[]){rows, weight, bias}, op == &td_op_rms_norm ? 2 : 3,
                               .attr = {td_real_attr(td_onnx_real(n, "epsilon"))}});
}

/* The input as one row over the axes from `axis` on, or NULL if it varies along others too. */
static td_val as_row(td_builder *b, td_val input, td_val x, int axis)
{
    td_shape shape = {.rank = td_rank(x) - axis};
    if (!input || td_rank(input) > shape.rank)
        return NULL;
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = td_dim(x, axis + i);
    input = td_broadcast(b, td_cast(b, input, x->dtype), &shape);
    return td_reshape_to(b, input, SHAPE(td_shape_count(&shape)));
}

static td_val layer_norm(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n, 1);
    int axis = td_onnx_axis(b, n, "axis", td_rank(x));
    td_axes axes = td_axes_after(x, axis);
    if (n->result)
        return td_cast(
            b, n->result == 1 ? td_mean(b, x, axes) : inverse_spread(b, n, variance(b, x, axes)),
            td_onnx_type(b, n, "stash_type", TD_FLOAT32));
    td_val weight = as_row(b, n->in[1], x, axis),
           bias = weight ? as_row(b, n->in[2], x, axis) : NULL;
    td_val y = fused(b, n, n->row->op, td_merge_last(b, x, axes), weight, bias);
    y = td_reshape_to(b, y, *x->shape);
    y = weight ? y : td_mul(b, y, td_broadcast(b, n->in[1], x->shape));
    y = bias ? y : td_add(b, y, td_broadcast(b, n->in[2], x->shape));
    return td_cast(b, y, n->in[n->row->op == &td_op_rms_norm]->dtype);
}

/* An instance norm has a group for each channel. In opset 18, scale and bias are by group. */
static td_val group_norm(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n, 2);
    bool grouped = td_onnx_has(n, "num_groups");
    int64_t channels = td_dim(x, 1), groups = grouped ? td_onnx_int(n, "num_groups") : channels;
    if (groups < 1 || channels % groups)
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "%" PRId64 " groups do not divide the channels of %s", groups, TD_SHOW(x));
    int64_t each = td_count_along(x, td_axes_after(x, 1)) / groups;
    td_val y = fused(b, n, &td_op_layer_norm,
                     td_reshape_to(b, x, SHAPE(td_dim(x, 0), groups, each)), NULL, NULL);
    y = grouped && n->opset < 21 ? y : td_reshape_to(b, y, *x->shape);
    y = td_add(b, td_mul(b, y, td_along_axis(b, n->in[1], y, 1, "scale")),
               td_along_axis(b, n->in[2], y, 1, "bias"));
    return result(b, n, td_reshape_to(b, y, *x->shape));
}

/* Outside training it is one multiply-add, by factors that are small to compute. */
static td_val batch_norm(td_builder *b, const td_onnx_use *n)
{
    static const char *const names[] = {"X", "scale", "B", "mean", "var"};
    td_val x = operand(b, n, 1), in[TD_COUNT_OF(names)];
    bool spatial = td_onnx_int(n, "spatial");
    bool training = n->opset < 7 ? !td_onnx_int(n, "is_test") : td_onnx_int(n, "training_mode");
    for (int i = 1; i < (int)TD_COUNT_OF(names); i++) {
        in[i] = td_cast(b, n->in[i], x->dtype);
        in[i] = spatial ? td_along_axis(b, in[i], x, 1, names[i]) : in[i];
    }
    td_axes axes = spatial ? td_axes_all(td_rank(x)) & ~td_axis_bit(1) : td_axis_bit(0);
    td_val mean = training ? td_mean(b, x, axes) : in[3],
           var = training ? variance(b, x, axes) : in[4];
    if (n->result && !training)
        return td_reject(b, TD_BAD_ATTRIBUTE,
                         "running statistics are outputs only in training mode");
    if (n->result) {
        td_val old = n->in[2 + n->result], now = n->result == 1 ? mean : var;
        double keep = td_onnx_real(n, "momentum");
        now = td_scale(b, td_reshape_to(b, now, *old->shape), 1 - keep);
        return td_cast(b, td_add(b, td_scale(b, td_widen(b, old), keep), now), old->dtype);
    }
    td_val factor = td_mul(b, in[1], inverse_spread(b, n, var));
    td_val y = training
                   ? td_add(b, td_mul(b, td_sub(b, x, mean), factor), in[2])
                   : td_add(b, td_mul(b, x, factor), td_sub(b, in[2], td_mul(b, mean, factor)));
    return result(b, n, td_broadcast(b, y, x->shape));
}

static td_val lp_norm(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n, 1);
    int64_t axis = td_onnx_int(n, "axis");
    td_val norm =
        USE(b, norm, TD_IN(x),
            .attr = {td_ints_attr(&axis, 1), td_int_attr(true), td_int_attr(td_onnx_int(n, "p"))});
    return result(b, n, td_where(b, norm, td_div(b, x, norm), td_scalar(b, 0)));
}

static td_val mean_variance_norm(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n, 0);
    td_attr listed =
        td_onnx_has(n, "axes") ? td_onnx_ints(b, n, "axes") : td_ints_attr((int64_t[]){0, 2, 3}, 3);
    listed.given = listed.count > 0;
    td_axes axes = td_axes_from(b, &listed, td_rank(x), NULL);
    td_val spread = td_shift(b, td_sqrt(b, variance(b, x, axes)), td_onnx_real(n, "epsilon"));
    return result(b, n, td_div(b, td_sub(b, x, td_mean(b, x, axes)), spread));
}

/* The mean of the squares of neighbouring channels is a pooling. */
static td_val local_response(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n, 2);
    int64_t size = td_max(td_onnx_int(n, "size"), 0),
            positions = td_count_along(x, td_axes_after(x, 2));
    td_val image =
        td_reshape_to(b, td_square(b, x), SHAPE(td_dim(x, 0), 1, td_dim(x, 1), positions));
    td_val mean =
        USE(b, avg_pool, TD_IN(image),
            .attr = {td_ints_attr((int64_t[]){size, 1}, 2), td_ints_attr((int64_t[]){1}, 1),
                     td_pairs_attr((int64_t[]){(size - 1) / 2, size / 2, 0, 0}, 2),
                     td_int_attr(false), td_int_attr(true)});
    td_val base =
        td_shift(b, td_scale(b, td_reshape_to(b, mean, *x->shape), td_onnx_real(n, "alpha")),
                 td_onnx_real(n, "bias"));
    return result(b, n, td_div(b, x, td_pow(b, base, td_scalar(b, td_onnx_real(n, "beta")))));
}

#define EPSILON ATTR(epsilon, FLOAT, 1e-5)
#define LAYER_ATTRS ATTRS(ATTR(axis, INT, -1), EPSILON, ATTR(stash_type, DTYPE, 1))
#define BATCH_ATTRS                                                               \
    ATTRS(EPSILON, ATTR(momentum, FLOAT, 0.9), ATTR(is_test, INT, 0, .until = 6), \
          ATTR(spatial, INT, 1, .until = 8), ATTR(training_mode, INT, 0, .since = 14))

const td_onnx_operator td_onnx_normalisation[] = {
    OPERATOR(BatchNormalization, 6, "TTTKK", batch_norm, .until = 13, BATCH_ATTRS),
    OPERATOR(BatchNormalization, 14, "TTTKK", batch_norm, .more_outputs = 2, BATCH_ATTRS),
    OPERATOR(GroupNormalization, 18, "TTT", group_norm,
             ATTRS(NEEDED(num_groups, INT), EPSILON, ATTR(stash_type, DTYPE, 1, .since = 21))),
    OPERATOR(InstanceNormalization, 6, "TTT", group_norm, ATTRS(EPSILON)),
    OPERATOR(LRN, 6, "T", local_response,
             ATTRS(NEEDED(size, INT), ATTR(alpha, FLOAT, 1e-4), ATTR(beta, FLOAT, 0.75),
                   ATTR(bias, FLOAT, 1))),
    OPERATOR(LayerNormalization, 17, "TTt", layer_norm, .op = &td_op_layer_norm, .more_outputs = 2,
             LAYER_ATTRS),
    OPERATOR(LpNormalization, 6, "T", lp_norm,
             ATTRS(ATTR(axis, INT, -1), ATTR(p, INT, 2, .choices = "1 2"))),
    OPERATOR(MeanVarianceNormalization, 9, "T", mean_variance_norm,
             ATTRS(ATTR(axes, INTS, 0), ATTR(epsilon, FLOAT, 1e-9, .since = 29))),
    OPERATOR(RMSNormalization, 23, "TT", layer_norm, .op = &td_op_rms_norm, LAYER_ATTRS),
    END_OF_OPERATORS,
};
