/* The GEMM's inner loops: register tiles, packing, the matrix-vector forms and tiny products.
 * They also serve int32 and int64, for which `real` is an unsigned integer. */
#define TILE_ROWS TD_TILE_ROWS

#include "core/kernel/gemm_tile.h"

enum {
    STEPS_AT_ONCE = 4 / TILE_VECTORS, /* along k, so that a turn of the loop is 24 FMAs */
    DENSE_STEPS = 4,
    BAND = 8, /* rows that are packed together */
    DOTS_AT_ONCE = 4,
    AXPYS_AT_ONCE = 8,
    TINY_AT_ONCE = 16 /* products, which stay in L1 */
};

/* ---- Tiles ---- */

/* Where a tile has got to in k. Two pointers reach six rows of a with x86's scaled indices. */
typedef struct cursor {
    const real *upper, *lower, *b;
    int64_t a_row_bytes;
    uintptr_t ahead, ahead_step;
} cursor;

/* Of the column of a and the row of b that lie so many elements past the cursor. */
TD_INLINE void add_outer_product(tile sums, int rows, int vectors, cursor *at, int a_offset,
                                 int b_offset)
{
    td_vec row[TILE_VECTORS];
    TD_UNROLL
    for (int j = 0; j < vectors; j++)
        row[j] = td_vec_load(at->b + b_offset + j * TD_LANES);
    TD_UNROLL
    for (int i = 0; i < rows; i++) {
        const char *a = (const char *)(i < 3 ? at->upper : at->lower) + i % 3 * at->a_row_bytes;
        td_vec x = td_vec_splat(((const real *)a)[a_offset]);
        TD_UNROLL
        for (int j = 0; j < vectors; j++)
            sums[i][j] = td_vec_add_product(sums[i][j], x, row[j]);
    }
}

TD_INLINE void move_on(cursor *at, int rows, int64_t a_step, int64_t b_step)
{
    at->b = advance(at->b, b_step);
    at->upper = advance(at->upper, a_step);
    if (rows > 3)
        at->lower = advance(at->lower, a_step);
}

TD_INLINE void fetch_ahead(cursor *at)
{
    td_prefetch((const void *)at->ahead, 0, TD_TO_L2);
    at->ahead += at->ahead_step;
}

/* Each of these two returns the steps that are left over. */
TD_INLINE int64_t sum_strided(tile sums, const td_strip *s, int rows, int vectors, cursor *at,
                              int64_t left, bool fetching)
{
    const int64_t a_step = s->a.col_stride, b_step = s->b.row_stride;
    for (; left >= STEPS_AT_ONCE; left -= STEPS_AT_ONCE) {
        if (fetching)
            fetch_ahead(at);
        TD_UNROLL
        for (int p = 0; p < STEPS_AT_ONCE; p++) {
            add_outer_product(sums, rows, vectors, at, 0, 0);
            move_on(at, rows, a_step, b_step);
        }
    }
    return left;
}

/* For dense rows of a and a whole packed panel. The strides fold into the addresses, which saves an
 * eighth of the instructions. That counts on a core that also decodes for another thread. */
TD_INLINE int64_t sum_dense(tile sums, int rows, cursor *at, int64_t left, bool fetching)
{
    for (; left >= DENSE_STEPS; left -= DENSE_STEPS) {
        TD_UNROLL
        for (int p = 0; p < DENSE_STEPS; p++) {
            if (fetching && p % STEPS_AT_ONCE == 0)
                fetch_ahead(at);
            __asm__("" : "+r"(at->a_row_bytes)); /* for the same reason as `advance` */
            add_outer_product(sums, rows, TILE_VECTORS, at, p, p * TILE_COLS);
        }
        move_on(at, rows, DENSE_STEPS, DENSE_STEPS * TILE_COLS);
    }
    return left;
}

