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
    int64_t runs = box->count[1], count = box->count[2], stride = s[3];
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

/* The visits of some neighbouring windows to a box of the image, all to as many rows and cols. */
typedef struct visits {
    int64_t count, step, rows, cols;
    td_vec *image; /* the first element that is covered, */
    int64_t here;  /* and its place */
    int64_t box_width, width;
    td_vec *window, *place;
    bool opens;
    real area;
} visits;

TD_INLINE void visit_window(td_pooling_kind kind, const visits *v, int64_t index, td_bits first,
                            int64_t rows, int64_t cols)
{
    bool fresh = v->opens && !td_pools_backwards(kind);
    td_vec value = fresh ? td_vec_splat(kind == TD_POOL_MAX ? -INFINITY : 0) : v->window[index];
    td_vec where = fresh && kind == TD_POOL_MAX ? (td_vec)first : v->place[index];
    td_vec share = value / v->area, total = {0};
    for (int64_t row = 0; row < rows; row++, first += (place)v->width) {
        td_vec *x = v->image + index * v->step + row * v->box_width, sum = {0};
        td_bits here = first;
        for (int64_t col = 0; col < cols; col++, x++, here += 1) {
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
        v->window[index] = kind == TD_POOL_MEAN ? value + total / v->area : value;
    if (kind == TD_POOL_MAX)
        v->place[index] = where;
}

TD_INLINE void visit_each(td_pooling_kind kind, visits v, int64_t rows, int64_t cols)
{
    td_bits first = (td_bits){0} + (place)v.here;
    for (int64_t i = 0; i < v.count; i++, first += (place)v.step)
        visit_window(kind, &v, i, first, rows, cols);
}

/* The usual windows are so small that their loops must be unrolled. */
TD_INLINE void visit_as(td_pooling_kind kind, const visits *v)
{
    if (v->rows == 1 && v->cols == 2)
        visit_each(kind, *v, 1, 2);
    else if (v->rows == 2 && v->cols == 2)
        visit_each(kind, *v, 2, 2);
    else if (v->rows == 3 && v->cols == 3)
        visit_each(kind, *v, 3, 3);
    else
        visit_each(kind, *v, v->rows, v->cols);
}

static void visit(td_pooling_kind kind, const visits *v)
{
    if (kind == TD_POOL_MAX)
        visit_as(TD_POOL_MAX, v);
    else if (kind == TD_POOL_PICK)
        visit_as(TD_POOL_PICK, v);
    else if (kind == TD_POOL_MEAN)
        visit_as(TD_POOL_MEAN, v);
    else if (kind == TD_POOL_UNPICK)
        visit_as(TD_POOL_UNPICK, v);
    else
        visit_as(TD_POOL_SPREAD, v);
}

/* In each row, the windows that the box's sides do not cut go together, and the others alone. */
static void visit_box(const td_pooling *p, const td_box *image, const td_box *windows,
                      scratch_layout *s)
{
    const td_slide *down = &p->slides[0], *across = &p->slides[1];
    const int64_t top = image->start[1], left = image->start[2], count = windows->count[2];
    visits v = {.step = across->stride,
                .box_width = image->count[2],
                .width = p->image.shape.dims[3],
                .area = (real)(down->taps * across->taps)};
    int64_t last_tap = td_tap_position(across, windows->start[2], across->taps - 1);
    int64_t uncut = td_steps_below(left + v.box_width, last_tap, across->stride, count);
    for (int64_t i = 0; i < windows->count[1]; i++) {
        overlap rows = overlap_of(down, windows->start[1] + i, top, image->count[1]);
        for (int64_t j = 0; rows.count > 0 && j < count; j += v.count) {
            overlap cols = overlap_of(across, windows->start[2] + j, left, v.box_width);
            v.count = cols.count == across->taps ? uncut - j : 1;
            if (cols.count <= 0)
                continue;
            v.rows = rows.count;
            v.cols = cols.count;
            v.image = s->image + (rows.start - top) * v.box_width + (cols.start - left);
            v.here = rows.start * v.width + cols.start;
            v.window = s->windows + i * count + j;
            v.place = s->places + i * count + j;
            v.opens = rows.opens && cols.opens;
            visit(p->kind, &v);
        }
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
