/* Turns pointwise and fold nodes into a fused loop that can be launched like any primitive. */
#ifndef TD_GRAPH_LOOP_OP_H
#define TD_GRAPH_LOOP_OP_H

#include "core/graph/op.h"
#include "core/kernel/loop.h"

/* Its parameters are a td_loop. */
extern const td_op td_op_loop;

/* A product with a loop as its epilogue. Its parameters are the td_loop, and its operands are a, b,
 * the matrices that td_epilogue_fits gave, and c. */
extern const td_op td_op_epilogue;

static inline bool td_is_loop_node(const td_node *node)
{
    return node->op->kernel || node->op->fold;
}

typedef struct td_assembly {
    td_loop loop;
    td_val operands[TD_MAX_OPERANDS];        /* in the order of the loop's views */
    uint32_t may_overwrite[TD_MAX_OPERANDS]; /* for each output, the inputs that are dead by then */
} td_assembly;

/* `nodes` come in dependency order, share a shape, and are within a loop's limits. A result becomes
 * an output unless these nodes account for all of its `uses`, and at least one. */
void td_assemble(td_isa isa, td_node *const *nodes, int count, td_assembly *assembly);

#endif
