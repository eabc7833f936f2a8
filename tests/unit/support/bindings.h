/* Running a program's text on named tensors, and comparing what comes back. */
#ifndef TESTS_BINDINGS_H
#define TESTS_BINDINGS_H

#include "core/tensor/tensor.h"
#include "tests/unit/support/fixture.h"

#define MOST_BINDINGS 128

/* Tensors by path, as in a request or a reply: "x" is an input, and "tangents/x", "cotangents/out",
 * "outputs/out" and "grads/x" are what they say. Zeroed is empty. */
typedef struct bindings {
    int count;
    struct binding {
        char path[40];
        td_tensor *tensor;
    } items[MOST_BINDINGS];
} bindings;

/* Takes over the reference to `tensor`, and replaces whatever had that path. */
void bind_tensor(bindings *set, td_tensor *tensor, const char *format, ...) TD_PRINTF(3);
/* NULL if there is none. */
td_tensor *bound(const bindings *set, const char *format, ...) TD_PRINTF(2);
bindings bindings_copy(const bindings *set);
void bindings_free(bindings *set);

/* Runs `call`, seeded, with `text` as its program and `given` as its tensors. Without a `wrt` it
 * is by every float input. A failure leaves its error in cx, and gives nothing. */
bindings call_text(td_ctx *cx, td_call call, const char *text, const bindings *given);
/* The program's first output. Fails the test if there is an error. */
td_tensor *run_text(td_ctx *cx, const char *text, const bindings *given);

/* Uniform from `low` to `high`, and whole numbers unless `dtype` is a float. */
td_tensor *random_tensor(td_ctx *cx, uint64_t *seed, td_dtype dtype, const td_shape *shape,
                         double low, double high);
/* Converted element by element. Whole numbers wrap into an integer dtype. */
td_tensor *converted(td_ctx *cx, const td_tensor *tensor, td_dtype dtype);
double element(const td_tensor *tensor, int64_t index);

/* The distance from 1 to the next number of a float dtype, and 0 for the others. */
double epsilon(td_dtype dtype);

/* These say how `got` differs from `wanted`, or give NULL. The text lasts until the next call.
 * Elements may differ by `tolerance` times the largest finite magnitude wanted, or 1 if that is
 * more. A tolerance of 0 asks for the same bits, and so does any for what is not a float. */
const char *tensor_difference(const td_tensor *got, const td_tensor *wanted, double tolerance);
const char *bindings_difference(const bindings *got, const bindings *wanted, double tolerance);

/* Wants a program and a formula, neither with inputs, to give the same. */
void expect_equal_programs(td_ctx *cx, const char *text, const char *formula, double tolerance);
/* Wants that error of a program without inputs. */
void expect_refusal(td_ctx *cx, const char *text, td_code code, const char *words);

/* Fails every `stride`th allocation of the work in turn. A failure may be survived, as when it only
 * costs a cache its entry, but may never change a result or lose memory. Gives how many were not
 * survived. `what` is for the messages. */
typedef bindings work_fn(td_ctx *cx, const void *arg);
long fail_allocations(td_ctx *cx, const char *what, work_fn *work, const void *arg, long stride);

/* Runs a call that asks for a profile, and says whether some step's name holds `part`. */
bool has_step(td_ctx *cx, const td_call *call, const char *part);

#endif
