/* Contexts of several sizes, and results to compare across them. */
#include "tests/unit/support/crew.h"

#include <stdlib.h>
#include <string.h>

td_ctx *crew[CREW_SIZE];

int crew_setup(void **state)
{
    (void)state;
    for (int i = 0; i < CREW_SIZE; i++)
        crew[i] = context_new((td_options){.workers = i * i + 1});
    return 0;
}

int crew_teardown(void **state)
{
    (void)state;
    for (int i = 0; i < CREW_SIZE; i++)
        context_free(crew[i]);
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
