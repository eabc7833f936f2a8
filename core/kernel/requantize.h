/* The end of a quantized product, in one pass over its int32 sums. */
#ifndef TD_KERNEL_REQUANTIZE_H
#define TD_KERNEL_REQUANTIZE_H

#include "core/tensor/view.h"

/* Each result is rint((SUMS - ROW_SUM * B_ZERO - A_ZERO * COLUMN_SUM) * (A_SCALE * B_SCALE) /
 * OUT_SCALE) + OUT_ZERO, cast to int8 or uint8. SUMS is int32, with any strides, and the rest are
 * float64. */
enum {
    TD_REQUANTIZE_SUMS,
    /* These are the same all along a row. */
    TD_REQUANTIZE_ROW_SUM,
    TD_REQUANTIZE_A_ZERO,
    TD_REQUANTIZE_A_SCALE,
    /* These may have any strides. */
    TD_REQUANTIZE_COLUMN_SUM,
    TD_REQUANTIZE_B_ZERO,
    TD_REQUANTIZE_B_SCALE,
    TD_REQUANTIZE_OUT_SCALE,
    TD_REQUANTIZE_OUT_ZERO,
    TD_REQUANTIZE_INPUTS
};

/* All have the shape of the dense `out`, whose rank is at least 2. Fails only as td_parallel does.
 */
bool td_requantize(td_ctx *cx, const td_view *out, const td_view in[TD_REQUANTIZE_INPUTS]);

/* ---- For the loop in isa/ ---- */

#define TD_REQUANTIZE_COLS 256

typedef struct td_requantize_terms {
    double of[TD_REQUANTIZE_INPUTS][TD_REQUANTIZE_COLS]; /* a row's own terms come first */
    double least, most;
} td_requantize_terms;

typedef struct td_requantize_kernel {
    void (*row)(uint8_t *out, const int32_t *sums, const td_requantize_terms *terms, int64_t count);
} td_requantize_kernel;

#endif
