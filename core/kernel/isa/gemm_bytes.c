/* The GEMM's inner loops for int8 and uint8 operands, with exact int32 sums.
 *
 * Both operands are packed as quads, with their sign bits flipped if td_quads_add reads them as the
 * other type. That adds terms of a alone and of b alone, as td_quads_add itself may. So with f for
 * its sum along k, a . b = f(a, b) - f(a, 0) - f(0, b) + f(0, 0). Packing stores the corrections
 * after each row of a and each column of b, and a tile's sums start from them.
 *
 * Without a dot-product instruction, td_quads_add takes Winograd's form. That halves the
 * multiplications, which only two of Zen 3's four vector pipes can do, but a packed b then takes
 * two bytes an element. */

/* One table holds all four pairs of dtypes, so its name takes no suffix from the line below. */
#define TABLE TD_PASTE(td_gemm_bytes_, TD_ISA)
#define TD_WORD_BITS 32

#include "core/kernel/simd/quads.h"

#define TILE_ROWS (TD_QUAD_PARTS == 1 ? 6 : 4)

#include "core/kernel/gemm_tile.h"

enum {
    PARTS = TD_QUAD_PARTS,
    MOST_DEPTH = 1024,
    MOST_QUADS = MOST_DEPTH / TD_QUAD,
    /* A packed row of a is each part's quads in turn, then its correction. */
    A_CORRECTION = PARTS * MOST_QUADS,
    A_ROW = A_CORRECTION + LINE,
    B_STEP = PARTS * TILE_COLS,
    ROWS_AT_ONCE = 4,
    STEPS_AT_ONCE =
        PARTS == 1 ? 1 : 4 /* Winograd's steps leave no slot free for a loop's own work */
};

_Static_assert(TD_A_COPY_ROWS *A_ROW * sizeof(real) <= TD_A_COPY_BYTES, "the scratch holds a");

/* What is xored into the quads of each operand, and so also its quad of zeros. */
typedef struct flips {
    real a, b;
} flips;

TD_INLINE flips flips_for(bool a_signed, bool b_signed)
{
    return (flips){a_signed == TD_QUADS_SIGNED_A ? 0 : 0x80808080,
                   b_signed == TD_QUADS_SIGNED_B ? 0 : 0x80808080};
}

/* ---- Tiles ---- */

TD_INLINE void add_step(tile sums, int rows, int vectors, const real *a, const real *b,
                        int64_t width)
{
    td_quads row[TILE_VECTORS];
    TD_UNROLL
    for (int j = 0; j < vectors * PARTS; j++)
        row[j / PARTS].part[j % PARTS] = td_vec_load(b + j % PARTS * width + j / PARTS * TD_LANES);
    TD_UNROLL
    for (int i = 0; i < rows; i++) {
        td_quads x;
        TD_UNROLL
        for (int part = 0; part < PARTS; part++)
            x.part[part] = td_vec_splat(a[i * A_ROW + part * MOST_QUADS]);
        TD_UNROLL
        for (int j = 0; j < vectors; j++)
            sums[i][j] = td_quads_add(sums[i][j], x, row[j]);
    }
}

TD_INLINE void sum_tile(tile sums, const td_strip *s, int64_t t, int rows, int vectors)
{
    const int64_t width = vectors == TILE_VECTORS ? TILE_COLS : s->b.row_stride;
    const real *a = (const real *)s->a.data, *b = (const real *)s->b.data + t * s->b.panel_stride;
    const real *end = b + s->b.panel_stride - width;
    TD_UNROLL
    for (int i = 0; i < rows; i++) {
        TD_UNROLL
        for (int j = 0; j < vectors; j++)
            sums[i][j] = a[i * A_ROW + A_CORRECTION] + td_vec_load(end + j * TD_LANES);
    }
    if (t < s->ahead.tiles) {
        uintptr_t next = s->ahead.start + (uintptr_t)(t * s->ahead.tile_bytes);
        for (; b < end; a++, b += PARTS * width, next += (uintptr_t)s->ahead.step_bytes * PARTS) {
            td_prefetch((const void *)next, 0, TD_TO_L2);
            add_step(sums, rows, vectors, a, b, width);
        }
    }
    for (; end - b >= STEPS_AT_ONCE * PARTS * width;
         a += STEPS_AT_ONCE, b += STEPS_AT_ONCE * PARTS * width) {
        TD_UNROLL
        for (int i = 0; i < STEPS_AT_ONCE; i++)
            add_step(sums, rows, vectors, a + i, b + i * PARTS * width, width);
    }
    for (; b < end; a++, b += PARTS * width)
        add_step(sums, rows, vectors, a, b, width);
}

