/* Affine quantization, and products of quantized matrices. */
#include <inttypes.h>

#include "core/ops/matmul.h"
#include "proto/onnx/lowering.h"

/* A scale or zero point, shaped to broadcast with x: one in all, for each slice, or for each block.
 */
static td_val spread(td_builder *b, const td_onnx_use *n, int input, const char *what)
{
    td_val x = n->in[0], values = n->in[input];
    int64_t block = td_onnx_int(n, "block_size");
    if (!values)
        return td_integer(b, 0);
    if (td_count(values) == 1 || n->opset < 13)
        return td_only_element(b, values, what);
    int axis = td_onnx_axis(b, n, "axis", td_rank(x));
    if (!block)
        return td_along_axis(b, values, x, axis, what);
    if (block < 0 || td_dim(values, axis) != td_ceil_div(td_dim(x, axis), block))
        return td_reject(b, TD_SHAPE_MISMATCH,
                         "%s is %s, which is not one for each block of %" PRId64 " in %s", what,
                         TD_SHOW(values), block, TD_SHOW(x));
    td_val blocks =
        td_binary(b, &td_op_floor_divide, td_iota(b, td_dim(x, axis), 0, 1), td_integer(b, block));
    return USE(b, take, TD_IN(values, blocks), .attr = {td_int_attr(axis)});
}

/* A vector has been given x's rank, unless that is 1. */
static td_attr sole_axis(td_val x)
{
    return td_rank(x) == 1 ? td_int_attr(0) : (td_attr){0};
}

static td_val quantize_to(td_builder *b, td_val x, td_val scale, td_val zero, td_dtype dtype)
{
    return USE(b, quantize, TD_IN(x, scale, zero), .attr = {{true, .dtype = dtype}, sole_axis(x)});
}

/* The quotient is rounded to the scale's precision first. */
static td_val quantize(td_builder *b, const td_onnx_use *n)
{
    td_dtype precision = td_onnx_type(b, n, "precision", n->in[1]->dtype);
    precision = td_is_float(precision) ? precision : TD_FLOAT64;
    td_val x = td_cast(b, n->in[0], precision);
    td_val scale = td_cast(b, spread(b, n, 1, "y_scale"), precision);
    if (precision != td_wide_dtype(precision)) {
        x = td_div(b, x, scale);
        scale = td_integer(b, 1);
    }
    return quantize_to(b, x, scale, spread(b, n, 2, "y_zero_point"),
                       td_onnx_type(b, n, "output_dtype", n->in[2] ? n->in[2]->dtype : TD_UINT8));
}

static td_val dequantize(td_builder *b, const td_onnx_use *n)
{
    td_val y = USE(b, dequantize,
                   TD_IN(n->in[0], spread(b, n, 1, "x_scale"), spread(b, n, 2, "x_zero_point")),
                   .attr = {sole_axis(n->in[0])});
    return td_cast(b, y, td_onnx_type(b, n, "output_dtype", n->in[1]->dtype));
}

static td_val dynamic_quantize(td_builder *b, const td_onnx_use *n)
{
    td_val x = td_cast(b, n->in[0], TD_FLOAT32), zero = td_scalar(b, 0);
    td_val low = td_binary(b, &td_op_minimum, USE(b, min, TD_IN(x)), zero);
    td_val span = td_sub(b, td_maximum(b, USE(b, max, TD_IN(x)), zero), low);
    td_val scale =
        td_div(b, td_where(b, span, span, td_scalar(b, UINT8_MAX)), td_scalar(b, UINT8_MAX));
    td_val point =
        td_cast(b, td_unary(b, &td_op_round, td_div(b, td_neg(b, low), scale)), TD_UINT8);
    return n->result == 1   ? scale
           : n->result == 2 ? point
                            : quantize_to(b, x, scale, point, TD_UINT8);
}

/* For the left operand, a vector has a value for each row. */
static td_val per_row(td_builder *b, td_val values)
{
    return values && td_rank(values) == 1 ? td_insert_axes(b, values, td_axis_bit(1)) : values;
}

/* (x - p) @ (y - q) is x @ y - (x @ 1) q - p (1 @ y - k q), whose products are all of bytes. */
static td_val matmul_integer(td_builder *b, const td_onnx_use *n)
{
    if (!td_is_byte(n->in[0]->dtype) || !td_is_byte(n->in[1]->dtype))
        return td_reject(b, TD_BAD_DTYPE, "takes int8 or uint8");
    if (!td_can_multiply(b, n->in[0], n->in[1]))
        return &b->poison;
    td_val x = td_as_rows(b, n->in[0]), y = td_as_columns(b, n->in[1]);
    td_val p = td_cast(b, per_row(b, n->in[2]), TD_INT64), q = td_cast(b, n->in[3], TD_INT64);
    int64_t k = td_dim(x, -1);
    td_val product = USE(b, matmul, TD_IN(x, y)), excess = NULL;
    if (q)
        excess = td_mul(b, q, USE(b, matmul, TD_IN(x, td_full(b, TD_INT8, &SHAPE(k, 1), 1))));
    if (p) {
        td_val sums = td_widen(b, USE(b, matmul, TD_IN(td_full(b, TD_INT8, &SHAPE(1, k), 1), y)));
        sums = q ? td_sub(b, sums, td_mul(b, q, td_integer(b, k))) : sums;
        excess = td_add(b, excess, td_mul(b, p, sums));
    }
    product = td_sub(b, product, td_broadcast(b, excess, product->shape));
    return td_broken(b) ? &b->poison : td_without_vector_axes(b, product, n->in[0], n->in[1]);
}

/* Ours gives the left operand's dtype. The other byte type is the same, shifted by 128. */
static td_val qlinear_matmul(td_builder *b, const td_onnx_use *n)
{
    const td_val *in = n->in;
    if (!td_is_byte(in[0]->dtype) || !td_is_byte(in[7]->dtype))
        return td_reject(b, TD_BAD_DTYPE, "a and y_zero_point are int8 or uint8");
    td_val shift = td_integer(b, td_dtype_min(in[0]->dtype) - td_dtype_min(in[7]->dtype));
    td_val zero = td_add(b, shift, in[7]);
    td_val y =
        USE(b, quantized_matmul, TD_IN(in[0], in[1], in[2], in[3], in[4], in[5], in[6], zero));
    return y->dtype == in[7]->dtype ? y
                                    : td_cast(b, td_sub(b, td_widen(b, y), shift), in[7]->dtype);
}

#define SPREAD_ATTRS ATTR(axis, INT, 1, .since = 13), ATTR(block_size, INT, 0, .since = 21)

const td_onnx_operator td_onnx_quantized[] = {
    OPERATOR(DequantizeLinear, 10, "TKk", dequantize,
             ATTRS(SPREAD_ATTRS, ATTR(output_dtype, DTYPE, 0, .since = 23))),
    OPERATOR(DynamicQuantizeLinear, 11, "T", dynamic_quantize, .more_outputs = 2),
    OPERATOR(MatMulInteger, 10, "TTkk", matmul_integer),
    OPERATOR(QLinearMatMul, 10, "TKKTKKKK", qlinear_matmul),
    OPERATOR(QuantizeLinear, 10, "TKk", quantize,
             ATTRS(SPREAD_ATTRS, ATTR(saturate, INT, 1, .since = 19),
                   ATTR(output_dtype, DTYPE, 0, .since = 21),
                   ATTR(precision, DTYPE, 0, .since = 23))),
    END_OF_OPERATORS,
};
