/* Arithmetic, comparisons and logic. */
#include <math.h>

#include "proto/onnx/lowering.h"

static td_val unary(td_builder *b, const td_onnx_use *n)
{
    return td_cast(b, td_use(b, (td_args){.op = n->row->op, TD_IN(n->in[0])}),
                   n->row->op->signature.discrete ? TD_BOOL : n->in[0]->dtype);
}

static td_val bitwise_not(td_builder *b, const td_onnx_use *n)
{
    return USE(b, bitwise_not, TD_IN(n->in[0]));
}

/* Before opset 7, the second operand lines up with the first from `axis` on. */
static td_val second_operand(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0], y = n->in[1];
    if (!td_onnx_int(n, "broadcast") || !td_onnx_has(n, "axis") || td_count(y) == 1)
        return y;
    int spare = td_rank(x) - td_onnx_axis(b, n, "axis", td_rank(x)) - td_rank(y);
    if (spare < 0)
        return td_reject(b, TD_SHAPE_MISMATCH, "%s does not fit in %s from that axis", TD_SHOW(y),
                         TD_SHOW(x));
    return td_insert_axes(b, y, td_axes_all(spare) << td_rank(y));
}

static td_val binary(td_builder *b, const td_onnx_use *n)
{
    return td_use(b, (td_args){n->row->op, TD_IN(n->in[0], second_operand(b, n))});
}

/* Integers are rounded towards zero. */
static td_val divide(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0], y = second_operand(b, n);
    if (td_is_float(x->dtype))
        return USE(b, div, TD_IN(x, y));
    return USE(b, floor_divide, TD_IN(td_sub(b, x, USE(b, fmod, TD_IN(x, y))), y));
}

static td_val power(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0], y = second_operand(b, n);
    bool mixed = !td_is_float(x->dtype) && td_is_float(y->dtype);
    td_dtype dtype = mixed ? TD_FLOAT64 : td_wide_dtype(x->dtype);
    return td_cast(b, USE(b, pow, TD_IN(td_cast(b, x, dtype), td_cast(b, y, dtype))), x->dtype);
}

static td_val modulo(td_builder *b, const td_onnx_use *n)
{
    return td_use(b, (td_args){td_onnx_int(n, "fmod") ? &td_op_fmod : &td_op_remainder,
                               TD_IN(n->in[0], n->in[1])});
}

/* In two halves, since 2 ** 63 is no int64. */
static td_val bit_shift(td_builder *b, const td_onnx_use *n)
{
    td_val x = td_cast(b, n->in[0], TD_INT64), by = td_cast(b, n->in[1], TD_INT64);
    td_val all = td_integer(b, 64), two = td_integer(b, 2);
    by = td_where(b, td_and(b, td_le(b, td_integer(b, 0), by), td_lt(b, by, all)), by, all);
    td_val half = td_binary(b, &td_op_floor_divide, by, two);
    const td_op *op = td_onnx_is(n, "direction", "LEFT") ? &td_op_mul : &td_op_floor_divide;
    x = td_binary(b, op, x, td_pow(b, two, half));
    return td_cast(b, td_binary(b, op, x, td_pow(b, two, td_sub(b, by, half))), n->in[0]->dtype);
}

static td_val folded(td_builder *b, const td_onnx_use *n)
{
    td_val y = td_widen(b, n->in[0]);
    for (int i = 1; i < n->inputs; i++)
        y = td_binary(b, n->row->op, y, n->in[i]);
    return y;
}

static td_val fold(td_builder *b, const td_onnx_use *n)
{
    return td_cast(b, folded(b, n), n->in[0]->dtype);
}

static td_val mean(td_builder *b, const td_onnx_use *n)
{
    return td_cast(b, USE(b, div, TD_IN(folded(b, n), td_integer(b, n->inputs))), n->in[0]->dtype);
}

static td_val clip(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_val low = n->in[1] ? td_only_element(b, n->in[1], "min") : td_onnx_constant(b, n, "min");
    td_val high = n->in[2] ? td_only_element(b, n->in[2], "max") : td_onnx_constant(b, n, "max");
    return USE(b, clamp, TD_IN(x, td_cast(b, low, x->dtype), td_cast(b, high, x->dtype)));
}

