/* Sums, differences, products, quotients and powers. No rule here changes a finite result by more
 * than a rounding or the sign of a zero. */
#include <math.h>

#include "core/graph/evaluate.h"
#include "core/ops/formula.h"

static td_val negated(td_val x)
{
    return td_made_by(x, &td_op_neg) ? x->node->in[0] : NULL;
}

/* ---- add ---- */

static td_val add_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    (void)s;
    return td_add(b, dx[0], dx[1]);
}

static void add_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    (void)b, (void)s;
    dx[0] = dx[1] = dy;
}

static td_val add_simplify(td_builder *b, const td_node *s)
{
    for (int i = 0; i < 2; i++) {
        td_val x = s->in[i], y = s->in[1 - i], sum;
        if (td_is_all(y, 0))
            return x;
        if (negated(y))
            return td_sub(b, x, negated(y));
        if ((sum = td_add_into_window(b, x, y)) || (sum = td_add_into_rows(b, x, y)))
            return sum;
    }
    return NULL;
}

const td_op td_op_add = {
    TD_OP("add", "`a + b`.", "a", "b"),
    .types = TD_TYPES_NUMBER,
    .build = td_build_pointwise,
    .kernel = TD_KERNEL_ADD,
    .jvp = add_jvp,
    .transpose = add_transpose,
    .simplify = add_simplify,
};

/* ---- sub ---- */

static td_val sub_build(td_builder *b, const td_args *a)
{
    if (a->dtype == TD_BOOL)
        return td_reject(b, TD_BAD_DTYPE,
                         "bools have no difference; use logical_xor, or cast them");
    return td_build_pointwise(b, a);
}

static td_val sub_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    (void)s;
    return td_sub(b, dx[0], dx[1]);
}

static void sub_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    (void)s;
    dx[0] = dy;
    dx[1] = td_neg(b, dy);
}

static td_val sub_simplify(td_builder *b, const td_node *s)
{
    if (negated(s->in[1]))
        return td_add(b, s->in[0], negated(s->in[1]));
    return td_is_all(s->in[1], 0) ? s->in[0] : NULL;
}

const td_op td_op_sub = {
    TD_OP("sub", "`a - b`.", "a", "b"),
    .types = TD_TYPES_NUMBER,
    .build = sub_build,
    .kernel = TD_KERNEL_SUB,
    .jvp = sub_jvp,
    .transpose = sub_transpose,
    .simplify = sub_simplify,
};

/* ---- mul and chain ---- */

static td_val product_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_add(b, td_chain(b, dx[0], s->in[1]), td_chain(b, dx[1], s->in[0]));
}

static void product_transpose(td_builder *b, const td_node *s, td_val dy, td_val *dx)
{
    int linear = s->in[1]->linear;
    dx[linear] = td_binary(b, s->op, dy, s->in[1 - linear]);
}

/* A sign moves outwards, until it cancels or turns a sum into a difference. */
static td_val with_sign_outside(td_builder *b, const td_node *s)
{
    td_val x = negated(s->in[0]), y = negated(s->in[1]);
    if (!x && !y)
        return NULL;
    td_val product = td_binary(b, s->op, x ? x : s->in[0], y ? y : s->in[1]);
    return x && y ? product : td_neg(b, product);
}

static td_val mul_simplify(td_builder *b, const td_node *s)
{
    for (int i = 0; i < 2; i++) {
        if (td_is_all(s->in[i], 1))
            return s->in[1 - i];
        if (td_is_all(s->in[i], -1))
            return td_neg(b, s->in[1 - i]);
    }
    return with_sign_outside(b, s);
}

const td_op td_op_mul = {
    TD_OP("mul", "`a * b`.", "a", "b"),
    .types = TD_TYPES_NUMBER,
    .build = td_build_pointwise,
    .kernel = TD_KERNEL_MUL,
    .jvp = product_jvp,
    .transpose = product_transpose,
    .simplify = mul_simplify,
};

