/* L-BFGS. Its two slots are rings of `history` rows, in float64: step k puts how the parameters
 * moved, and how the gradient changed, in row k % history. A row of zeros is empty. All else is
 * computed again from those, so a later call goes on exactly where an earlier one stopped. */
#ifndef TD_TRAIN_LBFGS_H
#define TD_TRAIN_LBFGS_H

#include "core/train/objective.h"

/* Zeroed is empty. */
typedef struct td_lbfgs {
    td_objective *objective;
    const td_optimizer *optimizer;
    td_tensor **work; /* for each parameter: the step's start, the gradient there, the direction */
    double *curvatures, *weights; /* by row */
    int stage;                    /* that holds the evaluation at the latest step's start */
    bool started;
    double loss, grad_norm; /* there */
    bool converged;
    double least_squares; /* of the gradient, since the loss last fell */
    int idle_steps;
} td_lbfgs;

/* The objective has two stages of one plan. It needs td_lbfgs_fini whatever happens. */
bool td_lbfgs_init(td_ctx *cx, td_lbfgs *l, td_objective *o, const td_optimizer *optimizer);
void td_lbfgs_fini(td_lbfgs *l);

/* False if it failed, or took no step because it has converged or because no step helps. */
bool td_lbfgs_step(td_ctx *cx, td_lbfgs *l);

#endif
