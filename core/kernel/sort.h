/* The order of the elements along one axis. */
#ifndef TD_KERNEL_SORT_H
#define TD_KERNEL_SORT_H

#include "core/tensor/view.h"

/* Each line of `to`, which is int64, gets the positions of the first elements of that line of
 * `from` in sorted order: as many as it has room for, which is at most all. NaN is largest, the two
 * zeros are equal, and equal elements keep their order in both directions. Any dtype and strides.
 * Takes O(n log k) for the first k of n. */
typedef struct td_sort {
    td_view to, from;
    int axis;
    bool descending;
    void *workspace;
} td_sort;

size_t td_sort_workspace(const td_sort *sort);
bool td_sort_run(td_ctx *cx, const td_sort *sort);

#endif
