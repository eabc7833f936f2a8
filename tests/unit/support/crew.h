/* For testing that a kernel writes all of its result, and with the same bits for any workers. */
#ifndef TESTS_CREW_H
#define TESTS_CREW_H

#include "tests/unit/support/strided.h"

/* A group of tests whose `*state` is an array of contexts with 1, 2 and 5 workers. */
#define CREW_SIZE 3
int crew_setup(void **state);
int crew_teardown(void **state);

/* Dense, and filled with bytes that are NaN as floats. */
strided blank_result(td_dtype dtype, const td_shape *shape);
/* Wants the same bits in two of those, and frees the first. */
void expect_same_result(strided x, const strided *wanted);

/* Elements by their row-major position. */
double nth_value(const strided *x, int64_t position);
void set_nth_value(const strided *x, int64_t position, double value);

#endif
