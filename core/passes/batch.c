/* While it works, a value that depends on the input has its batched form as its `partner`.
 *
 * The batch is always the first axis, but may lie last in memory, behind a permutation. A product
 * leaves it there, and so does what follows while it can, since no loop then reads across rows. */
#include "core/passes/batch.h"

#include "core/base/arith.h"
#include "core/graph/loop_op.h"
#include "core/ops/formula.h"
#include "core/tensor/iter.h"

static bool varies(const td_node *node)
{
    bool found = false;
    for (int i = 0; i < node->inputs; i++)
        found |= node->in[i]->partner != NULL;
    return found;
}

/* Such an op learns all that it needs from its shapes, so it takes one more axis anywhere. */
static bool goes_by_shapes(const td_node *node)
{
    return node->op->kernel || node->op->fold || (node->op->view && !node->param_size);
}

static void end_walk(td_order *order, td_vals inputs)
{
    for (size_t at = 0; at < order->count; at++)
        for (int i = 0; i < order->items[at]->outputs; i++)
            order->items[at]->out[i].partner = NULL;
    for (size_t i = 0; i < inputs.count; i++)
        inputs.items[i]->partner = NULL;
    td_free(order->items);
}

static size_t larger(size_t x, size_t y)
{
    return x > y ? x : y;
}

static void survey_node(td_batch_survey *survey, const td_node *node)
{
    const td_op *op = node->op;
    survey->nodes++;
    survey->repeated += !op->batch && !goes_by_shapes(node);
    for (int i = 0; i < node->inputs; i++) {
        survey->rank = (int)td_max(survey->rank, td_rank(node->in[i]));
        const td_op *maker = node->in[i]->node->op;
        if (node->in[i]->partner && !maker->view && !(maker->kernel && td_is_loop_node(node)))
            survey->stored = td_size_add(survey->stored, td_bytes(node->in[i]));
        if (op == &td_op_matmul && !node->in[i]->partner)
            survey->shared_factor = larger(survey->shared_factor, td_bytes(node->in[i]));
    }
    for (td_val y = node->out; y < node->out + node->outputs; y++) {
        size_t bytes = td_bytes(y);
        survey->rank = (int)td_max(survey->rank, td_rank(y));
        survey->widest = larger(survey->widest, bytes);
        survey->total = td_size_add(survey->total, bytes);
        y->partner = y;
    }
}

td_batch_survey td_survey_batch(td_builder *b, td_vals roots, td_val input)
{
    td_batch_survey survey = {0};
    td_order order = td_walk(b, roots, NULL, NULL);
    input->partner = input;
    for (size_t at = 0; at < order.count && td_pace(b); at++)
        if (varies(order.items[at]))
            survey_node(&survey, order.items[at]);
    for (size_t i = 0; i < roots.count; i++) {
        survey.rank = (int)td_max(survey.rank, td_rank(roots.items[i]));
        survey.widest = larger(survey.widest, td_bytes(roots.items[i]));
    }
    end_walk(&order, (td_vals){&input, 1});
    return survey;
}

static td_shape with_batch(const td_shape *shape, int64_t size, bool last)
{
    td_shape batched = {.rank = shape->rank + 1};
    for (int axis = 0; axis < shape->rank; axis++)
        batched.dims[axis + !last] = shape->dims[axis];
    batched.dims[last ? shape->rank : 0] = size;
    return batched;
}

static bool lies_last(td_val x)
{
    const int *order = x->node->params;
    bool turned = td_made_by(x, &td_op_permute);
    for (int axis = 1; turned && axis < td_rank(x); axis++)
        turned = order[axis] == axis - 1;
    return turned;
}

/* The batched form of any value, with the batch first or last. */
static td_val batched(td_builder *b, td_val x, int64_t size, bool last)
{
    if (x->partner && last)
        return lies_last(x->partner) ? x->partner->node->in[0] : td_first_axis_last(b, x->partner);
    if (x->partner)
        return x->partner;
    td_shape shape = with_batch(x->shape, size, last);
    x = td_made_by(x, &td_op_broadcast) ? x->node->in[0] : x;
    return td_broadcast(b, td_insert_axes(b, x, td_axis_bit(last ? td_rank(x) : 0)), &shape);
}