TD_INLINE void sum_tile(tile sums, const td_strip *s, int64_t t, int rows, int vectors)
{
    const real *a = (const real *)s->a.data;
    cursor at = {.upper = a,
                 .lower = rows > 3 ? a + 3 * s->a.row_stride : a,
                 .b = (const real *)s->b.data + t * s->b.panel_stride,
                 .a_row_bytes = s->a.row_stride * (int64_t)sizeof(real)};
    TD_UNROLL
    for (int i = 0; i < rows; i++) {
        TD_UNROLL
        for (int j = 0; j < vectors; j++)
            sums[i][j] = td_vec_splat(0);
    }
    /* A step of a wider tile has twice the FMAs to hide its additions behind. */
    bool dense = TILE_VECTORS == 2 && rows == TILE_ROWS && vectors == TILE_VECTORS &&
                 s->a.col_stride == 1 && s->b.row_stride == TILE_COLS;
    int64_t left = s->depth;
    if (t < s->ahead.tiles) {
        at.ahead = s->ahead.start + (uintptr_t)(t * s->ahead.tile_bytes);
        at.ahead_step = (uintptr_t)s->ahead.step_bytes * STEPS_AT_ONCE;
        left = dense ? sum_dense(sums, rows, &at, left, true)
                     : sum_strided(sums, s, rows, vectors, &at, left, true);
    } else if (dense) {
        left = sum_dense(sums, rows, &at, left, false);
    }
    if (sum_strided(sums, s, rows, vectors, &at, left, false))
        add_outer_product(sums, rows, vectors, &at, 0, 0);
}

EACH_TILE(DEFINE_STRIP)

/* ---- Packing, a panel at a time. The runs are too short for the CPU to prefetch. ---- */

static void copy_rows(real *to, int64_t width, const real *from, int64_t stride, int64_t rows,
                      int64_t cols)
{
    for (int64_t i = 0; i < rows; i++, to += width, from += stride) {
        if (cols == TILE_COLS) {
            TD_UNROLL
            for (int j = 0; j < TILE_COLS; j += TD_LANES) {
                if (j % LINE == 0)
                    prefetch(from, BAND * stride + j);
                td_vec_store(to + j, td_vec_load(from + j));
            }
        } else {
            for (int64_t j = 0; j < cols; j += TD_LANES)
                td_vec_store(to + j, td_vec_load_first(from + j, lanes_left(cols - j)));
        }
    }
}

TD_INLINE void transpose_square(real *to, int64_t width, const real *from, int64_t stride, int rows,
                                int cols)
{
    td_vec v[TD_LANES];
    TD_UNROLL
    for (int j = 0; j < TD_LANES; j++)
        v[j] = j >= cols          ? td_vec_splat(0)
               : rows == TD_LANES ? td_vec_load(from + j * stride)
                                  : td_vec_load_first(from + j * stride, rows);
    td_vec_transpose(v);
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++)
        if (i < rows)
            td_vec_store(to + i * width, v[i]);
}

static void copy_columns(real *to, int64_t width, const real *from, int64_t stride, int64_t rows,
                         int64_t cols)
{
    for (int64_t j = 0; j < cols; j += TD_LANES) {
        const real *column = from + j * stride;
        int64_t i = 0;
        for (; i + TD_LANES <= rows && j + TD_LANES <= cols; i += TD_LANES) {
            for (int next = TD_LANES; next < 2 * TD_LANES && i % LINE == 0; next++)
                prefetch(column + i, next * stride);
            transpose_square(to + i * width + j, width, column + i, stride, TD_LANES, TD_LANES);
        }
        for (; i < rows; i += TD_LANES)
            transpose_square(to + i * width + j, width, column + i, stride, lanes_left(rows - i),
                             lanes_left(cols - j));
    }
}

