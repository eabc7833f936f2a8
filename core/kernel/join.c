/* Joins part by part, unless the parts share cache lines, as the columns of a table do. Then each
 * few rows get all their parts while they are in L1. */
#include "core/kernel/join.h"

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/copy.h"
#include "core/tensor/iter.h"

enum {
    SHORT_ROW = 512, /* bytes */
    TILE_BYTES = 16 << 10,
    PIECE_TILES = 8
};

/* The axes before the joined one are the rows, and the others the columns. */
typedef struct table {
    td_isa isa;
    char *out;
    int64_t rows, cols, size, tile_rows;
    int count;
    struct {
        td_plane plane;
        int64_t cols;
    } parts[TD_MAX_OPERANDS]; /* those that are not empty */
} table;

/* False if the rows are long, or a part's are not evenly spaced. */
static bool table_init(table *t, const td_view *out, const td_view *parts, int count, int axis)
{
    t->out = out->data;
    t->size = (int64_t)td_dtype_size(out->dtype);
    t->rows = 1;
    for (int outer = 0; outer < axis; outer++)
        t->rows *= out->shape.dims[outer];
    t->cols = td_shape_count(&out->shape) / t->rows;
    if (t->cols * t->size > SHORT_ROW)
        return false;
    t->tile_rows = TILE_BYTES / (t->cols * t->size);
    t->count = 0;
    for (int i = 0; i < count; i++) {
        td_view part = parts[i];
        int64_t cols = td_shape_count(&part.shape) / t->rows;
        if (!cols)
            continue;
        if (!td_view_reshape(&part, &(td_shape){2, {t->rows, cols}}))
            return false;
        t->parts[t->count].plane =
            (td_plane){part.data, part.strides[0] * t->size, part.strides[1] * t->size};
        t->parts[t->count++].cols = cols;
    }
    return true;
}

static void join_rows(void *arg, int64_t piece, void *scratch)
{
    (void)scratch;
    const table *t = arg;
    int64_t end = td_min((piece + 1) * PIECE_TILES * t->tile_rows, t->rows);
    for (int64_t row = piece * PIECE_TILES * t->tile_rows; row < end; row += t->tile_rows) {
        td_plane to = {t->out + row * t->cols * t->size, t->cols * t->size, t->size};
        for (int i = 0; i < t->count; i++) {
            td_plane from = t->parts[i].plane;
            from.data += row * from.row_stride;
            td_copy_tile(t->isa, (size_t)t->size, td_min(t->tile_rows, end - row), t->parts[i].cols,
                         to, from);
            to.data += t->parts[i].cols * t->size;
        }
    }
}

bool td_join(td_ctx *cx, const td_view *out, const td_view *parts, int count, int axis)
{
    table t;
    t.isa = cx->isa;
    if (table_init(&t, out, parts, count, axis))
        return td_parallel(cx, td_ceil_div(t.rows, PIECE_TILES * t.tile_rows), join_rows, &t);
    int64_t start = 0;
    bool ok = true;
    for (const td_view *part = parts; ok && part < parts + count; part++) {
        td_view to = *out;
        to.data += td_view_slice(&to, axis, start, part->shape.dims[axis], 1);
        ok = td_copy(cx, &to, part);
        start += part->shape.dims[axis];
    }
    return ok;
}
