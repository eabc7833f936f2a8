/* The inner loops of convolution: register tiles like the GEMM's, but addressed through tables. */
#include "core/base/arith.h"
#include "core/kernel/conv_kernels.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/simd/simd.h"

enum {
    MOST_ROWS = 6,
    MOST_VECTORS = 8,
    MOST_SUMS = TD_VECTOR_REGISTERS * 3 / 4,
    MOST_DOTS = 9
};

/* ---- Tiles. `rows` and `vectors` are constants, so `tile` lives in registers. ---- */

typedef td_vec tile[MOST_ROWS][MOST_VECTORS];

/* The shorter side of the tile is held in the registers that the sums leave free. */
TD_INLINE void add_term(tile sums, int rows, int vectors, const real *const *a, int64_t at,
                        const real *b)
{
    bool wide = vectors > rows;
    int shorter = wide ? rows : vectors, longer = wide ? vectors : rows;
    td_vec held[MOST_ROWS];
    TD_UNROLL
    for (int h = 0; h < shorter; h++)
        held[h] = wide ? td_vec_splat(a[h][at]) : td_vec_load(b + h * TD_LANES);
    TD_UNROLL
    for (int p = 0; p < longer; p++) {
        td_vec passing = wide ? td_vec_load(b + p * TD_LANES) : td_vec_splat(a[p][at]);
        TD_UNROLL
        for (int h = 0; h < shorter; h++) {
            td_vec *sum = wide ? &sums[h][p] : &sums[p][h];
            *sum = td_vec_add_product(*sum, passing, held[h]);
        }
    }
}

/* A sum meets c only at its end, which rounds less than going on from c would. */
TD_INLINE void put_tile(const td_indexed_product *p, int64_t row, int64_t col, tile sums, int rows,
                        int vectors)
{
    if (p->onto) {
        const real *onto = (const real *)p->onto + row * p->onto_stride + col;
        TD_UNROLL
        for (int i = 0; i < rows; i++) {
            TD_UNROLL
            for (int j = 0; j < vectors; j++)
                sums[i][j] += td_vec_load(onto + i * p->onto_stride + j * TD_LANES);
        }
    }
    const int64_t stride = p->c_stride;
    real *c = (real *)p->c + row * stride + col;
    TD_UNROLL
    for (int i = 0; i < rows; i++) {
        TD_UNROLL
        for (int j = 0; j < vectors; j++)
            td_vec_store(c + i * stride + j * TD_LANES, sums[i][j]);
    }
}

TD_INLINE void multiply_tile(const td_indexed_product *p, int64_t row, int64_t col, int rows,
                             int vectors)
{
    const real *a[MOST_ROWS], *b = (const real *)p->b + col;
    const real *c = (const real *)p->c + row * p->c_stride + col + vectors * TD_LANES - 1;
    const real *bias = p->bias;
    __asm__("" : "+r"(b)); /* here and below, or gcc adds the offset again for every term */
    tile sums;
    TD_UNROLL
    for (int i = 0; i < rows; i++) {
        a[i] = (const real *)p->a + p->rows[row + i];
        __asm__("" : "+r"(a[i]));
        td_prefetch(c + i * p->c_stride, 0, TD_TO_L2);
        real start = bias ? bias[(row + i) * p->bias_stride] : 0;
        TD_UNROLL
        for (int j = 0; j < vectors; j++)
            sums[i][j] = td_vec_splat(start);
    }
    for (const td_term *term = p->terms, *end = term + p->k; term < end; term++)
        add_term(sums, rows, vectors, a, term->a, b + term->b);
    put_tile(p, row, col, sums, rows, vectors);
}

typedef void tile_fn(const td_indexed_product *p, int64_t row, int64_t col);

#define EACH_WIDTH(X, rows) X(rows, 0) X(rows, 1) X(rows, 2) X(rows, 3)
#define EACH_TILE(X) \
    EACH_WIDTH(X, 1) \
    EACH_WIDTH(X, 2) EACH_WIDTH(X, 3) EACH_WIDTH(X, 4) EACH_WIDTH(X, 5) EACH_WIDTH(X, 6)

/* A tile is 1 << `width` vectors wide. Those that the registers cannot hold are never called. */
#define DEFINE_TILE(rows, width)                                                             \
    static void tile_##rows##_##width(const td_indexed_product *p, int64_t row, int64_t col) \
    {                                                                                        \
        if (((rows) << (width)) <= MOST_SUMS)                                                \
            multiply_tile(p, row, col, rows, 1 << (width));                                  \
    }
#define LIST_TILE(rows, width) [(rows)-1][width] = tile_##rows##_##width,

EACH_TILE(DEFINE_TILE)

/* A panel of b stays in L1 while all of a passes over it. Rows are shared out evenly, since a last
 * tile of one or two would have too few sums to keep the multipliers busy. If the width must
 * be exact, the last panel overlaps the one before it. */
