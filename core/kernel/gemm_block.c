/* The loops around the GEMM's kernels. A block of b stays in L2 while strips of a pass over it,
 * each from L1, so c is written along its rows and a row-major `a` is never copied.
 *
 * Tiles read b in panels. Those are b itself if it is small and has dense rows of whole vectors,
 * or a packed form that the caller brings, or else a copy of each block in the scratch.
 *
 * Bytes are the exception: their tiles read quads, so both operands are always packed. */
#include "core/kernel/gemm_block.h"

#include <stdlib.h>

#include "core/base/cpu.h"
#include "core/kernel/variant.h"
#include "core/tensor/dtype.h"

TD_PICK_BY_REAL(td_gemm_kernels, td_gemm_kernels)
TD_PICK_BY_WORD(td_gemm_kernels, td_gemm_kernels)
TD_PICK_BY_ISA(td_gemm_byte_kernels, td_gemm_bytes)

enum {
    PAGE_BYTES = 4096,
    L1_SHARE_BYTES = 16 << 10, /* an operand this small stays in L1, whatever its strides */
    PREFETCHING_STRIPS = 8     /* the last of a block, which fetch the next block between them */
};

_Static_assert(TD_A_COPY_ROWS *(TD_MOST_DEPTH + 16) * sizeof(double) <= TD_A_COPY_BYTES,
               "the scratch holds a copy of a beside a block of b");

static const td_gemm_kernels *pick_kernels(td_isa isa, td_dtype a, td_dtype b)
{
    if (td_is_float(a))
        return td_gemm_kernels_for(isa, a);
    if (!td_is_byte(a))
        return td_gemm_kernels_by_word(isa, a);
    if (isa != TD_ISA_AVX2 && !td_isa_has_dot(isa))
        isa = isa == TD_ISA_AVX512 ? TD_ISA_AVX2 : TD_ISA_PORTABLE;
    return &td_gemm_bytes_for(isa)->by_sign[a == TD_INT8][b == TD_INT8];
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
        vector_method(td_matrix_transposed(p->a), p->k, p->m) == TD_BY_TILES)
        return false;
    *p = (td_product){
        1,    p->m,          p->k, td_matrix_transposed(p->b), td_matrix_transposed(p->a), p->c,
        p->m, p->accumulate, NULL};
    return true;
}

static int64_t panel_rows(const td_gemm_kernels *kernels, int64_t depth)
{
    return kernels->quad_rows && depth ? td_ceil_div(depth, TD_QUAD) * kernels->quad_rows + 1
                                       : depth;
}

td_blocking td_blocking_choose(td_isa isa, td_dtype a_dtype, td_dtype b_dtype, td_product *p)
{
    bool swapped = normalise(p);
    const td_gemm_kernels *kernels =
        swapped ? pick_kernels(isa, b_dtype, a_dtype) : pick_kernels(isa, a_dtype, b_dtype);
    td_blocking b = {.kernels = kernels, .swapped = swapped};
    b.method = p->m == 1 ? vector_method(p->b, p->k, p->n) : TD_BY_TILES;
    int64_t most =
        b.method == TD_BY_DOTS ? 2 * kernels->lanes * TD_MOST_DEPTH : kernels->most_depth;
    b.depth = td_even_step(p->k, most, 16);
    if (b.method != TD_BY_TILES) {
        b.width = L1_SHARE_BYTES / kernels->size;
        return b;
    }
    int64_t panel_bytes =
        panel_rows(kernels, td_max(b.depth, 1)) * kernels->tile_cols * kernels->size;
    b.width = kernels->block_bytes / panel_bytes * kernels->tile_cols;
    b.pack_a = kernels->quad_rows ||
               (llabs(p->a.col_stride) > 1 && !fits_l1(kernels, b.depth, p->a.col_stride));
    b.pack_b = kernels->quad_rows || p->b.col_stride != 1 || p->n & (kernels->lanes - 1) ||
               !fits_l1(kernels, b.depth, p->b.row_stride);
    return b;
}

/* These spare tiny products some divisions. `unit` is a power of two. */
static int64_t align(int64_t count, int64_t unit)
{
    return (count + unit - 1) & -unit;
}

static int64_t whole_units(int64_t count, int64_t unit)
{
    return count >> __builtin_ctzll((uint64_t)unit);
}

static int64_t panel_width(const td_gemm_kernels *kernels, int64_t cols)
{
    return td_min(align(cols, kernels->lanes), kernels->tile_cols);
}

int64_t td_packed_depth(const td_blocking *b, int64_t rows)
{
    if (!b->kernels->quad_rows)
        return rows;
    return rows / b->depth * panel_rows(b->kernels, b->depth) +
           panel_rows(b->kernels, rows % b->depth);
}

