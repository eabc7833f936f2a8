/* Running sums along one axis. */
#ifndef TD_KERNEL_SCAN_H
#define TD_KERNEL_SCAN_H

#include "core/tensor/view.h"

/* Both views have one shape, any strides, and one dtype of float32, float64 or int64. Floats are
 * summed in twice their precision, so a sum's error does not grow with its length. */
typedef struct td_scan {
    td_view to, from;
    int axis;
    bool reverse; /* sums from the far end */
    void *workspace;
} td_scan;

size_t td_scan_workspace(const td_scan *scan);
bool td_scan_run(td_ctx *cx, const td_scan *scan);

#endif
