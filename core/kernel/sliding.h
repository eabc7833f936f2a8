/* A window that slides over the last two axes of a tensor, as in convolution and pooling. */
#ifndef TD_KERNEL_SLIDING_H
#define TD_KERNEL_SLIDING_H

#include "core/base/arith.h"

/* Along one axis, tap k of window o lies at o * stride + k * dilation - padding. */
typedef struct td_slide {
    int64_t taps, stride, dilation, padding;
} td_slide;

static inline int64_t td_tap_position(const td_slide *slide, int64_t window, int64_t tap)
{
    return window * slide->stride + tap * slide->dilation - slide->padding;
}

/* The least counts for which tap k + `taps` of window o lies on tap k of window o + `windows`. */
static inline void td_slide_cycle(const td_slide *slide, int64_t *taps, int64_t *windows)
{
    int64_t divisor = slide->stride;
    for (int64_t other = slide->dilation; other;) {
        int64_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    *taps = slide->stride / divisor;
    *windows = slide->dilation / divisor;
}

/* The least i from 0 to `count` for which first + i * step >= bound, or else `count`. */
static inline int64_t td_steps_below(int64_t bound, int64_t first, int64_t step, int64_t count)
{
    if (first >= bound)
        return 0;
    return td_min(step == 1 ? bound - first : td_ceil_div(bound - first, step), count);
}

#endif
