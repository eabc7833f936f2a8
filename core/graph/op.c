/* What descriptors share. */
#include "core/graph/op.h"

int td_leading_axis(const td_shape *shape)
{
    int axis = 0;
    while (axis + 1 < shape->rank && shape->dims[axis] == 1)
        axis++;
    return axis;
}

bool td_cut_leading_axis(const td_launch *l, int64_t rows, td_row_cut *cuts)
{
    int rank = l->in->shape.rank, axis = td_leading_axis(&l->in->shape);
    for (int i = 0; rank && i < l->inputs + l->outputs; i++)
        if (l->in[i].shape.rank == rank && l->in[i].shape.dims[axis] == rows)
            cuts[i].axis = axis;
    return cuts->axis != TD_UNCUT;
}
