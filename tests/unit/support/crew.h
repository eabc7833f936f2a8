/* For testing that a kernel writes all of its result, and with the same bits for any workers. */
#ifndef TESTS_CREW_H
#define TESTS_CREW_H

#include "tests/unit/support/strided.h"

/* Contexts with 1, 2 and 5 workers, for the length of a CREW_TEST. They are not a group's, as
 * cmocka passes a group whose teardown fails, which is where leaks show. */
#define CREW_SIZE 3
extern td_ctx *crew[CREW_SIZE];

#define CREW_TEST(test) cmocka_unit_test_setup_teardown(test, crew_setup, crew_teardown)
int crew_setup(void **state);
int crew_teardown(void **state);

/* Dense, and filled with bytes that are NaN as floats. */
strided blank_result(td_dtype dtype, const td_shape *shape);
/* Wants the same bits in two of those, and frees the first. */
void expect_same_result(strided x, const strided *wanted);

#endif
