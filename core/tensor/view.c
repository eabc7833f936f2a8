/* Stride arithmetic. */
#include "core/tensor/view.h"

td_view td_view_dense(td_dtype dtype, const td_shape *shape, void *data)
{
    td_view view = {.data = data, .dtype = dtype, .shape = *shape};
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        view.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return view;
}

bool td_view_is_dense(const td_view *view)
{
    int64_t stride = 1;
    bool dense = true;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        dense &= view->shape.dims[axis] == 1 || view->strides[axis] == stride;
        stride *= view->shape.dims[axis];
    }
    return dense || stride == 0;
}

void td_view_permute(td_view *view, const int *order)
{
    td_view old = *view;
    for (int axis = 0; axis < old.shape.rank; axis++) {
        view->shape.dims[axis] = old.shape.dims[order[axis]];
        view->strides[axis] = old.strides[order[axis]];
    }
}

void td_view_broadcast(td_view *view, const td_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (view->shape.dims[axis] != shape->dims[axis])
            view->strides[axis] = 0;
    view->shape = *shape;
}

int64_t td_view_slice(td_view *view, int axis, int64_t start, int64_t count, int64_t step)
{
    int64_t moved = count ? start * view->strides[axis] * (int64_t)td_dtype_size(view->dtype) : 0;
    view->shape.dims[axis] = count;
    if (count > 1)
        view->strides[axis] *= step;
    return moved;
}

/* Walks both shapes from the inside out. `left` is what remains of the current run of old axes
 * that step through memory as one; a new axis must be cut from a single run. */
bool td_view_reshape(td_view *view, const td_shape *shape)
{
    td_view fresh = td_view_dense(view->dtype, shape, view->data);
    if (td_view_is_dense(view)) {
        *view = fresh;
        return true;
    }
    int old = view->shape.rank - 1;
    int64_t left = 1, stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int64_t dim = shape->dims[axis];
        for (; left % dim != 0; old--) {
            if (view->shape.dims[old] == 1)
                continue;
            if (left == 1)
                stride = view->strides[old];
            else if (view->strides[old] != stride * left)
                return false;
            left *= view->shape.dims[old];
        }
        fresh.strides[axis] = stride;
        stride *= dim;
        left /= dim;
    }
    *view = fresh;
    return true;
}

td_view td_view_subtensor(const td_view *view, const int *axes, int count, int64_t index)
{
    td_view sub = {.data = view->data, .dtype = view->dtype, .shape.rank = count};
    td_axes spanned = 0;
    for (int i = 0; i < count; i++) {
        sub.shape.dims[i] = view->shape.dims[axes[i]];
        sub.strides[i] = view->strides[axes[i]];
        spanned |= (td_axes)1 << axes[i];
    }
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        if (td_axes_has(spanned, axis))
            continue;
        int64_t position = index % view->shape.dims[axis];
        sub.data += position * view->strides[axis] * (int64_t)td_dtype_size(view->dtype);
        index /= view->shape.dims[axis];
    }
    return sub;
}
