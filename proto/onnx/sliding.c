/* Reading and checking the attributes of convolutions and poolings. */
#include "proto/onnx/sliding.h"

#include <inttypes.h>

void td_sliding_list(td_builder *b, const td_onnx_use *n, const char *name, int count,
                     int64_t least, int64_t *to)
{
    td_attr list = td_onnx_ints(b, n, name);
    if (list.count && list.count != count)
        td_reject(b, TD_SHAPE_MISMATCH, "%s has %d numbers, and an input of shape %s needs %d",
                  name, list.count, TD_SHOW(n->in[0]), count);
    for (int i = 0; i < count; i++) {
        if (list.count == count && (list.ints[i] < least || list.ints[i] > INT32_MAX))
            td_reject(b, TD_BAD_ATTRIBUTE, "%s must be from %" PRId64 " to %d, not %" PRId64, name,
                      least, INT32_MAX, list.ints[i]);
        to[i] = list.count && !td_broken(b) ? list.ints[i] : least;
    }
}

bool td_sliding_read(td_builder *b, const td_onnx_use *n, td_val x, td_val weight, td_sliding *s)
{
    int64_t pads[2 * TD_MAX_RANK] = {0};
    if (!td_needs_rank(b, x, "the input", 3, TD_MAX_RANK) ||
        (weight && !td_needs_rank(b, weight, "the weight", td_rank(x), td_rank(x))))
        return false;
    *s = (td_sliding){.axes = td_rank(x) - 2};
    td_sliding_list(b, n, "kernel_shape", s->axes, 1, s->kernel);
    td_sliding_list(b, n, "strides", s->axes, 1, s->stride);
    td_sliding_list(b, n, "dilations", s->axes, 1, s->dilation);
    td_sliding_list(b, n, "pads", 2 * s->axes, 0, pads);
    for (int axis = 0; axis < s->axes; axis++) {
        int64_t taps = weight ? td_dim(weight, axis + 2) : s->kernel[axis];
        if (taps < 1 || taps > INT32_MAX ||
            (td_onnx_has(n, "kernel_shape") && taps != s->kernel[axis]))
            td_reject(b, TD_SHAPE_MISMATCH, "the weight's kernel is empty, or is not kernel_shape");
        if (!td_onnx_is(n, "auto_pad", "NOTSET") && (pads[axis] || pads[s->axes + axis]))
            td_reject(b, TD_BAD_ATTRIBUTE, "takes pads or auto_pad, not both");
        s->kernel[axis] = taps;
        s->pads[2 * axis] = pads[axis];
        s->pads[2 * axis + 1] = pads[s->axes + axis];
    }
    return !td_broken(b);
}

bool td_pads_automatically(const td_onnx_use *n)
{
    return td_onnx_is(n, "auto_pad", "SAME_UPPER") || td_onnx_is(n, "auto_pad", "SAME_LOWER");
}

void td_sliding_share(const td_onnx_use *n, td_sliding *s, int axis, int64_t total)
{
    int64_t lesser = total / 2 - (total % 2 < 0);
    s->pads[2 * axis] = td_onnx_is(n, "auto_pad", "SAME_UPPER") ? lesser : total - lesser;
    s->pads[2 * axis + 1] = total - s->pads[2 * axis];
}

void td_sliding_pad_evenly(const td_onnx_use *n, td_val x, td_sliding *s)
{
    for (int axis = 0; axis < s->axes && td_pads_automatically(n); axis++) {
        int64_t size = td_dim(x, axis + 2), stride = s->stride[axis];
        int64_t reach = (td_ceil_div(size, stride) - 1) * stride + td_sliding_span(s, axis);
        td_sliding_share(n, s, axis, td_max(reach - size, 0));
    }
}

int64_t td_sliding_count(td_builder *b, const td_sliding *s, td_val x, int axis, bool ceil)
{
    int64_t end = s->pads[2 * axis] + td_dim(x, axis + 2), stride = s->stride[axis];
    int64_t room = end + s->pads[2 * axis + 1] - td_sliding_span(s, axis) + (ceil ? stride - 1 : 0);
    if (room < 0)
        td_reject(b, TD_SHAPE_MISMATCH, "the kernel does not fit axis %d of %s", axis + 2,
                  TD_SHOW(x));
    return td_broken(b) ? 1 : room / stride + (!ceil || room / stride * stride < end);
}

td_window td_sliding_tap(const td_sliding *s, td_val padded, int axis, int64_t tap, int64_t count)
{
    td_window window = td_whole_window(padded);
    window.start[axis + 2] = tap * s->dilation[axis];
    window.step[axis + 2] = s->stride[axis];
    window.shape.dims[axis + 2] = count;
    return window;
}