int64_t td_packed_row(const td_blocking *b, int64_t cols)
{
    const td_gemm_kernels *kernels = b->kernels;
    return align(cols, cols < kernels->tile_cols ? kernels->lanes : kernels->tile_cols);
}

td_panels td_packed_panels(const td_blocking *b, const td_packed *packed, int64_t row, int64_t rows,
                           int64_t col)
{
    int64_t width = panel_width(b->kernels, packed->cols);
    int64_t height = panel_rows(b->kernels, rows);
    int64_t offset =
        td_packed_depth(b, row) * td_packed_row(b, packed->cols) + (packed->col + col) * height;
    return (td_panels){packed->band + offset * b->kernels->size, width, height * width};
}

/* A strip of one or two rows has too few sums to hide an FMA's latency, so the last two share. */
static int64_t strip_rows(int64_t left, int64_t most)
{
    if (left >= 2 * most)
        return most;
    return left > most ? (left + 1) / 2 : left;
}

/* The whole tiles, then the narrow one. Uses up `s`. */
static void multiply_strip(const td_gemm_kernels *kernels, td_strip *s, int64_t rows, int64_t cols)
{
    td_strip_fn *const *by_vectors = kernels->strips[rows - 1];
    int64_t rest = cols & (kernels->tile_cols - 1);
    s->tiles = whole_units(cols, kernels->tile_cols);
    s->last_lanes = (int)kernels->lanes;
    if (s->tiles)
        by_vectors[whole_units(kernels->tile_cols - 1, kernels->lanes)](s);
    if (rest) {
        s->b.data += s->tiles * s->b.panel_stride * kernels->size;
        s->c += (cols - rest) * kernels->size;
        s->ahead.start += (uintptr_t)(s->tiles * s->ahead.tile_bytes);
        s->ahead.tiles -= s->tiles;
        s->tiles = 1;
        s->last_lanes = (int)((rest - 1) & (kernels->lanes - 1)) + 1;
        by_vectors[whole_units(rest - 1, kernels->lanes)](s);
    }
}

/* A block of b, ready for the tiles. */
typedef struct ready_block {
    td_panels panels;
    uintptr_t next; /* where the one after it probably lies, or 0 */
} ready_block;

/* The last strips over a block share the fetching of the next one, so that memory and arithmetic
 * overlap even when there are few. The others fetch the rows of the strip that follows. */
static td_ahead look_ahead(const td_blocking *b, const td_product *p, const ready_block *block,
                           const td_matrix *a, int64_t rows_below)
{
    const td_gemm_kernels *kernels = b->kernels;
    int64_t size = kernels->size, height = kernels->tile_rows;
    if (block->next && rows_below <= (PREFETCHING_STRIPS - 1) * height) {
        int64_t later = td_ceil_div(rows_below, height), depth = panel_rows(kernels, p->k);
        int64_t sharers = td_min(td_ceil_div(p->m, height), PREFETCHING_STRIPS);
        int64_t step = td_ceil_div(td_min(p->n, kernels->tile_cols) * size, sharers);
        int64_t tiles = whole_units(p->n - 1, kernels->tile_cols) + 1;
        int64_t done = td_max(sharers - 1 - later, 0) * tiles * depth * step;
        return (td_ahead){block->next + (uintptr_t)done, tiles, depth * step, step};
    }
    int64_t row_bytes = a->row_stride * size;
    return (td_ahead){(uintptr_t)a->data + (uintptr_t)(height * row_bytes), b->pack_a ? 0 : height,
                      row_bytes, size};
}

/* Hands over the bands that the rows from `top` to before `end` have completed. */
static void call_hook(const td_blocking *b, const td_product *p, int64_t top, int64_t end,
                      void *scratch)
{
    int64_t band = p->hook->band;
    for (top -= top % band; top < end && td_min(top + band, p->m) <= end; top += band)
        p->hook->run(p->hook, p->c + top * p->c_stride * b->kernels->size, td_min(band, p->m - top),
                     p->n, scratch);
}

/* `a` starts at row `top` of the product, and ends before row `end`. */
static void multiply_rows(const td_blocking *b, const td_product *p, const ready_block *block,
                          const td_matrix *a, int64_t top, int64_t end, void *scratch)
{
    td_strip s;
    s.depth = p->k;
    s.c_stride = p->c_stride;
    s.accumulate = p->accumulate;
    s.hook = p->hook;
    for (int64_t i = top, rows; i < end; i += rows) {
        rows = strip_rows(end - i, b->kernels->tile_rows);
        s.a = *a;
        s.a.data += (i - top) * a->row_stride * b->kernels->size;
        s.b = block->panels;
        s.c = p->c + i * p->c_stride * b->kernels->size;
        s.ahead = look_ahead(b, p, block, &s.a, p->m - i - rows);
        multiply_strip(b->kernels, &s, rows, p->n);
        if (p->hook)
            call_hook(b, p, i, i + rows, scratch);
    }
}

