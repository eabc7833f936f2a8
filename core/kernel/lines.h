/* The lines along one axis of a source and of a result, which have one shape off that axis. */
#ifndef TD_KERNEL_LINES_H
#define TD_KERNEL_LINES_H

#include "core/tensor/iter.h"

/* Strides are in bytes. */
typedef struct td_line {
    const char *from;
    char *to;
    int64_t from_stride, to_stride;
} td_line;

typedef struct td_lines {
    td_iter iter; /* over the other axes; the source is operand 0 */
    td_line first;
    int64_t count, length; /* the length is the source's */
} td_lines;

static inline void td_lines_init(td_lines *lines, const td_view *to, const td_view *from, int axis)
{
    td_iter_init(&lines->iter, (td_view[]){*from, *to}, 2, (td_axes)1 << axis);
    lines->first =
        (td_line){from->data, to->data, from->strides[axis] * (int64_t)td_dtype_size(from->dtype),
                  to->strides[axis] * (int64_t)td_dtype_size(to->dtype)};
    lines->count = td_iter_count(&lines->iter, 0);
    lines->length = from->shape.dims[axis];
}

static inline td_line td_lines_at(const td_lines *lines, int64_t index)
{
    int64_t offsets[2] = {0};
    td_iter_seek(&lines->iter, 0, index, offsets);
    td_line line = lines->first;
    line.from += offsets[0];
    line.to += offsets[1];
    return line;
}

#endif
