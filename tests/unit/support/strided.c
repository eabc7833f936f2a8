/* Views with memory of their own, and contexts to compare results across. */
#include "tests/unit/support/strided.h"

#include <stdlib.h>
#include <string.h>

#include "tests/unit/support/fixture.h"

static strided with_memory(td_view view)
{
    int64_t size = (int64_t)td_dtype_size(view.dtype), before = 0, count = 1;
    for (int axis = 0; axis < view.shape.rank; axis++) {
        int64_t reach = (view.shape.dims[axis] - 1) * view.strides[axis];
        before -= td_min(reach, 0);
        count += llabs(reach);
    }
    strided x = {view, malloc((size_t)(count * size)), (size_t)(count * size)};
    assert_non_null(x.memory);
    memset(x.memory, 0xff, x.bytes);
    x.view.data = x.memory + before * size;
    return x;
}

strided strided_dense(td_dtype dtype, const td_shape *shape)
{
    return with_memory(td_view_dense(dtype, shape, NULL));
}

strided strided_random(td_dtype dtype, const td_shape *shape, uint64_t *seed)
{
    td_view view = td_view_dense(dtype, shape, NULL);
    if (random_integer(seed, 0, 1))
        return with_memory(view);
    int64_t stride = random_integer(seed, 1, 2), innermost = random_integer(seed, 0, TD_MAX_RANK);
    for (int i = shape->rank; i > 0; i--) {
        int axis = (int)((innermost + i) % shape->rank);
        view.strides[axis] = random_integer(seed, 0, 3) ? stride : -stride;
        stride = stride * shape->dims[axis] + random_integer(seed, 0, 1);
    }
    return with_memory(view);
}

static void *element(const strided *x, int64_t index)
{
    int64_t offset = 0;
    for (int axis = x->view.shape.rank - 1; axis >= 0; axis--) {
        offset += index % x->view.shape.dims[axis] * x->view.strides[axis];
        index /= x->view.shape.dims[axis];
    }
    return x->view.data + offset * (int64_t)td_dtype_size(x->view.dtype);
}

double strided_get(const strided *x, int64_t index)
{
    const void *at = element(x, index);
    if (td_is_float(x->view.dtype))
        return x->view.dtype == TD_FLOAT32 ? *(const float *)at : *(const double *)at;
    return x->view.dtype == TD_INT32 ? *(const int32_t *)at : (double)*(const int64_t *)at;
}

void strided_set(const strided *x, int64_t index, double value)
{
    void *at = element(x, index);
    if (x->view.dtype == TD_FLOAT32)
        *(float *)at = (float)value;
    else if (x->view.dtype == TD_FLOAT64)
        *(double *)at = value;
    else if (x->view.dtype == TD_INT32)
        *(int32_t *)at = (int32_t)value;
    else
        *(int64_t *)at = (int64_t)value;
}

void strided_expect_same(strided x, const strided *wanted)
{
    assert_true(x.bytes == wanted->bytes && memcmp(x.memory, wanted->memory, x.bytes) == 0);
    free(x.memory);
}

int crew_setup(void **state)
{
    static td_ctx *crew[CREW_SIZE];
    for (int i = 0; i < CREW_SIZE; i++)
        crew[i] = context_new((td_options){.workers = i * i + 1});
    *state = crew;
    return 0;
}

int crew_teardown(void **state)
{
    for (int i = 0; i < CREW_SIZE; i++)
        context_free(((td_ctx **)*state)[i]);
    return 0;
}
