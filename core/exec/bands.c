/* Takes bands of rows through a list of steps, with each step's own kernel on one thread. */
#include "core/exec/bands.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/tensor/iter.h"

typedef struct job {
    const td_bands *bands;
    const td_view *outer;
    td_ctx alone; /* has no pool and no reason to stop, so a step cannot fail in it */
} job;

static td_launch launch_of(const td_band_step *step, int64_t rows, td_view *views)
{
    for (int i = 0; i < step->inputs + step->outputs; i++) {
        td_operand_view(&step->operands[i].all_rows, &views[i]);
        if (step->operands[i].cut.axis != TD_UNCUT)
            views[i].shape.dims[step->operands[i].cut.axis] = rows;
    }
    return (td_launch){step->params, views, views + step->inputs, step->inputs, step->outputs,
                       NULL,         NULL};
}

/* Joins one band's fold to those of the earlier bands in its piece. */
static void add_to_total(const job *j, const td_band_operand *fold, const td_view *part,
                         int64_t row)
{
    size_t count = (size_t)td_shape_count(&part->shape), bytes = count * td_dtype_size(part->dtype);
    char *total = j->outer[fold->totals].data + (size_t)(row / j->bands->piece_rows) * bytes;
    if (row % j->bands->piece_rows == 0)
        memcpy(total, part->data, bytes);
    else
        td_pointwise_kernel(j->alone.isa, fold->cut.fold, part->dtype)(count, total, total,
                                                                       part->data, NULL);
}

static void run_step(const job *j, td_ctx *cx, const td_band_step *step, int64_t row)
{
    td_view views[TD_MAX_OPERANDS];
    td_launch l = launch_of(step, td_min(j->bands->band_rows, j->bands->rows - row), views);
    char *nest = (char *)cx->scratch + TD_SCRATCH_BYTES;
    for (int i = 0; i < l.inputs + l.outputs; i++) {
        const td_band_operand *o = &step->operands[i];
        char *start = o->all_rows.index == TD_IN_NEST ? nest : j->outer[o->all_rows.index].data;
        views[i].data = start + o->all_rows.offset + row * o->row_bytes;
    }
    l.workspace = nest + j->bands->workspace;
    step->op->run(cx, &l);
    for (int i = l.inputs; i < l.inputs + l.outputs; i++)
        if (step->operands[i].cut.axis == TD_UNCUT)
            add_to_total(j, &step->operands[i], &views[i], row);
}

static void run_piece(void *arg, int64_t piece, void *scratch)
{
    const job *j = arg;
    const td_bands *bands = j->bands;
    td_ctx cx = j->alone;
    cx.scratch = scratch;
    int64_t end = td_min((piece + 1) * bands->piece_rows, bands->rows);
    for (int64_t row = piece * bands->piece_rows; row < end; row += bands->band_rows)
        for (int at = 0; at < bands->count; at++)
            run_step(j, &cx, &bands->steps[at], row);
}

static bool bands_run(td_ctx *cx, const td_launch *l)
{
    job j = {l->params, l->in, {.runtime = cx->runtime, .heap = cx->heap, .isa = cx->isa}};
    return td_parallel(cx, td_ceil_div(j.bands->rows, j.bands->piece_rows), run_piece, &j);
}

const td_op td_op_bands = {TD_PRIMITIVE("bands"), .run = bands_run};

size_t td_bands_workspace(const td_ctx *cx, const td_bands *bands)
{
    int64_t heights[] = {bands->band_rows, (bands->rows - 1) % bands->band_rows + 1};
    size_t most = 0;
    for (const td_band_step *step = bands->steps; step < bands->steps + bands->count; step++) {
        for (size_t i = 0; step->op->workspace && i < TD_COUNT_OF(heights); i++) {
            td_view views[TD_MAX_OPERANDS];
            td_launch l = launch_of(step, heights[i], views);
            size_t bytes = step->op->workspace(cx, &l);
            most = bytes > most ? bytes : most;
        }
    }
    return most;
}
