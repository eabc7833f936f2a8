/* An array of random operands, for the tests of kernels that take many. */
#ifndef TESTS_OPERANDS_H
#define TESTS_OPERANDS_H

#include <math.h>
#include <stdlib.h>

#include "tests/unit/support/fixture.h"
#include "tests/unit/support/strided.h"

typedef struct operands {
    uint64_t *seed;
    int count;
    td_view views[16];
    void *memory[16];
} operands;

static inline td_view *add_operand(operands *o, strided x)
{
    o->memory[o->count] = x.block;
    o->views[o->count] = x.view;
    return &o->views[o->count++];
}

/* Full of a number that no result is near, so that an element left unwritten shows. */
static inline void add_result(operands *o, td_dtype dtype, td_shape shape)
{
    add_operand(o, random_strided(o->seed, dtype, &shape, DENSE, 12345, 12345));
}

/* Uniform from `low` to `high`, in a random layout. */
static inline td_view *add_input(operands *o, td_dtype dtype, td_shape shape, double low,
                                 double high)
{
    td_view *view = add_operand(o, random_strided(o->seed, dtype, &shape, READABLE, 0, 0));
    for (int64_t i = 0; i < td_shape_count(&shape); i++)
        set_nth_value(view, i, random_real(o->seed, low, high));
    return view;
}

static inline void operands_free(operands *o)
{
    while (o->count)
        free(o->memory[--o->count]);
}

/* To within some roundings of the wanted value, or of `scale` if that is larger. */
static inline void expect_near(const td_view *view, int64_t index, long double wanted, double scale)
{
    double got = nth_value(view, index), tolerance = view->dtype == TD_FLOAT32 ? 4e-6 : 1e-14;
    if (!(fabsl(got - wanted) <= tolerance * fmaxl(fabsl(wanted), scale)))
        fail_msg("%s%s at %s is %.17g, not %.17Lg", td_dtype_name(view->dtype),
                 td_shape_show(&view->shape).text, td_position_show(&view->shape, index).text, got,
                 wanted);
}

#endif