static bool inputs_lie_last(const td_node *node)
{
    bool some = false, all = true;
    for (int i = 0; i < node->inputs; i++) {
        td_val x = node->in[i]->partner;
        some |= x && lies_last(x);
        all &= !x || lies_last(x) || td_made_by(x, &td_op_broadcast);
    }
    return some && all;
}

static td_val batch_by_shapes(td_builder *b, const td_node *node, int64_t size)
{
    bool last = inputs_lie_last(node);
    td_val in[TD_MAX_OPERANDS];
    for (int i = 0; i < node->inputs; i++)
        in[i] = batched(b, node->in[i], size, last);
    td_shape shape = with_batch(node->out->shape, size, last);
    td_type type = {node->out->dtype, &shape};
    td_val y = td_emit(
        b, &(td_recipe){node->op, in, node->inputs, {type}, node->params, node->param_size});
    return last ? td_last_axis_first(b, y) : y;
}

static td_val batch_by_rule(td_builder *b, const td_node *node, int64_t size)
{
    td_val in[TD_MAX_OPERANDS];
    unsigned shared = 0;
    for (int i = 0; i < node->inputs; i++) {
        in[i] = batched(b, node->in[i], size, false);
        shared |= (unsigned)!node->in[i]->partner << i;
    }
    return td_broken(b) ? &b->poison : node->op->batch(b, node, in, shared);
}

static td_val member_of(td_builder *b, td_val x, int64_t member)
{
    return x->partner ? td_remove_axes(b, td_slice_axis(b, x->partner, 0, member, 1), 1) : x;
}

static void batch_by_repeating(td_builder *b, const td_node *node, int64_t size)
{
    td_val *parts = TD_SCRATCH(b, td_val, (size_t)(size * node->outputs));
    for (int64_t member = 0; parts && member < size; member++) {
        td_val in[TD_MAX_OPERANDS];
        for (int i = 0; i < node->inputs; i++)
            in[i] = member_of(b, node->in[i], member);
        td_val first = td_emit_like(b, node, in);
        for (int i = 0; i < node->outputs; i++)
            parts[i * size + member] = td_insert_axes(b, td_sibling(b, first, i), 1);
    }
    for (int i = 0; i < node->outputs && !td_broken(b); i++)
        node->out[i].partner = td_concat(b, parts + i * size, (int)size, 0);
}

void td_batch_graph(td_builder *b, td_val *roots, size_t count, td_val input, td_val several)
{
    int64_t size = td_dim(several, 0);
    td_order order = td_walk(b, (td_vals){roots, count}, NULL, NULL);
    input->partner = several;
    for (size_t at = 0; at < order.count && td_pace(b); at++) {
        const td_node *node = order.items[at];
        if (!varies(node))
            continue;
        if (goes_by_shapes(node))
            node->out->partner = batch_by_shapes(b, node, size);
        else if (node->op->batch)
            node->out->partner = batch_by_rule(b, node, size);
        else
            batch_by_repeating(b, node, size);
    }
    for (size_t i = 0; i < count && !td_broken(b); i++)
        roots[i] = batched(b, roots[i], size, false);
    end_walk(&order, (td_vals){&input, 1});
}

static td_val partner_or_self(td_val x)
{
    return x->partner ? x->partner : x;
}

void td_copy_graph(td_builder *b, td_vals roots, td_vals old, const td_val *values, td_val *results)
{
    td_order order = td_walk(b, roots, NULL, NULL);
    for (size_t i = 0; i < old.count; i++)
        old.items[i]->partner = values[i];
    for (size_t at = 0; at < order.count && td_pace(b); at++) {
        const td_node *node = order.items[at];
        if (node->out->partner || !varies(node))
            continue;
        td_val in[TD_MAX_OPERANDS];
        for (int i = 0; i < node->inputs; i++)
            in[i] = partner_or_self(node->in[i]);
        td_val first = td_emit_like(b, node, in);
        for (int i = 0; i < node->outputs; i++)
            node->out[i].partner = td_sibling(b, first, i);
    }
    for (size_t i = 0; i < roots.count; i++)
        results[i] = partner_or_self(roots.items[i]);
    end_walk(&order, old);
}
