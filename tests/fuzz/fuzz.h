/* What a fuzz target defines, and what it may use. A target is one file, fuzz_NAME.c. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include "core/base/arith.h"
#include "core/base/runtime.h"
#include "proto/format/format.h"

/* ---- Defined by each target ---- */

/* Gives the first inputs to fuzz_seeds, and the words of the language to fuzz_words. */
void fuzz_sow(td_ctx *cx);
/* `cx` has a small budget and a short deadline. All that is taken from it must be given back. */
void fuzz_one(td_ctx *cx, td_body input);

/* ---- Sowing ---- */

void fuzz_seeds(const char *const *texts, size_t count);
/* A first line, then bytes. */
void fuzz_seed_bytes(const char *line, const void *bytes, size_t size);
/* Spaces part the words. */
void fuzz_words(const char *words);
/* The names of all ops and their attributes, and of the dtypes. */
void fuzz_op_words(void);

/* ---- Taking an input apart ---- */

/* A terminated copy of the input up to `separator`, which is passed, or else of all of it. The copy
 * lasts until fuzz_one returns. */
char *fuzz_take(td_body *input, char separator);
/* The value of `key` in a line such as "dtype=int8&shape=2", or NULL. */
const char *fuzz_option(const char *line, const char *key);

/* ---- Checking ---- */

#define WANT(cx, truth) ((truth) ? (void)0 : fuzz_fail(cx, #truth, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const td_ctx *cx, const char *claim, const char *file, int line);

/* Wants any error to be fit for a client. Then the context is as new, and has a new deadline. */
void fuzz_renew(td_ctx *cx);

/* Returns `ok`, a function's verdict, wants an error just if it is false, and renews. */
static inline bool fuzz_allow(td_ctx *cx, bool ok)
{
    WANT(cx, ok != td_failed(cx));
    fuzz_renew(cx);
    return ok;
}

/* The same for work that may fail only for want of time or memory. */
static inline bool fuzz_demand(td_ctx *cx, bool ok)
{
    WANT(cx, ok || cx->error.code == TD_OUT_OF_MEMORY || cx->error.code == TD_DEADLINE_EXCEEDED);
    return fuzz_allow(cx, ok);
}

/* Wants text that jansson takes as it is. */
void fuzz_want_json(td_ctx *cx, const char *text, size_t size);

#endif
