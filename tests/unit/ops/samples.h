/* Sample calls of every op, from which test_catalogue.c makes all its cases. */
#ifndef TESTS_SAMPLES_H
#define TESTS_SAMPLES_H

#include "core/graph/signature.h"

typedef enum quirk {
    NO_QUIRK,
    NEVER_EMPTY, /* no size in its inputs can be made 0 */
    FROZEN,      /* its derivative is zero, though its value varies */
    DRAWN        /* its random numbers depend on the program around it */
} quirk;

typedef struct sample {
    /* An expression that starts with the op's name, over the inputs a, b, c and so on. */
    const char *text;
    /* Each is "dtype[shape] low high". Without a dtype it is tried in all, and without a range
     * that is -2 to 2. Sizes that are equal are changed together, so let only those be equal that
     * have to be. */
    const char *inputs[TD_MAX_INPUTS];
    quirk quirk;
} sample;

extern const sample samples[];
extern const size_t sample_count;

#endif
