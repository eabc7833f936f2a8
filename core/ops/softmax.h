/* The parts of a softmax in plain primitives, for the expansions of the ops that contain one. */
#ifndef TD_OPS_SOFTMAX_H
#define TD_OPS_SOFTMAX_H

#include "core/ops/formula.h"

/* What to subtract before exp: the largest element along `axis`, or 0 if all are -inf. It cancels,
 * so it has no derivative. */
td_val td_softmax_shift(td_builder *b, td_val x, int axis);
/* Zeros where all are -inf. */
td_val td_plain_softmax(td_builder *b, td_val x, int axis);
/* The Jacobian of a softmax whose result is `y`, times `dx`. It is its own transpose. Linear. */
td_val td_plain_softmax_slope(td_builder *b, td_val y, td_val dx, int axis);

#endif