static td_val is_infinite(td_builder *b, const td_onnx_use *n)
{
    td_val x = td_widen(b, n->in[0]), found = td_full(b, TD_BOOL, x->shape, 0);
    if (td_needs_floats(b, x) && td_onnx_int(n, "detect_positive"))
        found = td_equals(b, x, INFINITY);
    return td_onnx_int(n, "detect_negative") ? td_or(b, found, td_equals(b, x, -INFINITY)) : found;
}

static td_val where(td_builder *b, const td_onnx_use *n)
{
    return USE(b, where, n->in, 3);
}

static const td_onnx_attr old_broadcast[] = {
    ATTR(broadcast, INT, 0, .until = 6), ATTR(axis, INT, 0, .until = 6), {.name = NULL}};

#define UNARY(name, since, ours) OPERATOR(name, since, "T", unary, .op = &td_op_##ours)
#define BINARY(name, since, ours)                            \
    OPERATOR(name, since, "TT", binary, .op = &td_op_##ours, \
             .attrs = (since) == 6 ? old_broadcast : NULL)

const td_onnx_operator td_onnx_pointwise[] = {
    UNARY(Abs, 6, abs),
    UNARY(Acos, 7, acos),
    UNARY(Acosh, 9, acosh),
    BINARY(Add, 6, add),
    BINARY(And, 6, logical_and),
    UNARY(Asin, 7, asin),
    UNARY(Asinh, 9, asinh),
    UNARY(Atan, 7, atan),
    UNARY(Atanh, 9, atanh),
    OPERATOR(BitShift, 11, "TT", bit_shift,
             ATTRS(CHOICE(direction, "LEFT RIGHT", .required = true))),
    BINARY(BitwiseAnd, 18, bitwise_and),
    OPERATOR(BitwiseNot, 18, "T", bitwise_not),
    BINARY(BitwiseOr, 18, bitwise_or),
    BINARY(BitwiseXor, 18, bitwise_xor),
    UNARY(Ceil, 6, ceil),
    OPERATOR(Clip, 6, "T", clip, .until = 10, ATTRS(ATTR(min, FLOAT, 0), ATTR(max, FLOAT, 0))),
    OPERATOR(Clip, 11, "Tkk", clip),
    UNARY(Cos, 7, cos),
    UNARY(Cosh, 9, cosh),
    OPERATOR(Div, 6, "TT", divide, .attrs = old_broadcast),
    BINARY(Equal, 6, eq),
    UNARY(Erf, 9, erf),
    UNARY(Exp, 6, exp),
    UNARY(Expm1, 29, expm1),
    UNARY(Floor, 6, floor),
    BINARY(Greater, 6, gt),
    BINARY(GreaterOrEqual, 12, ge),
    OPERATOR(IsInf, 10, "T", is_infinite,
             ATTRS(ATTR(detect_negative, INT, 1), ATTR(detect_positive, INT, 1))),
    UNARY(IsNaN, 9, isnan),
    BINARY(Less, 6, lt),
    BINARY(LessOrEqual, 12, le),
    UNARY(Log, 6, log),
    UNARY(Log1p, 29, log1p),
    OPERATOR(Max, 6, "T*", fold, .op = &td_op_maximum),
    OPERATOR(Mean, 6, "T*", mean, .op = &td_op_add),
    OPERATOR(Min, 6, "T*", fold, .op = &td_op_minimum),
    OPERATOR(Mod, 10, "TT", modulo, ATTRS(ATTR(fmod, INT, 0, .choices = "0 1"))),
    BINARY(Mul, 6, mul),
    UNARY(Neg, 6, neg),
    UNARY(Not, 6, logical_not),
    BINARY(Or, 6, logical_or),
    OPERATOR(Pow, 6, "TK", power, .attrs = old_broadcast),
    UNARY(Reciprocal, 6, reciprocal),
    UNARY(Round, 11, round),
    UNARY(Sign, 9, sign),
    UNARY(Sin, 7, sin),
    UNARY(Sinh, 9, sinh),
    UNARY(Sqrt, 6, sqrt),
    BINARY(Sub, 6, sub),
    OPERATOR(Sum, 6, "T*", fold, .op = &td_op_add),
    UNARY(Tan, 7, tan),
    UNARY(Tanh, 6, tanh),
    OPERATOR(Where, 9, "TTT", where),
    BINARY(Xor, 6, logical_xor),
    END_OF_OPERATORS,
};
