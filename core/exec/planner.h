/* A plan in the making, whose operands are views of buffers that have no place yet. */
#ifndef TD_EXEC_PLANNER_H
#define TD_EXEC_PLANNER_H

#include <string.h>

#include "core/base/buffer.h"
#include "core/exec/memory.h"
#include "core/exec/plan.h"
#include "core/kernel/loop.h"

typedef struct buffer {
    td_region region;
    int index;
    size_t bytes;
    size_t last_step;
    bool live; /* holds `span` */
    td_span span;
} buffer;

typedef struct pending {
    td_step step;
    size_t workspace_bytes;
    const uint32_t *may_overwrite; /* for each output, a bit for each input; or NULL */
} pending;

typedef struct planner {
    td_builder *b;
    td_plan *plan;
    TD_LIST(buffer) buffers;
    TD_LIST(pending) steps;
    td_buffer constants;
} planner;

/* These three are for when all steps and results are there, and go in this order. */

/* Makes one step of those that can take tall data through together, a band of rows at a time. */
void td_form_bands(planner *p);
/* Sets each buffer's `last_step`. */
void td_find_last_steps(planner *p);
/* Moves each loop that can be an epilogue into the step of the product before it. Its own step is
 * left with the rest of its folds, or with no op. */
void td_attach_epilogues(planner *p);

/* The step that finishes `count` folds, each of which has left whole rows of its result's size.
 * Each of `rows` gets a new buffer for them. */
pending td_fold_rows(planner *p, const td_fold *folds, int count, td_operand *rows,
                     const td_operand *results);

/* Such as "mul+add+tanh", cut short if it is long. It starts zeroed. */
typedef struct td_step_name {
    char text[128];
    size_t length;
    bool full;
} td_step_name;

void td_add_to_name(td_step_name *name, const char *separator, const char *part);

static inline td_view view_of(const td_operand *operand)
{
    td_view view = {0};
    td_operand_view(operand, &view);
    return view;
}

static inline void *keep(planner *p, const void *bytes, size_t size)
{
    return td_arena_copy(p->b->cx, &p->plan->memory, bytes, size);
}

static inline td_operand operand_of(planner *p, const td_view *view, int buffer_index,
                                    int64_t offset)
{
    int rank = view->shape.rank;
    int64_t geometry[2 * TD_MAX_RANK];
    memcpy(geometry, view->shape.dims, (size_t)rank * sizeof(int64_t));
    memcpy(geometry + rank, view->strides, (size_t)rank * sizeof(int64_t));
    const int64_t *dims = keep(p, geometry, 2 * (size_t)rank * sizeof(int64_t));
    return (td_operand){.index = buffer_index,
                        .offset = offset,
                        .dtype = view->dtype,
                        .rank = dims ? rank : 0,
                        .dims = dims};
}

static inline bool fills_buffer(const planner *p, const td_operand *operand)
{
    td_view view = view_of(operand);
    return p->buffers.items[operand->index].region == TD_IN_ARENA && td_view_is_dense(&view) &&
           (size_t)td_shape_count(&view.shape) * td_dtype_size(view.dtype) ==
               p->buffers.items[operand->index].bytes;
}

#endif
