/* Several steps run as one, a band of rows at a time. A worker takes each band through all of them
 * while it is in its cache, so tall data is read once, and the values in between are never whole.
 */
#ifndef TD_EXEC_BANDS_H
#define TD_EXEC_BANDS_H

#include "core/exec/plan.h"

/* In place of an index among the outer step's operands: the worker's own memory. */
#define TD_IN_NEST (-1)

typedef struct td_band_operand {
    td_operand all_rows; /* its `index` is the outer operand that it lies in, or TD_IN_NEST */
    td_row_cut cut;
    int64_t row_bytes; /* by which it moves for each row before the band */
    int totals; /* of a fold: the outer operand that has a row of its results for each piece */
} td_band_operand;

typedef struct td_band_step {
    const td_op *op;
    const void *params;
    const td_band_operand *operands;
    int inputs, outputs;
} td_band_step;

typedef struct td_bands {
    int64_t rows, band_rows, piece_rows;
    int64_t workspace; /* where it starts in the nest */
    int count;
    td_band_step *steps;
} td_bands;

/* Its parameters are a td_bands. Of its operands only the addresses count. */
extern const td_op td_op_bands;

/* What the steps need for the largest band or the last. */
size_t td_bands_workspace(const td_ctx *cx, const td_bands *bands);

#endif
