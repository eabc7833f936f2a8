/* From scheduled units to steps: every value becomes a view of a buffer, and every buffer that is
 * not an input, a constant or a result gets a span of the arena for as long as it is read. */
#include "core/exec/plan.h"

#include <string.h>

#include "core/base/arith.h"
#include "core/base/runtime.h"
#include "core/exec/planner.h"
#include "core/graph/loop_op.h"
#include "core/kernel/copy.h"
#include "core/ops/formula.h"
#include "core/passes/recompute.h"
#include "core/passes/schedule.h"

/* What a step costs however small it is, and what it costs for each element, in nanoseconds. */
enum {
    STEP_COST = 150,
    ELEMENT_COST = 2
};

static bool copy_run(td_ctx *cx, const td_launch *l)
{
    return td_copy(cx, l->out, l->in);
}

static const td_op op_copy = {TD_PRIMITIVE("copy"), .run = copy_run, .cut = td_cut_leading_axis};

/* A dense operand of the value's type, in a new buffer. */
static td_operand new_operand(planner *p, td_val like, buffer fresh)
{
    fresh.bytes = td_bytes(like);
    (void)TD_PUSH(p->b->cx, &p->buffers, fresh);
    td_view view = td_view_dense(like->dtype, like->shape, NULL);
    return operand_of(p, &view, (int)p->buffers.count - 1, 0);
}

static td_operand place(planner *p, td_val value, td_operand operand)
{
    value->operand = td_arena_copy(p->b->cx, &p->b->arena, &operand, sizeof operand);
    return operand;
}

static void add_step(planner *p, td_step step, const uint32_t *may_overwrite)
{
    if (td_broken(p->b))
        return;
    td_view views[TD_MAX_OPERANDS];
    double elements = 0;
    bool empty = true;
    for (int i = 0; i < step.inputs + step.outputs; i++) {
        views[i] = view_of(&step.operands[i]);
        elements += (double)td_shape_count(&views[i].shape);
        empty &= i < step.inputs || td_shape_count(&views[i].shape) == 0;
    }
    if (empty)
        return;
    td_launch l = {step.params, views, views + step.inputs, step.inputs, step.outputs, NULL, NULL};
    step.cost = STEP_COST + (step.op->cost ? step.op->cost(&l) : ELEMENT_COST * elements);
    p->plan->cost += step.cost;
    size_t workspace = p->plan->device      ? p->plan->device->record(p->b->cx, p->plan, &step, &l)
                       : step.op->workspace ? step.op->workspace(p->b->cx, &l)
                                            : 0;
    step.operands = keep(p, step.operands, (size_t)(l.inputs + l.outputs) * sizeof(td_operand));
    (void)TD_PUSH(p->b->cx, &p->steps, (pending){step, workspace, may_overwrite});
}

static td_operand add_copy(planner *p, td_val value, buffer into)
{
    td_operand pair[2] = {*value->operand, new_operand(p, value, into)};
    add_step(p, (td_step){&op_copy, "copy", .operands = pair, .inputs = 1, .outputs = 1}, NULL);
    return pair[1];
}

/* Later readers of `value`, and of what it is a transpose of, take its dense copy. So it is copied
 * only once, and the original can die: attention's result is not kept in both layouts. */
static void move_to_copy(planner *p, td_val value, td_operand copy)
{
    const buffer *old = &p->buffers.items[value->operand->index];
    if (td_broken(p->b) || old->region != TD_IN_ARENA || old->bytes != td_bytes(value))
        return;
    place(p, value, copy);
    if (!td_made_by(value, &td_op_permute))
        return;
    const int *order = value->node->params;
    td_val source = value->node->in[0];
    td_view dense = view_of(&copy), view = td_view_dense(source->dtype, source->shape, NULL);
    for (int axis = 0; axis < td_rank(source); axis++)
        view.strides[order[axis]] = dense.strides[axis];
    place(p, source, operand_of(p, &view, copy.index, 0));
}

static void add_view(planner *p, const td_node *node)
{
    td_operand from = *node->in[0]->operand;
    td_view view = view_of(&from);
    int64_t offset = 0;
    if (!node->op->view(node, &view, &offset)) {
        from = add_copy(p, node->in[0], (buffer){.region = TD_IN_ARENA});
        move_to_copy(p, node->in[0], from);
        view = td_view_dense(node->in[0]->dtype, node->in[0]->shape, NULL);
        node->op->view(node, &view, &offset);
    }
    place(p, node->out, operand_of(p, &view, from.index, from.offset + offset));
}

/* `values` are the step's inputs, then its outputs, which get new buffers. */
static void add_launch(planner *p, td_step step, const td_val *values, const uint32_t *overwrite)
{
    td_operand operands[TD_MAX_OPERANDS] = {0};
    for (int i = 0; i < step.inputs + step.outputs; i++)
        operands[i] = i < step.inputs ? *values[i]->operand
                                      : place(p, values[i], new_operand(p, values[i], (buffer){0}));
    step.operands = operands;
    add_step(p, step, overwrite);
}

