/* Functions of two or three operands, beyond plain arithmetic. */
#include <math.h>

#include "core/ops/formula.h"

/* ---- Whole quotients and remainders ---- */

static td_val division_build(td_builder *b, const td_args *a)
{
    td_val divisor = a->in[1];
    if (!td_is_float(a->dtype))
        divisor = td_require(b, divisor, td_cast(b, divisor, TD_BOOL), TD_UNSUPPORTED,
                             "is a divisor: integer division by zero");
    return td_binary(b, a->op, a->in[0], divisor);
}

/* Both results are a - q b, for a whole q. */
static td_val remainder_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val q = td_binary(b, &td_op_floor_divide, s->in[0], s->in[1]);
    return td_sub(b, dx[0], td_chain(b, dx[1], q));
}

static td_val fmod_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val q = td_unary(b, &td_op_round, td_div(b, td_sub(b, s->in[0], s->out), s->in[1]));
    return td_sub(b, dx[0], td_chain(b, dx[1], q));
}

#define DIVISION(id, ID, doc)                                                     \
    TD_OP(#id, doc, "a", "b"), .types = TD_TYPES_NUMBER, .build = division_build, \
                               .kernel = TD_KERNEL_##ID

const td_op td_op_floor_divide = {DIVISION(floor_divide, FLOOR_DIVIDE, "`a // b`, rounded down.")};
const td_op td_op_remainder = {DIVISION(remainder, REMAINDER, "`a % b`, with the sign of `b`."),
                               .jvp = remainder_jvp};
const td_op td_op_fmod = {DIVISION(fmod, FMOD, "The remainder with the sign of `a`."),
                          .jvp = fmod_jvp};

/* ---- Choosing ---- */

/* A tie is shared equally, and a result of NaN is neither operand's. */
static td_val share_of(td_builder *b, const td_node *s, int operand)
{
    td_val wins = td_cast(b, td_eq(b, s->in[operand], s->out), s->out->dtype);
    return td_where(b, td_eq(b, s->in[0], s->in[1]), td_scalar(b, 0.5), wins);
}

static td_val extreme_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_add(b, td_chain(b, dx[0], share_of(b, s, 0)), td_chain(b, dx[1], share_of(b, s, 1)));
}

#define EXTREME(id, ID, doc)                                                         \
    const td_op td_op_##id = {TD_OP(#id, doc, "a", "b"), .types = TD_TYPES_NUMBER,   \
                              .build = td_build_pointwise, .kernel = TD_KERNEL_##ID, \
                              .jvp = extreme_jvp}

EXTREME(maximum, MAXIMUM, "The larger of each pair, or NaN if either is.");
EXTREME(minimum, MINIMUM, "The smaller of each pair, or NaN if either is.");

/* `bound` where `beyond`, and where the bound is NaN. */
static td_val limit(td_builder *b, td_val x, td_val bound, td_val beyond)
{
    return td_where(b, td_or(b, beyond, td_ne(b, bound, bound)), bound, x);
}

static td_val clamp_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0], low = a->in[1], high = a->in[2];
    x = low ? limit(b, x, low, td_lt(b, x, low)) : x;
    return high ? limit(b, x, high, td_lt(b, high, x)) : x;
}

const td_op td_op_clamp = {
    TD_OP("clamp", "Limits `x` to a range. On a bound, the derivative passes to `x`.", "x", "min",
          "max"),
    .signature.optional = 2,
    .types = TD_TYPES_NUMBER,
    .build = clamp_build,
};

/* ---- The rest ---- */

/* A power of two that brings `size` to where its square neither overflows nor underflows. */
static td_val zoom_for(td_builder *b, td_val size)
{
    double bound = size->dtype == TD_FLOAT64 ? 0x1p480 : 0x1p60, zoom = bound * sqrt(bound);
    td_val one = td_full(b, size->dtype, size->shape, 1);
    td_val in = td_where(b, td_lt(b, size, td_scalar(b, 1 / bound)), td_scalar(b, zoom), one);
    return td_where(b, td_lt(b, td_scalar(b, bound), size), td_scalar(b, 1 / zoom), in);
}

/* (x dy - y dx) / (x^2 + y^2) */
static td_val atan2_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val zoom = zoom_for(b, td_maximum(b, td_abs(b, s->in[0]), td_abs(b, s->in[1])));
    td_val y = td_mul(b, s->in[0], zoom), x = td_mul(b, s->in[1], zoom);
    td_val inverse = td_reciprocal(b, td_add(b, td_square(b, x), td_square(b, y)));
    return td_sub(b, td_chain(b, dx[0], td_mul(b, td_chain(b, x, inverse), zoom)),
                  td_chain(b, dx[1], td_mul(b, td_chain(b, y, inverse), zoom)));
}

const td_op td_op_atan2 = {
    TD_OP("atan2", "The angle of the point (`b`, `a`), in radians.", "a", "b"),
    .types = TD_TYPES_FLOAT,
    .build = td_build_pointwise,
    .kernel = TD_KERNEL_ATAN2,
    .jvp = atan2_jvp,
};

/* Each branch is the whole smooth function, so derivatives of every order are right at a tie. */
static td_val logaddexp_build(td_builder *b, const td_args *a)
{
    td_val x = a->in[0], y = a->in[1], rising = td_lt(b, x, y);
    td_val high = td_where(b, rising, y, x), low = td_where(b, rising, x, y);
    td_val same_infinity = td_and(b, td_eq(b, x, y), td_equals(b, td_abs(b, x), INFINITY));
    td_val gap = td_where(b, same_infinity, td_scalar(b, 0), td_sub(b, low, high));
    /* Beside a tiny `high`, what rounding took from the gap is worth many ULP of exp(gap). */
    td_val lost = td_where(b, same_infinity, gap, td_sub(b, td_sub(b, low, gap), high));
    td_val rise = td_softplus(b, gap);
    return td_add(b, high, td_add(b, rise, td_stop_gradient(b, td_chain(b, lost, rise))));
}

const td_op td_op_logaddexp = {
    TD_OP("logaddexp", "`log(exp(a) + exp(b))`, without overflow.", "a", "b"),
    .types = TD_TYPES_FLOAT,
    .build = logaddexp_build,
};

static td_val squared_error_build(td_builder *b, const td_args *a)
{
    return td_square(b, td_sub(b, a->in[0], a->in[1]));
}

const td_op td_op_squared_error = {
    TD_OP("squared_error", "`(a - b) ** 2`.", "a", "b"),
    .types = TD_TYPES_NUMBER,
    .build = squared_error_build,
};

/* Stepping from the nearer end gives `a` at weight 0 and `b` at weight 1 exactly. */
static td_val lerp_build(td_builder *b, const td_args *a)
{
    td_val from = a->in[0], to = a->in[1], weight = a->in[2], span = td_sub(b, to, from);
    return td_where(b, td_lt(b, weight, td_scalar(b, 0.5)),
                    td_add(b, from, td_mul(b, span, weight)),
                    td_sub(b, to, td_mul(b, span, td_one_minus(b, weight))));
}

const td_op td_op_lerp = {
    TD_OP("lerp", "`a + weight * (b - a)`.", "a", "b", "weight"),
    .types = TD_TYPES_FLOAT,
    .build = lerp_build,
};
