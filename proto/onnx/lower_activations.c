/* Activations, softmax and dropout. Halves are computed in float32, and rounded once. */
#include "proto/onnx/lowering.h"

static td_val operand(td_builder *b, const td_onnx_use *n)
{
    td_needs_floats(b, n->in[0]);
    return td_widen(b, n->in[0]);
}

static td_val result(td_builder *b, const td_onnx_use *n, td_val y)
{
    return td_cast(b, y, n->in[0]->dtype);
}

/* One of ours, whose only attribute, if any, is `alpha`. */
static td_val plain(td_builder *b, const td_onnx_use *n)
{
    td_attr alpha = td_real_attr(td_onnx_real(n, "alpha"));
    return td_use(b, (td_args){n->row->op, n->in, 1, .attr = {alpha}});
}

static td_val elu_of(td_builder *b, td_val x, double alpha)
{
    return USE(b, elu, TD_IN(x), .attr = {td_real_attr(alpha)});
}

static td_val selu(td_builder *b, const td_onnx_use *n)
{
    td_val y = elu_of(b, operand(b, n), td_onnx_real(n, "alpha"));
    return result(b, n, td_scale(b, y, td_onnx_real(n, "gamma")));
}

static td_val celu(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n), alpha = td_scalar(b, td_onnx_real(n, "alpha"));
    td_val below = td_mul(b, td_unary(b, &td_op_expm1, td_div(b, x, alpha)), alpha);
    return result(b, n, td_where(b, td_lt(b, td_scalar(b, 0), x), x, below));
}

/* The gated forms multiply by a second input. */
static td_val gated(td_builder *b, const td_onnx_use *n, td_val y)
{
    return result(b, n, n->in[1] ? td_mul(b, y, n->in[1]) : y);
}

static td_val gelu(td_builder *b, const td_onnx_use *n)
{
    td_attr form = {.text = td_onnx_is(n, "approximate", "tanh") ? "tanh" : "none"};
    return gated(b, n, USE(b, gelu, TD_IN(operand(b, n)), .attr = {form}));
}

static td_val swish(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n);
    double alpha = td_onnx_real(n, "alpha");
    return gated(b, n,
                 alpha == 1 ? USE(b, silu, TD_IN(x))
                            : td_mul(b, x, td_sigmoid(b, td_scale(b, x, alpha))));
}

static td_val hard_step(td_builder *b, td_val x, double slope, double offset)
{
    return USE(
        b, clamp,
        TD_IN(td_shift(b, td_scale(b, x, slope), offset), td_integer(b, 0), td_integer(b, 1)));
}

static td_val hard_sigmoid(td_builder *b, const td_onnx_use *n)
{
    return result(b, n,
                  hard_step(b, operand(b, n), td_onnx_real(n, "alpha"), td_onnx_real(n, "beta")));
}

static td_val hard_swish(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n);
    return result(b, n, td_mul(b, x, hard_step(b, x, 1.0 / 6, 0.5)));
}

static td_val mish(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n);
    return result(b, n, td_mul(b, x, td_unary(b, &td_op_tanh, td_softplus(b, x))));
}

static td_val softsign(td_builder *b, const td_onnx_use *n)
{
    td_val x = operand(b, n);
    return result(b, n, td_div(b, x, td_shift(b, td_abs(b, x), 1)));
}

/* In opset 6, a vector of slopes lies along the channels. */
static td_val prelu(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0], slope = n->in[1];
    if (n->opset < 7 && td_rank(slope) == 1 && td_rank(x) > 1)
        slope = td_along_axis(b, slope, x, 1, "slope");
    return td_where(b, td_lt(b, td_scalar(b, 0), x), x,
                    td_mul(b, x, td_broadcast(b, slope, x->shape)));
}

static td_val thresholded_relu(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    return td_where(b, td_lt(b, td_scalar(b, td_onnx_real(n, "alpha")), operand(b, n)), x,
                    td_scalar(b, 0));
}

static td_val shrink(td_builder *b, const td_onnx_use *n)
{
    td_val x = td_is_float(n->in[0]->dtype) ? operand(b, n) : td_cast(b, n->in[0], TD_FLOAT64);
    double bias = td_onnx_real(n, "bias"), edge = td_onnx_real(n, "lambd");
    td_val y = td_where(b, td_lt(b, td_scalar(b, edge), x), td_shift(b, x, -bias), td_scalar(b, 0));
    return result(b, n, td_where(b, td_lt(b, x, td_scalar(b, -edge)), td_shift(b, x, bias), y));
}

static td_val first_maximum(td_builder *b, td_val x, int64_t axis)
{
    if (!td_count(x))
        return x;
    td_val first = USE(b, argmax, TD_IN(x), .attr = {td_ints_attr(&axis, 1), td_int_attr(true)});
    return td_eq(b, first, td_iota(b, td_dim(x, (int)axis), (int)axis, td_rank(x)));
}

