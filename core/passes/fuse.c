/* Fusion. Each node gets a level: the most steps that must follow it before the end, not counting
 * edges that can stay inside a loop. Nodes that such edges join on one level form a group. Every
 * path that leaves a group drops a level, so it cannot come back, and the groups form no cycle.
 *
 * Counting from the end puts each node as late as it can go. A derivative's factor, such as
 * 1 - y^2, is then computed in the backward loop that needs it, and is never stored. */
#include "core/passes/schedule.h"

#include "core/base/arith.h"
#include "core/graph/loop_op.h"

typedef struct member {
    int level;
    int parent;      /* union-find */
    int next, first; /* the group's nodes, in order; `first` is kept at the root */
    int last;
} member;

static bool stays_in_loop(td_val from, const td_node *to)
{
    return from->node->op->kernel && td_is_loop_node(to);
}

static void assign_levels(const td_order *order, member *members)
{
    for (size_t at = order->count; at-- > 0;) {
        const td_node *node = order->items[at];
        for (int i = 0; i < node->inputs; i++) {
            member *producer = &members[node->in[i]->node->position];
            int level = members[at].level + !stays_in_loop(node->in[i], node);
            producer->level = (int)td_max(producer->level, level);
        }
    }
    /* A fold is best done at once, while its operand is in cache. */
    for (size_t at = 0; at < order->count; at++) {
        const td_node *node = order->items[at];
        if (node->op->fold && stays_in_loop(node->in[0], node))
            members[at].level = members[node->in[0]->node->position].level;
    }
}

static int root_of(member *members, int at)
{
    while (members[at].parent != at)
        at = members[at].parent = members[members[at].parent].parent;
    return at;
}

static void join_groups(const td_order *order, member *members)
{
    for (size_t at = 0; at < order->count; at++) {
        const td_node *node = order->items[at];
        for (int i = 0; i < node->inputs; i++) {
            int from = node->in[i]->node->position;
            if (stays_in_loop(node->in[i], node) && members[from].level == members[at].level)
                members[root_of(members, from)].parent = root_of(members, (int)at);
        }
    }
}

static void list_groups(member *members, int count)
{
    for (int at = 0; at < count; at++) {
        member *root = &members[root_of(members, at)];
        *(root->first < 0 ? &root->first : &members[root->last].next) = at;
        root->last = at;
    }
}

/* The loop being filled: the values that it would have as operands if it ended now. */
typedef struct filling {
    td_unit *unit;
    int instructions, folds, operands;
    const td_shape *fold_shape;
    struct {
        td_val value;
        int unread; /* a result's uses outside the loop; negative for an input */
    } operand[TD_MAX_OPERANDS];
} filling;

static bool has_room(const filling *f, const td_node *node)
{
    return f->instructions < TD_MAX_INSTRUCTIONS && f->operands + node->inputs < TD_MAX_OPERANDS;
}

static bool takes_fold(const filling *f, const td_node *node)
{
    return !f->folds ||
           (f->folds < TD_MAX_FOLDS && td_shape_equal(f->fold_shape, node->out->shape));
}

static void add_to_loop(filling *f, td_node *node)
{
    for (int i = 0; i <= node->inputs; i++) {
        td_val value = i < node->inputs ? node->in[i] : node->out;
        int at = 0;
        while (at < f->operands && f->operand[at].value != value)
            at++;
        if (at == f->operands) {
            f->operand[f->operands].value = value;
            f->operand[f->operands++].unread = i < node->inputs ? -1 : value->uses;
        } else if (--f->operand[at].unread == 0) {
            f->operand[at] = f->operand[--f->operands];
        }
    }
    f->instructions += !node->op->fold;
    f->folds += node->op->fold != 0;
    f->fold_shape = node->op->fold ? node->out->shape : f->fold_shape;
    f->unit->nodes[f->unit->count++] = node;
}

typedef struct grouper {
    td_units units;
    td_node **front, **back; /* units take their nodes from both ends of one array */
} grouper;

static td_unit *add_unit(grouper *g, td_node **nodes, int count)
{
    g->units.items[g->units.count] = (td_unit){nodes, count};
    return &g->units.items[g->units.count++];
}

/* A group past a loop's limits is cut into consecutive runs, which cannot form a cycle either. A
 * fold over other axes than the loop's runs on its own. */
static void add_group(grouper *g, const td_order *order, const member *members, int first)
{
    filling f = {0};
    for (int at = first; at >= 0; at = members[at].next) {
        td_node *node = order->items[at];
        if (!td_is_loop_node(node) || (node->op->fold && !takes_fold(&f, node))) {
            *--g->back = node;
            add_unit(g, g->back, 1);
            continue;
        }
        if (!f.unit || !has_room(&f, node))
            f = (filling){.unit = add_unit(g, g->front, 0)};
        add_to_loop(&f, node);
        g->front++;
    }
}

td_units td_fuse(td_builder *b, const td_order *order, bool fuse)
{
    int count = (int)order->count;
    member *members = TD_SCRATCH(b, member, order->count);
    grouper g = {
        {TD_SCRATCH(b, td_unit, order->count), 0}, TD_SCRATCH(b, td_node *, order->count), NULL};
    if (td_broken(b))
        return g.units;
    g.back = g.front + count;
    for (int at = 0; at < count; at++)
        members[at] = (member){.parent = at, .next = -1, .first = -1};
    if (fuse) {
        assign_levels(order, members);
        join_groups(order, members);
    }
    list_groups(members, count);
    for (int at = 0; at < count; at++)
        add_group(&g, order, members, members[at].first);
    return g.units;
}