static td_matrix copy_a(const td_gemm_kernels *kernels, char *to, td_matrix from, int64_t rows,
                        int64_t depth)
{
    if (kernels->quad_rows)
        return kernels->pack_quads_of_a(to, &from, rows, depth);
    int64_t stride = align(depth, 16) | 16; /* no power of two, so that rows use all cache sets */
    kernels->pack(&(td_panels){to, stride, 0}, &from, rows, depth);
    return (td_matrix){to, stride, 1};
}

static void multiply_block(const td_blocking *b, const td_product *p, const ready_block *block,
                           char *scratch)
{
    if (!b->pack_a) {
        multiply_rows(b, p, block, &p->a, 0, p->m, scratch);
        return;
    }
    /* Dense rows go a strip at a time, which then stays in L1. */
    int64_t height = p->a.col_stride == 1 ? b->kernels->tile_rows : TD_A_COPY_ROWS;
    for (int64_t top = 0; top < p->m; top += height) {
        int64_t end = td_min(top + height, p->m);
        td_matrix rows =
            copy_a(b->kernels, scratch, td_matrix_at(b, &p->a, top, 0), end - top, p->k);
        multiply_rows(b, p, block, &rows, top, end, scratch);
    }
}

/* If a block is one stretch of memory, then more of k, or the batch's next b, lies after it. */
static uintptr_t after_dense_block(const td_blocking *b, const td_product *p)
{
    int64_t bytes = p->k * p->n * b->kernels->operand_size;
    bool dense = (p->b.col_stride == 1 && p->b.row_stride == p->n) ||
                 (p->b.row_stride == 1 && p->b.col_stride == p->k);
    return dense && bytes >= PAGE_BYTES ? (uintptr_t)p->b.data + (uintptr_t)bytes : 0;
}

static void run_tiles(const td_blocking *b, const td_product *p, char *scratch)
{
    ready_block block = {{(char *)p->b.data, p->b.row_stride, b->kernels->tile_cols},
                         after_dense_block(b, p)};
    if (b->pack_b) {
        td_packed copy = {.band = scratch + TD_A_COPY_BYTES, .cols = p->n};
        block.panels = td_packed_panels(b, &copy, 0, p->k, 0);
        b->kernels->pack(&block.panels, &p->b, p->k, p->n);
    }
    multiply_block(b, p, &block, scratch);
}

static void run_dots(const td_blocking *b, td_product *p, char *scratch)
{
    if (p->a.col_stride != 1 && !b->kernels->quad_rows) {
        b->kernels->pack(&(td_panels){scratch, align(p->k, b->kernels->lanes), 0}, &p->a, 1, p->k);
        p->a = (td_matrix){scratch, 0, 1};
    }
    b->kernels->dots(p);
}

/* The block after the one at (row, col): the one below it, or else the top one to its right. */
static uintptr_t next_block(const td_blocking *b, const td_product *part, const td_packed *packed,
                            int64_t row, int64_t col, int64_t width)
{
    row += b->depth;
    if (row >= part->k) {
        row = 0;
        col = packed->col + col + width < packed->cols ? col + width : 0;
    }
    return (uintptr_t)td_packed_panels(b, packed, row, td_min(b->depth, part->k - row), col).data;
}

void td_blocking_run(const td_blocking *b, const td_product *part, const td_packed *packed,
                     void *scratch)
{
    int64_t width = td_even_step(part->n, b->width, b->kernels->tile_cols);
    td_product block;
    block.m = part->m;
    block.c_stride = part->c_stride;
    for (int64_t col = 0; col < part->n; col += width) {
        block.n = td_min(width, part->n - col);
        block.c = part->c + col * b->kernels->size;
        for (int64_t row = 0; row < part->k; row += b->depth) {
            block.k = td_min(b->depth, part->k - row);
            block.a = td_matrix_at(b, &part->a, 0, row);
            block.b = td_matrix_at(b, &part->b, row, col);
            block.accumulate = part->accumulate || row > 0;
            block.hook = row + block.k == part->k ? part->hook : NULL;
            if (b->method == TD_BY_DOTS)
                run_dots(b, &block, scratch);
            else if (b->method == TD_BY_AXPYS)
                b->kernels->axpys(&block, scratch);
            else if (!packed->band)
                run_tiles(b, &block, scratch);
            else
                multiply_block(b, &block,
                               &(ready_block){td_packed_panels(b, packed, row, block.k, col),
                                              next_block(b, part, packed, row, col, block.n)},
                               scratch);
        }
    }
}

void td_gemm_serial(td_isa isa, td_dtype dtype, const td_product *product, void *scratch)
{
    if (product->m == 0 || product->n == 0)
        return;
    td_product p = *product;
    td_blocking blocking = td_blocking_choose(isa, dtype, dtype, &p);
    td_blocking_run(&blocking, &p, &(td_packed){0}, scratch);
}
