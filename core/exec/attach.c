/* Makes a loop the epilogue of the product just before it. Only neighbours are merged, so the order
 * of steps stands, and the two steps' values are merely alive together. */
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

/* Each fold of the loop in step `at` now leaves rows in a new buffer, which that step folds. */
static void defer_folds(planner *p, size_t at, td_operand *rows)
{
    const td_step *step = &p->steps.items[at].step;
    const td_loop *loop = step->params;
    const td_operand *results = step->operands + loop->inputs + loop->outputs;
    p->steps.items[at] = td_fold_rows(p, loop->fold, loop->folds, rows, results);
    for (int i = 0; i < loop->folds && !td_broken(p->b); i++)
        p->buffers.items[rows[i].index].last_step = at;
}

static void merge(planner *p, size_t at, int input, const td_view *matrices)
{
    pending *product = &p->steps.items[at - 1], *s = &p->steps.items[at];
    const td_loop *loop = s->step.params;
    int count = s->step.inputs + s->step.outputs;
    td_step_name name = {0};
    td_add_to_name(&name, "+", product->step.name);
    td_add_to_name(&name, "+", s->step.name);
    td_step merged = {.op = &td_op_epilogue,
                      .name = keep(p, name.text, name.length + 1),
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
