/* A position among nested lists, which tells how many brackets part one element from the next. */
#ifndef TD_PROTO_JSON_ODOMETER_H
#define TD_PROTO_JSON_ODOMETER_H

#include "core/base/arith.h"
#include "core/tensord.h"

typedef struct td_odometer {
    const td_shape *shape; /* has no dimension of 0 */
    int64_t position[TD_MAX_RANK];
} td_odometer;

/* Moves to a row-major index, and returns how many lists open just before that element. */
static inline int td_odometer_set(td_odometer *odometer, const td_shape *shape, int64_t index)
{
    int opened = 0;
    odometer->shape = shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        odometer->position[axis] = index % shape->dims[axis];
        index /= shape->dims[axis];
        opened += odometer->position[axis] == 0 && opened == shape->rank - 1 - axis;
    }
    return opened;
}

/* Moves to the last element of the innermost list, but over fewer than `most` elements. Returns how
 * many there are from the old position to the new, with both. */
static inline int64_t td_odometer_run(td_odometer *odometer, int64_t most)
{
    int last = odometer->shape->rank - 1;
    if (last < 0)
        return 1;
    int64_t run = td_min(most, odometer->shape->dims[last] - odometer->position[last]);
    odometer->position[last] += run - 1;
    return run;
}

/* Moves on by one element, and returns how many lists close here. As many open again. */
static inline int td_odometer_step(td_odometer *odometer)
{
    int last = odometer->shape->rank - 1, axis = last;
    while (axis >= 0 && ++odometer->position[axis] == odometer->shape->dims[axis])
        odometer->position[axis--] = 0;
    return last - axis;
}

#endif
