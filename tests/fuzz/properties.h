/* What holds for whatever a reader lets through: tensors, and calls. */
#ifndef TESTS_FUZZ_PROPERTIES_H
#define TESTS_FUZZ_PROPERTIES_H

#include "tests/fuzz/fuzz.h"

/* Ends the payload, and gives its bytes in a block of their own. */
td_body fuzz_flatten(td_payload *payload);

/* Reads an upload under the options in `query`. What it holds must come back the same from every
 * format that can carry it. */
void fuzz_upload(td_ctx *cx, const td_format *format, td_arity arity, const char *query,
                 td_body body);

/* A new reference to the small tensor that the name's first letter stands for, or NULL. Of these,
 * x is [2,3], W is [3,2], v is [3], s is a scalar, i holds indices, and m is a mask. */
td_tensor *fuzz_stored(td_ctx *cx, const char *name);

/* Runs the call over fuzz_stored and a graph "g", with the passes and without. Both must agree in
 * their results' types, and each with its plan. The first comes back, or NULL if it failed. */
td_eval *fuzz_evaluate(td_ctx *cx, td_call *call);

#endif
