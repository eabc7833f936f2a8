/* Convolution with a 3 x 3 kernel by Winograd's F(2x2, 3x3), which takes 16 multiplications for a
 * tile of 2 x 2 outputs, and not 36. Larger tiles would save more, but lose a digit.
 *
 * Channels or filters lie along the vectors, so a small image wastes no lanes. No transformed
 * weights are kept between calls, so those that training has just changed cost no more. */
#ifndef TD_KERNEL_WINOGRAD_H
#define TD_KERNEL_WINOGRAD_H

#include "core/kernel/box.h"
#include "core/kernel/conv.h"

/* Decided by shapes alone. */
bool td_winograd_suits(const td_conv *conv);
size_t td_winograd_workspace(const td_ctx *cx, const td_conv *conv);
/* As td_conv_run. The transforms would turn an infinity into NaN, so the result stands only if
 * `finite` comes back true. */
bool td_winograd_run(td_ctx *cx, const td_conv *conv, bool *finite);

/* ---- What that needs of an instruction set and element type ---- */

#define TD_WINOGRAD_TILES 64             /* the most in a box */
#define TD_WINOGRAD_SUM_BYTES (16 << 10) /* of a piece's sums, at each of the 16 points */

/* One group, with a stride and a dilation of 1. */
typedef struct td_winograd {
    td_view input, weight, output;
    const td_view *bias; /* optional */
    int64_t padding[2];
    bool flipped; /* the taps are taken backwards */
    td_cut tiles; /* image, row, col */
} td_winograd;

/* The functions return whether all that they wrote is finite. */
typedef struct td_winograd_kernels {
    int64_t panel; /* the sums have room for filters in multiples of this */
    int64_t depth; /* the channels that are transformed at once */

    bool (*output)(const td_winograd *w, const td_box *tiles, td_range filters, void *scratch);
    /* Sums over some parts of `w->tiles`, for at most `depth` channels, into a dense weight. */
    bool (*weight)(const td_winograd *w, td_range parts, td_range channels, td_range filters,
                   void *weight, void *scratch);
} td_winograd_kernels;

#endif
