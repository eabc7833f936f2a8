/* Shapes, and sets of their axes. */
#ifndef TD_TENSOR_SHAPE_H
#define TD_TENSOR_SHAPE_H

#include "core/base/error.h"

/* Bounds the product of a shape's nonzero dimensions, so no count, stride or byte size can wrap. */
#define TD_MAX_ELEMENTS ((int64_t)1 << 56)

/* A set of axes, one bit each. */
typedef uint32_t td_axes;

static inline bool td_axes_has(td_axes axes, int axis)
{
    return axes >> axis & 1;
}

static inline td_axes td_axes_all(int rank)
{
    return ((td_axes)1 << rank) - 1;
}

/* Refuses a negative dimension or too high a rank with `code`, and too many elements with
 * TD_OUT_OF_MEMORY. The functions below take only shapes that passed. */
bool td_shape_check(td_ctx *cx, td_code code, const td_shape *shape);

static inline int64_t td_shape_count(const td_shape *shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= shape->dims[axis];
    return count;
}

bool td_shape_equal(const td_shape *a, const td_shape *b);
/* NumPy's rule. False if they do not broadcast. `out` may be either, and needs td_shape_check. */
bool td_shape_broadcast(const td_shape *a, const td_shape *b, td_shape *out);

typedef struct td_shape_text {
    char text[TD_MAX_RANK * 21 + 3];
} td_shape_text;

/* "[2,3]", for messages: td_shape_show(shape).text lasts to the end of the statement. */
td_shape_text td_shape_show(const td_shape *shape);
/* "[1][0]": the position of the element with that row-major index. */
td_shape_text td_position_show(const td_shape *shape, int64_t index);

#endif
