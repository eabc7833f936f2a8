/* `x.shape`, `x.size`, `x.ndim` and `x.dtype`. Names may hold dots, so each may also be a name of
 * its own. A program keeps both readings until it is linked, when it is known which names have a
 * tensor. */
#ifndef TD_PROGRAM_PROPERTY_H
#define TD_PROGRAM_PROPERTY_H

#include "core/program/program.h"

/* These take a word such as "shape". */
bool td_is_property(const char *word);
td_term td_draft_property(td_draft *draft, const char *word, td_term owner);

/* Whether the APPLY is like `x.shape + (1,)`, which in Python joins two lists. */
bool td_joins_shapes(td_term e);

/* A name as a program's text has it, without back-quotes. */
td_term td_draft_dotted_name(td_draft *draft, const char *name);

/* The length of the "x" of "x.shape" or "x.T.shape", or 0 if the name ends in no property. */
size_t td_property_owner(const char *name);

/* New flags by expression, set for each PROPERTY that is one, and for each FREE that only a reading
 * which was not taken had brought in. `scope` may be NULL. */
bool *td_choose_readings(td_ctx *cx, const td_program *program, const td_scope *scope,
                         td_tensors inputs);

/* What the PROPERTY called `name` computes from `owner`. */
td_term td_draft_as_property(td_draft *draft, const char *name, td_term owner);

/* A copy with one reading of each PROPERTY, or a new reference if there is none. */
td_program *td_program_settle(td_ctx *cx, const td_program *program, const td_scope *scope,
                              td_tensors inputs);

#endif
