/* For testing that a kernel takes any strides, and gives the same bits with any workers. */
#ifndef TESTS_STRIDED_H
#define TESTS_STRIDED_H

#include "core/tensor/view.h"

typedef struct strided {
    td_view view;
    char *memory; /* for free(); it ends with the elements, so that a sanitizer sees an overrun */
    size_t bytes;
} strided;

/* Dense, and filled with bytes that are NaN as floats. */
strided strided_dense(td_dtype dtype, const td_shape *shape);
/* The same, but half the time its axes are permuted, reversed or spaced out at random. */
strided strided_random(td_dtype dtype, const td_shape *shape, uint64_t *seed);

/* Elements of float32, float64, int32 or int64, by their row-major index. */
double strided_get(const strided *x, int64_t index);
void strided_set(const strided *x, int64_t index, double value);

/* Wants the same bits in both, and frees the first. */
void strided_expect_same(strided x, const strided *wanted);

/* A group of tests whose `*state` is an array of contexts with 1, 2 and 5 workers. */
#define CREW_SIZE 3
int crew_setup(void **state);
int crew_teardown(void **state);

#endif
