/* Convolutions. Ours have one or two spatial axes. Any before those is taken a tap at a time, with
 * its positions as more images. */
#include "proto/onnx/sliding.h"

/* [images, channels, depth, ...] becomes [images * depth, channels, ...]. */
static td_val depth_as_images(td_builder *b, td_val x)
{
    if (td_broken(b))
        return x;
    td_shape shape = {td_rank(x) - 1, {td_dim(x, 0) * td_dim(x, 2), td_dim(x, 1)}};
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = td_dim(x, axis + 1);
    return td_reshape_to(b, td_swap_axes(b, x, 1, 2), shape);
}

static td_val images_as_depth(td_builder *b, td_val y, int64_t images, int64_t depth)
{
    td_shape shape = {td_rank(y) + 1, {images, depth}};
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = td_dim(y, axis - 1);
    y = td_reshape_to(b, y, shape);
    return td_broken(b) ? y : td_swap_axes(b, y, 1, 2);
}

static td_val first_taps(td_builder *b, td_val weight, int64_t tap)
{
    return td_remove_axes(b, td_slice_axis(b, weight, 2, tap, 1), td_axis_bit(2));
}

static td_sliding without_first_axis(const td_sliding *s)
{
    td_sliding rest = {.axes = s->axes - 1};
    for (int axis = 0; axis < rest.axes; axis++) {
        rest.kernel[axis] = s->kernel[axis + 1];
        rest.stride[axis] = s->stride[axis + 1];
        rest.dilation[axis] = s->dilation[axis + 1];
        rest.pads[2 * axis] = s->pads[2 * axis + 2];
        rest.pads[2 * axis + 1] = s->pads[2 * axis + 3];
    }
    return rest;
}

static td_val convolve(td_builder *b, const td_sliding *s, td_attr groups, td_val x, td_val weight,
                       td_val bias)
{
    if (s->axes <= 2)
        return USE(b, conv, TD_IN(x, weight, bias),
                   .attr = {td_ints_attr(s->stride, s->axes), td_pairs_attr(s->pads, s->axes),
                            td_ints_attr(s->dilation, s->axes), groups});
    td_sliding rest = without_first_axis(s);
    int64_t depth = td_sliding_count(b, s, x, 0, false);
    td_val padded = td_pad_axis(b, x, 2, s->pads[0], s->pads[1], td_scalar(b, 0)), y = NULL;
    for (int64_t tap = 0; tap < s->kernel[0] && !td_broken(b); tap++) {
        td_window window = td_sliding_tap(s, padded, 0, tap, depth);
        td_val images = depth_as_images(b, td_slice(b, padded, &window));
        y = td_add(
            b, y,
            convolve(b, &rest, groups, images, first_taps(b, weight, tap), tap ? NULL : bias));
    }
    return td_broken(b) ? &b->poison : images_as_depth(b, y, td_dim(x, 0), depth);
}

static td_val convolve_as_asked(td_builder *b, const td_onnx_use *n, td_val x, td_val weight,
                                td_val bias)
{
    td_sliding s;
    if (!td_sliding_read(b, n, x, weight, &s))
        return &b->poison;
    td_sliding_pad_evenly(n, x, &s);
    return convolve(b, &s, td_int_attr(td_onnx_int(n, "group")), x, weight, bias);
}

static td_val conv(td_builder *b, const td_onnx_use *n)
{
    td_needs_floats(b, n->in[0]);
    return convolve_as_asked(b, n, n->in[0], n->in[1], n->in[2]);
}

/* ---- Quantized. Sums of products of bytes are exact in float64. ---- */

static td_val centred(td_builder *b, td_val x, td_val zero)
{
    return td_sub(b, td_cast(b, x, TD_FLOAT64), zero);
}

static td_val exact_conv(td_builder *b, const td_onnx_use *n, td_val x_zero, td_val weight,
                         td_val weight_zero, td_val bias)
{
    return convolve_as_asked(
        b, n, centred(b, n->in[0], td_only_element(b, x_zero, "x_zero_point")),
        centred(b, weight, td_along_axis(b, weight_zero, weight, 0, "w_zero_point")), bias);
}

static td_val conv_integer(td_builder *b, const td_onnx_use *n)
{
    return td_cast(b, exact_conv(b, n, n->in[2], n->in[1], n->in[3], NULL), TD_INT32);
}