static td_val chain_simplify(td_builder *b, const td_node *s)
{
    double factor;
    for (int i = 0; i < 2; i++)
        if (td_is_uniform(s->in[i], &factor) && isfinite(factor))
            return factor == 0 ? s->in[i] : td_mul(b, s->in[0], s->in[1]);
    return with_sign_outside(b, s);
}

/* A primitive, since one built from `where` would have the wrong derivative at an exact zero. */
const td_op td_op_chain = {
    TD_PRIMITIVE("chain"),          .kernel = TD_KERNEL_CHAIN,  .jvp = product_jvp,
    .transpose = product_transpose, .simplify = chain_simplify,
};

/* ---- div ---- */

static td_val div_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    return td_chain(b, td_sub(b, dx[0], td_chain(b, dx[1], s->out)), td_reciprocal(b, s->in[1]));
}

static td_val div_simplify(td_builder *b, const td_node *s)
{
    (void)b;
    return td_is_all(s->in[1], 1) ? s->in[0] : NULL;
}

const td_op td_op_div = {
    TD_OP("div", "`a / b`, which is a float even for integers.", "a", "b"),
    .types = TD_TYPES_FLOAT,
    .build = td_build_pointwise,
    .kernel = TD_KERNEL_DIV,
    .jvp = div_jvp,
    .simplify = div_simplify,
};

/* ---- pow ---- */

static bool is_known_negative(td_builder *b, td_val x)
{
    const int64_t *elements = x->foldable ? td_evaluate(b, x) : NULL;
    for (int64_t i = 0; elements && i < td_count(x); i++)
        if (elements[i] < 0)
            return true;
    return false;
}

static td_val pow_build(td_builder *b, const td_args *a)
{
    td_val base = a->in[0], power = a->in[1];
    if (td_is_float(a->dtype))
        return td_pow(b, base, power);
    if (a->untyped && is_known_negative(b, power))
        return td_pow(b, td_cast(b, base, TD_FLOAT64), power);
    return td_pow(b, base,
                  td_require(b, power, td_le(b, td_scalar(b, 0), power), TD_BAD_DTYPE,
                             "is a negative power of an integer; cast the base to a float"));
}

static td_val pow_jvp(td_builder *b, const td_node *s, const td_val *dx)
{
    td_val base = s->in[0], power = s->in[1], by_base = NULL, by_power = NULL;
    if (dx[0])
        by_base = td_chain(b, power, td_pow(b, base, td_shift(b, power, -1)));
    if (dx[1]) {
        td_val flat = td_and(b, td_equals(b, base, 0), td_le(b, td_scalar(b, 0), power));
        by_power = td_chain(b, s->out, td_log(b, td_where(b, flat, td_scalar(b, 1), base)));
    }
    return td_add(b, td_chain(b, dx[0], by_base), td_chain(b, dx[1], by_power));
}

/* Past the fourth power, repeated products would leave the bound of 4 ULP. */
static td_val pow_simplify(td_builder *b, const td_node *s)
{
    td_val x = s->in[0];
    double power;
    if (!td_is_uniform(s->in[1], &power))
        return NULL;
    if (power == 0 || power == 1)
        return power ? x : td_full(b, x->dtype, x->shape, 1);
    if (power == 2 || power == 4)
        return td_square(b, power == 2 ? x : td_square(b, x));
    if (power == 3)
        return td_mul(b, x, td_square(b, x));
    if (!td_is_float(x->dtype))
        return NULL;
    if (fabs(power) == 0.5)
        return power > 0 ? td_sqrt(b, x) : td_rsqrt(b, x);
    return power == -1   ? td_reciprocal(b, x)
           : power == -2 ? td_square(b, td_reciprocal(b, x))
                         : NULL;
}

const td_op td_op_pow = {
    TD_OP("pow", "`a ** b`.", "a", "b"),
    .types = TD_TYPES_NUMBER,
    .build = pow_build,
    .kernel = TD_KERNEL_POW,
    .jvp = pow_jvp,
    .simplify = pow_simplify,
};