static void add_loop(planner *p, td_unit unit)
{
    td_assembly as;
    td_assemble(p->b->cx->isa, unit.nodes, unit.count, &as);
    td_step_name name = {0};
    for (int i = 0; i < unit.count; i++)
        td_add_to_name(&name, "+", unit.nodes[i]->op->signature.name);
    td_step step = {.op = &td_op_loop,
                    .name = keep(p, name.text, name.length + 1),
                    .params = keep(p, &as.loop, td_loop_size(&as.loop)),
                    .inputs = as.loop.inputs,
                    .outputs = as.loop.outputs + as.loop.folds};
    add_launch(p, step, as.operands,
               td_arena_copy(p->b->cx, &p->b->arena, as.may_overwrite,
                             (size_t)step.outputs * sizeof(uint32_t)));
}

static void add_primitive(planner *p, const td_node *node)
{
    static const uint32_t first_over_first[TD_MAX_RESULTS] = {1};
    td_val values[TD_MAX_OPERANDS];
    for (int i = 0; i < node->inputs + node->outputs; i++)
        values[i] = i < node->inputs ? node->in[i] : &node->out[i - node->inputs];
    td_step step = {.op = node->op,
                    .name = node->op->signature.name,
                    .params = keep(p, node->params, node->param_size),
                    .inputs = node->inputs,
                    .outputs = node->outputs};
    add_launch(p, step, values, node->op->in_place ? first_over_first : NULL);
}

static void add_constant(planner *p, const td_node *node)
{
    static const char padding[TD_ALIGN];
    size_t unit = node->param_size < TD_ALIGN ? sizeof(double) : TD_ALIGN;
    td_buffer_add(&p->constants, padding, -p->constants.size % unit);
    td_operand operand = new_operand(p, node->out, (buffer){.region = TD_IN_PLAN});
    operand.offset = (int64_t)p->constants.size;
    td_buffer_add(&p->constants, node->params, node->param_size);
    place(p, node->out, operand);
}

static void add_unit(planner *p, td_unit unit)
{
    const td_node *node = unit.nodes[0];
    if (td_is_loop_node(node)) {
        add_loop(p, unit);
    } else if (node->op->view) {
        add_view(p, node);
    } else if (node->op == &td_op_constant) {
        add_constant(p, node);
    } else if (node->op != &td_op_input) {
        add_primitive(p, node);
    }
}

/* A step writes straight into the result where it can. */
static void add_result(planner *p, td_val value, int index)
{
    const td_operand *operand = value->operand;
    p->plan->results[index] = (td_result_type){value->dtype, *value->shape};
    p->plan->peak_bytes = td_size_add(p->plan->peak_bytes, td_bytes(value));
    if (fills_buffer(p, operand)) {
        p->buffers.items[operand->index].region = TD_IN_RESULT;
        p->buffers.items[operand->index].index = index;
    } else {
        add_copy(p, value, (buffer){.region = TD_IN_RESULT, .index = index});
    }
}

/* The buffer of an input that dies in this step, which that output can take over. */
static buffer *find_donor(const planner *p, size_t at, int output)
{
    const pending *s = &p->steps.items[at];
    const td_operand *operands = s->step.operands, *out = &operands[s->step.inputs + output];
    for (int i = 0; s->may_overwrite && i < s->step.inputs; i++) {
        buffer *donor = &p->buffers.items[operands[i].index];
        int readers = 0;
        for (int j = 0; j < s->step.inputs; j++)
            readers += operands[j].index == operands[i].index;
        if ((s->may_overwrite[output] >> i & 1) && readers == 1 && donor->live &&
            donor->last_step == at && donor->bytes == p->buffers.items[out->index].bytes &&
            fills_buffer(p, &operands[i]))
            return donor;
    }
    return NULL;
}

/* Steps that share memory cannot overlap, as they otherwise do on a device. */
static void release(const planner *p, td_layout *layout, td_span span)
{
    if (!p->plan->device || layout->size > p->plan->device->roomy_bytes)
        td_layout_release(layout, span);
}

static void assign_spans(planner *p, td_layout *layout, size_t at)
{
    td_step *step = &p->steps.items[at].step;
    for (int i = 0; i < step->outputs; i++) {
        buffer *fresh = &p->buffers.items[step->operands[step->inputs + i].index];
        if (fresh->region != TD_IN_ARENA || fresh->live)
            continue;
        buffer *donor = find_donor(p, at, i);
        fresh->span = donor ? donor->span : td_layout_take(layout, fresh->bytes);
        fresh->live = true;
        if (donor)
            donor->live = false;
    }
    td_span workspace = td_layout_take(layout, p->steps.items[at].workspace_bytes);
    step->workspace.offset = (int64_t)workspace.start;
    release(p, layout, workspace);
    for (int i = 0; i < step->inputs + step->outputs; i++) {
        buffer *used = &p->buffers.items[step->operands[i].index];
        if (used->live && used->last_step == at) {
            release(p, layout, used->span);
            used->live = false;
        }
    }
}