static void copy_elements(real *to, int64_t width, const real *from, const td_matrix *layout,
                          int64_t rows, int64_t cols)
{
    for (int64_t i = 0; i < rows; i++, to += width) {
        td_vec_store(to + (cols - 1) / TD_LANES * TD_LANES, td_vec_splat(0));
        for (int64_t j = 0; j < cols; j++)
            to[j] = from[i * layout->row_stride + j * layout->col_stride];
    }
}

static void pack(const td_panels *to, const td_matrix *from, int64_t rows, int64_t cols)
{
    /* A few dense rows at a time go to all panels, so that each is read as one stream. */
    int64_t width = to->row_stride, band = from->col_stride == 1 ? BAND : rows;
    for (int64_t i = 0; i < rows; i += band) {
        real *panel = (real *)to->data + i * width;
        for (int64_t j = 0; j < cols; j += width, panel += to->panel_stride) {
            const real *at = (const real *)from->data + i * from->row_stride + j * from->col_stride;
            int64_t height = td_min(band, rows - i), count = td_min(width, cols - j);
            if (from->col_stride == 1)
                copy_rows(panel, width, at, from->row_stride, height, count);
            else if (from->row_stride == 1)
                copy_columns(panel, width, at, from->col_stride, height, count);
            else
                copy_elements(panel, width, at, from, height, count);
        }
    }
}

/* ---- A vector times a matrix ----
 *
 * The lines that are read together lie `apart` lines from each other. Short neighbours would make
 * one stream, and the CPU fetches several streams faster than one. */

/* Each column's arithmetic is the same whatever `count` is. */
TD_INLINE void dot_columns(const td_product *p, int64_t first, int count, int64_t apart)
{
    const int64_t k = p->k, stride = apart * p->b.col_stride;
    const real *x = (const real *)p->a.data, *b = (const real *)p->b.data + first * p->b.col_stride;
    td_vec even[DOTS_AT_ONCE] = {0}, odd[DOTS_AT_ONCE] = {0};
    int64_t i = 0;
    for (; i + 2 * TD_LANES <= k; i += 2 * TD_LANES) {
        td_vec x0 = td_vec_load(x + i), x1 = td_vec_load(x + i + TD_LANES);
        TD_UNROLL
        for (int j = 0; j < count; j++) {
            even[j] = td_vec_fma(x0, td_vec_load(b + j * stride + i), even[j]);
            odd[j] = td_vec_fma(x1, td_vec_load(b + j * stride + i + TD_LANES), odd[j]);
        }
    }
    for (; i < k; i += TD_LANES) {
        int lanes = lanes_left(k - i);
        td_vec x0 = td_vec_load_first(x + i, lanes);
        TD_UNROLL
        for (int j = 0; j < count; j++)
            even[j] = td_vec_fma(x0, td_vec_load_first(b + j * stride + i, lanes), even[j]);
    }
    real *c = (real *)p->c + first;
    TD_UNROLL
    for (int j = 0; j < count; j++)
        c[j * apart] = (p->accumulate ? c[j * apart] : 0) + td_vec_sum(even[j] + odd[j]);
}

static void dots(const td_product *p)
{
    int64_t apart = p->n / DOTS_AT_ONCE;
    for (int64_t j = 0; j < apart; j++)
        dot_columns(p, j, DOTS_AT_ONCE, apart);
    for (int64_t j = apart * DOTS_AT_ONCE; j < p->n; j++)
        dot_columns(p, j, 1, 0);
}

TD_INLINE void add_scaled_rows(const td_product *p, real *sums, int64_t first, int count,
                               int64_t apart)
{
    const int64_t n = p->n, stride = apart * p->b.row_stride;
    const real *b = (const real *)p->b.data + first * p->b.row_stride;
    td_vec x[AXPYS_AT_ONCE];
    TD_UNROLL
    for (int i = 0; i < count; i++)
        x[i] = td_vec_splat(((const real *)p->a.data)[(first + i * apart) * p->a.col_stride]);
    int64_t j = 0;
    for (; j + TD_LANES <= n; j += TD_LANES) {
        td_vec sum = td_vec_load(sums + j);
        TD_UNROLL
        for (int i = 0; i < count; i++)
            sum = td_vec_fma(x[i], td_vec_load(b + i * stride + j), sum);
        td_vec_store(sums + j, sum);
    }
    if (j < n) {
        td_vec sum = td_vec_load(sums + j);
        TD_UNROLL
        for (int i = 0; i < count; i++)
            sum = td_vec_fma(x[i], td_vec_load_first(b + i * stride + j, (int)(n - j)), sum);
        td_vec_store(sums + j, sum);
    }
}

