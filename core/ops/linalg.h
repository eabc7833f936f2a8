/* What the ops of linear algebra share.
 *
 * LU and QR have no derivative rules. An op's node takes the matrix, which carries the tangent,
 * beside its factors, which carry none. Its rule solves with those factors again, so that
 * derivatives of every order share one factorisation. */
#ifndef TD_OPS_LINALG_H
#define TD_OPS_LINALG_H

#include "core/ops/formula.h"

/* ---- Operands (linalg.c). These two record why not. ---- */

bool td_is_square(td_builder *b, td_val a);
/* Whether `rhs` is a vector or matrices with as many rows as `a`, in a batch that broadcasts. */
bool td_is_right_side(td_builder *b, td_val a, td_val rhs);

/* `rhs` as matrices in the very batch of `a`: right sides that share a matrix become its columns.
 * So it is factorised once, and its gradient is one product. */
td_val td_side_by_side(td_builder *b, td_val a, td_val rhs);
/* Takes the solution of such a system apart again. */
td_val td_one_by_one(td_builder *b, td_val x, td_val a, td_val rhs);

/* ---- Pivots (linalg.c) ---- */

/* The diagonal of each matrix, as a vector. */
td_val td_pivots_of(td_builder *b, td_val a);
/* The pivots, with no tangent, but the run fails at the first that is `bad`, since its matrix has
 * that `fault`. */
td_val td_require_pivots(td_builder *b, td_val pivots, td_val bad, const char *fault);
/* The same for the diagonal of `a`, where a zero is bad. */
td_val td_nonzero_pivots(td_builder *b, td_val a);

/* ---- For descriptors (linalg.c) ---- */

/* `expand` for a node that only gives a derivative to its first input. */
void td_as_given(td_builder *b, const td_node *s, td_val *results);
/* Starts a run that works in place: makes the first result equal to the first input. */
bool td_load_first(td_ctx *cx, const td_launch *l);
/* A size of the first input, counted from its end: -1 or -2. */
int64_t td_first_size(const td_launch *l, int axis);
/* `cost`, from the work for each matrix of the first input. */
double td_batch_cost(const td_launch *l, double work);

/* ---- Triangular systems (triangular.c) ---- */

/* inverse(T) @ rhs, in one batch, where T is a triangle of `t`. `pivots` stand for its diagonal,
 * and are ones if NULL. Linear in `rhs`. */
td_val td_substituted(td_builder *b, td_val t, td_val pivots, bool lower, td_val rhs);

#endif
