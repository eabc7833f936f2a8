/* Writes programs, by hand or at random, together with their inputs and tangents. */
#ifndef TESTS_COMPOSER_H
#define TESTS_COMPOSER_H

#include "tests/unit/support/bindings.h"

#define MOST_VALUES 400
#define MOST_INPUTS 40
#define MOST_OUTPUTS 40

/* Values are named v0, v1 and so on. All are floats of a magnitude near 1. */
typedef struct composer {
    td_ctx *cx;
    uint64_t seed;
    td_dtype dtype; /* of the inputs; narrower ones are mixed in if `mixed` */
    bool mixed;
    int64_t most_elements;

    char text[1 << 16];
    size_t length;
    bindings tensors;
    int inputs;

    int count;
    struct {
        char name[8];
        td_shape shape;
        bool read;
    } values[MOST_VALUES];
    const char *outputs[MOST_OUTPUTS + 1];
    size_t output_count;
} composer;

/* These two give the new value's number. In `form`, "$" is x and "#" is y. */
int compose_input(composer *c, const td_shape *shape);
int compose(composer *c, const td_shape *shape, int x, int y, const char *form, ...) TD_PRINTF(5);

/* Adds a few random values. A `pointwise` step keeps or reduces its operand's shape. */
void compose_random(composer *c, bool pointwise);
/* Adds a few views, and then a fused op or a product with a loop after it. */
void compose_fused(composer *c);

void compose_output(composer *c, int value);
/* Ends the program with the output `loss`, to which every value contributes. */
void compose_loss(composer *c);

#endif
