/* Sorting and merging axes. */
#include "core/tensor/iter.h"

#include <stdlib.h>

static int64_t stride_of(const td_view *view, int axis)
{
    return view->shape.dims[axis] == 1 ? 0
                                       : view->strides[axis] * (int64_t)td_dtype_size(view->dtype);
}

static bool runs_inside(const td_view *views, int count, int axis, int other)
{
    for (int i = 0; i < count; i++) {
        int64_t a = llabs(stride_of(&views[i], axis)), b = llabs(stride_of(&views[i], other));
        if (a && b && a != b)
            return a < b;
    }
    return false;
}

static int sort_axes(const td_view *views, int count, td_axes skip, int *order)
{
    int rank = 0;
    for (int axis = views->shape.rank - 1; axis >= 0; axis--) {
        if (views->shape.dims[axis] == 1 || td_axes_has(skip, axis))
            continue;
        int at = rank++;
        for (; at > 0 && runs_inside(views, count, axis, order[at - 1]); at--)
            order[at] = order[at - 1];
        order[at] = axis;
    }
    return rank;
}

static bool continues_last(const td_iter *iter, const td_view *views, int axis)
{
    int last = iter->rank - 1;
    for (int i = 0; i < iter->operands; i++)
        if (stride_of(&views[i], axis) != iter->strides[last][i] * iter->dims[last])
            return false;
    return true;
}

void td_iter_init(td_iter *iter, const td_view *views, int count, td_axes skip)
{
    int order[TD_MAX_RANK];
    int rank = sort_axes(views, count, skip, order);
    iter->rank = 0;
    iter->operands = count;
    for (int at = 0; at < rank; at++) {
        int axis = order[at];
        if (iter->rank && continues_last(iter, views, axis)) {
            iter->dims[iter->rank - 1] *= views->shape.dims[axis];
            continue;
        }
        for (int i = 0; i < count; i++)
            iter->strides[iter->rank][i] = stride_of(&views[i], axis);
        iter->dims[iter->rank++] = views->shape.dims[axis];
    }
    if (iter->rank == 0) {
        for (int i = 0; i < count; i++)
            iter->strides[0][i] = (int64_t)td_dtype_size(views[i].dtype);
        iter->dims[iter->rank++] = 1;
    }
}

int64_t td_iter_count(const td_iter *iter, int first_axis)
{
    int64_t count = 1;
    for (int axis = first_axis; axis < iter->rank; axis++)
        count *= iter->dims[axis];
    return count;
}

void td_iter_seek(const td_iter *iter, int first_axis, int64_t position, int64_t *offsets)
{
    for (int i = 0; i < iter->operands; i++)
        offsets[i] = 0;
    for (int axis = first_axis; axis < iter->rank && position; axis++) {
        int64_t index = position % iter->dims[axis];
        position /= iter->dims[axis];
        for (int i = 0; i < iter->operands; i++)
            offsets[i] += index * iter->strides[axis][i];
    }
}
