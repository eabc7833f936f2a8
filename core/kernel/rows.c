/* Cuts rows into blocks, and copies to scratch those operands that the kernels cannot read where
 * they lie. */
#include "core/kernel/rows.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/kernel/copy.h"
#include "core/kernel/pointwise.h"
#include "core/kernel/rows_kernels.h"
#include "core/kernel/variant.h"
#include "core/tensor/iter.h"

TD_PICK_BY_REAL(td_row_kernels, td_row_kernels)

enum {
    SLOT_BYTES = TD_SCRATCH_BYTES / TD_ROW_OPERANDS,
    BLOCK_ELEMENTS = 2048, /* so that all operands of a block stay in L1 */
    PIECE_ELEMENTS = 16384,
    SHORT_ROW = 48,
    /* A piece keeps two rows of running sums: few beside its own rows, and each of few terms. */
    FEWEST_SUMMED = 16,
    MOST_SUMMED = 256,
    SUMMED_COLUMNS = 256
};

typedef struct job {
    const td_rows *rows;
    td_isa isa;
    td_view views[TD_ROW_OPERANDS];
    td_iter iter; /* over the rows; a block lies within its innermost axis */
    int64_t length, size;
    bool across;
    int64_t block_rows, blocks_per_run, blocks, blocks_per_piece, pieces;
} job;

static bool is_innermost(const td_shape *shape, int axis)
{
    while (++axis < shape->rank)
        if (shape->dims[axis] != 1)
            return false;
    return true;
}

bool td_rows_fit(td_dtype dtype, const td_shape *x, int axis)
{
    int64_t fewest_rows = is_innermost(x, axis) ? 1 : TD_ROW_LANES;
    return td_shape_count(x) &&
           x->dims[axis] <= SLOT_BYTES / fewest_rows / (int64_t)td_dtype_size(dtype);
}

static bool keeps_sums(const td_rows *rows)
{
    return rows->form.kind == TD_ROW_NORM_BACK;
}

static td_view repeated(const td_view *row, const td_shape *shape)
{
    td_view view = {.data = row->data, .dtype = row->dtype, .shape = *shape};
    view.strides[shape->rank - 1] = row->strides[0];
    return view;
}

static void plan(job *j, const td_rows *rows)
{
    const td_shape *shape = &rows->in->shape;
    int axis = rows->form.axis;
    j->rows = rows;
    td_view views[TD_ROW_OPERANDS];
    views[0] = j->views[0] = *rows->out;
    for (int i = 0; i < rows->inputs; i++)
        views[1 + i] = j->views[1 + i] =
            rows->in[i].shape.rank < shape->rank ? repeated(&rows->in[i], shape) : rows->in[i];
    td_iter_init(&j->iter, views, 1 + rows->inputs, (td_axes)1 << axis);
    j->length = shape->dims[axis];
    j->size = (int64_t)td_dtype_size(rows->out->dtype);
    j->across =
        rows->form.kind < TD_ROW_NORM && (j->length < SHORT_ROW || !is_innermost(shape, axis));
    j->block_rows = td_round_up(td_min(td_ceil_div(BLOCK_ELEMENTS, j->length), MOST_SUMMED),
                                j->across ? TD_ROW_LANES : 1);
    j->blocks_per_run = td_ceil_div(j->iter.dims[0], j->block_rows);
    j->blocks = j->blocks_per_run * td_iter_count(&j->iter, 1);
    int64_t piece_rows = td_ceil_div(PIECE_ELEMENTS, j->length);
    if (keeps_sums(rows))
        piece_rows = td_min(td_max(piece_rows, FEWEST_SUMMED), MOST_SUMMED);
    j->blocks_per_piece = td_ceil_div(piece_rows, td_min(j->block_rows, j->iter.dims[0]));
    j->pieces = td_ceil_div(j->blocks, j->blocks_per_piece);
}

static size_t sums_bytes(const job *j)
{
    return keeps_sums(j->rows) ? (size_t)(2 * j->length * j->size) : 0;
}

static char *sums_of(const job *j, int64_t piece)
{
    return (char *)j->rows->workspace + (size_t)piece * sums_bytes(j);
}

