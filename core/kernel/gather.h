/* Reading and adding at int64 indices along one axis. The indices are in range, and all views have
 * one rank and any strides. */
#ifndef TD_KERNEL_GATHER_H
#define TD_KERNEL_GATHER_H

#include "core/tensor/view.h"

/* out[.., j, ..] = table[.., indices[.., j, ..], ..]. `indices` has out's shape, and so has `table`
 * off `axis`. */
bool td_gather_run(td_ctx *cx, const td_view *out, const td_view *table, const td_view *indices,
                   int axis);

/* table[.., indices[.., j, ..], ..] += values[.., j, ..], in order of j, for float32, float64 or
 * int64. `indices` has the shape of `values`, and so has `table` off `axis`. */
bool td_scatter_add_run(td_ctx *cx, const td_view *table, const td_view *values,
                        const td_view *indices, int axis);

#endif
