/* Walks several views of one shape together, in as few and as long runs as their strides allow. */
#ifndef TD_TENSOR_ITER_H
#define TD_TENSOR_ITER_H

#include "core/tensor/view.h"

#define TD_MAX_OPERANDS 32

/* Axis 0 is the innermost here. There is always at least one axis. */
typedef struct td_iter {
    int rank, operands;
    int64_t dims[TD_MAX_RANK];
    int64_t strides[TD_MAX_RANK][TD_MAX_OPERANDS]; /* in bytes */
} td_iter;

/* Drops the axes in `skip` and those of size 1, sorts the rest by the views' strides (the first
 * view that moves along both of two axes decides), and merges neighbours that every view steps
 * through as one. The first view gives the shape; an axis of size 1 in another is broadcast. */
void td_iter_init(td_iter *iter, const td_view *views, int count, td_axes skip);

/* The number of positions over the axes from `first_axis` outwards. */
int64_t td_iter_count(const td_iter *iter, int first_axis);
/* Each operand's offset in bytes at one of those positions. */
void td_iter_seek(const td_iter *iter, int first_axis, int64_t position, int64_t *offsets);

#endif
