/* The pieces of a Winograd convolution. With d a 4 x 4 window of the input and g a kernel,
 *     tile = A' [the sum over channels of (B' d B) * (G g G')] A
 * so each of the 16 points has a matrix product of its own. The weight's gradient is the transpose:
 *     dg = G' [the sum over tiles of (B' d B) * (A dtile A')] G
 * Channels or filters lie along the vectors, which makes every transform plain arithmetic. */
#include "core/kernel/winograd.h"

#include "core/base/pool.h"
#include "core/kernel/prefetch.h"
#include "core/kernel/simd/simd.h"

enum {
    POINTS = 16,
    TAPS = 9,
    TILES = TD_WINOGRAD_TILES,
    DEPTH = 256 / sizeof(real),
    ROW = DEPTH / TD_LANES, /* the vectors of a tile's channels */
    PANEL = 2,              /* vectors of filters */
    MOST_ROWS = 6,
    LINE = 64 / sizeof(td_vec), /* after each point, which spreads the points over the cache */
    WINDOW_POINT = TILES * ROW + LINE,
    PANEL_POINT = TILES * PANEL + LINE,
    SUM_POINT = TD_WINOGRAD_SUM_BYTES / sizeof(td_vec) + LINE
};

typedef struct scratch {
    td_vec windows[POINTS * WINDOW_POINT]; /* [point, tile, channel] */
    td_vec panel[POINTS * PANEL_POINT];    /* [point, channel or tile, filter] */
    td_vec sums[POINTS * SUM_POINT];       /* [point, panel, tile or channel, filter] */
    td_vec staged[TILES * TAPS];           /* pixels or taps, on their way in or out */
} scratch;

_Static_assert(sizeof(scratch) <= TD_SCRATCH_BYTES, "a piece works in its scratch");

/* ---- Between planes and lanes ---- */

/* Lane i has the plane at data + i * stride. Spare lanes repeat the last plane, and are not stored.
 */
typedef struct planes {
    real *data;
    int64_t stride, count;
} planes;

TD_INLINE void move_square(td_vec *vectors, planes p, int64_t at, int count, bool store)
{
    td_vec v[TD_LANES];
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++) {
        const real *from = p.data + at + (store ? 0 : i) * p.stride;
        if (store)
            v[i] = vectors[i < count ? i : 0];
        else
            v[i] = count == TD_LANES ? td_vec_load(from) : td_vec_load_first(from, count);
    }
    td_vec_transpose(v);
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++) {
        if (store && i < p.count)
            td_vec_store_first(p.data + at + i * p.stride, v[i], count);
        else if (!store && i < count)
            vectors[i] = v[i];
    }
}

/* The last square of a dense run overlaps the one before it. */
TD_INLINE void move_run(td_vec *vectors, planes p, int64_t at, int64_t count, bool store)
{
    if (count < TD_LANES)
        move_square(vectors, p, at, (int)count, store);
    for (int64_t next = 0; count >= TD_LANES && next < count; next += TD_LANES) {
        int64_t i = td_min(next, count - TD_LANES);
        move_square(vectors + i, p, at + i, TD_LANES, store);
    }
}

static void load_run(td_vec *vectors, planes p, int64_t at, int64_t count, int64_t step)
{
    if (step == 1 && p.count >= TD_LANES)
        move_run(vectors, p, at, count, false);
    else
        for (int64_t i = 0; i < count; i++)
            for (int lane = 0; lane < TD_LANES; lane++)
                vectors[i][lane] = p.data[at + i * step + td_min(lane, p.count - 1) * p.stride];
}

static void store_run(td_vec *vectors, planes p, int64_t at, int64_t count)
{
    move_run(vectors, p, at, count, true);
}

static planes planes_of(const td_view *view, int64_t image, int64_t channel)
{
    const int64_t *s = view->strides;
    return (planes){(real *)view->data + image * s[0] + channel * s[1], s[1],
                    view->shape.dims[1] - channel};
}

/* Stages a box of one image, by [row, col], with zeros where it lies outside. */
static void load_pixels(td_vec *to, const td_view *view, planes p, td_range rows, td_range cols)
{
    const int64_t *dims = view->shape.dims, *s = view->strides;
    int64_t first = td_steps_below(0, cols.start, 1, cols.count);
    int64_t last = td_steps_below(dims[3], cols.start, 1, cols.count);
    for (int64_t row = rows.start; row < rows.start + rows.count; row++, to += cols.count) {
        int64_t end = row >= 0 && row < dims[2] ? last : first;
        for (int64_t i = 0; i < first; i++)
            to[i] = (td_vec){0};
        if (first < end)
            load_run(to + first, p, row * s[2] + (cols.start + first) * s[3], end - first, s[3]);
        for (int64_t i = end; i < cols.count; i++)
            to[i] = (td_vec){0};
    }
}

