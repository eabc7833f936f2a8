/* The loops of the optimizers, over dense arrays of one float dtype. */
#ifndef TD_KERNEL_OPTIMIZER_KERNELS_H
#define TD_KERNEL_OPTIMIZER_KERNELS_H

#include "core/tensord.h"

/* What one step does to every element. */
typedef struct td_update_terms {
    double clip;  /* multiplies the gradient */
    double pull;  /* this much of the parameter is then added to the gradient */
    double decay; /* multiplies the parameter */
    double rate;
    double beta1; /* or the momentum */
    double beta2, eps;
    double correction; /* multiplies the root of the second moment */
    bool nesterov;
} td_update_terms;

/* Moves `count` parameters, and the slots that the optimizer has, in place and in one pass. */
typedef void td_update_fn(const td_update_terms *terms, size_t count, void *parameters,
                          const void *gradient, void *const *slots);

typedef struct td_optimizer_kernels {
    td_update_fn *sgd, *momentum, *adam;
    /* These two give the same bits on every instruction set. `out` may be `x` or `y`. */
    double (*dot)(size_t count, const void *x, const void *y);
    void (*mix)(size_t count, void *out, double a, const void *x, double b, const void *y);
} td_optimizer_kernels;

#endif
