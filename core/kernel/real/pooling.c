/* Pooling with a plane in each lane. A box of the planes is transposed into scratch, and then any
 * window, stride and padding is a plain loop over whole vectors. */
#include "core/kernel/pooling.h"

#include <math.h>

#include "core/base/pool.h"
#include "core/kernel/simd/bits.h"

typedef TD_BY_WIDTH(uint32_t, uint64_t) place;

/* A vector for each position of a box, in row-major order. */
typedef struct scratch_layout {
    td_vec image[TD_POOLED_POSITIONS], windows[TD_POOLED_POSITIONS], places[TD_POOLED_POSITIONS];
} scratch_layout;

_Static_assert(sizeof(scratch_layout) <= TD_SCRATCH_BYTES, "a piece works in its scratch");

/* ---- Between planes and lanes ---- */

TD_INLINE void move_square(td_vec *vectors, real *const *planes, int64_t at, bool store)
{
    td_vec v[TD_LANES];
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++)
        v[i] = store ? vectors[i] : td_vec_load(planes[i] + at);
    td_vec_transpose(v);
    TD_UNROLL
    for (int i = 0; i < TD_LANES; i++) {
        if (store)
            td_vec_store(planes[i] + at, v[i]);
        else
            vectors[i] = v[i];
    }
}

