/* Convolution as a product with the patch matrix, which has a row for each tap of each channel and
 * a column for each pixel of the output. Only one block of it exists at a time, in scratch.
 *
 * Its rows overlap (see the block below), so a 3 x 3 kernel copies its input three times and not
 * nine. A signal is an image of one column, so all of its taps share copies. */
#ifndef TD_KERNEL_CONV_PATCHES_H
#define TD_KERNEL_CONV_PATCHES_H

#include "core/base/pool.h"
#include "core/kernel/box.h"
#include "core/kernel/conv.h"
#include "core/kernel/conv_kernels.h"

/* The most rows in a block, and so terms in a running sum; and the most filters that meet it. */
#define TD_BLOCK_TAPS 320
#define TD_BLOCK_FILTERS 128
/* The most that a block, or its product, takes up before rows are padded; and after. */
#define TD_BLOCK_BYTES (256 << 10)
#define TD_PADDED_BLOCK_BYTES (384 << 10)
/* The multiply-adds in a piece of some twenty microseconds, and of about a millisecond. */
#define TD_SHORT_PIECE (1 << 20)
#define TD_LONG_PIECE (48 << 20)

/* Elements by [image, channel, row, col], or by [filter, channel, row, col]. */
typedef struct td_grid {
    char *data;
    int64_t strides[4];
} td_grid;

/* A convolution, cut into blocks. Unlike a td_conv's, its padding may be negative, and its output
 * may have any strides. */
typedef struct td_layer {
    td_isa isa;
    const td_conv_kernels *kernels;
    td_grid input, weight, output;
    int64_t input_size[2];
    td_slide slides[2];
    td_cut taps;    /* channel of a group, row, col */
    td_cut filters; /* 1, group, filter of the group */
    td_cut pixels;  /* image, row, col */
} td_layer;

/* Leaves the cuts' steps to td_layer_cut, which keeps the filters of a part times the pixels of a
 * part below `most_pairs` if it can. */
td_layer td_layer_of(td_isa isa, const td_conv *conv);
void td_layer_cut(td_layer *layer, int64_t most_pairs);

/* The address of an element. */
static inline char *td_grid_at(const td_layer *layer, const td_grid *grid, int64_t outer,
                               int64_t channel, int64_t row, int64_t col)
{
    const int64_t *s = grid->strides;
    return grid->data +
           (outer * s[0] + channel * s[1] + row * s[2] + col * s[3]) * layer->kernels->size;
}

/* The elements in a row of scratch that holds `count`: an odd number of cache lines, so that a
 * column spreads over all of the cache's sets. */
int64_t td_padded_row(const td_layer *layer, int64_t count);

/* A block. Its columns go by row, then image, then col. So a tap that is lower down needs no copy
 * of its own: it is the copy for a tap above it, begun some rows later. */
typedef struct td_patches {
    const td_layer *layer;
    char *data;
    td_box pixels, taps;
    int64_t period, shift; /* a tap `period` rows lower begins `shift` rows later */
    int64_t rows;          /* in a copy */
    int64_t copy_stride, col_stride;
    int64_t offsets[TD_BLOCK_TAPS]; /* of each tap's row, in the row-major order of `taps` */
} td_patches;

/* Starts on a box of pixels. `memory` has TD_PADDED_BLOCK_BYTES. */
void td_patches_init(td_patches *patches, const td_layer *layer, const td_box *pixels,
                     void *memory);
/* Copies in the block for `taps` of a group. True if `offsets` has changed. */
bool td_patches_gather(td_patches *patches, int64_t group, const td_box *taps);

/* Where a channel of the output has the block's pixels, if they are dense and in order; else NULL.
 */
char *td_patches_output(const td_patches *patches, int64_t channel);
/* Copy between `count` channels of the output and rows of `td_padded_row` elements, whose columns
 * are those of the block. */
void td_patches_put_output(const td_patches *patches, int64_t channel, int64_t count, void *rows);
void td_patches_get_output(const td_patches *patches, int64_t channel, int64_t count, void *rows);

#endif
