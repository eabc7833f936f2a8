/* What an optimizer minimises: the loss and its gradient at the variables' present values, computed
 * by a cached plan in memory that is taken once.
 *
 * An evaluation ends with the whole gradient in one place, before any parameter moves. In a team
 * that is where the ranks' shares are averaged, so no optimizer knows of them. */
#ifndef TD_TRAIN_OBJECTIVE_H
#define TD_TRAIN_OBJECTIVE_H

#include "core/exec/compile.h"
#include "core/train/average.h"
#include "core/train/batches.h"

/* A plan with the tensors that it fills: the outputs, the values of `update`, the loss, and a
 * gradient for each name in `wrt`. Stages share the last two. */
typedef struct td_stage {
    td_compiled *compiled; /* NULL if no step needs it */
    td_tensor **results;
    td_average average; /* in a team */
} td_stage;

enum {
    TD_MAIN_STAGE,
    TD_OTHER_STAGE, /* for the short batch that ends an epoch, or for the trials of a line search */
    TD_STAGES
};

/* Zeroed is empty. It must not move. */
typedef struct td_objective {
    td_arena arena;
    const td_team *team; /* or NULL */
    td_query query;
    td_variables variables;
    td_batches batches;
    td_space space;
    int64_t stage_rows[TD_STAGES]; /* of its share of a batch, or -1 if no step needs it */
    td_stage stages[TD_STAGES];
    td_frame frame;
    void *block;
    td_vector gradient;
    td_dtype loss_dtype;
    double loss;
    uint64_t *nanoseconds; /* if profiling: for each step of the main plan, over all its runs */
} td_objective;

/* It needs td_objective_fini whatever happens. `stage_rows` are then the caller's to set. */
bool td_objective_init(td_ctx *cx, td_objective *o, const td_call *call, const td_team *team);
void td_objective_fini(td_objective *o);

/* Gives each stage its plan, and says whether all have one. Without `compile` it only looks in the
 * cache. */
bool td_objective_plan(td_ctx *cx, td_objective *o, bool compile);
/* Of bringing home the inputs that the host will read. In nanoseconds. */
double td_objective_fetch_cost(const td_objective *o);
/* Takes all the memory that evaluations need. */
bool td_objective_reserve(td_ctx *cx, td_objective *o, bool profile);

/* Sets `loss`, `gradient` and the stage's results, for the batch and the draws of the present step.
 * The variables must be owned. In a `trial`, a matrix that has no factors gives a loss of NaN. */
bool td_objective_evaluate(td_ctx *cx, td_objective *o, int stage, bool trial);
/* The gradient's norm, given td_vector_squares. Fails with TD_DIVERGED if the loss or the gradient
 * is not finite. */
double td_objective_check(td_ctx *cx, td_objective *o, double squares);
/* Ends the step: assigns the stage's values of `update`, and counts. */
bool td_objective_advance(td_ctx *cx, td_objective *o, int stage);
/* Whether the same parameters give the same loss in every step. */
bool td_objective_is_fixed(const td_objective *o);

#endif