/* The pixels that a box of tiles covers along an axis, with `halo` more. */
static td_range pixels_of(const td_box *tiles, int axis, int64_t padding, int64_t halo)
{
    return (td_range){2 * tiles->start[axis] - padding, 2 * tiles->count[axis] + halo};
}

/* ---- The transforms ---- */

typedef enum matrix {
    B_TRANSPOSED, /* 4 values to 4 */
    G,            /* 3 to 4 */
    A,            /* 2 to 4 */
    G_TRANSPOSED,
    A_TRANSPOSED
} matrix;

TD_INLINE void multiply_by(matrix m, const td_vec x[4], td_vec y[4])
{
    const real half = 0.5F;
    if (m == B_TRANSPOSED) {
        y[0] = x[0] - x[2], y[1] = x[1] + x[2], y[2] = x[2] - x[1], y[3] = x[3] - x[1];
    } else if (m == G) {
        td_vec ends = (x[0] + x[2]) * half, middle = x[1] * half;
        y[0] = x[0], y[1] = ends + middle, y[2] = ends - middle, y[3] = x[2];
    } else if (m == A) {
        y[0] = x[0], y[1] = x[0] + x[1], y[2] = x[0] - x[1], y[3] = x[1];
    } else if (m == G_TRANSPOSED) {
        td_vec shared = (x[1] + x[2]) * half;
        y[0] = x[0] + shared, y[1] = (x[1] - x[2]) * half, y[2] = shared + x[3];
    } else {
        y[0] = x[0] + x[1] + x[2], y[1] = x[1] - x[2] + x[3];
    }
}

/* A square of vectors. */
typedef struct square {
    td_vec *data;
    int64_t row_stride, col_stride;
} square;

TD_INLINE square points_at(td_vec *data, int64_t stride)
{
    return (square){data, 4 * stride, stride};
}

/* to = m from m' */
TD_INLINE void transform(matrix m, square to, square from)
{
    const int in = m == G ? 3 : m == A ? 2 : 4;
    const int out = m == G_TRANSPOSED ? 3 : m == A_TRANSPOSED ? 2 : 4;
    td_vec x[4], y[4], half_way[4][4];
    TD_UNROLL
    for (int row = 0; row < in; row++) {
        TD_UNROLL
        for (int col = 0; col < in; col++)
            x[col] = from.data[row * from.row_stride + col * from.col_stride];
        multiply_by(m, x, half_way[row]);
    }
    TD_UNROLL
    for (int col = 0; col < out; col++) {
        TD_UNROLL
        for (int row = 0; row < in; row++)
            x[row] = half_way[row][col];
        multiply_by(m, x, y);
        TD_UNROLL
        for (int row = 0; row < out; row++)
            to.data[row * to.row_stride + col * to.col_stride] = y[row];
    }
}

/* For a vector of channels: the windows of the input, or else the tiles of the output. */
TD_INLINE void transform_pixels(matrix m, const td_winograd *w, const td_box *tiles,
                                int64_t channel, td_vec *to, scratch *s)
{
    const bool windows = m == B_TRANSPOSED;
    const td_view *view = windows ? &w->input : &w->output;
    td_range rows = pixels_of(tiles, 1, windows * w->padding[0], windows ? 2 : 0);
    td_range cols = pixels_of(tiles, 2, windows * w->padding[1], windows ? 2 : 0);
    for (int64_t image = tiles->start[0]; image < tiles->start[0] + tiles->count[0]; image++) {
        load_pixels(s->staged, view, planes_of(view, image, channel), rows, cols);
        for (int64_t row = 0; row < tiles->count[1]; row++)
            for (int64_t col = 0; col < tiles->count[2]; col++, to += windows ? ROW : PANEL)
                transform(m, points_at(to, windows ? WINDOW_POINT : PANEL_POINT),
                          (square){s->staged + 2 * (row * cols.count + col), cols.count, 1});
    }
}

static void transform_windows(const td_winograd *w, const td_box *tiles, td_range channels,
                              scratch *s)
{
    for (int64_t i = 0; i * TD_LANES < channels.count; i++)
        transform_pixels(B_TRANSPOSED, w, tiles, channels.start + i * TD_LANES, s->windows + i, s);
}

/* For a vector of filters. */
static void transform_kernels(const td_winograd *w, int64_t filter, td_range channels, td_vec *to,
                              scratch *s)
{
    const int64_t *strides = w->weight.strides, taps = channels.count * TAPS;
    planes p = {(real *)w->weight.data + filter * strides[0] + channels.start * strides[1],
                strides[0], w->weight.shape.dims[0] - filter};
    int64_t run = strides[2] != 3 * strides[3] ? 3 : strides[1] != TAPS * strides[3] ? TAPS : taps;
    for (int64_t i = 0; i < taps; i += run)
        load_run(s->staged + i, p, i / TAPS * strides[1] + i % TAPS / 3 * strides[2], run,
                 strides[3]);
    for (td_vec *g = s->staged; g < s->staged + taps; g += TAPS, to += PANEL)
        transform(G, points_at(to, PANEL_POINT),
                  w->flipped ? (square){g + TAPS - 1, -3, -1} : (square){g, 3, 1});
}

