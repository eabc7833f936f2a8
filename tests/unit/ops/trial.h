/* A sample made concrete, and the checks that apply to any such program. */
#ifndef TESTS_TRIAL_H
#define TESTS_TRIAL_H

#include "tests/unit/ops/samples.h"
#include "tests/unit/support/bindings.h"

/* Two runtimes, and the complaints so far. A test goes on after one, so that all are seen. */
typedef struct test_lab {
    td_ctx *cx, *plain; /* with the passes, and without */
    uint64_t seed;
    int complaints;
} test_lab;

/* A program that ends by assigning `out`, and its inputs. */
typedef struct trial {
    const sample *sample;
    char text[2048];
    bindings inputs;
    unsigned varied; /* a bit for each input whose dtype the sample leaves open */
} trial;

/* How a trial departs from its sample. */
typedef struct variant {
    td_dtype dtype;
    int64_t size, new_size; /* every axis of that size gets the new one */
    bool single;            /* every input is one element, of this rank: */
    int rank;
} variant;

/* The dtype that the others are held to. */
td_dtype widest_for(const sample *s);

/* False if an input's range has no number of that dtype. Either way, end it with trial_free. */
bool trial_init(test_lab *lab, trial *t, const sample *s, variant v);
trial trial_copy(const trial *t);
void trial_free(trial *t);
/* Adds to the program's text. */
void trial_append(trial *t, const char *format, ...) TD_PRINTF(2);

void complain(test_lab *lab, const trial *t, const char *format, ...) TD_PRINTF(3);
/* Complains unless `difference` is NULL. */
void expect_same(test_lab *lab, const trial *t, const char *what, const char *difference);

/* Calls a verb on every instruction set, and without the passes, and complains unless all agree.
 * Gives nothing if it is refused, and complains unless `may_refuse` and the error is clean. */
bindings trial_call(test_lab *lab, const trial *t, td_verb verb, bool may_refuse);

/* For float64 inputs: holds jvp to finite differences and vjp to jvp, by each input and by all.
 * Then does the same for the gradient, up to that order. */
void check_derivatives(test_lab *lab, const trial *t, int order);

#endif
