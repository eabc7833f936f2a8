/* The one list of the ops that programs can name, family by family. */
#ifndef TD_OPS_LIST_H
#define TD_OPS_LIST_H

#include "core/graph/op.h"

/* clang-format off */
#define TD_OPS_CREATE(X) \
    X(zeros) X(ones) X(full) X(zeros_like) X(ones_like) X(full_like) X(arange) X(linspace) \
    X(logspace) X(eye) X(uniform) X(normal) X(one_hot)

#define TD_OPS_INSPECT(X) \
    X(shape) X(size) X(ndim) X(len) X(unravel_index) X(ravel_index)

#define TD_OPS_MOVE(X) \
    X(transpose) X(swapaxes) X(moveaxis) X(reshape) X(flatten) X(squeeze) X(expand_dims) \
    X(flip) X(broadcast_to) X(tile) X(repeat) X(roll) X(concat) X(stack) X(pad) X(tril) \
    X(triu) X(diag) X(trace) X(cast) X(stop_gradient)

#define TD_OPS_INDEX(X) \
    X(slice) X(set_slice) X(take) X(take_along_axis) X(index_add) X(where)

#define TD_OPS_SUBTENSORS(X) \
    X(subtensors)

#define TD_OPS_PRODUCTS(X) \
    X(matmul) X(tensordot) X(dot) X(outer) X(einsum)

#define TD_OPS_LINALG(X) \
    X(solve) X(solve_triangular) X(lstsq) X(inv) X(cholesky) X(det) X(logdet) X(logabsdet)

#define TD_OPS_QUANTIZED(X) \
    X(quantize) X(dequantize) X(quantized_matmul)

#define TD_OPS_UNARY(X) \
    X(abs) X(neg) X(sign) X(square) X(sqrt) X(rsqrt) X(reciprocal) X(exp) X(expm1) X(log) X(log2) \
    X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) \
    X(asinh) X(acosh) X(atanh) X(erf) X(erfc) X(erfinv) X(lgamma) X(digamma) X(ceil) X(floor) \
    X(round) X(trunc) X(frac) X(sigmoid) X(log_sigmoid) X(softplus) X(relu) X(silu) X(elu) X(gelu) \
    X(leaky_relu) X(isnan) X(isinf) X(isfinite) X(logical_not)

#define TD_OPS_BINARY(X) \
    X(add) X(sub) X(mul) X(div) X(pow) X(floor_divide) X(remainder) X(fmod) X(maximum) X(minimum) \
    X(atan2) X(logaddexp) X(squared_error) X(clamp) X(lerp)

#define TD_OPS_COMPARE(X) \
    X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(logical_and) X(logical_or) X(logical_xor) X(bitwise_and) \
    X(bitwise_or) X(bitwise_xor) X(bitwise_not) X(isclose) X(allclose) X(array_equal)

#define TD_OPS_REDUCE(X) \
    X(sum) X(mean) X(prod) X(max) X(min) X(any) X(all) X(logsumexp) X(var) X(std) X(norm) \
    X(argmax) X(argmin) X(cumsum)

#define TD_OPS_ORDER(X) \
    X(sort) X(argsort) X(topk) X(argtopk)

#define TD_OPS_SERIES(X) \
    X(diff) X(cumprod) X(cummax) X(cummin) X(trapezoid) X(convolve) X(searchsorted) X(interp)

#define TD_OPS_STATISTICS(X) \
    X(nan_to_num) X(nansum) X(nanmean) X(median) X(quantile) X(cov) X(corrcoef)

#define TD_OPS_NETWORKS(X) \
    X(softmax) X(log_softmax) X(layer_norm) X(rms_norm) X(attention) X(conv) \
    X(conv_transpose) X(max_pool) X(avg_pool) X(dropout)

#define TD_OPS_LOSSES(X) \
    X(cross_entropy) X(binary_cross_entropy_with_logits) X(mse)

#define TD_FAMILIES(F) \
    F("Create", TD_OPS_CREATE) \
    F("Inspect", TD_OPS_INSPECT) \
    F("Move", TD_OPS_MOVE) \
    F("Index", TD_OPS_INDEX) \
    F("Sub-tensors", TD_OPS_SUBTENSORS) \
    F("Products", TD_OPS_PRODUCTS) \
    F("Linear algebra", TD_OPS_LINALG) \
    F("Quantized", TD_OPS_QUANTIZED) \
    F("Unary", TD_OPS_UNARY) \
    F("Binary", TD_OPS_BINARY) \
    F("Compare", TD_OPS_COMPARE) \
    F("Reduce", TD_OPS_REDUCE) \
    F("Order", TD_OPS_ORDER) \
    F("Series", TD_OPS_SERIES) \
    F("Statistics", TD_OPS_STATISTICS) \
    F("Networks", TD_OPS_NETWORKS) \
    F("Losses", TD_OPS_LOSSES)

/* Other spellings, mostly NumPy's. */
#define TD_ALIASES(X) \
    X(subtract, sub) X(multiply, mul) X(divide, div) X(power, pow) X(negative, neg) X(clip, clamp) \
    X(arcsin, asin) X(arccos, acos) X(arctan, atan) X(arctan2, atan2) X(arcsinh, asinh) \
    X(arccosh, acosh) X(arctanh, atanh) X(concatenate, concat) X(permute, transpose) X(equal, eq) \
    X(not_equal, ne) X(less, lt) X(less_equal, le) X(greater, gt) X(greater_equal, ge) \
    X(absolute, abs) X(mod, remainder) X(log1pexp, softplus) X(astype, cast) X(unsqueeze, expand_dims) \
    X(ravel, flatten) X(amax, max) X(amin, min) X(trapz, trapezoid)

#define TD_DECLARE_OP(id) extern const td_op td_op_##id;
#define TD_DECLARE_FAMILY(title, OPS) OPS(TD_DECLARE_OP)
TD_FAMILIES(TD_DECLARE_FAMILY)
/* clang-format on */

#endif
