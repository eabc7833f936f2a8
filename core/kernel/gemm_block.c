/* The loops around the GEMM's kernels. A block of b stays in L2 while strips of a pass over it,
 * each from L1, so c is written along its rows and a row-major `a` is never copied. */
#include "core/kernel/gemm_block.h"

#include <stdlib.h>

#include "core/kernel/variant.h"

TD_PICK_BY_REAL(td_gemm_kernels, td_gemm_kernels)

enum {
    A_SCRATCH_BYTES = 112 << 10, /* the rest of the scratch is for b */
    A_COPY_ROWS = 48,            /* whole strips, and whole cache lines of a column */
    L1_SHARE_BYTES = 16 << 10,   /* an operand this small stays in L1, whatever its strides */
    DOT_DEPTH = 4096,            /* spread over the lanes of two vectors */
    PREFETCHING_STRIPS = 8       /* the last of a block, which fetch the next block between them */
};

static td_matrix transposed(td_matrix x)
{
    return (td_matrix){x.data, x.col_stride, x.row_stride};
}

static bool fits_l1(const td_gemm_kernels *kernels, int64_t lines, int64_t stride)
{
    return (double)lines * (double)llabs(stride) * (double)kernels->size <= L1_SHARE_BYTES;
}

static td_gemm_method vector_method(td_matrix b, int64_t k, int64_t n)
{
    if (b.col_stride == 1 && n > 1)
        return TD_BY_AXPYS;
    return b.row_stride == 1 || k == 1 ? TD_BY_DOTS : TD_BY_TILES;
}

/* An empty sum is the product of two zeros, and a matrix times a column is a row times a matrix. */
static bool normalise(td_product *p)
{
    static const double zero;
    if (p->k == 0) {
        p->k = 1;
        p->a = p->b = (td_matrix){(const char *)&zero, 0, 0};
    }
    if (p->n > 1 || p->m == 1 || p->c_stride != 1 ||
        vector_method(transposed(p->a), p->k, p->m) == TD_BY_TILES)
        return false;
    *p = (td_product){1, p->m, p->k, transposed(p->b), transposed(p->a), p->c, p->m, p->accumulate};
    return true;
}

td_blocking td_blocking_choose(td_isa isa, td_dtype dtype, td_product *p)
{
    const td_gemm_kernels *kernels = td_gemm_kernels_for(isa, dtype);
    td_blocking b = {.kernels = kernels, .swapped = normalise(p)};
    b.method = p->m == 1 ? vector_method(p->b, p->k, p->n) : TD_BY_TILES;
    b.depth = td_even_step(p->k, b.method == TD_BY_DOTS ? DOT_DEPTH : kernels->depth, 16);
    if (b.method != TD_BY_TILES) {
        b.width = L1_SHARE_BYTES / kernels->size;
        return b;
    }
    int64_t panel_bytes = b.depth * kernels->tile_cols * kernels->size;
    b.width = kernels->block_bytes / panel_bytes * kernels->tile_cols;
    b.pack_a = llabs(p->a.col_stride) > 1 && !fits_l1(kernels, b.depth, p->a.col_stride);
    b.pack_b = p->b.col_stride != 1 || p->n & (kernels->lanes - 1) ||
               !fits_l1(kernels, b.depth, p->b.row_stride);
    return b;
}

static int64_t panel_width(const td_gemm_kernels *kernels, int64_t cols)
{
    return cols < kernels->tile_cols ? td_round_up(cols, kernels->lanes) : kernels->tile_cols;
}

int64_t td_packed_row(const td_blocking *b, int64_t cols)
{
    return td_round_up(cols, panel_width(b->kernels, cols));
}

td_panels td_packed_panels(const td_blocking *b, td_packed packed, int64_t row, int64_t rows,
                           int64_t col)
{
    int64_t width = panel_width(b->kernels, packed.cols);
    int64_t offset = (row ? row * td_packed_row(b, packed.cols) : 0) + (packed.col + col) * rows;
    return (td_panels){packed.band + offset * b->kernels->size, width, rows * width};
}

/* A strip of one or two rows has too few sums to hide an FMA's latency, so the last two share. */
static int64_t strip_rows(int64_t left)
{
    if (left >= 2 * TD_TILE_ROWS)
        return TD_TILE_ROWS;
    return left > TD_TILE_ROWS ? (left + 1) / 2 : left;
}

/* The whole tiles, then the narrow one. */
static void multiply_strip(const td_gemm_kernels *kernels, td_strip *s, int64_t rows, int64_t cols)
{
    td_strip_fn *const *by_vectors = kernels->strips[rows - 1];
    int lane_bits = __builtin_ctzll((uint64_t)kernels->lanes);
    int64_t rest = cols & (kernels->tile_cols - 1);
    s->tiles = cols >> __builtin_ctzll((uint64_t)kernels->tile_cols);
    s->last_lanes = (int)kernels->lanes;
    if (s->tiles)
        by_vectors[(kernels->tile_cols - 1) >> lane_bits](s);
    if (rest) {
        s->b.data += s->tiles * s->b.panel_stride * kernels->size;
        s->c += (cols - rest) * kernels->size;
        s->tiles = 1;
        s->last_lanes = (int)((rest - 1) & (kernels->lanes - 1)) + 1;
        by_vectors[(rest - 1) >> lane_bits](s);
    }
}

