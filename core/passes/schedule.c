/* Depth first from the outputs, so that a value is made just before it is needed. But a unit that
 * only feeds outputs runs as soon as it can: outputs have their memory from the start, and running
 * early frees its operands. So each weight's gradient follows its layer of the backward pass. */
#include "core/passes/schedule.h"

#include "core/base/arith.h"
#include "core/graph/op.h"

typedef struct entry {
    td_unit unit;
    int node, input; /* the next edge to follow */
    int parent;      /* on the path from the root */
    bool seen, feeds_step;
    int time;
} entry;

typedef struct scheduler {
    td_builder *b;
    entry *entries;
    int *unit_at; /* by a node's position */
    int *finished;
    int finished_count;
} scheduler;

static int unit_of(const scheduler *s, td_val value)
{
    return s->unit_at[value->node->position];
}

/* The next value that the unit reads, or NULL after the last. */
static td_val next_edge(entry *e)
{
    for (; e->node < e->unit.count; e->node++, e->input = 0)
        if (e->input < e->unit.nodes[e->node]->inputs)
            return e->unit.nodes[e->node]->in[e->input++];
    e->node = 0;
    return NULL;
}

static void visit(scheduler *s, int root)
{
    if (s->entries[root].seen)
        return;
    s->entries[root].seen = true;
    s->entries[root].parent = -1;
    for (int at = root; at >= 0 && td_pace(s->b);) {
        td_val edge = next_edge(&s->entries[at]);
        entry *next = edge ? &s->entries[unit_of(s, edge)] : NULL;
        if (!next) {
            s->finished[s->finished_count++] = at;
            at = s->entries[at].parent;
        } else if (!next->seen) {
            next->seen = true;
            next->parent = at;
            at = unit_of(s, edge);
        }
    }
}

static bool is_view(const entry *e)
{
    return e->unit.nodes[0]->op->view != NULL;
}

static void find_feeders(scheduler *s)
{
    for (int i = s->finished_count - 1; i >= 0 && td_pace(s->b); i--) {
        entry *e = &s->entries[s->finished[i]];
        for (td_val edge; (edge = next_edge(e));)
            if (unit_of(s, edge) != s->finished[i])
                s->entries[unit_of(s, edge)].feeds_step |= !is_view(e) || e->feeds_step;
    }
}

/* Inputs, constants and views take no time or memory, so they never hold a unit back. */
static void assign_times(scheduler *s)
{
    for (int i = 0; i < s->finished_count && td_pace(s->b); i++) {
        entry *e = &s->entries[s->finished[i]];
        const td_op *op = e->unit.nodes[0]->op;
        if (e->feeds_step && !is_view(e) && op != &td_op_input && op != &td_op_constant)
            e->time = i;
        for (td_val edge; (edge = next_edge(e));)
            e->time = (int)td_max(e->time, s->entries[unit_of(s, edge)].time);
    }
}

/* Units of one time stay in the order in which they finished. */
static void sort_by_time(const scheduler *s, td_unit *sorted)
{
    int count = s->finished_count, *starts = TD_SCRATCH(s->b, int, (size_t)count + 1);
    for (int i = 0; i < count && td_pace(s->b); i++)
        starts[s->entries[s->finished[i]].time + 1]++;
    for (int time = 1; time < count && td_pace(s->b); time++)
        starts[time] += starts[time - 1];
    for (int i = 0; i < count && td_pace(s->b); i++) {
        const entry *e = &s->entries[s->finished[i]];
        sorted[starts[e->time]++] = e->unit;
    }
}

void td_schedule(td_builder *b, td_units units, size_t nodes, td_vals outputs)
{
    scheduler s = {b, TD_SCRATCH(b, entry, units.count), TD_SCRATCH(b, int, nodes),
                   TD_SCRATCH(b, int, units.count), 0};
    if (td_broken(b))
        return;
    for (size_t at = 0; at < units.count && td_pace(b); at++) {
        s.entries[at].unit = units.items[at];
        for (int i = 0; i < units.items[at].count; i++)
            s.unit_at[units.items[at].nodes[i]->position] = (int)at;
    }
    for (size_t i = 0; i < outputs.count; i++)
        visit(&s, unit_of(&s, outputs.items[i]));
    find_feeders(&s);
    assign_times(&s);
    sort_by_time(&s, units.items);
}
