/* Makes a loop the epilogue of the product just before it. Only neighbours are merged, so the order
 * of steps stands, and the two steps' values are merely alive together. */
#include <stdio.h>

#include "core/exec/planner.h"
#include "core/graph/loop_op.h"
#include "core/kernel/epilogue.h"
#include "core/ops/formula.h"

enum {
    FACTORS = 2 /* a and b, which come before the loop's operands */
};

/* The one input through which the loop reads c, all of it and in its order; or else -1. */
static int input_of_product(const planner *p, const td_step *loop, int c)
{
    int found = -1, readers = 0;
    for (int i = 0; i < loop->inputs; i++) {
        if (loop->operands[i].index == c) {
            found = i;
            readers++;
        }
    }
    return readers == 1 && fills_buffer(p, &loop->operands[found]) ? found : -1;
}

/* If c dies in this step, the product is summed in an output that may overwrite it. That output is
 * written before the loop runs, so it can take over nothing else. */
static void sum_in_output(const planner *p, size_t at, td_step *merged, int input,
                          uint32_t *may_overwrite)
{
    td_operand *outputs = merged->operands + merged->inputs, *c = &outputs[merged->outputs - 1];
    const buffer *home = &p->buffers.items[c->index];
    for (int i = 0; home->last_step == at && i < merged->outputs - 1; i++) {
        if (may_overwrite[i] >> input & 1 &&
            p->buffers.items[outputs[i].index].bytes == home->bytes) {
            c->index = merged->operands[input].index = outputs[i].index;
            may_overwrite[i] = 0;
            break;
        }
    }
    for (int i = 0; i < merged->outputs; i++)
        may_overwrite[i] &= ~(1U << input);
}

static const char *joint_name(planner *p, const td_step *first, const td_step *second)
{
    char name[128];
    snprintf(name, sizeof name, "%s+%s", first->name, second->name);
    return td_arena_text(p->b->cx, &p->plan->memory, name, strlen(name));
}

/* Each fold of the loop in step `at` now leaves rows in a new buffer, which that step folds. */
static void defer_folds(planner *p, size_t at, td_operand *rows)
{
    td_step *step = &p->steps.items[at].step;
    const td_loop *loop = step->params;
    const td_operand *results = step->operands + loop->inputs + loop->outputs;
    td_loop rest = {.inputs = loop->folds, .folds = loop->folds, .widest = loop->widest};
    td_view views[2 * TD_MAX_FOLDS];
    td_operand operands[2 * TD_MAX_FOLDS];
    for (int i = 0, out = loop->folds; i < loop->folds; i++, out++) {
        td_view all = view_of(&rows[i]), result = view_of(&results[i]);
        int64_t count = td_shape_count(&all.shape), cols = td_shape_count(&result.shape);
        buffer fresh = {.bytes = (size_t)count * td_dtype_size(all.dtype), .last_step = at};
        (void)TD_PUSH(p->b->cx, &p->buffers, fresh);
        rows[i].index = (int)p->buffers.count - 1;
        rest.fold[i] = (td_fold){loop->fold[i].kernel, (uint8_t)i};
        views[i] = td_view_dense(all.dtype, &(td_shape){2, {count / cols, cols}}, NULL);
        views[out] = td_view_dense(all.dtype, &(td_shape){2, {1, cols}}, NULL);
        operands[i] = operand_of(p, &views[i], rows[i].index, 0);
        operands[out] = operand_of(p, &views[out], results[i].index, 0);
    }
    td_step folding = {.op = &td_op_loop,
                       .name = "fold",
                       .params = keep(p, &rest, td_loop_size(&rest)),
                       .operands = keep(p, operands, 2 * (size_t)rest.folds * sizeof *operands),
                       .inputs = rest.folds,
                       .outputs = rest.folds};
    p->steps.items[at] = (pending){folding, td_loop_workspace(&rest, views), NULL};
}

static void merge(planner *p, size_t at, int input, const td_view *matrices)
{
    pending *product = &p->steps.items[at - 1], *s = &p->steps.items[at];
    const td_loop *loop = s->step.params;
    int count = s->step.inputs + s->step.outputs;
    td_step merged = {.op = &td_op_epilogue,
                      .name = joint_name(p, &product->step, &s->step),
                      .params = loop,
                      .operands =
                          TD_NEW(p->b->cx, &p->plan->memory, td_operand, FACTORS + count + 1),
                      .inputs = FACTORS + s->step.inputs,
                      .outputs = s->step.outputs + 1};
    uint32_t *may_overwrite = TD_SCRATCH(p->b, uint32_t, merged.outputs);
    if (td_broken(p->b))
        return;
    memcpy(merged.operands, product->step.operands, FACTORS * sizeof(td_operand));
    merged.operands[FACTORS + count] = product->step.operands[FACTORS];
    for (int i = 0; i < count; i++) {
        const td_operand *old = &s->step.operands[i];
        merged.operands[FACTORS + i] = operand_of(p, &matrices[i], old->index, old->offset);
        if (i < count - loop->folds && p->buffers.items[old->index].last_step == at)
            p->buffers.items[old->index].last_step = at - 1;
    }
    for (int i = 0; i < loop->outputs; i++)
        may_overwrite[i] = s->may_overwrite[i] << FACTORS;
    sum_in_output(p, at - 1, &merged, FACTORS + input, may_overwrite);
    product->step = merged;
    product->may_overwrite = may_overwrite;
    if (loop->folds)
        defer_folds(p, at, merged.operands + FACTORS + count - loop->folds);
    else
        *s = (pending){0};
}

static void try_to_merge(planner *p, size_t at)
{
    const td_step *product = &p->steps.items[at - 1].step, *loop = &p->steps.items[at].step;
    int count = loop->inputs + loop->outputs;
    int input = input_of_product(p, loop, product->operands[FACTORS].index);
    if (input < 0 || FACTORS + count >= TD_MAX_OPERANDS)
        return;
    td_view views[TD_MAX_OPERANDS], matrices[TD_MAX_OPERANDS];
    td_gemm gemm = {.a = view_of(&product->operands[0]),
                    .b = view_of(&product->operands[1]),
                    .c = view_of(&product->operands[FACTORS])};
    for (int i = 0; i < count; i++)
        views[i] = view_of(&loop->operands[i]);
    if (td_epilogue_fits(p->b->cx, &gemm, loop->params, views, matrices))
        merge(p, at, input, matrices);
}

void td_attach_epilogues(planner *p)
{
    for (size_t at = 1; at < p->steps.count && !td_broken(p->b); at++)
        if (p->steps.items[at - 1].step.op == &td_op_matmul &&
            p->steps.items[at].step.op == &td_op_loop)
            try_to_merge(p, at);
}
