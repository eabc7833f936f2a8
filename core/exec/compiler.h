/* A query on its way to plans: first the graph of its verb, and then what the passes make of it. */
#ifndef TD_EXEC_COMPILER_H
#define TD_EXEC_COMPILER_H

#include "core/exec/compile.h"
#include "core/program/specialise.h"

typedef struct compiler {
    td_builder *b;
    const td_query *q;
    td_compiled *compiled;
    td_specialiser program;
    td_val *inputs;      /* one for each operand */
    td_val_list results; /* what the plan gives */
    td_val_list lines;   /* what the sweep's linear plan gives */
    td_val number;       /* the sweep's basis vector */
    TD_LIST(td_result_type) matrices;
    TD_LIST(td_block) blocks;
} compiler;

/* Specialises the program on the operands, and differentiates it as the verb asks. `inputs` has
 * room for each operand. */
void td_build_verb(compiler *c);

static inline void add_results(compiler *c, td_val_list *list, td_vals values)
{
    for (size_t i = 0; i < values.count; i++)
        (void)TD_PUSH(c->b->cx, list, values.items[i]);
}

#endif
