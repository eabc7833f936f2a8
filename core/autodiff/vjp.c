/* Reverse mode: forward mode on placeholder tangents, then the transpose of the part that is linear
 * in them. While that runs, a linear value's `partner` is its cotangent. */
#include "core/autodiff/autodiff.h"

#include "core/ops/formula.h"
#include "core/tensor/iter.h"

static bool is_primal(const td_node *node, const void *newest_primal)
{
    return node->id <= *(const int *)newest_primal;
}

static void mark_linear(const td_order *order)
{
    for (size_t at = 0; at < order->count; at++) {
        const td_node *node = order->items[at];
        for (int i = 0; i < node->inputs; i++)
            node->out->linear |= node->in[i]->linear;
    }
}

static void pull_node(td_builder *b, const td_node *node)
{
    td_val dx[TD_MAX_OPERANDS] = {0};
    node->op->transpose(b, node, node->out->partner, dx);
    for (int i = 0; i < node->inputs; i++)
        if (node->in[i]->linear)
            node->in[i]->partner = td_add(b, node->in[i]->partner, dx[i]);
}

/* Leaves each placeholder's cotangent as its partner. Linear values are dead after this, so their
 * marks need no clearing. */
static void transpose(td_builder *b, td_vals tangents, const td_val *cotangents, int newest_primal)
{
    td_order order = td_walk(b, tangents, is_primal, &newest_primal);
    mark_linear(&order);
    for (size_t i = 0; i < tangents.count && !td_broken(b); i++)
        if (tangents.items[i] && tangents.items[i]->linear)
            tangents.items[i]->partner = td_add(b, tangents.items[i]->partner, cotangents[i]);
    for (size_t at = order.count; at > 0 && !td_broken(b); at--) {
        const td_node *node = order.items[at - 1];
        if (node->out->partner && node->inputs)
            pull_node(b, node);
    }
    td_free(order.items);
}

void td_vjp(td_builder *b, td_vals of, const td_val *cotangents, td_vals wrt, td_val *results)
{
    int newest_primal = b->nodes;
    td_val *tangents = TD_SCRATCH(b, td_val, of.count);
    for (size_t i = 0; i < wrt.count; i++) {
        results[i] = td_input(b, wrt.items[i]->dtype, wrt.items[i]->shape, NULL);
        results[i]->linear = true;
    }
    if (td_broken(b))
        return;
    td_push_tangents(b, of, wrt, results, tangents);
    transpose(b, (td_vals){tangents, of.count}, cotangents, newest_primal);
    for (size_t i = 0; i < wrt.count; i++)
        results[i] = td_or_zeros(b, results[i]->partner, wrt.items[i]);
}

void td_grad(td_builder *b, td_val of, td_vals wrt, td_val *results)
{
    td_val ones = td_full(b, of->dtype, of->shape, 1);
    td_vjp(b, (td_vals){&of, 1}, &ones, wrt, results);
}
