/* The first-order optimizers: SGD, Adam and AdamW. */
#ifndef TD_TRAIN_DESCENT_H
#define TD_TRAIN_DESCENT_H

#include "core/train/objective.h"

/* Moves the parameters and the slots in place, by the objective's latest gradient. Returns the norm
 * of that, from before any clipping. After a failure the variables hold nothing of use. */
double td_descend(td_ctx *cx, td_objective *o, const td_optimizer *optimizer);

#endif
