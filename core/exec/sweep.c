/* Splitting a graph at its residuals, and running the linear half over the basis. */
#include "core/exec/sweep.h"

#include <math.h>
#include <string.h>

#include "core/base/arith.h"
#include "core/base/pool.h"
#include "core/exec/place.h"
#include "core/kernel/copy.h"
#include "core/passes/batch.h"
#include "core/tensor/iter.h"

/* In a plan's nanoseconds, which for loops within the cache are several times too many. A linear
 * plan that costs more than the longest piece spreads over the pool by itself. */
#define PIECE_COST 2e5
#define LONGEST_PIECE_COST 8e6

enum {
    CACHED_BYTES = 128 << 10, /* of a value, so that a loop's operands stay in L2 */
    SPARE_BYTES = 64 << 20,   /* that a batch's values may take together, however small the call */
    SHORT_BASIS = 8,          /* goes in one batch, which saves keeping residuals */
    MOST_MEMBERS = 256,
    MOST_REPEATED_NODES = 256,
    MOST_UNROLLED = 24, /* basis vectors */
    MOST_UNROLLED_NODES = 8192,
    UNROLLED_BYTES = 8 << 10 /* of a value, below which the steps' own cost counts for more */
};

/* A batch stays in the cache, unless it multiplies a matrix that does not: then it grows until
 * reading that matrix again is the lesser part of the work. */
int64_t td_sweep_batch(td_builder *b, td_val number, td_vals lines, int64_t length)
{
    td_batch_survey survey = td_survey_batch(b, lines, number);
    if (length < 2 || survey.rank == TD_MAX_RANK)
        return 1;
    double factor = (double)survey.shared_factor;
    double size = fmax(CACHED_BYTES, 2 * factor) / fmax((double)survey.widest, 1);
    size = fmin(length <= SHORT_BASIS ? (double)length : size, MOST_MEMBERS);
    size = fmin(size, fmax(SPARE_BYTES, 8 * factor) / fmax((double)survey.total, 1));
    size = fmin(size, MOST_REPEATED_NODES / fmax((double)survey.repeated, 1));
    return td_ceil_div(length, td_ceil_div(length, td_max((int64_t)size, 1)));
}

/* A curve's few parameters each reach a small part of its formula, and a known basis vector drops
 * the rest. But products do better on a batch, and all the copies' values may be alive at once. */
bool td_sweep_unrolls(td_builder *b, td_val number, td_vals lines, int64_t length)
{
    if (length > MOST_UNROLLED)
        return false;
    td_batch_survey survey = td_survey_batch(b, lines, number);
    return !survey.shared_factor && survey.widest >= UNROLLED_BYTES && survey.rank < TD_MAX_RANK &&
           survey.nodes * (size_t)length <= MOST_UNROLLED_NODES &&
           td_size_mul(survey.stored, (size_t)length) <= SPARE_BYTES;
}

/* ---- Splitting. A value's `partner` is its twin in the linear plan. ---- */

typedef struct splitter {
    td_builder *b;
    td_val_list inputs;
    td_val_list *primal;
} splitter;

static td_val twin_of(splitter *s, td_val x)
{
    if (!x->partner) {
        x->partner = td_input(s->b, x->dtype, x->shape, NULL);
        (void)(TD_PUSH(s->b->cx, &s->inputs, x->partner) && TD_PUSH(s->b->cx, s->primal, x));
    }
    return x->partner;
}

static bool varies(const td_node *node)
{
    bool found = false;
    for (int i = 0; i < node->inputs; i++)
        found |= node->in[i]->linear;
    return found;
}

/* Constants and views cost nothing to repeat, and as residuals they would be written out in full.
 */
static void mark_repeated(const td_order *order, td_vals lines)
{
    for (size_t at = 0; at < order->count; at++) {
        const td_node *node = order->items[at];
        for (int i = 0; varies(node) && i < node->outputs; i++)
            node->out[i].linear = true;
    }
    for (size_t i = 0; i < lines.count; i++)
        lines.items[i]->linear |= lines.items[i]->node->op->view != NULL;
    for (size_t at = order->count; at-- > 0;) {
        const td_node *node = order->items[at];
        for (int i = 0; node->out->linear && i < node->inputs; i++)
            node->in[i]->linear |=
                node->in[i]->node->op->view || td_made_by(node->in[i], &td_op_constant);
    }
}

static void copy_node(splitter *s, const td_node *node)
{
    td_val in[TD_MAX_OPERANDS];
    for (int i = 0; i < node->inputs; i++)
        in[i] = twin_of(s, node->in[i]);
    td_val first = td_emit_like(s->b, node, in);
    for (int i = 0; i < node->outputs; i++)
        node->out[i].partner = td_sibling(s->b, first, i);
}