static td_val qlinear_conv(td_builder *b, const td_onnx_use *n)
{
    const td_val *in = n->in;
    td_val y = exact_conv(b, n, in[2], in[3], in[5], in[8]);
    y = td_mul(b, td_mul(b, y, td_only_element(b, in[1], "x_scale")),
               td_along_axis(b, in[4], y, 1, "w_scale"));
    return USE(
        b, quantize,
        TD_IN(y, td_only_element(b, in[6], "y_scale"), td_only_element(b, in[7], "y_zero_point")),
        .attr = {{true, .dtype = in[7]->dtype}});
}

/* ---- Transposed ---- */

static int64_t full_size(const td_sliding *s, td_val x, int axis)
{
    return td_dim_add(td_dim_mul(td_dim(x, axis + 2) - 1, s->stride[axis]),
                      td_sliding_span(s, axis));
}

/* All that the taps reach, with no padding taken off. */
static td_val spread_out(td_builder *b, const td_sliding *s, td_attr groups, td_val x,
                         td_val weight)
{
    if (s->axes <= 2)
        return USE(
            b, conv_transpose, TD_IN(x, weight),
            .attr = {
                td_ints_attr(s->stride, s->axes), {0}, td_ints_attr(s->dilation, s->axes), groups});
    td_sliding rest = without_first_axis(s);
    td_val images = depth_as_images(b, x), y = NULL;
    for (int64_t tap = 0; tap < s->kernel[0] && !td_broken(b); tap++) {
        td_val part = spread_out(b, &rest, groups, images, first_taps(b, weight, tap));
        part = images_as_depth(b, part, td_dim(x, 0), td_dim(x, 2));
        td_shape shape = *part->shape;
        shape.dims[2] = full_size(s, x, 0);
        td_val zeros = td_broadcast_to(b, td_full(b, part->dtype, &(td_shape){0}, 0), shape);
        td_window window = td_sliding_tap(s, zeros, 0, tap, td_dim(x, 2));
        y = td_add(b, y, td_update(b, zeros, part, &window));
    }
    return td_broken(b) ? &b->poison : y;
}

static td_val conv_transpose(td_builder *b, const td_onnx_use *n)
{
    td_val x = n->in[0];
    td_sliding s;
    int64_t extra[TD_MAX_RANK], asked[TD_MAX_RANK];
    if (!td_needs_floats(b, x) || !td_sliding_read(b, n, x, n->in[1], &s))
        return &b->poison;
    if (!td_count_along(x, td_axes_after(x, 2)))
        return td_reject(b, TD_SHAPE_MISMATCH, "the input, %s, has no positions", TD_SHOW(x));
    td_sliding_list(b, n, "output_padding", s.axes, 0, extra);
    td_sliding_list(b, n, "output_shape", s.axes, 0, asked);
    td_val y = spread_out(b, &s, td_int_attr(td_onnx_int(n, "group")), x, n->in[1]);
    for (int axis = 0; axis < s.axes && !td_broken(b); axis++) {
        int64_t size = td_dim(y, axis + 2) + extra[axis];
        if (asked[axis] > size)
            extra[axis] += asked[axis] - size;
        if (asked[axis])
            td_sliding_share(n, &s, axis, td_max(size - asked[axis], 0));
        else if (td_pads_automatically(n))
            td_sliding_share(n, &s, axis, size - td_dim(x, axis + 2) * s.stride[axis]);
        y = td_pad_axis(b, y, axis + 2, -s.pads[2 * axis], extra[axis] - s.pads[2 * axis + 1],
                        td_scalar(b, 0));
    }
    return td_add(b, y, td_along_axis(b, n->in[2], y, 1, "B"));
}

#define CONV_ATTRS \
    SLIDING_ATTRS, ATTR(kernel_shape, INTS, 0), ATTR(dilations, INTS, 0), ATTR(group, INT, 1)

const td_onnx_operator td_onnx_convolution[] = {
    OPERATOR(Conv, 6, "TTt", conv, ATTRS(CONV_ATTRS)),
    OPERATOR(ConvInteger, 10, "TTkk", conv_integer, ATTRS(CONV_ATTRS)),
    OPERATOR(ConvTranspose, 6, "TTt", conv_transpose,
             ATTRS(CONV_ATTRS, ATTR(output_padding, INTS, 0), ATTR(output_shape, INTS, 0))),
    OPERATOR(QLinearConv, 10, "TKKTKKKKt", qlinear_conv, ATTRS(CONV_ATTRS)),
    END_OF_OPERATORS,
};
