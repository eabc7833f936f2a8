/* Groups a graph's nodes into the units that run as one step, and puts those in order. */
#ifndef TD_PASSES_SCHEDULE_H
#define TD_PASSES_SCHEDULE_H

#include "core/graph/graph.h"

/* One node, or the nodes of one fused loop in dependency order. */
typedef struct td_unit {
    td_node **nodes;
    int count;
} td_unit;

typedef struct td_units {
    td_unit *items; /* in the builder's arena */
    size_t count;
} td_units;

/* Covers `order`, the latest td_walk, whose values have their `uses` counted. With `fuse`,
 * pointwise nodes and folds share units. */
td_units td_fuse(td_builder *b, const td_order *order, bool fuse);

/* Sorts the units for running, so that values are short-lived. */
void td_schedule(td_builder *b, td_units units, size_t nodes, td_vals outputs);

#endif