bool td_sweep_plan(td_sweep *sweep, td_builder *b, td_val number, td_vals operands, td_vals lines,
                   td_val_list *primal)
{
    splitter s = {.b = b, .primal = primal};
    td_val *twins = TD_SCRATCH(b, td_val, lines.count);
    td_order order = td_walk(b, lines, NULL, NULL);
    number->linear = true;
    number->partner = number;
    (void)TD_PUSH(b->cx, &s.inputs, number);
    for (size_t i = 0; i < operands.count; i++) {
        td_val x = operands.items[i];
        (void)TD_PUSH(b->cx, &s.inputs,
                      x ? x->partner = td_input(b, x->dtype, x->shape, NULL) : NULL);
    }
    mark_repeated(&order, lines);
    for (size_t at = 0; at < order.count && !td_broken(b); at++)
        if (order.items[at]->out->linear && order.items[at] != number->node)
            copy_node(&s, order.items[at]);
    for (size_t i = 0; i < lines.count && !td_broken(b); i++)
        twins[i] = twin_of(&s, lines.items[i]);
    if (!td_broken(b)) {
        sweep->operands = operands.count;
        sweep->residuals = s.inputs.count - 1 - operands.count;
        td_plan_place(&sweep->linear, b, (td_vals){s.inputs.items, s.inputs.count},
                      (td_vals){twins, lines.count}, true);
    }
    td_free(order.items);
    td_free(s.inputs.items);
    return !td_broken(b);
}

/* ---- Running ---- */

typedef struct job {
    const td_ctx *cx;
    const td_sweep *sweep;
    td_tensor *const *operands, *const *residuals, *const *matrices;
    int64_t per_piece; /* basis vectors */
    atomic_bool failed;
    td_error error;
} job;

/* Those of a batch's lines that belong to block i. The last batch may reach past the basis. */
static void store_lines(td_ctx *cx, const job *j, size_t i, int64_t number, td_tensor *const *lines)
{
    const td_sweep *sweep = j->sweep;
    const td_block *block = &sweep->blocks[i];
    const td_tensor *batch = lines[block->source];
    int64_t first = td_max(number, block->first);
    int64_t count = td_min(number + sweep->batch, block->first + block->count) - first;
    if (count <= 0)
        return;
    int64_t width = td_shape_count(&batch->shape) / sweep->batch;
    td_view from = td_view_dense(batch->dtype, &(td_shape){2, {sweep->batch, width}}, batch->data);
    td_view to =
        td_view_dense(batch->dtype, &(td_shape){2, {block->count, width}}, j->matrices[i]->data);
    if (!sweep->rows) {
        to.strides[0] = 1;
        to.strides[1] = block->count;
    }
    from.data += td_view_slice(&from, 0, first - number, count, 1);
    to.data += td_view_slice(&to, 0, first - block->first, count, 1);
    td_copy(cx, &to, &from);
}

static bool run_range(td_ctx *cx, const job *j, int64_t first, int64_t end)
{
    const td_sweep *sweep = j->sweep;
    size_t inputs = 1 + sweep->operands + sweep->residuals, results = sweep->linear.result_count;
    td_tensor **tensors = td_alloc_zeroed(cx, inputs + results, sizeof(td_tensor *));
    if (tensors) {
        memcpy(tensors + 1, j->operands, sweep->operands * sizeof(td_tensor *));
        memcpy(tensors + 1 + sweep->operands, j->residuals, sweep->residuals * sizeof(td_tensor *));
    }
    for (int64_t at = first; tensors && at < end && td_proceed(cx); at += sweep->batch) {
        tensors[0] = td_tensor_new(cx, TD_INT64, &(td_shape){0}, &at);
        bool ok =
            tensors[0] && td_plan_run(cx, &sweep->linear, tensors, tensors + inputs, NULL, NULL);
        for (size_t i = 0; ok && i < sweep->block_count; i++)
            store_lines(cx, j, i, at, tensors + inputs);
        for (size_t i = 0; ok && i < results; i++)
            td_tensor_unref(tensors[inputs + i]);
        td_tensor_unref(tensors[0]);
    }
    td_free(tensors);
    return !td_failed(cx);
}

static void run_piece(void *arg, int64_t piece, void *scratch)
{
    job *j = arg;
    if (atomic_load(&j->failed))
        return;
    td_ctx alone = *j->cx;
    alone.pool = NULL;
    alone.scratch = scratch;
    int64_t first = piece * j->per_piece;
    if (!run_range(&alone, j, first, td_min(first + j->per_piece, j->sweep->length)) &&
        !atomic_exchange(&j->failed, true))
        j->error = alone.error;
}

bool td_sweep_run(td_ctx *cx, const td_sweep *sweep, td_tensor *const *operands,
                  td_tensor *const *residuals, td_tensor *const *matrices)
{
    job j = {.cx = cx,
             .sweep = sweep,
             .operands = operands,
             .residuals = residuals,
             .matrices = matrices};
    if (sweep->linear.device || sweep->linear.cost > LONGEST_PIECE_COST)
        return run_range(cx, &j, 0, sweep->length);
    j.per_piece = sweep->batch * (1 + (int64_t)(PIECE_COST / (sweep->linear.cost + 1000)));
    if (td_parallel(cx, td_ceil_div(sweep->length, j.per_piece), run_piece, &j) && j.failed)
        cx->error = j.error;
    return !td_failed(cx);
}
