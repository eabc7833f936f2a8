/* Elementary functions of one operand. */
#include <float.h>
#include <math.h>

#include "core/ops/formula.h"

#define KERNEL(id, ID, typing, doc)                                                \
    TD_OP(#id, doc, "x"), .types = TD_TYPES_##typing, .build = td_build_pointwise, \
                          .kernel = TD_KERNEL_##ID

/* A float function that is one kernel. `slope` is its derivative, as a formula in its operand `x`
 * and its result `y`. */
#define SMOOTH(id, ID, doc, slope)                                            \
    static td_val id##_jvp(td_builder *b, const td_node *s, const td_val *dx) \
    {                                                                         \
        td_val x = s->in[0], y = s->out;                                      \
        (void)x, (void)y;                                                     \
        return td_chain(b, dx[0], slope);                                     \
    }                                                                         \
    const td_op td_op_##id = {KERNEL(id, ID, FLOAT, doc), .jvp = id##_jvp}

/* 1 - x^2, which does not cancel near 1 in this form. */
static td_val one_minus_square(td_builder *b, td_val x)
{
    return td_mul(b, td_one_minus(b, x), td_shift(b, x, 1));
}

/* `slope`, but `tail` where x^2 hides a 1 beside it, and may overflow. */
static td_val with_tail(td_builder *b, td_val x, td_val slope, td_val tail)
{
    return td_where(b, td_lt(b, td_scalar(b, 0x1p32), td_abs(b, x)), tail, slope);
}

/* factor * exp(sign * x^2) */
static td_val bell(td_builder *b, td_val x, double sign, double factor)
{
    return td_scale(b, td_exp(b, td_scale(b, td_square(b, x), sign)), factor);
}

SMOOTH(sqrt, SQRT, "Square root.", td_div(b, td_scalar(b, 0.5), y));
SMOOTH(rsqrt, RSQRT, "`1 / sqrt(x)`.", td_div(b, td_scale(b, y, -0.5), x));
SMOOTH(reciprocal, RECIPROCAL, "`1 / x`.", td_neg(b, td_square(b, y)));
SMOOTH(exp, EXP, "Exponential.", y);
SMOOTH(expm1, EXPM1, "`exp(x) - 1`, accurate near 0.", td_exp(b, x));
SMOOTH(log, LOG, "Natural logarithm.", td_reciprocal(b, x));
SMOOTH(log2, LOG2, "Logarithm to base 2.", td_div(b, td_scalar(b, M_LOG2E), x));
SMOOTH(log10, LOG10, "Logarithm to base 10.", td_div(b, td_scalar(b, M_LOG10E), x));
SMOOTH(log1p, LOG1P, "`log(1 + x)`, accurate near 0.", td_reciprocal(b, td_shift(b, x, 1)));
SMOOTH(sin, SIN, "Sine, of radians.", td_unary(b, &td_op_cos, x));
SMOOTH(cos, COS, "Cosine, of radians.", td_neg(b, td_unary(b, &td_op_sin, x)));
SMOOTH(tan, TAN, "Tangent, of radians.", td_shift(b, td_square(b, y), 1));
SMOOTH(asin, ASIN, "Inverse sine.", td_rsqrt(b, one_minus_square(b, x)));
SMOOTH(acos, ACOS, "Inverse cosine.", td_neg(b, td_rsqrt(b, one_minus_square(b, x))));
SMOOTH(atan, ATAN, "Inverse tangent.",
       with_tail(b, x, td_reciprocal(b, td_shift(b, td_square(b, x), 1)),
                 td_square(b, td_reciprocal(b, x))));
SMOOTH(sinh, SINH, "Hyperbolic sine.", td_unary(b, &td_op_cosh, x));
SMOOTH(cosh, COSH, "Hyperbolic cosine.", td_unary(b, &td_op_sinh, x));
SMOOTH(tanh, TANH, "Hyperbolic tangent.", td_one_minus(b, td_square(b, y)));
SMOOTH(asinh, ASINH, "Inverse hyperbolic sine.",
       with_tail(b, x, td_rsqrt(b, td_shift(b, td_square(b, x), 1)),
                 td_reciprocal(b, td_abs(b, x))));
SMOOTH(acosh, ACOSH, "Inverse hyperbolic cosine.",
       with_tail(b, x, td_rsqrt(b, td_mul(b, td_shift(b, x, -1), td_shift(b, x, 1))),
                 td_reciprocal(b, x)));
SMOOTH(atanh, ATANH, "Inverse hyperbolic tangent.", td_reciprocal(b, one_minus_square(b, x)));
SMOOTH(erf, ERF, "Error function.", bell(b, x, -1, M_2_SQRTPI));
SMOOTH(erfc, ERFC, "`1 - erf(x)`, accurate for large `x`.", bell(b, x, -1, -M_2_SQRTPI));
SMOOTH(erfinv, ERFINV, "Inverse error function.", bell(b, y, 1, 1 / M_2_SQRTPI));
SMOOTH(sigmoid, SIGMOID, "`1 / (1 + exp(-x))`.", td_mul(b, y, td_one_minus(b, y)));
SMOOTH(softplus, SOFTPLUS, "`log(1 + exp(x))`.", td_sigmoid(b, x));

/* ---- polygamma(n, x), of which digamma is the first ---- */

static td_val polygamma_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_chain(b, dx[1], td_binary(b, s->op, td_shift(b, s->in[0], 1), s->in[1]));
}