static void multiply(const td_indexed_product *p)
{
    static tile_fn *const tiles[MOST_ROWS][4] = {EACH_TILE(LIST_TILE)};
    int64_t strips = td_ceil_div(p->m, MOST_ROWS), height = td_ceil_div(p->m, strips);
    int64_t tall = p->m - strips * (height - 1), vectors = td_ceil_div(p->n, TD_LANES);
    int64_t end = p->exact ? p->n : vectors * TD_LANES;
    int width = __builtin_ctz(MOST_VECTORS);
    for (int64_t done = 0; done < vectors; done += 1 << width) {
        while (height << width > MOST_SUMS || 1 << width > vectors - done ||
               TD_LANES << width > end)
            width--;
        int64_t col = td_min(done * TD_LANES, end - (TD_LANES << width));
        for (int64_t strip = 0, row = 0; strip < strips; strip++) {
            int64_t rows = height - (strip >= tall);
            tiles[rows - 1][width](p, row, col);
            row += rows;
        }
    }
}

/* ---- Dot products ---- */

TD_INLINE void dot_rows(const td_indexed_product *p, const real *b, real *c, int64_t row, int count)
{
    const real *a[MOST_DOTS];
    td_vec sums[MOST_DOTS];
    const int64_t whole = p->k / TD_LANES * TD_LANES;
    const int left = (int)(p->k - whole);
    td_vec last = td_vec_load_first(b + whole, left);
    TD_UNROLL
    for (int i = 0; i < count; i++) {
        a[i] = (const real *)p->a + p->rows[row + i];
        sums[i] = last * td_vec_load_first(a[i] + whole, left);
    }
    for (int64_t k = 0; k < whole; k += TD_LANES) {
        td_vec x = td_vec_load(b + k);
        TD_UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = td_vec_fma(x, td_vec_load(a[i] + k), sums[i]);
    }
    TD_UNROLL
    for (int i = 0; i < count; i++) {
        real *to = c + (row + i) * p->c_stride;
        *to = (p->onto ? *to : 0) + td_vec_sum(sums[i]);
    }
}

static void dots(const td_indexed_product *p, int64_t b_stride)
{
    for (int64_t j = 0; j < p->n; j++) {
        const real *b = (const real *)p->b + j * b_stride;
        real *c = (real *)p->c + j;
        int64_t row = 0;
        for (; row + MOST_DOTS <= p->m; row += MOST_DOTS)
            dot_rows(p, b, c, row, MOST_DOTS);
        for (; row + 3 <= p->m; row += 3)
            dot_rows(p, b, c, row, 3);
        for (; row < p->m; row++)
            dot_rows(p, b, c, row, 1);
    }
}

/* ---- Copies. A row ends with a move that overlaps the one before it. ---- */

/* Reads nothing past the last element that it takes. */
TD_INLINE td_vec load_alternate(const real *from)
{
    td_vec low = td_vec_load(from), high = td_vec_load(from + TD_LANES - 1);
#if TD_LANES == 2
    return __builtin_shufflevector(low, high, 0, 3);
#elif TD_LANES == 4
    return __builtin_shufflevector(low, high, 0, 2, 5, 7);
#elif TD_LANES == 8
    return __builtin_shufflevector(low, high, 0, 2, 4, 6, 9, 11, 13, 15);
#else
    return __builtin_shufflevector(low, high, 0, 2, 4, 6, 8, 10, 12, 14, 17, 19, 21, 23, 25, 27, 29,
                                   31);
#endif
}

TD_INLINE void move(real *to, const real *from, int unit, int step)
{
    if (unit == TD_LANES)
        td_vec_store(to, step == 1 ? td_vec_load(from) : load_alternate(from));
    else
        memcpy(to, from, (size_t)unit * sizeof(real));
}

TD_INLINE void move_rows(real *to, const real *from, const td_copy_axis axes[3], int unit, int step)
{
    const td_copy_axis rows = axes[1], planes = axes[2];
    const int64_t last = axes[0].count - unit;
    for (int64_t plane = 0; plane < planes.count; plane++) {
        for (int64_t row = 0; row < rows.count; row++) {
            real *target = to + plane * planes.to + row * rows.to;
            const real *source = from + plane * planes.from + row * rows.from;
            move(target, source, unit, step);
            for (int64_t i = unit; i < last; i += unit) {
                move(target + i, source + i * step, unit, step);
                __asm__ volatile(""); /* or the loop becomes a call to memcpy */
            }
            move(target + last, source + last * step, unit, step);
        }
    }
}

static bool copy_rows(void *to, const void *from, const td_copy_axis axes[3])
{
    bool dense = axes->to == 1 && axes->from == 1;
    if (axes->to == 1 && axes->from == 2 && axes->count >= TD_LANES)
        move_rows(to, from, axes, TD_LANES, 2);
    else if (dense && axes->count >= TD_LANES)
        move_rows(to, from, axes, TD_LANES, 1);
    else if (dense && axes->count >= 8)
        move_rows(to, from, axes, 8, 1);
    else if (dense && axes->count >= 4)
        move_rows(to, from, axes, 4, 1);
    else if (dense && axes->count >= 2)
        move_rows(to, from, axes, 2, 1);
    else
        return false;
    return true;
}

static void add_parts(void *first, int64_t count, int64_t parts, int64_t stride)
{
    real *sums = first;
    for (int64_t part = 1; part < parts; part++)
        for (int64_t i = 0; i < count; i++)
            sums[i] += sums[part * stride + i];
}

const td_conv_kernels TD_VARIANT(td_conv_kernels) = {
    .size = sizeof(real),
    .lanes = TD_LANES,
    .multiply = multiply,
    .dots = dots,
    .copy_rows = copy_rows,
    .add_parts = add_parts,
};
