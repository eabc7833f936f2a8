/* Emits every live node again, through a hook that rewrites each new node as it is made. So the
 * nodes that a rule makes are rewritten too, and one pass reaches a fixed point. */
#include "core/passes/simplify.h"

#include <string.h>

#include "core/base/device.h"
#include "core/graph/evaluate.h"
#include "core/graph/loop_op.h"
#include "core/ops/formula.h"

/* The hash spares a probe, and growing, a visit to nodes that have long left the cache. */
typedef struct slot {
    uint64_t hash;
    td_node *node;
} slot;

/* The nodes so far, by content: open addressing, at most half full. */
typedef struct node_set {
    slot *slots;
    size_t count, capacity;
} node_set;

static uint64_t hash_node(const td_builder *b, const td_node *node)
{
    td_hasher hasher = td_hasher_start(td_heap_secret(b->cx->heap));
    td_hash_word(&hasher, (uintptr_t)node->op + node->out->dtype);
    td_hash_bytes(&hasher, node->in, (size_t)node->inputs * sizeof(td_val));
    td_hash_bytes(&hasher, node->params, node->param_size);
    td_hash_bytes(&hasher, node->out->shape->dims, (size_t)td_rank(node->out) * sizeof(int64_t));
    return td_hasher_digest(hasher).low;
}

static bool same_node(const td_node *a, const td_node *b)
{
    return a->op == b->op && a->inputs == b->inputs && a->param_size == b->param_size &&
           a->out->dtype == b->out->dtype && td_shape_equal(a->out->shape, b->out->shape) &&
           memcmp(a->in, b->in, (size_t)a->inputs * sizeof(td_val)) == 0 &&
           memcmp(a->params, b->params, a->param_size) == 0;
}

static slot *slot_for(const node_set *set, slot wanted)
{
    for (size_t i = wanted.hash;; i++) {
        slot *at = &set->slots[i & (set->capacity - 1)];
        if (!at->node || (at->hash == wanted.hash && same_node(at->node, wanted.node)))
            return at;
    }
}

static bool grow(td_builder *b, node_set *set)
{
    node_set bigger = {NULL, set->count, set->capacity ? 2 * set->capacity : 256};
    if (!(bigger.slots = td_alloc_zeroed(b->cx, bigger.capacity, sizeof(slot))))
        return false;
    for (size_t i = 0; i < set->capacity && td_pace(b); i++)
        if (set->slots[i].node)
            *slot_for(&bigger, set->slots[i]) = set->slots[i];
    td_free(set->slots);
    *set = bigger;
    return !td_broken(b);
}

static td_val merge(td_builder *b, td_node *node)
{
    node_set *set = b->rewriter;
    if (2 * set->count >= set->capacity && !grow(b, set))
        return &b->poison;
    slot fresh = {hash_node(b, node), node}, *found = slot_for(set, fresh);
    if (!found->node) {
        *found = fresh;
        set->count++;
    }
    return found->node->out;
}

/* Views are left alone: they cost nothing, and a broadcast tells the rules that a value is uniform.
 * But one element of a constant is uniform too. Whatever else was foldable is a constant by now, so
 * only views lie between. */
static td_val fold(td_builder *b, td_node *node)
{
    bool picks_one = node->op->view && td_count(node->out) == 1 && td_count(node->in[0]) > 1;
    if (!node->out->foldable || node->outputs > 1 || (node->op->view && !picks_one) ||
        node->op == &td_op_constant)
        return NULL;
    for (int i = 0; i < node->inputs; i++) {
        td_val x = node->in[i];
        for (int depth = 0; depth < 4 && x->node->op->view; depth++)
            x = x->node->in[0];
        if (!td_made_by(x, &td_op_constant))
            return NULL;
    }
    if (!td_evaluate(b, node->out))
        return NULL;
    return td_constant(b, node->out->dtype, node->out->shape, node->out->data);
}

/* f(broadcast(x), broadcast(y)) = broadcast(f(x, y)), when that leaves less to compute. */
static td_val shrink(td_builder *b, const td_node *node)
{
    td_shape shape = {0};
    td_val in[3];
    for (int i = 0; i < node->inputs; i++) {
        if (!td_made_by(node->in[i], &td_op_broadcast))
            return NULL;
        in[i] = node->in[i]->node->in[0];
        td_shape_broadcast(&shape, in[i]->shape, &shape);
    }
    if (td_shape_count(&shape) >= td_count(node->out))
        return NULL;
    for (int i = 0; i < node->inputs; i++)
        in[i] = td_broadcast(b, in[i], &shape);
    td_val small =
        td_emit(b, &(td_recipe){node->op, in, node->inputs, .out = {{node->out->dtype, &shape}}});
    return td_broadcast(b, small, node->out->shape);
}

static td_val rewrite(td_builder *b, td_node *node)
{
    td_val better = node->op->kernel ? shrink(b, node) : NULL;
    if (!better && node->op->simplify)
        better = node->op->simplify(b, node);
    if (!better)
        better = fold(b, node);
    if (!better && b->device)
        better = b->device->lower(b, node);
    return better ? better : merge(b, node);
}

static bool must_expand(const td_builder *b, const td_node *node)
{
    const td_op *op = node->op;
    bool runs = op->run || op->view || td_is_loop_node(node);
    return op->expand && (!b->rewrite || !runs || (b->device && b->device->lacks(node)));
}

/* Leaves each result's replacement as its partner. An expansion is made of primitives that run. */
static void rebuild(td_builder *b, const td_node *node)
{
    td_val in[TD_MAX_OPERANDS], results[TD_MAX_RESULTS] = {0};
    for (int i = 0; i < node->inputs; i++)
        in[i] = node->in[i]->partner;
    if (node->op == &td_op_input) {
        results[0] = node->out;
    } else if (must_expand(b, node)) {
        td_node moved = *node;
        moved.in = in;
        node->op->expand(b, &moved, results);
    } else {
        results[0] = td_emit_like(b, node, in);
        for (int i = 1; i < node->outputs; i++)
            results[i] = td_sibling(b, results[0], i);
    }
    for (int i = 0; i < node->outputs; i++)
        node->out[i].partner = results[i];
}

void td_simplify(td_builder *b, td_val *roots, size_t count, bool optimise)
{
    node_set set = {0};
    td_order order = td_walk(b, (td_vals){roots, count}, NULL, NULL);
    b->rewrite = optimise ? rewrite : NULL;
    b->rewriter = &set;
    for (size_t at = 0; at < order.count && !td_broken(b); at++)
        rebuild(b, order.items[at]);
    for (size_t i = 0; i < count && !td_broken(b); i++)
        roots[i] = roots[i]->partner;
    for (size_t at = 0; at < order.count; at++)
        for (int i = 0; i < order.items[at]->outputs; i++)
            order.items[at]->out[i].partner = NULL;
    b->rewrite = NULL;
    b->rewriter = NULL;
    td_free(set.slots);
    td_free(order.items);
}
