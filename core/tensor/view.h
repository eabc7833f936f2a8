/* Strided windows on memory that someone else owns. Transposes, slices, flips and broadcasts only
 * change a view, and every kernel takes views. */
#ifndef TD_TENSOR_VIEW_H
#define TD_TENSOR_VIEW_H

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

typedef struct td_view {
    char *data; /* the element whose indices are all 0 */
    td_dtype dtype;
    td_shape shape;
    int64_t strides[TD_MAX_RANK]; /* in elements; 0 broadcasts, and negative runs backwards */
} td_view;

/* Row-major over `data`. */
td_view td_view_dense(td_dtype dtype, const td_shape *shape, void *data);
bool td_view_is_dense(const td_view *view);

/* Axis i becomes what axis order[i] was. */
void td_view_permute(td_view *view, const int *order);
/* Stretches axes of size 1. `shape` has the view's rank. */
void td_view_broadcast(td_view *view, const td_shape *shape);
/* Keeps `count` positions of `axis`. Returns the bytes by which `data` must move, and leaves that
 * to the caller, so that a plan can lay out views before there is any memory. */
int64_t td_view_slice(td_view *view, int axis, int64_t start, int64_t count, int64_t step);
/* False, with the view unchanged, if only a copy could have that shape. */
bool td_view_reshape(td_view *view, const td_shape *shape);

/* The sub-tensor that spans `axes`, in their order, at the row-major `index` of the other axes. */
td_view td_view_subtensor(const td_view *view, const int *axes, int count, int64_t index);

#endif
