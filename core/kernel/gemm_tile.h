/* What every kind of GEMM tile shares: how its sums reach c, and a strip function for each size,
 * so that an edge wastes at most part of one vector.
 *
 * The including file defines TILE_ROWS before, then sum_tile, then EACH_TILE(DEFINE_STRIP). */
#ifndef TD_KERNEL_GEMM_TILE_H
#define TD_KERNEL_GEMM_TILE_H

#include "core/base/arith.h"
#include "core/kernel/gemm_kernels.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/simd/simd.h"

/* Up to three quarters of the registers hold the tile. The rest hold parts of a and b. */
#define TILE_VECTORS (TD_VECTOR_REGISTERS / 8)

enum {
    TILE_COLS = TILE_VECTORS * TD_LANES,
    LINE = 64 / sizeof(real)
};

/* The element need not exist. */
TD_INLINE void prefetch(const real *base, int64_t offset)
{
    td_prefetch(base, offset * (int64_t)sizeof(real), TD_TO_L2);
}

TD_INLINE int lanes_left(int64_t count)
{
    return (int)td_min(count, TD_LANES);
}

TD_INLINE void put_row(real *to, const real *from, int64_t count, bool accumulate)
{
    for (; count >= TD_LANES; count -= TD_LANES, to += TD_LANES, from += TD_LANES)
        td_vec_store(to, accumulate ? td_vec_load(to) + td_vec_load(from) : td_vec_load(from));
    if (count) {
        td_vec v = td_vec_load_first(from, (int)count);
        td_vec_store_first(to, accumulate ? td_vec_load_first(to, (int)count) + v : v, (int)count);
    }
}

static void add(void *to, const void *from, int64_t count)
{
    put_row(to, from, count, true);
}

/* `rows` and `vectors` are constants throughout, so this lives in registers. */
typedef td_vec tile[TILE_ROWS][TILE_VECTORS];

/* Sets `sums` to tile `t` of the strip. */
TD_INLINE void sum_tile(tile sums, const td_strip *s, int64_t t, int rows, int vectors);

/* Hides how a pointer moves, or gcc keeps an offset for each row and step, and runs out of room. */
TD_INLINE const real *advance(const real *at, int64_t step)
{
    at += step;
    __asm__("" : "+r"(at));
    return at;
}

TD_INLINE void put_tile(real *c, int64_t stride, tile sums, int rows, int vectors, bool accumulate)
{
    TD_UNROLL
    for (int i = 0; i < rows; i++, c += stride) {
        TD_UNROLL
        for (int j = 0; j < vectors; j++) {
            real *to = c + j * TD_LANES;
            td_vec_store(to, accumulate ? td_vec_load(to) + sums[i][j] : sums[i][j]);
        }
    }
}

/* Shared by all tiles, to keep their code small. */
static __attribute__((noinline)) void put_edge(const td_strip *s, real *c, const real *edge,
                                               int rows, int vectors)
{
    int64_t cols = (vectors - 1) * TD_LANES + s->last_lanes;
    for (int i = 0; i < rows; i++)
        put_row(c + i * s->c_stride, edge + i * TILE_COLS, cols, s->accumulate);
}

TD_INLINE void prefetch_tile(const real *c, int64_t stride, int rows, int vectors)
{
    TD_UNROLL
    for (int i = 0; i < rows; i++, c = advance(c, stride)) {
        TD_UNROLL
        for (int j = vectors * TD_LANES - 1; j >= 0; j -= LINE)
            prefetch(c, j);
    }
}

TD_INLINE void multiply_tile(const td_strip *s, int64_t t, int rows, int vectors)
{
    real *c = (real *)s->c + t * TILE_COLS;
    tile sums;
    prefetch_tile(c, s->c_stride, rows, vectors);
    for (int i = 0; s->hook && i < s->hook->companions; i++)
        prefetch_tile((const real *)((uintptr_t)c + s->hook->companion[i]), s->c_stride, rows,
                      vectors);
    sum_tile(sums, s, t, rows, vectors);
    if (s->last_lanes < TD_LANES) {
        _Alignas(td_vec) real edge[TILE_ROWS * TILE_COLS];
        put_tile(edge, TILE_COLS, sums, rows, vectors, false);
        put_edge(s, c, edge, rows, vectors);
    } else if (s->accumulate) {
        put_tile(c, s->c_stride, sums, rows, vectors, true);
    } else {
        put_tile(c, s->c_stride, sums, rows, vectors, false);
    }
}

#if TILE_VECTORS == 4
#define EACH_WIDTH(X, rows) X(rows, 1) X(rows, 2) X(rows, 3) X(rows, 4)
#else
#define EACH_WIDTH(X, rows) X(rows, 1) X(rows, 2)
#endif
#define UP_TO_4_ROWS(X) EACH_WIDTH(X, 1) EACH_WIDTH(X, 2) EACH_WIDTH(X, 3) EACH_WIDTH(X, 4)
#if TILE_ROWS == 4
#define EACH_TILE(X) UP_TO_4_ROWS(X)
#else
#define EACH_TILE(X) UP_TO_4_ROWS(X) EACH_WIDTH(X, 5) EACH_WIDTH(X, 6)
#endif

#define DEFINE_STRIP(rows, vectors)                         \
    static void strip_##rows##x##vectors(const td_strip *s) \
    {                                                       \
        for (int64_t t = 0; t < s->tiles; t++)              \
            multiply_tile(s, t, rows, vectors);             \
    }
#define LIST_STRIP(rows, vectors) [rows - 1][vectors - 1] = strip_##rows##x##vectors,

#endif
