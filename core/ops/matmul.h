/* NumPy's rules for the operands of a matrix product, for the ops that follow them. */
#ifndef TD_OPS_MATMUL_H
#define TD_OPS_MATMUL_H

#include "core/ops/formula.h"

/* `x` with its last two axes swapped, if the flag is set and it has two. */
td_val td_flagged(td_builder *b, td_val x, const td_attr *transpose);
/* If not, records why. */
bool td_can_multiply(td_builder *b, td_val x, td_val y);

/* A vector is a row on the left or a column on the right, and that axis is dropped after. */
td_val td_as_rows(td_builder *b, td_val x);
td_val td_as_columns(td_builder *b, td_val y);
td_val td_without_vector_axes(td_builder *b, td_val product, td_val x, td_val y);

#endif