EACH_TILE(DEFINE_STRIP)

/* ---- Gathering quads. A line is a row of a or a column of b. ---- */

typedef struct lines {
    const uint8_t *data;
    int64_t count, depth;
    int64_t line_stride, term_stride;
} lines;

/* Terms past the end are zeros. */
TD_INLINE real quad_at(const lines *x, int64_t line, int64_t quad)
{
    const uint8_t *at = x->data + line * x->line_stride + quad * TD_QUAD * x->term_stride;
    int64_t terms = td_min(TD_QUAD, x->depth - quad * TD_QUAD);
    real word = 0;
    for (int64_t i = 0; i < terms; i++)
        word |= (real)at[i * x->term_stride] << 8 * i;
    return word;
}

TD_INLINE void zip_rows(real *restrict to, int64_t to_stride, const uint8_t *restrict from,
                        int64_t stride, int64_t count)
{
    for (int64_t j = 0; j < count; j++) {
        uint16_t low = (uint16_t)(from[j] | from[stride + j] << 8);
        uint16_t high = (uint16_t)(from[2 * stride + j] | from[3 * stride + j] << 8);
        to[j * to_stride] = low | (real)high << 16;
    }
}

/* Quad q of line i goes to to[i * line_stride + q * quad_stride]. */
TD_INLINE void gather(real *to, int64_t line_stride, int64_t quad_stride, const lines *x)
{
    int64_t done = x->term_stride == 1 || x->line_stride == 1 ? x->depth / TD_QUAD : 0;
    if (x->term_stride == 1) {
        for (int64_t i = 0; i < x->count; i++)
            for (int64_t q = 0; q < done; q++)
                memcpy(to + i * line_stride + q * quad_stride,
                       x->data + i * x->line_stride + q * TD_QUAD, TD_QUAD);
    } else {
        for (int64_t q = 0; q < done; q++)
            zip_rows(to + q * quad_stride, line_stride, x->data + q * TD_QUAD * x->term_stride,
                     x->term_stride, x->count);
    }
    for (int64_t q = done; q * TD_QUAD < x->depth; q++)
        for (int64_t i = 0; i < x->count; i++)
            to[i * line_stride + q * quad_stride] = quad_at(x, i, q);
}

/* ---- Packing ---- */

/* Stores the parts of a vector of quads, `stride` apart. */
TD_INLINE td_quads put_parts(real *to, int64_t stride, td_vec bytes)
{
    td_quads quads = td_quads_of(bytes);
    TD_UNROLL
    for (int part = 0; part < PARTS; part++)
        td_vec_store(to + part * stride, quads.part[part]);
    return quads;
}

/* `from` may be `to`. It has `whole` vectors of quads, and `last` is one more. */
TD_INLINE void finish_row(real *to, const void *from, int64_t whole, td_vec last, flips flip)
{
    td_quads a_zero = td_quads_of(td_vec_splat(flip.a)), b_zero = td_quads_of(td_vec_splat(flip.b));
    td_vec sum = {0};
    for (int64_t i = 0; i < whole; i++) {
        td_vec bytes;
        memcpy(&bytes, (const char *)from + i * TD_VECTOR_BYTES, sizeof bytes);
        sum = td_quads_add(sum, put_parts(to + i * TD_LANES, MOST_QUADS, bytes ^ flip.a), b_zero);
    }
    sum = td_quads_add(sum, put_parts(to + whole * TD_LANES, MOST_QUADS, last ^ flip.a), b_zero);
    td_vec zeros = td_quads_add(td_vec_splat(0), a_zero, b_zero);
    to[A_CORRECTION] = td_vec_sum(zeros * (real)(whole + 1) - sum);
}

