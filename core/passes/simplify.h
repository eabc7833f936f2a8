/* Rebuilds a graph in its cheapest form. It must come after all differentiation: merging `a` and
 * `b` in `a = 2*x; b = 2*x` any earlier would make grad(a + b, a) come out as 2. */
#ifndef TD_PASSES_SIMPLIFY_H
#define TD_PASSES_SIMPLIFY_H

#include "core/graph/graph.h"

/* Replaces each root by an equal value whose primitives can all run. Inputs stay as they are.
 *
 * With `optimise`, it also folds small constants, applies each op's `simplify` rule and merges
 * equal nodes. Without, every fused op is expanded, which gives tests a plain reference. Dead nodes
 * need no pass: nothing that walks from the roots ever sees them. */
void td_simplify(td_builder *b, td_val *roots, size_t count, bool optimise);

#endif
