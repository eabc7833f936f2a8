/* The basis of a Jacobian, and a shorter one for a Jacobian that is sparse.
 *
 * A comb is the sum of every n-th basis vector. It does the work of all those teeth, if no element
 * depends on two of them. A few combs are enough for a pointwise function, a stencil, or a function
 * of each row by itself. */
#ifndef TD_PASSES_COMBS_H
#define TD_PASSES_COMBS_H

#include "core/graph/graph.h"

/* The part of basis vector `number` that falls on `like`, whose first element is number `first`. */
td_val td_basis_part(td_builder *b, td_val number, td_val like, int64_t first);
/* The `first` of the part whose comparison this is, or -1 for any other node. */
int64_t td_first_of_part(const td_node *node, td_val number);

typedef struct td_combs {
    int64_t count; /* 0 if they are not worth using */
    td_val *teeth; /* for each line, by comb and element: the vector that it depends on, or -1 */
} td_combs;

/* If a few combs are enough for `lines`, which are simplified and linear in a basis of `length`
 * vectors, changes those in place so that `number` counts combs. All of them fit in one batch. */
td_combs td_comb_basis(td_builder *b, td_val number, td_vals lines, int64_t length);

/* From a line for each comb, the matrix of the lines for the `count` vectors from `first`. Those
 * are its `rows`, or else its columns. It is added to `rest`, unless that is NULL. */
td_val td_uncomb(td_builder *b, td_val combed, td_val teeth, td_val rest, int64_t first,
                 int64_t count, bool rows);

#endif
