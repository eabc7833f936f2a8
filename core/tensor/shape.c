/* Checking, comparing and printing shapes. */
#include "core/tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool td_shape_check(td_ctx *cx, td_code code, const td_shape *shape)
{
    if (shape->rank < 0 || shape->rank > TD_MAX_RANK)
        return td_fail(cx, code, "rank %d is not from 0 to %d", shape->rank, TD_MAX_RANK);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] < 0)
            return td_fail(cx, code, "shape %s has a negative dimension",
                           td_shape_show(shape).text);
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];
        if (dim && (__builtin_mul_overflow(count, dim, &count) || count > TD_MAX_ELEMENTS))
            return td_fail(cx, TD_OUT_OF_MEMORY,
                           "shape %s spans more than 2^56 elements, which no memory holds",
                           td_shape_show(shape).text);
    }
    return true;
}

bool td_shape_equal(const td_shape *a, const td_shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

bool td_shape_broadcast(const td_shape *a, const td_shape *b, td_shape *out)
{
    td_shape both = {.rank = a->rank > b->rank ? a->rank : b->rank};
    for (int back = 1; back <= both.rank; back++) {
        int64_t x = back <= a->rank ? a->dims[a->rank - back] : 1;
        int64_t y = back <= b->rank ? b->dims[b->rank - back] : 1;
        if (x != y && x != 1 && y != 1)
            return false;
        both.dims[both.rank - back] = x == 1 ? y : x;
    }
    *out = both;
    return true;
}

static td_shape_text join(const td_shape *shape, const char *separator)
{
    td_shape_text shown = {"["};
    size_t at = 1, room = sizeof shown.text - 2;
    for (int axis = 0; axis < shape->rank && at < room; axis++)
        at += (size_t)snprintf(shown.text + at, room - at, "%s%" PRId64, axis ? separator : "",
                               shape->dims[axis]);
    shown.text[at < room ? at : room - 1] = ']';
    return shown;
}

td_shape_text td_shape_show(const td_shape *shape)
{
    return join(shape, ",");
}

td_shape_text td_position_show(const td_shape *shape, int64_t index)
{
    td_shape position = {.rank = shape->rank};
    for (int axis = shape->rank - 1; axis >= 0 && shape->dims[axis]; axis--) {
        position.dims[axis] = index % shape->dims[axis];
        index /= shape->dims[axis];
    }
    return join(&position, "][");
}