/* Results have their memory from the start, so until one is written it can serve as workspace. */
static void lend_results(planner *p)
{
    const buffer *largest = NULL; /* of those that later steps write */
    for (size_t at = p->steps.count; at-- > 0;) {
        pending *s = &p->steps.items[at];
        if (largest && s->workspace_bytes <= largest->bytes) {
            s->step.workspace = (td_operand){.region = TD_IN_RESULT, .index = largest->index};
            s->workspace_bytes = 0;
        }
        for (int i = 0; i < s->step.outputs; i++) {
            const buffer *out = &p->buffers.items[s->step.operands[s->step.inputs + i].index];
            if (out->region == TD_IN_RESULT && (!largest || out->bytes > largest->bytes))
                largest = out;
        }
    }
}

static void resolve_operands(const planner *p, const td_step *step)
{
    for (td_operand *o = step->operands; o < step->operands + step->inputs + step->outputs; o++) {
        const buffer *home = &p->buffers.items[o->index];
        o->region = home->region;
        o->index = home->index;
        o->offset = (int64_t)((size_t)o->offset + home->span.start);
    }
}

static void finish(planner *p)
{
    td_plan *plan = p->plan;
    td_layout layout = {0};
    if (td_broken(p->b) ||
        !(plan->steps = TD_NEW(p->b->cx, &plan->memory, td_step, p->steps.count)))
        return;
    td_shape bytes = {1, {(int64_t)p->constants.size}};
    if (p->constants.size)
        plan->constants = td_tensor_new(p->b->cx, TD_UINT8, &bytes, p->constants.data);
    if (!plan->device)
        lend_results(p);
    for (size_t at = 0; at < p->steps.count && td_pace(p->b); at++) {
        if (!p->steps.items[at].step.op)
            continue;
        assign_spans(p, &layout, at);
        resolve_operands(p, &p->steps.items[at].step);
        plan->steps[plan->step_count++] = p->steps.items[at].step;
    }
    *(plan->device ? &plan->device_bytes : &plan->arena_bytes) = layout.size;
    plan->peak_bytes = td_size_add(plan->peak_bytes, layout.size);
    td_heap_admits(p->b->cx, plan->peak_bytes - plan->device_bytes);
}

static void count_uses(td_builder *b, const td_order *order, td_vals outputs)
{
    for (size_t at = 0; at < order->count && td_pace(b); at++) {
        const td_node *node = order->items[at];
        for (int i = 0; i < node->outputs; i++)
            node->out[i].uses = 0;
        for (int i = 0; i < node->inputs; i++)
            node->in[i]->uses++;
    }
    for (size_t i = 0; i < outputs.count; i++)
        outputs.items[i]->uses++;
}

bool td_plan_init(td_plan *plan, td_builder *b, td_vals inputs, td_vals outputs)
{
    planner p = {.b = b, .plan = plan, .constants = {.cx = b->cx}};
    bool passes = !b->cx->runtime->no_passes;
    td_order order = passes ? td_recompute(b, outputs) : td_walk(b, outputs, NULL, NULL);
    count_uses(b, &order, outputs);
    td_units units = td_fuse(b, &order, passes);
    td_schedule(b, units, order.count, outputs);
    plan->results = TD_NEW(b->cx, &plan->memory, td_result_type, outputs.count);
    plan->input_count = inputs.count;
    plan->result_count = outputs.count;
    for (size_t i = 0; i < inputs.count && !td_broken(b); i++) {
        buffer given = {.region = TD_IN_INPUT, .index = (int)i};
        if (inputs.items[i])
            place(&p, inputs.items[i], new_operand(&p, inputs.items[i], given));
    }
    for (size_t at = 0; at < units.count && td_pace(b); at++)
        add_unit(&p, units.items[at]);
    for (size_t i = 0; i < outputs.count && !td_broken(b); i++)
        add_result(&p, outputs.items[i], (int)i);
    if (passes && !plan->device)
        td_form_bands(&p);
    td_find_last_steps(&p);
    if (passes && !plan->device)
        td_attach_epilogues(&p);
    finish(&p);
    td_free(order.items);
    td_free(p.buffers.items);
    td_free(p.steps.items);
    td_free(p.constants.data);
    return !td_broken(b);
}

void td_plan_fini(td_plan *plan)
{
    if (plan->device)
        plan->device->forget(plan);
    td_tensor_unref(plan->constants);
    td_arena_fini(&plan->memory);
}
