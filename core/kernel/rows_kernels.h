/* What the driver in rows.c needs of an instruction set and element type. */
#ifndef TD_KERNEL_ROWS_KERNELS_H
#define TD_KERNEL_ROWS_KERNELS_H

#include "core/kernel/rows.h"

#define TD_ROW_OPERANDS 4 /* the result, then the inputs */
#define TD_ROW_LANES 16   /* the most that any vector has */

/* Element i of row r of an operand is data[r * stride + i], and vectors run along the rows. Or, if
 * `across`, it is data[i * stride + r]: each lane of a vector has a row of its own, which suits
 * short and strided rows. Then `stride` is a multiple of TD_ROW_LANES, and the kernel may read and
 * write the lanes past `rows`. Norms are never across. */
typedef struct td_row_block {
    const td_row_form *form;
    int64_t rows, length;
    bool across;
    char *data[TD_ROW_OPERANDS];
    int64_t stride[TD_ROW_OPERANDS];
    char *sums; /* TD_ROW_NORM_BACK adds to a row of dweight here, and a row of dbias after it */
} td_row_block;

typedef struct td_row_kernels {
    void (*run[TD_ROW_KIND_COUNT])(const td_row_block *block);
} td_row_kernels;

#endif
