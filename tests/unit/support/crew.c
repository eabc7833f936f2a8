/* Contexts of several sizes, and results to compare across them. */
#include "tests/unit/support/crew.h"

#include <stdlib.h>
#include <string.h>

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

static size_t dense_bytes(td_dtype dtype, const td_shape *shape)
{
    return (size_t)td_shape_count(shape) * td_dtype_size(dtype);
}

strided blank_result(td_dtype dtype, const td_shape *shape)
{
    void *block = malloc(dense_bytes(dtype, shape));
    assert_non_null(block);
    memset(block, 0xff, dense_bytes(dtype, shape));
    return (strided){td_view_dense(dtype, shape, block), block};
}

void expect_same_result(strided x, const strided *wanted)
{
    assert_true(memcmp(x.block, wanted->block, dense_bytes(x.view.dtype, &x.view.shape)) == 0);
    free(x.block);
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

double nth_value(const strided *x, int64_t position)
{
    return td_load_real(x->view.dtype, nth_address(&x->view, position));
}

void set_nth_value(const strided *x, int64_t position, double value)
{
    td_store_real(x->view.dtype, nth_address(&x->view, position), value);
}
