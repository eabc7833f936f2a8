/* What to write in place of a habit from Python, R or JavaScript, for error messages. */
#ifndef TD_PROGRAM_ADVICE_H
#define TD_PROGRAM_ADVICE_H

#include "core/base/suggest.h"
#include "core/program/lexer.h"
#include "core/program/program.h"

/* These three give NULL if they have none. `before` is the character before a misplaced token. */
const char *td_advice_on_word(td_token token);
const char *td_advice_on_symbol(td_token token, char before);
const char *td_advice_on_keyword(const char *op, const char *keyword);

/* Replaces the suggestion if the free name at `index` was never meant to be a tensor. */
void td_advise_on_free_name(td_suggestion *s, const td_program *program, size_t index);

/* Such as "np" or "scipy.linalg". */
bool td_is_module(const char *name);
/* Whether it is written as R's `a <- b`, which reads as a < -b. */
bool td_is_arrow(td_term e);

#endif
