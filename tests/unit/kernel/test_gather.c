/* Gathers and scatters against plain loops, in random layouts. */
#include "tests/unit/support/strided.h"

#include <stdlib.h>
#include <string.h>

#include "core/kernel/gather.h"

typedef struct operands {
    strided table, indices, data;
    int axis;
} operands;

static operands random_operands(uint64_t *seed, td_dtype dtype, td_shape shape, bool scatter)
{
    operands o = {.axis = (int)random_integer(seed, 0, shape.rank - 1)};
    td_shape table = shape;
    int64_t entries = table.dims[o.axis] = random_integer(seed, 1, 6);
    o.table = random_strided(seed, dtype, &table, scatter ? WRITABLE : READABLE, 0, 100);
    o.data = random_strided(seed, dtype, &shape, scatter ? READABLE : WRITABLE, 0, 100);
    o.indices = random_strided(seed, TD_INT64, &shape, READABLE, 0, entries - 1);
    bool whole_slices = random_integer(seed, 0, 1); /* as for the rows of an embedding */
    for (int axis = 0; whole_slices && axis < shape.rank; axis++)
        o.indices.view.strides[axis] *= axis == o.axis;
    return o;
}

static void operands_free(operands *o)
{
    free(o->table.block);
    free(o->indices.block);
    free(o->data.block);
}

static char *entry_for(const operands *o, const int64_t *index)
{
    int64_t at[TD_MAX_RANK];
    memcpy(at, index, sizeof at);
    at[o->axis] = (int64_t)value_at_index(&o->indices.view, index);
    return address_at(&o->table.view, at);
}

static void check_gather(td_ctx *cx, uint64_t seed, int number, td_shape shape)
{
    td_dtype dtype = (td_dtype)(number % TD_DTYPE_COUNT);
    operands o = random_operands(&seed, dtype, shape, false);
    assert_true(td_gather_run(cx, &o.data.view, &o.table.view, &o.indices.view, o.axis));
    int64_t index[TD_MAX_RANK] = {0};
    for (bool more = td_shape_count(&shape); more; more = next_index(&shape, index))
        if (memcmp(address_at(&o.data.view, index), entry_for(&o, index), td_dtype_size(dtype)) !=
            0)
            fail_msg("%s along axis %d", td_shape_show(&shape).text, o.axis);
    operands_free(&o);
}

static void check_scatter(td_ctx *cx, uint64_t seed, int number, td_shape shape)
{
    td_dtype dtype = (td_dtype[]){TD_FLOAT32, TD_FLOAT64, TD_INT64}[number % 3];
    operands plain = random_operands(&(uint64_t){seed}, dtype, shape, true);
    operands o = random_operands(&seed, dtype, shape, true);
    assert_true(td_scatter_add_run(cx, &o.table.view, &o.data.view, &o.indices.view, o.axis));
    int64_t index[TD_MAX_RANK] = {0};
    for (bool more = td_shape_count(&shape); more; more = next_index(&shape, index)) {
        char *entry = entry_for(&plain, index);
        td_store_real(dtype, entry,
                      td_load_real(dtype, entry) + value_at_index(&plain.data.view, index));
    }
    const td_shape *table = &o.table.view.shape;
    for (bool more = td_shape_count(table); more; more = next_index(table, index))
        if (value_at_index(&o.table.view, index) != value_at_index(&plain.table.view, index))
            fail_msg("%s along axis %d", td_shape_show(&shape).text, o.axis);
    operands_free(&o);
    operands_free(&plain);
}

static void on_random_shapes(td_ctx *cx, void check(td_ctx *, uint64_t, int, td_shape))
{
    uint64_t seed = 0;
    FOR_EACH_ISA (cx) {
        for (int number = 0; number < 300; number++) {
            td_shape shape = random_shape(&seed, number % 25 ? 300 : 150000);
            if (number % 23 == 1)
                shape.dims[random_integer(&seed, 0, shape.rank - 1)] = 0;
            check(cx, random_bits(&seed), number, shape);
        }
    }
}

static void gathers_match_a_plain_loop(void **state)
{
    on_random_shapes(*state, check_gather);
}

static void scatters_add_up_as_a_plain_loop_does(void **state)
{
    on_random_shapes(*state, check_scatter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTEXT_TEST(gathers_match_a_plain_loop),
        CONTEXT_TEST(scatters_add_up_as_a_plain_loop_does),
    };
    return cmocka_run_group_tests_name("gather", tests, NULL, NULL);
}
