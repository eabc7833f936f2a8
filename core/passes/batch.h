/* Batching: from a graph that is run for one value of an input, one that is run for several at
 * once. Products of a matrix and a vector become products of matrices, and short loops long ones.
 */
#ifndef TD_PASSES_BATCH_H
#define TD_PASSES_BATCH_H

#include "core/graph/graph.h"

/* Of the values that depend on the input, before batching. */
typedef struct td_batch_survey {
    size_t widest, total; /* the bytes of the largest, and of all */
    size_t stored;        /* the bytes of those that are read outside the loop that makes them */
    size_t shared_factor; /* the bytes of the largest matrix that multiplies one and is not one */
    size_t repeated;      /* nodes that have no rule, and so are made once for each member */
    size_t nodes;
    int rank; /* the highest */
} td_batch_survey;

td_batch_survey td_survey_batch(td_builder *b, td_vals roots, td_val input);

/* Gives each root of a simplified graph a new first axis, along which `input` takes the values
 * along that of `several`. */
void td_batch_graph(td_builder *b, td_val *roots, size_t count, td_val input, td_val several);

/* The roots of a simplified graph again, with values[i] in place of old[i], which is the only
 * result of its node. */
void td_copy_graph(td_builder *b, td_vals roots, td_vals old, const td_val *values,
                   td_val *results);

#endif
