/* Choosing a fused loop's instructions, and giving its values slots. */
#include "core/graph/loop_op.h"

#include <string.h>

#include "core/kernel/epilogue.h"

static bool loop_run(td_ctx *cx, const td_launch *l)
{
    return td_loop_run(cx, l->params, l->in, l->workspace);
}

static size_t loop_workspace(const td_ctx *cx, const td_launch *l)
{
    (void)cx;
    return td_loop_workspace(l->params, l->in);
}

/* Nanoseconds for an element. These three take some or all elements one at a time. */
static int price_of(td_kernel kernel)
{
    bool slow =
        kernel == TD_KERNEL_ERFINV || kernel == TD_KERNEL_LGAMMA || kernel == TD_KERNEL_POLYGAMMA;
    return slow ? 30 : 1;
}

static double loop_cost(const td_launch *l)
{
    const td_loop *loop = l->params;
    int each = loop->folds;
    for (int i = 0; i < loop->instructions; i++)
        each += price_of(loop->code[i].formula.first);
    return (double)td_shape_count(&l->in->shape) * each;
}

static bool loop_cut(const td_launch *l, int64_t rows, td_row_cut *cuts)
{
    const td_loop *loop = l->params;
    for (int i = 0; i < loop->folds; i++)
        cuts[loop->inputs + loop->outputs + i].fold = loop->fold[i].kernel;
    return td_cut_leading_axis(l, rows, cuts);
}

const td_op td_op_loop = {
    TD_PRIMITIVE("loop"), .run = loop_run, .workspace = loop_workspace,
    .cost = loop_cost,    .cut = loop_cut,
};

static td_gemm product_of(const td_launch *l)
{
    return (td_gemm){l->in[0], l->in[1], l->out[l->outputs - 1], .workspace = l->workspace};
}

static bool epilogue_run(td_ctx *cx, const td_launch *l)
{
    return td_epilogue_run(cx, product_of(l), l->sources, l->params, l->in + 2);
}

static size_t epilogue_workspace(const td_ctx *cx, const td_launch *l)
{
    td_gemm gemm = product_of(l);
    return td_gemm_workspace(cx, &gemm);
}

const td_op td_op_epilogue = {
    TD_PRIMITIVE("epilogue"),
    .run = epilogue_run,
    .workspace = epilogue_workspace,
};

/* What one instruction or fold does, before its values have slots. */
typedef struct operation {
    const td_node *node;
    td_pointwise_fn *run; /* NULL for a fold */
    td_formula formula;
    td_val in[3];
    int inputs;
} operation;

/* A value that the loop reads or makes. */
typedef struct entry {
    td_val value;
    int reads;     /* by the loop's own nodes */
    int last_read; /* the instruction; folds read after all of them */
    int slot;
} entry;

typedef struct assembler {
    td_assembly *out;
    int operation_count, count;
    operation operations[TD_MAX_INSTRUCTIONS + TD_MAX_FOLDS];
    entry entries[TD_MAX_SLOTS];
    int free_count, next_temporary;
    int free_slots[TD_MAX_INSTRUCTIONS];
} assembler;

static operation lone_operation(td_isa isa, const td_node *node)
{
    td_kernel kernel = node->op->kernel;
    td_dtype from = node->in[node->inputs - 1]->dtype, to = node->out->dtype;
    operation op = {node, .formula = {.first = kernel, .from = from, .to = to},
                    .inputs = node->inputs};
    memcpy(op.in, node->in, (size_t)node->inputs * sizeof(td_val));
    if (kernel == TD_KERNEL_CAST)
        op.run = td_cast_kernel(isa, from, to);
    else if (kernel)
        op.run = td_pointwise_kernel(isa, kernel, from);
    return op;
}

/* Takes over the earlier operation that makes the operand on `side`, if nothing else reads that and
 * there is a kernel for the two together. A pair is known by its three inputs. */
static bool pair_up(assembler *as, td_isa isa, operation *op, int side)
{
    const td_node *second = op->node, *first = second->in[side]->node;
    operation *earlier = as->operations, *end = earlier + as->operation_count;
    while (earlier < end && earlier->node != first)
        earlier++;
    if (earlier == end || earlier->inputs == 3 || first->out->uses != 1)
        return false;
    td_dtype dtype = second->out->dtype;
    td_formula pair = {first->op->kernel, second->op->kernel, (uint8_t)side, dtype, dtype};
    td_pointwise_fn *run = td_pair_kernel(isa, pair.first, pair.second, side, dtype);
    if (!run)
        return false;
    td_val x = first->in[0], y = first->in[first->inputs - 1];
    *op = (operation){second, run, pair, {x, y, second->inputs > 1 ? second->in[1 - side] : x}, 3};
    memmove(earlier, earlier + 1, (size_t)(end - earlier - 1) * sizeof *earlier);
    as->operation_count--;
    return true;
}

