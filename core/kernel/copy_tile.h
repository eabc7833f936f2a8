/* The per-ISA loops behind copy.h. They move cells: elements, or short runs of elements that are
 * contiguous on both sides. */
#ifndef TD_KERNEL_COPY_TILE_H
#define TD_KERNEL_COPY_TILE_H

#include "core/kernel/copy.h"

typedef void td_tile_fn(int64_t cell, int64_t rows, int64_t cols, const td_plane *to,
                        const td_plane *from);

typedef struct td_tile_kernels {
    /* Any strides, and cells of any number of bytes. */
    td_tile_fn *copy;
    /* Rows that are contiguous on both sides, written past the caches. Other threads may see the
     * result only after `fence`. */
    td_tile_fn *stream;
    void (*fence)(void);
} td_tile_kernels;

#endif
