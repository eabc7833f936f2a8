/* Functions of whole rows, each with its gradient: softmax, cross-entropy and normalisation.
 *
 * A row is a line along any one axis. It is read from memory once, and stays in cache for its
 * several passes. No gradient needs more than the operands named here. */
#ifndef TD_KERNEL_ROWS_H
#define TD_KERNEL_ROWS_H

#include "core/tensor/view.h"

/* Operands in brackets have size 1 on the axis. Labels are int64, and in range. */
typedef enum td_row_kind {
    TD_ROW_SOFTMAX,          /* x -> y; zeros if all are -inf */
    TD_ROW_SOFTMAX_BACK,     /* y, dy -> dx */
    TD_ROW_LOG_SOFTMAX,      /* x -> y */
    TD_ROW_LOG_SOFTMAX_BACK, /* y, dy -> dx */
    TD_ROW_LABEL_LOSS,       /* x, [label] -> [-log_softmax(x) at the label] */
    TD_ROW_LABEL_LOSS_BACK,  /* x, [label], [dy] -> dx */
    TD_ROW_NORM,             /* x, weight, bias -> y; along the last axis */
    TD_ROW_NORM_BACK,        /* x, weight, dy -> dx, and one row each of dweight and dbias */
    TD_ROW_KIND_COUNT
} td_row_kind;

/* Has no padding. */
typedef struct td_row_form {
    td_row_kind kind;
    int axis;
    double eps;      /* for norms: added to the mean square, */
    int64_t centred; /* and whether that is taken about the mean */
} td_row_form;

/* The inputs may have any strides, and a weight or bias is one row, of rank 1. The outputs are
 * dense, float32 or float64, and overlap nothing. */
typedef struct td_rows {
    td_row_form form;
    const td_view *in, *out;
    int inputs;
    void *workspace; /* td_rows_workspace bytes */
} td_rows;

/* Whether the kernels take such an `x`: not if it is empty, or its rows would not stay in cache. */
bool td_rows_fit(td_dtype dtype, const td_shape *x, int axis);

size_t td_rows_workspace(const td_rows *rows);
/* Needs no other memory but td_parallel's scratch, and fails only as that does. */
bool td_rows_run(td_ctx *cx, const td_rows *rows);

#endif
