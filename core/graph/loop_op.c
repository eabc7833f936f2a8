/* Slot assignment for fused loops. */
#include "core/graph/loop_op.h"

#include <string.h>

static bool loop_run(td_ctx *cx, const td_launch *l)
{
    return td_loop_run(cx, l->params, l->in, l->workspace);
}

static size_t loop_workspace(const td_ctx *cx, const td_launch *l)
{
    (void)cx;
    return td_loop_workspace(l->params, l->in);
}

static double loop_cost(const td_launch *l)
{
    const td_loop *loop = l->params;
    return (double)td_shape_count(&l->in->shape) * (loop->instructions + loop->folds);
}

const td_op td_op_loop = {
    TD_PRIMITIVE("loop"),
    .run = loop_run,
    .workspace = loop_workspace,
    .cost = loop_cost,
};

/* A value that the loop reads or makes. */
typedef struct entry {
    td_val value;
    int reads;     /* by the loop's own nodes */
    int last_read; /* the instruction; folds read after all of them */
    int slot;
} entry;

typedef struct assembler {
    td_assembly *out;
    int count;
    entry entries[TD_MAX_SLOTS];
    int free_count, next_temporary;
    int free_slots[TD_MAX_INSTRUCTIONS];
} assembler;

static entry *entry_of(assembler *as, td_val value)
{
    for (int i = 0; i < as->count; i++)
        if (as->entries[i].value == value)
            return &as->entries[i];
    if (td_dtype_size(value->dtype) > as->out->loop.widest)
        as->out->loop.widest = td_dtype_size(value->dtype);
    as->entries[as->count] = (entry){.value = value, .slot = -1};
    return &as->entries[as->count++];
}

static void add_operand(assembler *as, entry *e, int *tally)
{
    const td_loop *loop = &as->out->loop;
    e->slot = loop->inputs + loop->outputs + loop->folds;
    as->out->operands[e->slot] = e->value;
    ++*tally;
}

/* Whatever is read before it is made is an input. */
static void find_inputs(assembler *as, td_node *const *nodes, int count)
{
    for (int at = 0, instruction = 0; at < count; at++) {
        const td_node *node = nodes[at];
        int time = node->op->fold ? TD_MAX_INSTRUCTIONS : instruction++;
        for (int i = 0; i < node->inputs; i++) {
            int known = as->count;
            entry *e = entry_of(as, node->in[i]);
            if (as->count > known)
                add_operand(as, e, &as->out->loop.inputs);
            e->reads++;
            e->last_read = time > e->last_read ? time : e->last_read;
        }
        entry_of(as, node->out);
    }
}

static void find_outputs(assembler *as, td_node *const *nodes, int count)
{
    for (int at = 0; at < count; at++) {
        entry *e = entry_of(as, nodes[at]->out);
        if (nodes[at]->op->kernel && (!e->reads || e->reads < e->value->uses))
            add_operand(as, e, &as->out->loop.outputs);
    }
    for (int at = 0; at < count; at++)
        if (nodes[at]->op->fold)
            add_operand(as, entry_of(as, nodes[at]->out), &as->out->loop.folds);
}

static td_pointwise_fn *kernel_of(td_isa isa, const td_node *node)
{
    if (node->op->kernel == TD_KERNEL_CAST)
        return td_cast_kernel(isa, node->in[0]->dtype, node->out->dtype);
    return td_pointwise_kernel(isa, node->op->kernel, node->in[node->inputs - 1]->dtype);
}

/* Temporaries are freed after the result has its slot: a kernel that changes the element size
 * cannot work in place. The most recently freed slot is reused first, as it is the warmest. */
static void add_instruction(assembler *as, td_isa isa, const td_node *node)
{
    td_loop *loop = &as->out->loop;
    int operands = loop->inputs + loop->outputs + loop->folds, now = loop->instructions++;
    entry *result = entry_of(as, node->out);
    if (result->slot < 0)
        result->slot =
            as->free_count ? as->free_slots[--as->free_count] : operands + as->next_temporary++;
    loop->code[now].kernel = kernel_of(isa, node);
    loop->code[now].out = (uint8_t)result->slot;
    for (int i = 0; i < node->inputs; i++) {
        entry *e = entry_of(as, node->in[i]);
        loop->code[now].in[i] = (uint8_t)e->slot;
        if (--e->reads == 0 && e->slot >= operands)
            as->free_slots[as->free_count++] = e->slot;
    }
    for (int i = 0; result->slot < operands && i < loop->inputs; i++)
        if (entry_of(as, as->out->operands[i])->last_read <= now)
            as->out->may_overwrite[result->slot - loop->inputs] |= 1U << i;
}

void td_assemble(td_isa isa, td_node *const *nodes, int count, td_assembly *assembly)
{
    assembler as = {.out = assembly};
    memset(assembly, 0, sizeof *assembly);
    find_inputs(&as, nodes, count);
    find_outputs(&as, nodes, count);
    for (int at = 0; at < count; at++)
        if (nodes[at]->op->kernel)
            add_instruction(&as, isa, nodes[at]);
    for (int at = 0, fold = 0; at < count; at++)
        if (nodes[at]->op->fold)
            assembly->loop.fold[fold++] =
                (td_fold){nodes[at]->op->fold, (uint8_t)entry_of(&as, nodes[at]->in[0])->slot};
}