/* ---- The products ---- */

/* The windows, or their transpose, times the panel. */
typedef struct product {
    int64_t rows, depth;
    td_vec *sums;
    bool accumulate;
    /* Kernels to prefetch, which need not be valid memory: bytes by point, and by term. */
    uintptr_t ahead, ahead_point, ahead_term;
} product;

TD_INLINE void multiply_tile(const product *p, const real *a, const td_vec *b, td_vec *c, int rows,
                             bool transposed, const uintptr_t *ahead)
{
    td_vec sums[MOST_ROWS * PANEL];
    TD_UNROLL
    for (int i = 0; i < rows * PANEL; i++)
        sums[i] = (td_vec){0};
    const td_vec *end = b + p->depth * PANEL;
    uintptr_t next = ahead ? *ahead : 0;
    do {
        if (ahead)
            td_prefetch((const void *)(next += p->ahead_term), 0, TD_TO_L2);
        td_vec left = b[0], right = b[1];
        TD_UNROLL
        for (int i = 0; i < rows; i++) {
            td_vec x = td_vec_splat(a[transposed ? i : i * DEPTH]);
            sums[2 * i] = td_vec_add_product(sums[2 * i], x, left);
            sums[2 * i + 1] = td_vec_add_product(sums[2 * i + 1], x, right);
        }
        a += transposed ? DEPTH : 1;
    } while ((b += PANEL) < end);
    if (p->accumulate) {
        TD_UNROLL
        for (int i = 0; i < rows * PANEL; i++)
            sums[i] += c[i];
    }
    TD_UNROLL
    for (int i = 0; i < rows * PANEL; i++)
        c[i] = sums[i];
}

/* Rows are shared out evenly, as a tile of fewer than four would leave the multipliers idle. */
TD_INLINE void multiply(const product *p, const scratch *s, bool transposed)
{
    const int64_t strips = td_ceil_div(p->rows, MOST_ROWS), height = p->rows / strips;
    const int64_t tall = p->rows % strips;
    for (int point = 0; point < POINTS; point++) {
        const real *a = (const real *)(s->windows + point * WINDOW_POINT);
        const td_vec *b = s->panel + point * PANEL_POINT;
        td_vec *c = p->sums + point * SUM_POINT;
        const uintptr_t ahead = p->ahead + point * p->ahead_point;
        for (int64_t strip = 0, left = p->rows, rows; left; left -= rows, strip++) {
            rows = height < 4 ? 1 : height + (strip < tall);
            if (strip == 0 && !transposed && rows == 6)
                multiply_tile(p, a, b, c, 6, transposed, &ahead);
            else if (rows == 6)
                multiply_tile(p, a, b, c, 6, transposed, NULL);
            else if (rows == 5)
                multiply_tile(p, a, b, c, 5, transposed, NULL);
            else if (rows == 4)
                multiply_tile(p, a, b, c, 4, transposed, NULL);
            else
                multiply_tile(p, a, b, c, 1, transposed, NULL);
            a += rows * (transposed ? 1 : DEPTH);
            c += rows * PANEL;
        }
    }
}

/* Out of line, or gcc runs short of registers. */
static __attribute__((noinline)) void sum_over_channels(product p, const scratch *s)
{
    multiply(&p, s, false);
}

static __attribute__((noinline)) void sum_over_tiles(product p, const scratch *s)
{
    multiply(&p, s, true);
}

/* ---- Results ---- */

/* Where a vector of filters has its sums, in panels of `rows`. */
static td_vec *sums_of(scratch *s, int64_t vector, int64_t rows)
{
    return s->sums + vector / PANEL * rows * PANEL + vector % PANEL;
}

/* Adds `bias`, and says whether all are then finite. */
static bool finish(td_vec *values, int64_t count, td_vec bias)
{
    td_vec zeros = {0};
    for (int64_t i = 0; i < count; i++) {
        values[i] += bias;
        zeros += values[i] * 0;
    }
    return td_vec_sum(zeros) == 0;
}