/* `next` is a block like `panels` that will be needed after it, or 0. */
static void multiply_block(const td_blocking *b, const td_product *p, td_panels panels,
                           uintptr_t next, char *scratch)
{
    const td_gemm_kernels *kernels = b->kernels;
    int64_t strips = td_ceil_div(p->m, TD_TILE_ROWS);
    int64_t fetching = next ? td_min(strips, PREFETCHING_STRIPS) : 0;
    int64_t step = next ? td_ceil_div(kernels->tile_cols * kernels->size, fetching) : 0;
    td_strip s = {.depth = p->k, .c_stride = p->c_stride, .accumulate = p->accumulate};
    for (int64_t top = 0, end; top < p->m; top = end) {
        td_matrix a = td_matrix_at(b, p->a, top, 0);
        end = b->pack_a ? td_min(top + A_COPY_ROWS, p->m) : p->m;
        if (b->pack_a) {
            int64_t stride =
                td_round_up(p->k, 16) | 16; /* no power of two, to use all cache sets */
            kernels->pack((td_panels){scratch, stride, 0}, a, end - top, p->k);
            a = (td_matrix){scratch, stride, 1};
        }
        for (int64_t i = top, rows; i < end; i += rows, strips--) {
            rows = strip_rows(end - i);
            s.a = td_matrix_at(b, a, i - top, 0);
            s.b = panels;
            s.c = p->c + i * p->c_stride * kernels->size;
            s.next_a = (uintptr_t)s.a.data + (uintptr_t)(rows * a.row_stride * kernels->size);
            s.next_b = (uintptr_t)panels.data;
            s.next_b_step = 0;
            if (strips <= fetching) {
                s.next_b = next;
                s.next_b_step = step;
                next += (uintptr_t)(step * p->k * td_ceil_div(p->n, kernels->tile_cols));
            }
            multiply_strip(kernels, &s, rows, p->n);
        }
    }
}

static void run_tiles(const td_blocking *b, const td_product *block, char *scratch)
{
    td_panels panels = {(char *)block->b.data, block->b.row_stride, b->kernels->tile_cols};
    if (b->pack_b) {
        td_packed copy = {.band = scratch + A_SCRATCH_BYTES, .cols = block->n};
        panels = td_packed_panels(b, copy, 0, block->k, 0);
        b->kernels->pack(panels, block->b, block->k, block->n);
    }
    multiply_block(b, block, panels, 0, scratch);
}

static void run_dots(const td_blocking *b, td_product *block, char *scratch)
{
    if (block->a.col_stride != 1) {
        b->kernels->pack((td_panels){scratch, DOT_DEPTH, 0}, block->a, 1, block->k);
        block->a = (td_matrix){scratch, 0, 1};
    }
    b->kernels->dots(block);
}

/* The block after the one at (row, col): the one below it, or else the top one to its right. */
static uintptr_t next_block(const td_blocking *b, const td_product *part, td_packed packed,
                            int64_t row, int64_t col, int64_t width)
{
    row += b->depth;
    if (row >= part->k) {
        row = 0;
        col = packed.col + col + width < packed.cols ? col + width : 0;
    }
    return (uintptr_t)td_packed_panels(b, packed, row, td_min(b->depth, part->k - row), col).data;
}

void td_blocking_run(const td_blocking *b, const td_product *part, td_packed packed, void *scratch)
{
    int64_t width = td_even_step(part->n, b->width, b->kernels->tile_cols);
    td_product block = *part;
    for (int64_t col = 0; col < part->n; col += width) {
        block.n = td_min(width, part->n - col);
        block.c = part->c + col * b->kernels->size;
        for (int64_t row = 0; row < part->k; row += b->depth) {
            block.k = td_min(b->depth, part->k - row);
            block.a = td_matrix_at(b, part->a, 0, row);
            block.b = td_matrix_at(b, part->b, row, col);
            block.accumulate = part->accumulate || row > 0;
            if (b->method == TD_BY_DOTS)
                run_dots(b, &block, scratch);
            else if (b->method == TD_BY_AXPYS)
                b->kernels->axpys(&block, scratch);
            else if (!packed.band)
                run_tiles(b, &block, scratch);
            else
                multiply_block(b, &block, td_packed_panels(b, packed, row, block.k, col),
                               next_block(b, part, packed, row, col, block.n), scratch);
        }
    }
}

void td_gemm_serial(td_isa isa, td_dtype dtype, const td_product *product, void *scratch)
{
    if (product->m == 0 || product->n == 0)
        return;
    td_product p = *product;
    td_blocking blocking = td_blocking_choose(isa, dtype, &p);
    td_blocking_run(&blocking, &p, (td_packed){0}, scratch);
}