static td_matrix pack_a(real *to, const td_matrix *from, int64_t rows, int64_t depth, flips flip)
{
    const lines x = {(const uint8_t *)from->data, rows, depth, from->row_stride, from->col_stride};
    const int64_t whole = (depth - 1) / TD_VECTOR_BYTES, done = whole * TD_VECTOR_BYTES;
    const bool in_place = x.term_stride != 1 || depth % TD_VECTOR_BYTES;
    for (int64_t i = 0; in_place && i < rows; i++)
        td_vec_store(to + i * A_ROW + whole * TD_LANES, td_vec_splat(0));
    if (in_place)
        gather(to, A_ROW, 1, &x);
    for (int64_t i = 0; i < rows; i++) {
        const uint8_t *row =
            in_place ? (const uint8_t *)(to + i * A_ROW) : x.data + i * x.line_stride;
        for (int64_t at = 0; x.term_stride == 1 && at < depth; at += 64)
            td_prefetch(x.data, (i + rows) * x.line_stride + at, TD_TO_L2);
        td_vec last;
        memcpy(&last, row + done, sizeof last);
        finish_row(to + i * A_ROW, row, whole, last, flip);
    }
    return (td_matrix){(const char *)to, A_ROW, 1};
}

static void finish_columns(real *to, int64_t width, int64_t quads, flips flip)
{
    td_quads a_zero = td_quads_of(td_vec_splat(flip.a));
    td_vec sum = {0};
    for (int64_t q = 0; q < quads; q++, to += PARTS * width)
        sum = td_quads_add(sum, a_zero, put_parts(to, width, td_vec_load(to) ^ flip.b));
    td_vec_store(to, -sum);
}

/* The whole panels of a row-major b, a few rows at a time, so that each is read as one stream. */
static void gather_across(const td_panels *to, const lines *x, int64_t panels)
{
    for (int64_t q = 0; q < x->depth / TD_QUAD; q++)
        for (int64_t j = 0; j < panels; j++)
            zip_rows((real *)to->data + j * to->panel_stride + q * B_STEP, 1,
                     x->data + q * TD_QUAD * x->term_stride + j * TILE_COLS, x->term_stride,
                     TILE_COLS);
}

static void pack_b(const td_panels *to, const td_matrix *from, int64_t rows, int64_t cols,
                   flips flip)
{
    const lines all = {(const uint8_t *)from->data, cols, rows, from->col_stride, from->row_stride};
    const int64_t width = to->row_stride, quads = td_ceil_div(rows, TD_QUAD);
    const int64_t across = all.line_stride == 1 ? cols / TILE_COLS : 0;
    gather_across(to, &all, across);
    for (int64_t j = 0; j * width < cols; j++) {
        real *panel = (real *)to->data + j * to->panel_stride;
        int64_t done = j < across ? rows / TD_QUAD : 0;
        lines rest = all;
        rest.count = td_min(width, cols - j * width);
        if (rest.count < width)
            memset(panel, 0, (size_t)to->panel_stride * sizeof(real));
        if (done < quads) {
            rest.data += j * width * all.line_stride + done * TD_QUAD * all.term_stride;
            rest.depth -= done * TD_QUAD;
            gather(panel + done * PARTS * width, 1, PARTS * width, &rest);
        }
        for (int64_t col = 0; col < rest.count; col += TD_LANES)
            finish_columns(panel + col, width, quads, flip);
    }
}

/* ---- A vector times a matrix ---- */

TD_INLINE int16_t term(const char *data, int64_t index, bool is_signed)
{
    return is_signed ? (int16_t)((const int8_t *)data)[index]
                     : (int16_t)((const uint8_t *)data)[index];
}

TD_INLINE void dot_columns(const td_product *p, const int16_t *x, int64_t first, int count,
                           bool b_signed)
{
    const char *b = p->b.data + first * p->b.col_stride;
    int32_t sums[ROWS_AT_ONCE] = {0}; /* cannot overflow within TD_MOST_DOT_DEPTH */
    for (int64_t i = 0; i < p->k; i++) {
        TD_UNROLL
        for (int j = 0; j < count; j++)
            sums[j] += x[i] * term(b, j * p->b.col_stride + i, b_signed);
    }
    real *c = (real *)p->c + first;
    for (int j = 0; j < count; j++)
        c[j] = (p->accumulate ? c[j] : 0) + (real)sums[j];
}