/* The last square of a dense run overlaps the one before it. */
TD_INLINE void move_run(td_vec *vectors, real *const *planes, int64_t at, int64_t count,
                        int64_t stride, bool store)
{
    if (stride == 1 && count >= TD_LANES) {
        for (int64_t next = 0; next < count; next += TD_LANES) {
            int64_t i = td_min(next, count - TD_LANES);
            move_square(vectors + i, planes, at + i, store);
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        for (int lane = 0; lane < TD_LANES; lane++) {
            real *near = (real *)(vectors + i) + lane, *far = planes[lane] + at + i * stride;
            memcpy(store ? far : near, store ? near : far, sizeof(real));
        }
    }
}

/* Spare lanes repeat the last plane, so they compute and store what its own lane does. */
TD_INLINE void move_box(td_vec *vectors, const td_view *view, const td_box *box, bool store)
{
    const int64_t *s = view->strides, channels = view->shape.dims[1];
    int64_t image = box->start[0] / channels, channel = box->start[0] % channels;
    real *planes[TD_LANES];
    for (int lane = 0; lane < TD_LANES; lane++) {
        planes[lane] = (real *)view->data + image * s[0] + channel * s[1];
        if (lane + 1 < box->count[0] && ++channel == channels) {
            channel = 0;
            image++;
        }
    }
    int64_t runs = box->count[1], count = box->count[2], stride = count == 1 ? s[2] : s[3];
    if (s[2] == count * stride) {
        count *= runs;
        runs = 1;
    }
    for (int64_t run = 0; run < runs; run++)
        move_run(vectors + run * count, planes, (box->start[1] + run) * s[2] + box->start[2] * s[3],
                 count, stride, store);
}

static void load(td_vec *vectors, const td_view *view, const td_box *box)
{
    move_box(vectors, view, box, false);
}

static void store(td_vec *vectors, const td_view *view, const td_box *box)
{
    move_box(vectors, view, box, true);
}

/* ---- Windows ---- */

/* The part of a window that lies in the box of the image, along one axis. */
typedef struct overlap {
    int64_t start, count;
    bool opens; /* the window has nothing in an earlier box */
} overlap;

TD_INLINE overlap overlap_of(const td_slide *slide, int64_t window, int64_t low, int64_t count)
{
    int64_t first = td_tap_position(slide, window, 0), start = td_max(first, low);
    return (overlap){start, td_min(first + slide->taps, low + count) - start,
                     td_max(first, 0) >= low};
}

/* One window's visit to a box of the image. */
typedef struct visit {
    td_vec *image; /* the first that it covers */
    int64_t stride;
    td_bits here, down; /* the place of that one, and the step to the place below it */
    td_vec *window, *place;
    bool opens;
    real area;
} visit;

TD_INLINE void visit_window(td_pooling_kind kind, visit v, int64_t rows, int64_t cols)
{
    bool fresh = v.opens && !td_pools_backwards(kind);
    td_vec value = fresh ? td_vec_splat(kind == TD_POOL_MAX ? -INFINITY : 0) : *v.window;
    td_vec where = fresh && kind == TD_POOL_MAX ? (td_vec)v.here : *v.place;
    td_vec share = value / v.area, total = {0};
    for (int64_t row = 0; row < rows; row++, v.image += v.stride, v.here += v.down) {
        td_bits here = v.here;
        td_vec sum = {0};
        for (td_vec *x = v.image; x < v.image + cols; x++, here += 1) {
            if (kind == TD_POOL_MAX) {
                td_mask wins = (*x > value) | td_vec_is_nan(*x);
                value = td_vec_select(wins, *x, value);
                where = td_vec_select(wins, (td_vec)here, where);
            } else if (kind == TD_POOL_PICK) {
                value = td_vec_select((td_bits)where == here, *x, value);
            } else if (kind == TD_POOL_MEAN) {
                sum += *x;
            } else if (kind == TD_POOL_UNPICK) {
                *x += td_vec_select((td_bits)where == here, value, td_vec_splat(0));
            } else {
                *x += share;
            }
        }
        total += sum;
    }
    if (!td_pools_backwards(kind))
        *v.window = kind == TD_POOL_MEAN ? value + total / v.area : value;
    if (kind == TD_POOL_MAX)
        *v.place = where;
}

TD_INLINE void visit_windows(td_pooling_kind kind, const td_pooling *p, td_box image,
                             td_box windows, scratch_layout *s)
{
    const td_slide down = p->slides[0], across = p->slides[1];
    const int64_t width = p->image.shape.dims[3];
    visit v = {.stride = image.count[2],
               .down = (td_bits){0} + (place)width,
               .window = s->windows,
               .place = s->places,
               .area = (real)(down.taps * across.taps)};
    for (int64_t i = 0; i < windows.count[1]; i++) {
        overlap rows = overlap_of(&down, windows.start[1] + i, image.start[1], image.count[1]);
        for (int64_t j = 0; j < windows.count[2]; j++, v.window++, v.place++) {
            overlap cols = overlap_of(&across, windows.start[2] + j, image.start[2], v.stride);
            if (rows.count <= 0 || cols.count <= 0)
                continue;
            v.image =
                s->image + (rows.start - image.start[1]) * v.stride + (cols.start - image.start[2]);
            v.here = (td_bits){0} + (place)(rows.start * width + cols.start);
            v.opens = rows.opens && cols.opens;
            /* The usual windows are so small that their loops must be unrolled. */
            if (rows.count == 2 && cols.count == 2)
                visit_window(kind, v, 2, 2);
            else if (rows.count == 3 && cols.count == 3)
                visit_window(kind, v, 3, 3);
            else
                visit_window(kind, v, rows.count, cols.count);
        }
    }
}

static void visit_box(const td_pooling *p, const td_box *image, const td_box *windows,
                      scratch_layout *s)
{
    switch (p->kind) {
    case TD_POOL_MAX:
        visit_windows(TD_POOL_MAX, p, *image, *windows, s);
        break;
    case TD_POOL_PICK:
        visit_windows(TD_POOL_PICK, p, *image, *windows, s);
        break;
    case TD_POOL_MEAN:
        visit_windows(TD_POOL_MEAN, p, *image, *windows, s);
        break;
    case TD_POOL_UNPICK:
        visit_windows(TD_POOL_UNPICK, p, *image, *windows, s);
        break;
    case TD_POOL_SPREAD:
        visit_windows(TD_POOL_SPREAD, p, *image, *windows, s);
        break;
    }
}

/* ---- Boxes ---- */

/* What a box of the result is computed from. Going backwards, that may be nothing. */
static td_box source_of(const td_pooling *p, const td_box *box)
{
    td_box source = *box;
    for (int axis = 1; axis < 3; axis++) {
        const td_slide *slide = &p->slides[axis - 1];
        int64_t start = box->start[axis], end = start + box->count[axis];
        if (td_pools_backwards(p->kind)) {
            int64_t count = p->windows.shape.dims[axis + 1];
            start = td_steps_below(start, slide->taps - 1 - slide->padding, slide->stride, count);
            end = td_steps_below(end, -slide->padding, slide->stride, count);
        } else {
            start = td_max(td_tap_position(slide, start, 0), 0);
            end =
                td_min(td_tap_position(slide, end - 1, slide->taps), p->image.shape.dims[axis + 1]);
        }
        source.start[axis] = start;
        source.count[axis] = end - start;
    }
    return source;
}

/* A source that is too large for the scratch comes in parts, in row-major order. */
static void visit_source(const td_pooling *p, const td_box *box, scratch_layout *s)
{
    td_box source = source_of(p, box);
    if (!td_volume(source.count))
        return;
    td_cut cut = td_cut_in_order(1, source.count[1], source.count[2], TD_POOLED_POSITIONS);
    for (int64_t i = 0, parts = td_cut_parts(&cut); i < parts; i++) {
        td_box part = td_cut_part(&cut, i);
        for (int axis = 0; axis < 3; axis++)
            part.start[axis] += source.start[axis];
        part.count[0] = source.count[0];
        if (p->kind == TD_POOL_UNPICK)
            load(s->places, &p->places, &part);
        if (td_pools_backwards(p->kind)) {
            load(s->windows, &p->windows, &part);
            visit_box(p, box, &part, s);
        } else {
            load(s->image, &p->image, &part);
            visit_box(p, &part, box, s);
        }
    }
}

static void pool(const td_pooling *p, const td_box *box, void *scratch)
{
    scratch_layout *s = scratch;
    if (td_pools_backwards(p->kind)) {
        memset(s->image, 0, (size_t)(box->count[1] * box->count[2]) * sizeof(td_vec));
        visit_source(p, box, s);
        store(s->image, &p->image, box);
        return;
    }
    if (p->kind == TD_POOL_PICK)
        load(s->places, &p->places, box);
    visit_source(p, box, s);
    store(s->windows, &p->windows, box);
    if (p->kind == TD_POOL_MAX)
        store(s->places, &p->places, box);
}

const td_pooling_kernels TD_VARIANT(td_pooling_kernels) = {.lanes = TD_LANES, .pool = pool};