static bool put_tiles(const td_winograd *w, const td_box *tiles, int64_t filter, td_vec *sums,
                      scratch *s)
{
    const int64_t *dims = w->output.shape.dims;
    td_range rows = pixels_of(tiles, 1, 0, 0), cols = pixels_of(tiles, 2, 0, 0);
    td_vec bias = {0};
    for (int lane = 0; w->bias && lane < td_min(TD_LANES, dims[1] - filter); lane++)
        bias[lane] = ((const real *)w->bias->data)[(filter + lane) * w->bias->strides[0]];
    bool finite = true;
    for (int64_t image = tiles->start[0]; image < tiles->start[0] + tiles->count[0]; image++) {
        planes p = planes_of(&w->output, image, filter);
        for (int64_t row = rows.start; row < rows.start + rows.count; row += 2) {
            for (int64_t col = 0; col < cols.count; col += 2, sums += PANEL)
                transform(A_TRANSPOSED, (square){s->staged + col, cols.count, 1},
                          points_at(sums, SUM_POINT));
            finite &= finish(s->staged, 2 * cols.count, bias);
            for (int64_t i = 0; i < 2 && row + i < dims[2]; i++)
                store_run(s->staged + i * cols.count, p, (row + i) * dims[3] + cols.start,
                          td_min(cols.count, dims[3] - cols.start));
        }
    }
    return finite;
}

/* A panel's spare vector repeats the one before it. */
static int64_t filter_at(td_range filters, int64_t vector)
{
    return filters.start + td_min(vector, (filters.count - 1) / TD_LANES) * TD_LANES;
}

/* A panel's kernels are too many short runs for the CPU to prefetch. */
static void look_ahead(product *p, const td_view *weight, int64_t filter, int64_t channel)
{
    uintptr_t by_filter = (uintptr_t)weight->strides[0] * sizeof(real);
    p->ahead_term = (uintptr_t)weight->strides[1] * sizeof(real);
    p->ahead_point = by_filter * td_ceil_div(PANEL * TD_LANES, POINTS);
    p->ahead = (uintptr_t)weight->data + filter * by_filter + channel * p->ahead_term;
}

static bool compute_output(const td_winograd *w, const td_box *tiles, td_range filters,
                           void *memory)
{
    scratch *s = memory;
    const int64_t count = td_volume(tiles->count), all = w->weight.shape.dims[1];
    const int64_t vectors = td_ceil_div(filters.count, TD_LANES);
    for (int64_t done = 0; done < all; done += DEPTH) {
        td_range channels = {done, td_min(DEPTH, all - done)};
        transform_windows(w, tiles, channels, s);
        for (int64_t v = 0; v < vectors; v += PANEL) {
            for (int i = 0; i < PANEL; i++)
                transform_kernels(w, filter_at(filters, v + i), channels, s->panel + i, s);
            product p = {count, channels.count, sums_of(s, v, count), .accumulate = done > 0};
            bool last = v + PANEL >= vectors;
            look_ahead(&p, &w->weight, filter_at(filters, last ? 0 : v + PANEL),
                       done + last * DEPTH);
            sum_over_channels(p, s);
        }
    }
    bool finite = true;
    for (int64_t v = 0; v < vectors; v++)
        finite &= put_tiles(w, tiles, filter_at(filters, v), sums_of(s, v, count), s);
    return finite;
}

static bool compute_weight(const td_winograd *w, td_range parts, td_range channels,
                           td_range filters, void *weight, void *memory)
{
    scratch *s = memory;
    const int64_t *dims = w->weight.shape.dims, vectors = td_ceil_div(filters.count, TD_LANES);
    const int64_t rows = channels.count, stride = dims[1] * TAPS;
    for (int64_t part = 0; part < parts.count; part++) {
        td_box tiles = td_cut_part(&w->tiles, parts.start + part);
        transform_windows(w, &tiles, channels, s);
        for (int64_t v = 0; v < vectors; v += PANEL) {
            for (int i = 0; i < PANEL; i++)
                transform_pixels(A, w, &tiles, filter_at(filters, v + i), s->panel + i, s);
            sum_over_tiles((product){rows, td_volume(tiles.count), sums_of(s, v, rows),
                                     .accumulate = part > 0},
                           s);
        }
    }
    bool finite = true;
    for (int64_t v = 0; v < vectors; v++) {
        int64_t filter = filter_at(filters, v);
        for (int64_t i = 0; i < rows; i++)
            transform(G_TRANSPOSED, (square){s->staged + i * TAPS, 3, 1},
                      points_at(sums_of(s, v, rows) + i * PANEL, SUM_POINT));
        finite &= finish(s->staged, rows * TAPS, (td_vec){0});
        store_run(s->staged, (planes){(real *)weight + filter * stride, stride, dims[0] - filter},
                  channels.start * TAPS, rows * TAPS);
    }
    return finite;
}

const td_winograd_kernels TD_VARIANT(td_winograd_kernels) = {
    .panel = PANEL * TD_LANES,
    .depth = DEPTH,
    .output = compute_output,
    .weight = compute_weight,
};
