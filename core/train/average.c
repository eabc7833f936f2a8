/* Packing, summing and unpacking. */
#include "core/train/average.h"

#include "core/tensor/dtype.h"
#include "core/tensor/shape.h"

static td_tensor *new_message(td_ctx *cx, td_tensor *const *values, size_t count, td_tensor *spare)
{
    td_dtype dtype = TD_FLOAT32;
    td_shape shape = {1, {0}};
    for (size_t i = 0; i < count; i++) {
        dtype = values[i]->dtype == TD_FLOAT64 ? TD_FLOAT64 : dtype;
        shape.dims[0] += td_shape_count(&values[i]->shape);
    }
    return spare && spare->dtype == dtype && td_shape_equal(&spare->shape, &shape)
               ? td_tensor_ref(spare)
               : td_tensor_new(cx, dtype, &shape, NULL);
}

bool td_average_init(td_ctx *cx, td_average *a, td_arena *arena, td_tensor *const *values,
                     size_t count, const td_average *earlier)
{
    td_tensor *windows = TD_NEW(cx, arena, td_tensor, count);
    td_tensor **parts = TD_NEW(cx, arena, td_tensor *, count);
    if (!windows || !parts ||
        !(a->message = new_message(cx, values, count, earlier ? earlier->message : NULL)))
        return false;
    td_dtype dtype = a->message->dtype;
    char *at = a->message->data;
    for (size_t i = 0; i < count; i++) {
        size_t bytes = (size_t)td_shape_count(&values[i]->shape) * td_dtype_size(dtype);
        windows[i] =
            (td_tensor){.dtype = dtype, .shape = values[i]->shape, .bytes = bytes, .data = at};
        parts[i] = &windows[i];
        at += bytes;
    }
    a->values = (td_vector){values, 0};
    a->packed = (td_vector){parts, 0};
    return td_space_init(cx, &a->space, values, count);
}

void td_average_fini(td_average *a)
{
    td_space_fini(&a->space);
    td_tensor_unref(a->message);
}

bool td_average_take(td_ctx *cx, td_average *a, const td_team *team, double weight)
{
    if (weight > 0)
        td_vector_mix(cx, &a->space, a->packed, weight, a->values, 0, a->values);
    else
        td_vector_clear(cx, &a->space, a->packed);
    if (td_failed(cx) || !team->sum(cx, team, a->message))
        return false;
    td_vector_copy(cx, &a->space, a->values, a->packed);
    return !td_failed(cx);
}
