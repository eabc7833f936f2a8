/* Holds a program to the same values and derivatives with the passes on and off, and to the same
 * bits with any number of workers. */
#ifndef TESTS_COMPARISON_H
#define TESTS_COMPARISON_H

#include "tests/unit/passes/composer.h"

typedef struct runtimes {
    td_ctx *plain, *fused[3];
} runtimes;

/* A test whose `*state` is such runtimes. */
#define COMPARISON_TEST(test) \
    cmocka_unit_test_setup_teardown(test, runtimes_setup, runtimes_teardown)
int runtimes_setup(void **state);
int runtimes_teardown(void **state);

composer *composer_new(runtimes *r, uint64_t seed, td_dtype dtype, int64_t most_elements);

enum {
    FIRST_ORDER = 1 << TD_RUN | 1 << TD_GRAD,
    SECOND_ORDER = FIRST_ORDER | 1 << TD_JVP | 1 << TD_HVP
};

/* Ends the program, compares under those verbs, and frees it. */
void compare(runtimes *r, composer *c, unsigned verbs);

/* Whether the passes give the outputs so far a step with `part` in its name. */
void expect_step(const runtimes *r, const composer *c, const char *part, bool wanted);

#endif
