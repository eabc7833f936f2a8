/* What every unit test includes: cmocka, a runtime that is checked for leaks, seeded numbers. */
#ifndef TESTS_FIXTURE_H
#define TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/base/arith.h"
#include "core/base/cpu.h"
#include "core/base/runtime.h"

/* A context on a runtime of its own. */
td_ctx *context_new(td_options options);
/* Fails the test if memory taken since context_new is still held outside the caches. */
void context_free(td_ctx *cx);

/* Drops its plans and packed weights, so that the next call allocates as the first did. */
void context_forget(td_ctx *cx);

/* A test whose `*state` is a context with three workers. */
#define CONTEXT_TEST(test) cmocka_unit_test_setup_teardown(test, context_setup, context_teardown)
int context_setup(void **state);
int context_teardown(void **state);

/* Each that is present. Emulation is slow, so it names the one that it is there for in TEST_ISA. */
bool isa_under_test(td_isa isa);

/* Sets cx->isa to each instruction set under test in turn. */
#define FOR_EACH_ISA(cx) for ((cx)->isa = TD_ISA_BEST; context_next_isa(cx);)
bool context_next_isa(td_ctx *cx);

#define assert_ok(cx)                                                    \
    do {                                                                 \
        if (td_failed(cx))                                               \
            fail_msg("%s (at %s)", (cx)->error.message, (cx)->error.at); \
    } while (0)

/* Wants that code and those words in the message, then clears the error. */
#define assert_error(cx, code, words) expect_error(cx, code, words, __FILE__, __LINE__)
void expect_error(td_ctx *cx, td_code code, const char *words, const char *file, int line);

uint64_t random_bits(uint64_t *seed);
/* From `low` to `high`, both included. */
int64_t random_integer(uint64_t *seed, int64_t low, int64_t high);
double random_real(uint64_t *seed, double low, double high);

#endif
