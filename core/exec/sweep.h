/* Jacobians and Hessians. The call's own plan runs once, and also gives the residuals: what the
 * derivative needs of the primal values. A linear plan then runs once for each batch of basis
 * vectors. Planning takes no longer for a million columns than for one. */
#ifndef TD_EXEC_SWEEP_H
#define TD_EXEC_SWEEP_H

#include "core/exec/plan.h"

/* One matrix of the answer, which basis vectors `first` to `first + count - 1` fill. */
typedef struct td_block {
    size_t source; /* among the linear plan's results */
    int64_t first, count;
} td_block;

typedef struct td_sweep {
    /* Its inputs are the number of a batch's first vector, the call's operands and the residuals.
     * Its results have the batch on their first axis, unless that is of one. */
    td_plan linear;
    size_t operands, residuals;
    int64_t length, batch; /* basis vectors: in all, and in a run */
    bool rows;             /* reverse mode, where each vector gives a row; else a column */
    td_block *blocks;
    size_t block_count;
} td_sweep;

typedef TD_LIST(td_val) td_val_list;

/* How many of `length` basis vectors to take at once, where `lines` are computed from one's
 * `number`. */
int64_t td_sweep_batch(td_builder *b, td_val number, td_vals lines, int64_t length);

/* Whether to write the lines out for each vector instead, with no sweep. */
bool td_sweep_unrolls(td_builder *b, td_val number, td_vals lines, int64_t length);

/* Plans the part of a simplified graph that computes `lines` from the input `number`. Appends the
 * residuals to `primal`. */
bool td_sweep_plan(td_sweep *sweep, td_builder *b, td_val number, td_vals operands, td_vals lines,
                   td_val_list *primal);

/* Fills matrices[i], which has the type of block i. */
bool td_sweep_run(td_ctx *cx, const td_sweep *sweep, td_tensor *const *operands,
                  td_tensor *const *residuals, td_tensor *const *matrices);

#endif