static void axpys(const td_product *p, void *sums)
{
    memset(sums, 0, (size_t)td_round_up(p->n, TD_LANES) * sizeof(real));
    int64_t apart = p->k / AXPYS_AT_ONCE;
    for (int64_t i = 0; i < apart; i++)
        add_scaled_rows(p, sums, i, AXPYS_AT_ONCE, apart);
    for (int64_t i = apart * AXPYS_AT_ONCE; i < p->k; i++)
        add_scaled_rows(p, sums, i, 1, 0);
    put_row((real *)p->c, sums, p->n, p->accumulate);
}

/* ---- Tiny products, element by element. The batch is the inner loop, as it alone is long. ---- */

/* One element of each product. `a` and `b` are at its row and column in the first. */
TD_INLINE void tiny_sums(const td_product *p, int64_t k, real *c, const real *a, const real *b,
                         int64_t count, int64_t a_step, int64_t b_step)
{
    const int64_t along_a = p->a.col_stride, along_b = p->b.row_stride, c_step = p->m * p->n;
    for (; count > 0; count--, c += c_step, a = advance(a, a_step), b = advance(b, b_step)) {
        real sum = 0;
        for (int64_t l = 0; l < k; l++)
            sum += a[l * along_a] * b[l * along_b];
        *c = sum;
    }
}

TD_INLINE void tiny_of_depth(const td_product *p, int64_t k, int64_t count, int64_t a_step,
                             int64_t b_step)
{
    for (int64_t item = 0; item < count; item += TINY_AT_ONCE)
        for (int64_t i = 0; i < p->m; i++)
            for (int64_t j = 0; j < p->n; j++)
                tiny_sums(p, k, (real *)p->c + (item * p->m + i) * p->n + j,
                          (const real *)p->a.data + item * a_step + i * p->a.row_stride,
                          (const real *)p->b.data + item * b_step + j * p->b.col_stride,
                          td_min(count - item, TINY_AT_ONCE), a_step, b_step);
}

/* A constant depth unrolls the sum. */
static void tiny(const td_product *first, int64_t count, int64_t a_step, int64_t b_step)
{
    if (first->k == 1)
        tiny_of_depth(first, 1, count, a_step, b_step);
    else if (first->k == 2)
        tiny_of_depth(first, 2, count, a_step, b_step);
    else if (first->k == 3)
        tiny_of_depth(first, 3, count, a_step, b_step);
    else if (first->k == 4)
        tiny_of_depth(first, 4, count, a_step, b_step);
    else
        tiny_of_depth(first, first->k, count, a_step, b_step);
}

const td_gemm_kernels TD_VARIANT(td_gemm_kernels) = {
    .size = sizeof(real),
    .operand_size = sizeof(real),
    .tile_rows = TILE_ROWS,
    .most_depth = TD_MOST_DEPTH,
    .price = (real)0.5 > 0 ? 1 : sizeof(real) * sizeof(real) / 8,
    .lanes = TD_LANES,
    .tile_cols = TILE_COLS,
    .block_bytes = TD_VECTOR_BYTES == 64 ? TD_MOST_BLOCK_BYTES : 256 << 10,
    .strips = {EACH_TILE(LIST_STRIP)},
    .pack = pack,
    .dots = dots,
    .axpys = axpys,
    .tiny = tiny,
    .add = add,
};
