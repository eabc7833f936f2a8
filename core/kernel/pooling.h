/* Maximum and average pooling, and the linear maps that are their derivatives. A piece owns a box
 * of the result in both directions, so overlapping windows need no locks. */
#ifndef TD_KERNEL_POOLING_H
#define TD_KERNEL_POOLING_H

#include "core/kernel/box.h"
#include "core/kernel/sliding.h"
#include "core/tensor/view.h"

/* A plane may have this many elements, so that 32 bits can tell where a maximum is. */
#define TD_MOST_POOLED INT32_MAX

typedef enum td_pooling_kind {
    /* From the image to the windows */
    TD_POOL_MAX,  /* also gives `places`: the first maximum, or the last NaN */
    TD_POOL_PICK, /* the elements at `places` */
    TD_POOL_MEAN, /* which counts the padding as zeros */
    /* And back */
    TD_POOL_UNPICK, /* the transpose of PICK */
    TD_POOL_SPREAD  /* the transpose of MEAN */
} td_pooling_kind;

/* The views are [images, channels, rows, cols] and not empty. Results are dense, and the others may
 * have any strides. Every window has a dilation of 1, and covers some of the image. */
typedef struct td_pooling {
    td_pooling_kind kind;
    td_slide slides[2];
    td_view image, windows; /* both float32, or both float64 */
    td_view places; /* for each window, row * cols + col; an integer as wide as the floats */
} td_pooling;

static inline bool td_pools_backwards(td_pooling_kind kind)
{
    return kind >= TD_POOL_UNPICK;
}

/* Needs no memory but td_parallel's scratch, and fails only as that does. */
bool td_pooling_run(td_ctx *cx, const td_pooling *pooling);

/* ---- What that needs of an instruction set and element type ---- */

/* The most positions in a box below, on either side. */
#define TD_POOLED_POSITIONS 2048

typedef struct td_pooling_kernels {
    int64_t lanes;
    /* Computes a box of the result, by [plane, row, col], which has `lanes` planes at most. */
    void (*pool)(const td_pooling *pooling, const td_box *box, void *scratch);
} td_pooling_kernels;

#endif