TD_INLINE void dots(const td_product *p, bool a_signed, bool b_signed)
{
    int16_t x[TD_MOST_DOT_DEPTH];
    for (int64_t i = 0; i < p->k; i++)
        x[i] = term(p->a.data, i * p->a.col_stride, a_signed);
    int64_t j = 0;
    for (; j + ROWS_AT_ONCE <= p->n; j += ROWS_AT_ONCE)
        dot_columns(p, x, j, ROWS_AT_ONCE, b_signed);
    for (; j < p->n; j++)
        dot_columns(p, x, j, 1, b_signed);
}

TD_INLINE void add_scaled_rows(const td_product *p, real *restrict sums, int64_t first, int count,
                               bool a_signed, bool b_signed)
{
    const int64_t n = p->n, stride = p->b.row_stride;
    const char *b = p->b.data + first * stride;
    int16_t x[ROWS_AT_ONCE];
    for (int i = 0; i < count; i++)
        x[i] = term(p->a.data, (first + i) * p->a.col_stride, a_signed);
    for (int64_t j = 0; j < n; j++) {
        TD_UNROLL
        for (int i = 0; i < count; i++) {
            int product = x[i] * term(b, i * stride + j, b_signed);
            sums[j] += a_signed || b_signed ? (real)(int16_t)product : (uint16_t)product;
        }
    }
}

TD_INLINE void axpys(const td_product *p, real *sums, bool a_signed, bool b_signed)
{
    memset(sums, 0, (size_t)p->n * sizeof(real));
    int64_t i = 0;
    for (; i + ROWS_AT_ONCE <= p->k; i += ROWS_AT_ONCE)
        add_scaled_rows(p, sums, i, ROWS_AT_ONCE, a_signed, b_signed);
    for (; i < p->k; i++)
        add_scaled_rows(p, sums, i, 1, a_signed, b_signed);
    put_row((real *)p->c, sums, p->n, p->accumulate);
}

/* ---- The tables ---- */

#define EACH_PAIR(X) X(0, 0) X(0, 1) X(1, 0) X(1, 1)

#define DEFINE_PAIR(A, B)                                                                        \
    static td_matrix pack_a_##A##B(void *to, const td_matrix *from, int64_t rows, int64_t depth) \
    {                                                                                            \
        return pack_a(to, from, rows, depth, flips_for(A, B));                                   \
    }                                                                                            \
    static void pack_b_##A##B(const td_panels *to, const td_matrix *from, int64_t rows,          \
                              int64_t cols)                                                      \
    {                                                                                            \
        pack_b(to, from, rows, cols, flips_for(A, B));                                           \
    }                                                                                            \
    static void dots_##A##B(const td_product *p)                                                 \
    {                                                                                            \
        dots(p, A, B);                                                                           \
    }                                                                                            \
    static void axpys_##A##B(const td_product *p, void *sums)                                    \
    {                                                                                            \
        axpys(p, sums, A, B);                                                                    \
    }

#define LIST_PAIR(A, B)                                                         \
    [A][B] = {                                                                  \
        .size = sizeof(real),                                                   \
        .operand_size = 1,                                                      \
        .lanes = TD_LANES,                                                      \
        .tile_rows = TILE_ROWS,                                                 \
        .tile_cols = TILE_COLS,                                                 \
        .most_depth = MOST_DEPTH,                                               \
        .price = PARTS / 4.0,                                                   \
        .block_bytes = TD_VECTOR_BYTES == 64 ? TD_MOST_BLOCK_BYTES : 260 << 10, \
        .strips = {EACH_TILE(LIST_STRIP)},                                      \
        .pack = pack_b_##A##B,                                                  \
        .quad_rows = PARTS,                                                     \
        .pack_quads_of_a = pack_a_##A##B,                                       \
        .dots = dots_##A##B,                                                    \
        .axpys = axpys_##A##B,                                                  \
        .add = add,                                                             \
    },

EACH_PAIR(DEFINE_PAIR)

const td_gemm_byte_kernels TABLE = {{EACH_PAIR(LIST_PAIR)}};