static const td_op op_polygamma = {
    TD_PRIMITIVE("polygamma"),
    .kernel = TD_KERNEL_POLYGAMMA,
    .jvp = polygamma_jvp,
};

static td_val digamma(td_builder *b, td_val x)
{
    return td_binary(b, &op_polygamma, td_scalar(b, 0), x);
}

static td_val digamma_build(td_builder *b, const td_args *a)
{
    return digamma(b, a->in[0]);
}

const td_op td_op_digamma = {
    TD_OP("digamma", "Derivative of `lgamma`.", "x"),
    .types = TD_TYPES_FLOAT,
    .build = digamma_build,
};

SMOOTH(lgamma, LGAMMA, "Logarithm of the gamma function's absolute value.", digamma(b, x));

/* ---- Functions that keep integers integers ---- */

static td_val neg_build(td_builder *b, const td_args *a)
{
    if (a->dtype == TD_BOOL)
        return td_reject(b, TD_BAD_DTYPE, "bools have no negative; use ~, or cast them");
    return td_neg(b, a->in[0]);
}

static void neg_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    (void)s;
    dx[0] = td_neg(b, dy);
}

static td_val neg_simplify(td_builder *b, const td_node *s)
{
    (void)b;
    return td_made_by(s->in[0], &td_op_neg) ? s->in[0]->node->in[0] : NULL;
}

const td_op td_op_neg = {
    TD_OP("neg", "`-x`.", "x"), .types = TD_TYPES_NUMBER, .build = neg_build,
    .kernel = TD_KERNEL_NEG,    .jvp = td_linear_jvp,     .transpose = neg_transpose,
    .simplify = neg_simplify,
};

static td_val abs_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_chain(b, dx[0], td_unary(b, &td_op_sign, s->in[0]));
}

static td_val square_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_chain(b, dx[0], td_scale(b, s->in[0], 2));
}

const td_op td_op_abs = {KERNEL(abs, ABS, NUMBER, "Absolute value."), .jvp = abs_jvp};
const td_op td_op_square = {KERNEL(square, SQUARE, NUMBER, "`x * x`."), .jvp = square_jvp};
const td_op td_op_sign = {KERNEL(sign, SIGN, NUMBER, "-1, 0 or 1.")};

static td_val rounding_build(td_builder *b, const td_args *a)
{
    return td_is_float(a->dtype) ? td_build_pointwise(b, a) : a->in[0];
}

#define ROUNDING(id, ID, doc)                                               \
    const td_op td_op_##id = {TD_OP(#id, doc, "x"), .types = TD_TYPES_SAME, \
                              .build = rounding_build, .kernel = TD_KERNEL_##ID}

ROUNDING(ceil, CEIL, "Rounds up.");
ROUNDING(floor, FLOOR, "Rounds down.");
ROUNDING(trunc, TRUNC, "Rounds towards zero.");

/* As NumPy does it, so that a half is one after scaling: 2.675 becomes 2.68, though it is a little
 * less. What overflows on being scaled has no such decimals to lose. */
static td_val round_float(td_builder *b, td_val x, int64_t decimals)
{
    double most = x->dtype == TD_FLOAT32 ? FLT_MAX : DBL_MAX;
    double size = pow(10, fabs((double)decimals));
    if (size > most)
        return decimals > 0 ? td_stop_gradient(b, x) : td_scale(b, td_stop_gradient(b, x), 0);
    td_val unit = td_scalar(b, size);
    if (decimals < 0)
        return td_mul(b, td_unary(b, &td_op_round, td_div(b, x, unit)), unit);
    td_val whole = td_unary(b, &td_op_round, td_mul(b, x, unit));
    return td_where(b, td_equals(b, td_abs(b, whole), INFINITY), td_stop_gradient(b, x),
                    td_div(b, whole, unit));
}

/* `decimals` is negative. */
static td_val round_integer(td_builder *b, td_val x, int64_t decimals)
{
    int64_t size = 1;
    for (; decimals < 0; decimals++)
        if (__builtin_mul_overflow(size, 10, &size))
            return td_full(b, x->dtype, x->shape, 0);
    td_val unit = td_integer(b, size), rest = td_binary(b, &td_op_remainder, x, unit);
    td_val odd = td_and(b, td_binary(b, &td_op_floor_divide, x, unit), td_integer(b, 1));
    td_val down = td_sub(b, x, rest);
    return td_where(b, td_lt(b, td_integer(b, size / 2), td_add(b, rest, odd)),
                    td_add(b, down, unit), down);
}

static td_val round_build(td_builder *b, const td_args *a)
{
    int64_t decimals = a->attr[0].integer;
    bool is_float = td_is_float(a->dtype);
    if (decimals == 0 || (decimals > 0 && !is_float))
        return rounding_build(b, a);
    return td_cast(b, (is_float ? round_float : round_integer)(b, td_widen(b, a->in[0]), decimals),
                   a->dtype);
}

const td_op td_op_round = {
    TD_OP("round", "Rounds to `decimals` places, and halves to even. -1 rounds to tens.", "x"),
    TD_ATTRS(TD_DEFAULT("decimals", INT, 0)),
    .types = TD_TYPES_SAME,
    .build = round_build,
    .kernel = TD_KERNEL_ROUND,
};

static td_val frac_build(td_builder *b, const td_args *a)
{
    return td_sub(b, a->in[0], td_unary(b, &td_op_trunc, a->in[0]));
}

const td_op td_op_frac = {
    TD_OP("frac", "`x - trunc(x)`.", "x"),
    .types = TD_TYPES_FLOAT,
    .build = frac_build,
};