static void list_operations(assembler *as, td_isa isa, td_node *const *nodes, int count)
{
    for (int at = 0; at < count; at++) {
        operation op = lone_operation(isa, nodes[at]);
        for (int side = 0; side < nodes[at]->inputs && !pair_up(as, isa, &op, side);)
            side++;
        as->operations[as->operation_count++] = op;
    }
}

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
static void find_inputs(assembler *as)
{
    int instruction = 0;
    for (const operation *op = as->operations; op < as->operations + as->operation_count; op++) {
        int time = op->run ? instruction++ : TD_MAX_INSTRUCTIONS;
        for (int i = 0; i < op->inputs; i++) {
            int known = as->count;
            entry *e = entry_of(as, op->in[i]);
            if (as->count > known)
                add_operand(as, e, &as->out->loop.inputs);
            e->last_read = time > e->last_read ? time : e->last_read;
        }
        entry_of(as, op->node->out);
    }
}

static void find_outputs(assembler *as, td_node *const *nodes, int count)
{
    for (int at = 0; at < count; at++)
        for (int i = 0; i < as->count; i++)
            for (int input = 0; input < nodes[at]->inputs; input++)
                as->entries[i].reads += as->entries[i].value == nodes[at]->in[input];
    const operation *end = as->operations + as->operation_count;
    for (const operation *op = as->operations; op < end; op++) {
        entry *e = entry_of(as, op->node->out);
        if (op->run && (!e->reads || e->reads < e->value->uses))
            add_operand(as, e, &as->out->loop.outputs);
    }
    for (const operation *op = as->operations; op < end; op++)
        if (!op->run)
            add_operand(as, entry_of(as, op->node->out), &as->out->loop.folds);
}

/* Frees the temporaries that instruction `now` is the last to read, of those that have, or do not
 * have, the element size of its result. */
static void free_temporaries(assembler *as, int now, td_val result, bool of_its_size)
{
    const td_loop *loop = &as->out->loop;
    for (const entry *e = as->entries; e < as->entries + as->count; e++)
        if (e->last_read == now && e->slot >= loop->inputs + loop->outputs + loop->folds &&
            (td_dtype_size(e->value->dtype) == td_dtype_size(result->dtype)) == of_its_size)
            as->free_slots[as->free_count++] = e->slot;
}

/* The most recently freed slot is reused first, as it is the warmest. That may be an operand's,
 * unless the kernel changes the element size. */
static void add_instruction(assembler *as, const operation *op)
{
    td_loop *loop = &as->out->loop;
    int operands = loop->inputs + loop->outputs + loop->folds, now = loop->instructions++;
    entry *result = entry_of(as, op->node->out);
    free_temporaries(as, now, result->value, true);
    if (result->slot < 0)
        result->slot =
            as->free_count ? as->free_slots[--as->free_count] : operands + as->next_temporary++;
    free_temporaries(as, now, result->value, false);
    loop->code[now].run = op->run;
    loop->code[now].formula = op->formula;
    loop->code[now].out = (uint8_t)result->slot;
    for (int i = 0; i < op->inputs; i++)
        loop->code[now].in[i] = (uint8_t)entry_of(as, op->in[i])->slot;
    for (const entry *e = as->entries; result->slot < operands && e < as->entries + as->count; e++)
        if (e->slot >= 0 && e->slot < loop->inputs && e->last_read <= now)
            as->out->may_overwrite[result->slot - loop->inputs] |= 1U << e->slot;
}

void td_assemble(td_isa isa, td_node *const *nodes, int count, td_assembly *assembly)
{
    assembler as = {.out = assembly};
    memset(assembly, 0, sizeof *assembly);
    list_operations(&as, isa, nodes, count);
    find_inputs(&as);
    find_outputs(&as, nodes, count);
    td_fold *fold = assembly->loop.fold;
    for (const operation *op = as.operations; op < as.operations + as.operation_count; op++) {
        if (op->run)
            add_instruction(&as, op);
        else
            *fold++ = (td_fold){op->node->op->fold, (uint8_t)entry_of(&as, op->in[0])->slot};
    }
}
