/* In a program, an error is at its op. A single op has no place, so there it is at an argument. */
#ifndef TD_PROGRAM_BLAME_H
#define TD_PROGRAM_BLAME_H

#include "core/program/program.h"

/* Puts any error at an input or attribute. `given` is NULL if it was left out. */
void td_blame_slot(td_ctx *cx, const td_signature *signature, int slot, td_term given);
/* Places the error of building an APPLY, if that is about an attribute. */
void td_blame_attribute(td_ctx *cx, td_term e);
/* The place of any other. What fails while an op that has indices is `running` is those. */
td_place td_place_of_inputs(td_term e, bool running);

#endif
