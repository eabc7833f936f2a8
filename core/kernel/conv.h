/* Convolution as neural networks mean it, and its two gradients. */
#ifndef TD_KERNEL_CONV_H
#define TD_KERNEL_CONV_H

#include "core/kernel/sliding.h"
#include "core/tensor/view.h"

/* The three tensors that a convolution relates. Any one can be computed from the other two. */
typedef enum td_conv_role {
    TD_CONV_INPUT,  /* [images, groups * channels, rows, cols] */
    TD_CONV_WEIGHT, /* [groups * filters, channels, taps down, taps across] */
    TD_CONV_OUTPUT  /* [images, groups * filters, windows down, windows across] */
} td_conv_role;

/* No view is empty, and all are float32 or all float64. The result is dense, and the others may
 * have any strides. The result's bits depend on shapes and the instruction set alone. */
typedef struct td_conv {
    td_conv_role result; /* the output, or the gradient by the input or by the weight */
    td_view views[3];    /* by role */
    const td_view *bias; /* optional, when the result is the output: [groups * filters] */
    td_slide slides[2];
    int64_t groups;
    void *workspace; /* td_conv_workspace bytes, aligned to TD_ALIGN */
} td_conv;

/* Reads no data. */
size_t td_conv_workspace(const td_ctx *cx, const td_conv *conv);

/* Needs no other memory but td_parallel's scratch, and fails only as that does. */
bool td_conv_run(td_ctx *cx, const td_conv *conv);

#endif
