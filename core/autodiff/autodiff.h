/* Derivatives as graph transforms. Their results are ordinary values, so they nest to any order.
 *
 * `wrt` may be any distinct float values, inputs or not. A result has the type of the value that it
 * belongs to, and is zeros, never NULL, where nothing depends. */
#ifndef TD_AUTODIFF_AUTODIFF_H
#define TD_AUTODIFF_AUTODIFF_H

#include "core/graph/graph.h"

/* Forward mode: results[i] is how of[i] moves when each wrt[j] moves by tangents[j]. */
void td_jvp(td_builder *b, td_vals of, td_vals wrt, const td_val *tangents, td_val *results);

/* Reverse mode: results[j] is the gradient by wrt[j] of the sum of of[i] * cotangents[i]. */
void td_vjp(td_builder *b, td_vals of, const td_val *cotangents, td_vals wrt, td_val *results);

/* The gradient of the sum of `of`. */
void td_grad(td_builder *b, td_val of, td_vals wrt, td_val *results);

/* td_jvp with NULL for zeros. */
void td_push_tangents(td_builder *b, td_vals of, td_vals wrt, const td_val *tangents,
                      td_val *results);

#endif
