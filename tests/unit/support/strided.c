/* Random layouts, and the plainest way to walk them. */
#include "tests/unit/support/strided.h"

#include <stdlib.h>

static bool one_in(uint64_t *seed, int64_t count)
{
    return random_integer(seed, 1, count) == 1;
}

strided random_strided(uint64_t *seed, td_dtype dtype, const td_shape *shape, layout_kind kind,
                       int64_t low, int64_t high)
{
    bool plain = kind == DENSE || one_in(seed, 3), shuffled = !plain && one_in(seed, 2);
    int order[TD_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++) {
        int other = shuffled ? (int)random_integer(seed, 0, axis) : axis;
        order[axis] = order[other];
        order[other] = axis;
    }
    td_view view = {.dtype = dtype, .shape = *shape};
    int64_t size = (int64_t)td_dtype_size(dtype), pitch = 1, span = 1, origin = 0;
    for (int at = shape->rank - 1; at >= 0; at--) {
        int axis = order[at];
        if (!plain && kind == READABLE && one_in(seed, 4))
            continue;
        pitch *= !plain && one_in(seed, 5) ? 2 : 1;
        view.strides[axis] = !plain && one_in(seed, 5) ? -pitch : pitch;
        int64_t reach = td_max(shape->dims[axis] - 1, 0) * pitch;
        span += reach;
        origin += view.strides[axis] < 0 ? reach : 0;
        pitch *= td_max(shape->dims[axis], 1);
    }
    char *block = malloc((size_t)(span * size));
    assert_non_null(block);
    for (int64_t i = 0; i < span; i++)
        td_store_integer(dtype, block + i * size, random_integer(seed, low, high));
    view.data = block + origin * size;
    return (strided){view, block};
}

td_shape random_shape(uint64_t *seed, int64_t most_elements)
{
    static const int64_t sizes[] = {1,  2,  3,   4,   5,   7,   8,   9,   17,   31,   32,   33,
                                    63, 65, 127, 255, 256, 257, 511, 513, 1025, 4099, 70001};
    for (;;) {
        td_shape shape = {.rank = (int)random_integer(seed, 1, 4)};
        double count = 1;
        for (int axis = 0; axis < shape.rank; axis++) {
            shape.dims[axis] = sizes[random_integer(seed, 0, TD_COUNT_OF(sizes) - 1)];
            count *= (double)shape.dims[axis];
        }
        if (count <= (double)most_elements && 8 * count > (double)most_elements)
            return shape;
    }
}

bool next_index(const td_shape *shape, int64_t *index)
{
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++index[axis] < shape->dims[axis])
            return true;
        index[axis] = 0;
    }
    return false;
}

char *address_at(const td_view *view, const int64_t *index)
{
    int64_t offset = 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        offset += view->shape.dims[axis] == 1 ? 0 : index[axis] * view->strides[axis];
    return view->data + offset * (int64_t)td_dtype_size(view->dtype);
}

double value_at_index(const td_view *view, const int64_t *index)
{
    return td_load_real(view->dtype, address_at(view, index));
}

static char *nth_address(const td_view *view, int64_t position)
{
    int64_t index[TD_MAX_RANK];
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        index[axis] = position % view->shape.dims[axis];
        position /= view->shape.dims[axis];
    }
    return address_at(view, index);
}

double nth_value(const td_view *view, int64_t position)
{
    return td_load_real(view->dtype, nth_address(view, position));
}

void set_nth_value(const td_view *view, int64_t position, double value)
{
    td_store_real(view->dtype, nth_address(view, position), value);
}