size_t td_rows_workspace(const td_rows *rows)
{
    job j;
    plan(&j, rows);
    return td_size_mul((size_t)j.pieces, sums_bytes(&j));
}

/* One operand's part of a block, turned so that the kernel's vectors run along its columns. */
typedef struct part {
    int64_t rows, cols;
    size_t size;
    td_plane home, copy; /* `copy.data` is NULL if the kernel works at home */
} part;

static part part_of(const job *j, int operand, char *start, int64_t rows, char *slot)
{
    const td_view *view = &j->views[operand];
    int axis = j->rows->form.axis;
    int64_t size = (int64_t)td_dtype_size(view->dtype), length = view->shape.dims[axis];
    int64_t between = j->iter.strides[0][operand], along = view->strides[axis] * size;
    if (j->across)
        return (part){length,
                      rows,
                      (size_t)size,
                      {start, along, between},
                      {slot, j->block_rows * size, size}};
    return (part){rows,
                  length,
                  (size_t)size,
                  {start, between, along},
                  {along == size || length == 1 ? NULL : slot, length * size, size}};
}

static void run_block(const job *j, int64_t index, char *scratch, char *sums)
{
    int64_t offsets[TD_ROW_OPERANDS], first = index % j->blocks_per_run * j->block_rows;
    td_iter_seek(&j->iter, 1, index / j->blocks_per_run, offsets);
    td_row_block block = {.form = &j->rows->form,
                          .rows = td_min(j->block_rows, j->iter.dims[0] - first),
                          .length = j->length,
                          .across = j->across,
                          .sums = sums};
    part result = {0};
    for (int i = 0; i < j->iter.operands; i++) {
        char *start = j->views[i].data + offsets[i] + first * j->iter.strides[0][i];
        part p = part_of(j, i, start, block.rows, scratch + (size_t)i * SLOT_BYTES);
        td_plane used = p.copy.data ? p.copy : p.home;
        block.data[i] = used.data;
        block.stride[i] = used.row_stride / (int64_t)p.size;
        if (i == 0)
            result = p;
        else if (p.copy.data)
            td_copy_tile(j->isa, p.size, p.rows, p.cols, p.copy, p.home);
    }
    td_row_kernels_for(j->isa, j->views->dtype)->run[block.form->kind](&block);
    if (result.copy.data)
        td_copy_tile(j->isa, result.size, result.rows, result.cols, result.home, result.copy);
}

static void run_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    char *sums = keeps_sums(j->rows) ? memset(sums_of(j, piece), 0, sums_bytes(j)) : NULL;
    int64_t end = td_min((piece + 1) * j->blocks_per_piece, j->blocks);
    for (int64_t index = piece * j->blocks_per_piece; index < end; index++)
        run_block(j, index, scratch, sums);
}

/* Adds up some columns of the pieces' sums, pairwise. Even pieces do dweight, and odd ones dbias.
 */
static void join_sums(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    (void)scratch;
    td_pointwise_fn *add = td_pointwise_kernel(j->isa, TD_KERNEL_ADD, j->views->dtype);
    int64_t first = piece / 2 * SUMMED_COLUMNS, count = td_min(SUMMED_COLUMNS, j->length - first);
    int64_t offset = (piece % 2 * j->length + first) * j->size;
    for (int64_t gap = 1; gap < j->pieces; gap *= 2) {
        for (int64_t i = 0; i + gap < j->pieces; i += 2 * gap) {
            char *sum = sums_of(j, i) + offset;
            add((size_t)count, sum, sum, sums_of(j, i + gap) + offset, NULL);
        }
    }
    memcpy(j->rows->out[1 + piece % 2].data + first * j->size, sums_of(j, 0) + offset,
           (size_t)(count * j->size));
}

bool td_rows_run(td_ctx *cx, const td_rows *rows)
{
    job j;
    plan(&j, rows);
    j.isa = cx->isa;
    return td_parallel(cx, j.pieces, run_piece, &j) &&
           (!keeps_sums(rows) ||
            td_parallel(cx, 2 * td_ceil_div(j.length, SUMMED_COLUMNS), join_sums, &j));
}