/* Before opset 13, all the axes from `axis` on count as one. */
static td_val softmax(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    int axis = td_onnx_axis(b, n, "axis", td_rank(x));
    if (!td_needs_floats(b, x))
        return &b->poison;
    x = n->opset < 13 ? td_merge_last(b, x, td_axes_after(x, axis)) : x;
    td_val y = n->row->op ? td_use(b, (td_args){n->row->op, &x, 1, .attr = {td_int_attr(axis)}})
                          : first_maximum(b, x, axis);
    return td_reshape_to(b, result(b, n, y), *n->in[0]->shape);
}

/* The model says whether it drops, and not the call's `training`. */
static td_val dropout(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_dtype mask = n->opset < 10 ? x->dtype : TD_BOOL;
    bool drops = n->opset < 7 ? !td_onnx_int(n, "is_test") : td_known_int(b, n->in[2], false);
    double rate = drops ? td_known_real(b, n->in[1], td_onnx_real(n, "ratio")) : 0;
    if (rate == 0)
        return n->result ? td_full(b, mask, x->shape, 1) : x;
    if (!(rate > 0 && rate < 1))
        return td_reject(b, TD_BAD_ATTRIBUTE, "ratio is %g, and must be from 0 up to 1", rate);
    if (td_onnx_has(n, "seed"))
        return td_reject(b, TD_UNSUPPORTED,
                         "seed is not supported in training mode; give the call one");
    td_val kept = td_le(b, td_scalar(b, rate), td_random(b, TD_FLOAT32, x->shape, NULL, n->site));
    return n->result ? td_cast(b, kept, mask)
                     : td_where(b, kept, td_scale(b, x, 1 / (1 - rate)), td_scalar(b, 0));
}

#define ALPHA(value) ATTRS(ATTR(alpha, FLOAT, value))
#define APPROXIMATE ATTRS(CHOICE(approximate, "none tanh"))
#define SOFTMAX(name, ours)                       \
    OPERATOR(name, 6, "T", softmax, .op = (ours), \
             ATTRS(ATTR(axis, INT, 1, .until = 12), ATTR(axis, INT, -1, .since = 13)))

const td_onnx_operator td_onnx_activations[] = {
    OPERATOR(Celu, 12, "T", celu, ALPHA(1)),
    OPERATOR(Dropout, 6, "T", dropout, .until = 11, .more_outputs = 1,
             ATTRS(ATTR(ratio, FLOAT, 0.5), ATTR(is_test, INT, 0, .until = 6))),
    OPERATOR(Dropout, 12, "Tkk", dropout, .more_outputs = 1,
             ATTRS(ATTR(seed, INT, 0), ATTR(ratio, FLOAT, 0.5, .until = 11))),
    OPERATOR(Elu, 6, "T", plain, .op = &td_op_elu, ALPHA(1)),
    OPERATOR(GeGLU, 29, "TT", gelu, APPROXIMATE),
    OPERATOR(Gelu, 20, "T", gelu, APPROXIMATE),
    OPERATOR(HardSigmoid, 6, "T", hard_sigmoid,
             ATTRS(ATTR(alpha, FLOAT, 0.2), ATTR(beta, FLOAT, 0.5))),
    OPERATOR(HardSwish, 14, "T", hard_swish),
    SOFTMAX(Hardmax, NULL),
    OPERATOR(LeakyRelu, 6, "T", plain, .op = &td_op_leaky_relu, ALPHA(0.01)),
    SOFTMAX(LogSoftmax, &td_op_log_softmax),
    OPERATOR(Mish, 18, "T", mish),
    OPERATOR(PRelu, 6, "TT", prelu),
    OPERATOR(Relu, 6, "T", plain, .op = &td_op_relu),
    OPERATOR(Selu, 6, "T", selu,
             ATTRS(ATTR(alpha, FLOAT, 1.67326324), ATTR(gamma, FLOAT, 1.05070099))),
    OPERATOR(Shrink, 9, "T", shrink, ATTRS(ATTR(bias, FLOAT, 0), ATTR(lambd, FLOAT, 0.5))),
    OPERATOR(Sigmoid, 6, "T", plain, .op = &td_op_sigmoid),
    SOFTMAX(Softmax, &td_op_softmax),
    OPERATOR(Softplus, 6, "T", plain, .op = &td_op_softplus),
    OPERATOR(Softsign, 6, "T", softsign),
    OPERATOR(SwiGLU, 28, "TT", swish, ALPHA(1)),
    OPERATOR(Swish, 24, "T", swish, ALPHA(1)),
    OPERATOR(ThresholdedRelu, 10, "T", thresholded_relu, ALPHA(1)),
    END_OF_OPERATORS,
};
