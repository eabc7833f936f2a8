/* How a fused loop's index space is cut into tiles, and the tiles into pieces. */
#ifndef TD_KERNEL_TILING_H
#define TD_KERNEL_TILING_H

#include "core/kernel/loop.h"

/* A slot holds this much of one tile. A dozen of them fit L1 with room to spare. */
#define TD_TILE_BYTES 2048

/* A tile spans `cols` of the iterator's axis 0 and `rows` of its axis 1, so that kernels get long
 * runs even when the innermost axis is short.
 *
 * Tiles that fold into the same results form a chain; without folds, each is a chain of one. A
 * piece takes several whole chains, or one segment of a long chain. */
typedef struct td_tiling {
    td_iter iter;
    int64_t rows, cols;
    bool folded[TD_MAX_RANK];
    int order[TD_MAX_RANK];    /* the axes in walking order: the folded ones first */
    int64_t grid[TD_MAX_RANK]; /* tiles along each axis */
    int64_t chains, chain_length;
    int64_t chains_per_piece;
    int64_t segments, segment_length;
} td_tiling;

/* No segment has more tiles. */
#define TD_LONGEST_SEGMENT (1 << 16)

void td_tiling_init(td_tiling *tiling, const td_loop *loop, const td_view *views);

typedef struct td_tile {
    int64_t index[TD_MAX_RANK]; /* in the grid */
    int64_t rows, cols;
} td_tile;

/* Tiles are numbered chain by chain. */
void td_tile_seek(const td_tiling *tiling, td_tile *tile, int64_t number);
void td_tile_next(const td_tiling *tiling, td_tile *tile);

static inline int64_t td_tile_offset(const td_tiling *tiling, const td_tile *tile, int operand)
{
    const td_iter *iter = &tiling->iter;
    int64_t offset = tile->index[0] * tiling->cols * iter->strides[0][operand] +
                     tile->index[1] * tiling->rows * iter->strides[1][operand];
    for (int axis = 2; axis < iter->rank; axis++)
        offset += tile->index[axis] * iter->strides[axis][operand];
    return offset;
}

#endif
