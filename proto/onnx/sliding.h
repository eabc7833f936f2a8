/* How the windows of ONNX's convolutions and poolings slide, over any number of spatial axes. */
#ifndef TD_PROTO_ONNX_SLIDING_H
#define TD_PROTO_ONNX_SLIDING_H

#include "proto/onnx/lowering.h"

/* The kernel, strides and dilations are from 1 to INT32_MAX. */
typedef struct td_sliding {
    int axes;
    int64_t kernel[TD_MAX_RANK], stride[TD_MAX_RANK], dilation[TD_MAX_RANK];
    int64_t pads[2 * TD_MAX_RANK]; /* before and after, for each axis in turn */
} td_sliding;

#define SLIDING_ATTRS                                                            \
    CHOICE(auto_pad, "NOTSET VALID SAME_UPPER SAME_LOWER"), ATTR(pads, INTS, 0), \
        ATTR(strides, INTS, 0)

/* From the node's attributes, and from `weight` unless that is NULL. An automatic padding is left
 * at 0, for td_sliding_pad_evenly or td_sliding_share. False with an error. */
bool td_sliding_read(td_builder *b, const td_onnx_use *n, td_val x, td_val weight, td_sliding *s);
/* The attribute's `count` numbers, each at least `least`, which is also their default. */
void td_sliding_list(td_builder *b, const td_onnx_use *n, const char *name, int count,
                     int64_t least, int64_t *to);

bool td_pads_automatically(const td_onnx_use *n);
/* Shares out a padding, which may be negative, between the two ends of an axis. */
void td_sliding_share(const td_onnx_use *n, td_sliding *s, int axis, int64_t total);
/* With SAME_UPPER or SAME_LOWER, pads so that only the stride shortens x. */
void td_sliding_pad_evenly(const td_onnx_use *n, td_val x, td_sliding *s);

/* From a window's first tap to its last. */
static inline int64_t td_sliding_span(const td_sliding *s, int axis)
{
    return (s->kernel[axis] - 1) * s->dilation[axis] + 1;
}

/* How many windows fit along that spatial axis of x. With `ceil`, the last may reach past the
 * padding. It is an error if none does. */
int64_t td_sliding_count(td_builder *b, const td_sliding *s, td_val x, int axis, bool ceil);

/* Where one tap of each of `count` windows lies in `padded`. */
td_window td_sliding_tap(const td_sliding *s, td_val padded, int axis, int64_t tap, int64_t count);

#endif
